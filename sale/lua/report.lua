-- Closes pre-orders that SQL has decided, and takes its word on stock and buyers.
-- Running it twice changes nothing more. ARGV: left, version, at, the entry in
-- taken (or ''), how many entries in queue, those, then a field and its value
-- for each winner.
local function close(stream, id)
  local entry = redis.call('XRANGE', stream, id, id)[1]
  if entry then release(stream, entry) end
end

if ARGV[4] ~= '' then close(taken, ARGV[4]) end
local winners = 6 + ARGV[5]
for i = 6, winners - 1 do
  redis.call('XACK', queue, 'workers', ARGV[i])
  close(queue, ARGV[i])
end
-- An empty queue goes, and with it the names of dead consumers.
if winners > 6 and redis.call('XLEN', queue) == 0 then redis.call('DEL', queue) end

load(ARGV[1], ARGV[2], ARGV[3])
if winners < #ARGV then redis.call('HSET', gate, unpack(ARGV, winners)) end
keep()
return 0
