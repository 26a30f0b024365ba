-- The first half of a merge: log it, point the visitor at the account, and set the visitor's history aside.
-- Returns the log position and what was set aside, or nothing if the visitor already points there.
local visitor, account, entry, ttl = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4])
local key = history_key(visitor)
local value = redis.call('GET', key)
if account_in(value) == account then return nil end

local position = log('merge', entry, 0)
local moving = account .. USER_END .. (not account_in(value) and value or '')
redis.call('HSET', base .. 'moving', position, moving)
redis.call('SET', key, USER_END .. account)
if ttl > 0 then redis.call('EXPIRE', key, ttl) end
return { position, moving }
