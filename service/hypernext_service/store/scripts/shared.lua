local base = KEYS[1]
local USER_END, FIELD_END, RECORD_END = '\253', '\254', '\255'

local function history_key(user)
  return base .. 'h:' .. user
end

-- The account that a history's value points to, if it is a merged visitor's.
local function account_in(value)
  return value and string.byte(value) == 253 and string.sub(value, 2)
end

-- Add an entry to the log and return its position. Numbers are formatted by hand, since Lua would round them.
local function log(kind, payload, events)
  local after, count = string.match(redis.call('GET', base .. 'head') or '0-0', '(%d+)-(%d+)')
  local now = redis.call('TIME')
  local position = string.format('%.0f', math.max(now[1] * 1e6 + now[2], after + 1))
  local id = string.format('%s-%.0f', position, count + events)
  redis.call('XADD', base .. 'log', id, 'after', after, 'kind', kind, 'payload', payload)
  redis.call('SET', base .. 'head', id)
  return position
end
