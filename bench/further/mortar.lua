-- Lays a siege mortar: flies trial shells through drag and wind, correcting the aim by each miss.
local ROUNDS = 15000
local sqrt, floor = math.sqrt, math.floor

local STEP, DRAG, GRAVITY, MUZZLE = 0.1, 0.002, -9.8, 1.5
local windX, windY, seed = 0, 0, 41

local function between(low, high)
  seed = bit.tobit(seed * 69069 + 1)
  return low + (high - low) * bit.band(bit.rshift(seed, 16), 32767) / 32768
end

-- The velocity that would carry a shell to the point in a vacuum, at a slope of four in three.
local function launch(x, y)
  local range = sqrt(x * x + y * y)
  local speed = sqrt(range * 9.8 / 0.96)
  return x / range * 0.6 * speed, y / range * 0.6 * speed, 0.8 * speed
end

-- Where the shell lands, and when.
local function fly(vx, vy, vz)
  local x, y, z, time = 0, 0, MUZZLE, 0
  while z > 0 do
    local shear = 1 + z * 0.02
    local airX, airY = vx - windX * shear, vy - windY * shear
    local drag = DRAG * sqrt(airX * airX + airY * airY + vz * vz)
    vx, vy, vz = vx - airX * drag * STEP, vy - airY * drag * STEP, vz + (GRAVITY - vz * drag) * STEP
    x, y, z, time = x + vx * STEP, y + vy * STEP, z + vz * STEP, time + STEP
  end
  local overshoot = z / vz
  return x - vx * overshoot, y - vy * overshoot, time - overshoot
end

local missed, fuse = 0, 0
for _ = 1, ROUNDS do
  local targetX = between(40, 140)
  local targetY = between(-60, 60)
  windX = between(-5, 5)
  windY = between(-5, 5)
  local aimX, aimY = targetX, targetY
  local missX, missY, flightTime
  for _ = 1, 4 do
    local x, y, time = fly(launch(aimX, aimY))
    missX, missY, flightTime = x - targetX, y - targetY, time
    aimX, aimY = aimX - missX, aimY - missY
  end
  missed, fuse = missed + floor(sqrt(missX * missX + missY * missY) * 1000), fuse + floor(flightTime * 1000)
end
print(floor(missed / ROUNDS) .. " " .. floor(fuse / ROUNDS))
