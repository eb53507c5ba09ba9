-- Three koi steer round a pond: each seeks the food, gives the others room and turns away from the bank.
-- Intermediate vectors travel as loose numbers, which keeps them out of the heap.
local ROUNDS = 5500
local tobit = bit.tobit
local sqrt, sin, cos, floor, min, max = math.sqrt, math.sin, math.cos, math.floor, math.min, math.max

local TICK, RADIUS = 0.2, 3

local function mag(x, y, z) return sqrt(x * x + y * y + z * z) end

local function limit(x, y, z, most)
  local k = min(1, most / mag(x, y, z))
  return x * k, y * k, z * k
end

local function giveRoom(fish, other)
  local x, y, z = fish.x - other.x, fish.y - other.y, fish.z - other.z
  local k = max(0, 0.9 - mag(x, y, z))
  return x * k, y * k, z * k
end

local function avoidBank(fish)
  local out = mag(fish.x, fish.y, 0)
  local k = min(0, (RADIUS * 0.7 - out) / out)
  return fish.x * k, fish.y * k, -3 * max(0, fish.z + 0.25)
end

-- Sets the new velocity of a fish.
local function swim(fish, food, one, two, pace)
  local x, y, z = limit(food.x - fish.x, food.y - fish.y, food.z - fish.z, pace)
  local ax, ay, az = giveRoom(fish, one)
  local bx, by, bz = giveRoom(fish, two)
  local px, py, pz = avoidBank(fish)
  x, y, z = limit(x - fish.vx + (ax + bx) * 2 + px, y - fish.vy + (ay + by) * 2 + py,
    z - fish.vz + (az + bz) * 2 + pz, 0.8)
  fish.vx, fish.vy, fish.vz = limit(fish.vx + x * TICK, fish.vy + y * TICK, fish.vz + z * TICK, pace)
end

local function move(fish)
  fish.x, fish.y, fish.z = fish.x + fish.vx * TICK, fish.y + fish.vy * TICK, fish.z + fish.vz * TICK
end

local function newFish(x, y, z) return { x = x, y = y, z = z, vx = 0, vy = 0, vz = 0 } end

local function tenths(v) return floor(v * 10 + 0.5) end

local function fold(sum, v) return tobit(((sum * 31 + tenths(v.x)) * 31 + tenths(v.y)) * 31 + tenths(v.z)) end

local sum = 0
for r = 0, ROUNDS - 1 do
  local feeding = r % 10
  local red, gold, white = newFish(1.5, 0, -0.6), newFish(-1, 1.2, -0.9), newFish(-0.5, -1.6, -0.4)
  for pellet = 0, 4 do
    local angle, out = feeding * 0.7 + pellet * 2.4, 1.2 + pellet * 0.4
    local food = { x = cos(angle) * out, y = sin(angle) * out, z = 0 }
    for _ = 1, 24 do
      food.z = food.z - 0.02
      swim(red, food, gold, white, 0.9)
      swim(gold, food, red, white, 0.7)
      swim(white, food, red, gold, 0.5)
      move(red)
      move(gold)
      move(white)
    end
  end
  sum = fold(fold(fold(sum, red), gold), white)
end
print(sum)
