-- Log changes to the catalogue and store them: triples of a hash, a field, and a value or nothing to delete it.
local position = log('items', ARGV[1], 0)
for n = 2, #ARGV, 3 do
  if ARGV[n + 2] == '' then
    redis.call('HDEL', base .. ARGV[n], ARGV[n + 1])
  else
    redis.call('HSET', base .. ARGV[n], ARGV[n + 1], ARGV[n + 2])
  end
end
return position
