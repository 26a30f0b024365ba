-- Give a lifetime to those of the keys that have none or, with a lifetime of 0, take theirs away.
local ttl = tonumber(ARGV[1])
for n = 2, #ARGV do
  if ttl > 0 then redis.call('EXPIRE', ARGV[n], ttl, 'LT') else redis.call('PERSIST', ARGV[n]) end
end
