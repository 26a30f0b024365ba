-- Add packed events to their users' histories and to the log, leaving out duplicates.
-- Returns the log position, a letter for each event (accepted, duplicate, or redirected to an account), and those
-- accounts. `repeatable` has a 1 for each event with neither id nor time of its own, which is never a duplicate.
local kind, packed, repeatable = ARGV[1], ARGV[2], ARGV[3]
local max_history, ttl = tonumber(ARGV[4]), tonumber(ARGV[5])
local find, sub, byte, concat = string.find, string.sub, string.byte, table.concat
local SHORTEST_RECORD = 12
local KEYS_PER_CALL = 1000
-- APPEND reserves as much room again, which only pays where rewriting the value would cost more.
local APPEND_FROM = 4096

-- The time of the record whose last byte is at `stop`.
local function time_at(text, stop)
  local a, b, c, d, e, f, g = byte(text, stop - 7, stop - 1)
  return (((((a * 128 + b) * 128 + c) * 128 + d) * 128 + e) * 128 + f) * 128 + g
end

local function ends_before(history, time)
  return history == '' or time_at(history, #history) < time
end

-- How many bytes of a history are records from no later than `time`.
local function bytes_until(history, time)
  local low, high = 0, #history
  if ends_before(history, time + 1) then return high end
  while low < high do
    local middle = math.floor((low + high) / 2)
    local stop = find(history, RECORD_END, middle + 1, true)
    if time_at(history, stop) <= time then low = stop else high = middle end
  end
  return low
end

local function has_id(history, id)
  local field, stop = FIELD_END .. id .. FIELD_END, 1
  while true do
    stop = select(2, find(history, field, stop, true))
    if not stop then return false end
    if byte(history, stop + 8) == 255 then return true end -- Otherwise it was a type with the same text.
  end
end

local function has_visit(history, item_and_type, time)
  local before = bytes_until(history, time - 1)
  if before == #history then return false end
  local ties = RECORD_END .. sub(history, before + 1, bytes_until(history, time))
  return find(ties, RECORD_END .. item_and_type, 1, true) ~= nil
end

-- A posted batch may repeat itself. An import or a moved history has no duplicates within it.
local in_batch = {}
local function is_new(user, history, record, time, may_repeat)
  local has_no_id = byte(record, -10) == 254
  if has_no_id and (may_repeat or kind ~= 'event' and ends_before(history, time)) then return true end
  local type_end = find(record, FIELD_END, find(record, FIELD_END, 1, true) + 1, true)
  local item_and_type, id = sub(record, 1, type_end), sub(record, type_end + 1, -10)
  if id ~= '' then
    if has_id(history, id) then return false end
  elseif has_visit(history, item_and_type, time) then
    return false
  end
  if kind ~= 'event' then return true end
  local visit = user .. USER_END .. item_and_type .. sub(record, -8)
  local identity = id ~= '' and user .. USER_END .. id or visit
  if in_batch[identity] then return false end
  in_batch[identity], in_batch[visit] = true, true
  return true
end

local function without_oldest(history)
  if #history <= max_history * SHORTEST_RECORD then return history end
  local stops, count, stop = {}, 0, 0
  while stop < #history do
    stop, count = find(history, RECORD_END, stop + 1, true), count + 1
    stops[count] = stop
  end
  return count > max_history and sub(history, stops[count - max_history] + 1) or history
end

local users, records, times, keys, slots = {}, {}, {}, {}, {}
local start, total = 1, 0
while start <= #packed do
  local user_end = find(packed, USER_END, start, true)
  local stop = find(packed, RECORD_END, user_end, true)
  local user = sub(packed, start, user_end - 1)
  total, start = total + 1, stop + 1
  users[total], records[total], times[total] = user, sub(packed, user_end + 1, stop), time_at(packed, stop)
  if not slots[user] then
    keys[#keys + 1] = history_key(user)
    slots[user] = #keys
  end
end

local stored = {}
for first = 1, #keys, KEYS_PER_CALL do
  local values = redis.call('MGET', unpack(keys, first, math.min(first + KEYS_PER_CALL - 1, #keys)))
  for n = 1, #values do stored[first + n - 1] = values[n] or '' end
end

local outcomes, accounts, added, accepted = {}, {}, {}, 0
for n = 1, total do
  local slot = slots[users[n]]
  local account = account_in(stored[slot])
  if account then
    outcomes[n], accounts[#accounts + 1] = 'r', account
    if ttl > 0 then redis.call('EXPIRE', keys[slot], ttl) end
  elseif is_new(users[n], stored[slot], records[n], times[n], byte(repeatable, n) == 49) then
    outcomes[n], accepted = 'a', accepted + 1
    if added[slot] then table.insert(added[slot], n) else added[slot] = { n } end
  else
    outcomes[n] = 'd'
  end
end
if accepted == 0 then return { 0, concat(outcomes), accounts } end

local position = 0
if kind ~= 'moved' then
  if accepted < total then
    local kept = {}
    for n = 1, total do
      if outcomes[n] == 'a' then kept[#kept + 1] = users[n] .. USER_END .. records[n] end
    end
    packed = concat(kept)
  end
  position = log(kind, packed, accepted)
end

local function in_time_order(a, b)
  return times[a] < times[b] or (times[a] == times[b] and a < b)
end

-- The history with the events in their places, and whether they all came at its end.
local function spliced(history, events)
  if #events == 1 and ends_before(history, times[events[1]] + 1) then return history .. records[events[1]], true end
  table.sort(events, in_time_order)
  local pieces, copied = {}, 0
  for _, n in ipairs(events) do
    local before = bytes_until(history, times[n])
    if before > copied then pieces[#pieces + 1], copied = sub(history, copied + 1, before), before end
    pieces[#pieces + 1] = records[n]
  end
  local at_end = pieces[1] == history
  pieces[#pieces + 1] = sub(history, copied + 1)
  return concat(pieces), at_end
end

local writes = {}
for slot, key in ipairs(keys) do
  if added[slot] then
    local history = stored[slot]
    local whole, at_end = spliced(history, added[slot])
    local value = without_oldest(whole)
    if at_end and value == whole and #history >= APPEND_FROM then
      redis.call('APPEND', key, sub(value, #history + 1))
      if ttl > 0 then redis.call('EXPIRE', key, ttl) else redis.call('PERSIST', key) end
    elseif ttl > 0 then
      redis.call('SET', key, value, 'EX', ttl)
    else
      writes[#writes + 1] = key
      writes[#writes + 1] = value
    end
  end
end
for first = 1, #writes, 2 * KEYS_PER_CALL do
  redis.call('MSET', unpack(writes, first, math.min(first + 2 * KEYS_PER_CALL - 1, #writes)))
end
return { position, concat(outcomes), accounts }
