-- A hotel's two lift cars answer calls from sixteen floors; the cheaper car is sent to each.
local ROUNDS = 4300000
local band, bor, bnot, lshift, rshift, tobit = bit.band, bit.bor, bit.bnot, bit.lshift, bit.rshift, bit.tobit
local FLOORS, DOOR_TICKS = 16, 2
local served = 0

---@alias Car { at: integer, dir: integer, stops: integer, door: integer }

local seed = 2718

---@param n integer
---@return integer
local function pick(n)
  seed = bit.tobit(seed * 214013 + 2531011)
  return bit.band(bit.rshift(seed, 12), 0xFFFF) % n
end

---@param stops integer
---@return integer
local function countStops(stops)
  local n = 0
  while stops ~= 0 do stops, n = band(stops, stops - 1), n + 1 end
  return n
end

---@param car Car
---@param call integer
---@return number
local function cost(car, call)
  if band(car.stops, lshift(1, call)) ~= 0 then return 0 end
  local ticks = math.abs(call - car.at) + countStops(car.stops) * DOOR_TICKS
  return (call - car.at) * car.dir < 0 and ticks + FLOORS / 2 or ticks
end

---@param car Car
---@return integer
local function heading(car)
  local above, below = rshift(car.stops, car.at + 1) ~= 0, band(car.stops, lshift(1, car.at) - 1) ~= 0
  if above and (car.dir >= 0 or not below) then return 1 end
  return below and -1 or 0
end

---@param car Car
local function step(car)
  local here = lshift(1, car.at)
  if car.door > 0 then
    car.door = car.door - 1
  elseif band(car.stops, here) ~= 0 then
    served = served + 1
    if pick(3) == 0 then car.stops = bor(car.stops, car.at == 0 and lshift(1, pick(FLOORS)) or 1) end
    car.stops, car.door = band(car.stops, bnot(here)), DOOR_TICKS
  else
    car.dir = heading(car)
    car.at = car.at + car.dir
  end
end

local a, b = { at = 0, dir = 0, stops = 0, door = 0 }, { at = 15, dir = 0, stops = 0, door = 0 }
local sum = 0
for _ = 1, ROUNDS do
  if pick(4) == 0 then
    local call = pick(FLOORS)
    local car = cost(a, call) <= cost(b, call) and a or b
    car.stops = bor(car.stops, lshift(1, call))
  end
  step(a)
  step(b)
  sum = tobit(sum * 31 + a.at * FLOORS + b.at)
end
print(sum .. " " .. served)
