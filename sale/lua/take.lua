-- Hands a worker queued orders: first those that another has sat on, then new ones.
-- ARGV: consumer, idle time in ms, count. Returns id, sale, time and order for each.
local queue, count = KEYS[1], tonumber(ARGV[3])
if redis.call('EXISTS', queue) == 0 then return {} end
redis.pcall('XGROUP', 'CREATE', queue, 'workers', '0')

local taken = {}
local function add(entries)
  for _, entry in ipairs(entries) do
    if entry and entry[2] then
      local n, fields = #taken, entry[2]
      taken[n + 1], taken[n + 2], taken[n + 3], taken[n + 4] = entry[1], fields[2], fields[4], fields[6]
    end
  end
end

add(redis.call('XAUTOCLAIM', queue, 'workers', ARGV[1], ARGV[2], '0', 'COUNT', count)[2])
local fresh = redis.call('XREADGROUP', 'GROUP', 'workers', ARGV[1], 'COUNT', count, 'STREAMS', queue, '>')
if fresh then add(fresh[1][2]) end
return taken
