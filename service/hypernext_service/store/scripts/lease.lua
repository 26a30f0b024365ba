-- Take or renew the maintenance lease. With no seconds, give it up.
local holder, seconds = ARGV[1], tonumber(ARGV[2])
local key = base .. 'lease'
if (redis.call('GET', key) or holder) ~= holder then return 0 end
if seconds > 0 then redis.call('SET', key, holder, 'EX', seconds) else redis.call('DEL', key) end
return 1
