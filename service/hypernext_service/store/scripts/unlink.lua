-- Make a merged visitor a user of their own again, unless someone else has done so.
local key = history_key(ARGV[1])
return account_in(redis.call('GET', key)) and redis.call('DEL', key)
