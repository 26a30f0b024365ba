-- Delete a user, and leave a tombstone and a log entry that hold only the hash of the id.
local user, hash = ARGV[1], ARGV[2]
local position = log('erase', hash, 0)
redis.call('HSET', base .. 'erased', hash, position)
redis.call('DEL', history_key(user), base .. 'visitors:' .. user)
return position
