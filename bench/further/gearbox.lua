-- A car's drivetrain, tick by tick: cruise control, a torque curve, an automatic gearbox, drag and fuel.
local ROUNDS = 4000
local tobit = bit.tobit
local min, max, sin, floor = math.min, math.max, math.sin, math.floor

local TICK, IDLE, REDLINE, TWO_PI = 0.1, 850, 6500, 2 * math.pi
local RATIOS = { 13.2, 8.1, 5.6, 4.2, 3.3 }
local shifts = 0

local function clamp(v, low, high) return max(low, min(v, high)) end

local function torque(revs)
  local offPeak = revs / REDLINE - 0.6
  return 240 * (1 - 1.8 * offPeak * offPeak)
end

local function shift(car, by)
  car.gear, car.clutch, shifts = car.gear + by, 4, shifts + 1
end

local function drive(car, wanted, slope, mass)
  local speed = car.speed
  local pedal = clamp((wanted - speed) * 0.25, -1, 1)
  local throttle = car.throttle + (clamp(pedal, 0, 1) - car.throttle) * 0.3
  local gearing = RATIOS[car.gear] / 0.31
  local revs = car.revs + (clamp(speed * gearing * 60 / TWO_PI, IDLE, REDLINE) - car.revs) * 0.5
  local force = -0.42 * speed * speed - mass * 9.8 * (0.012 + sin(slope))
  if pedal < 0 then force = force + pedal * 6000 end
  if car.clutch > 0 then
    car.clutch = car.clutch - 1
  else
    force = force + torque(revs) * throttle * gearing
    if car.gear < 5 and revs > 2800 + 2900 * throttle then shift(car, 1)
    elseif car.gear > 1 and revs < 1300 + 1200 * throttle then shift(car, -1) end
  end
  car.speed, car.throttle, car.revs = clamp(speed + force / mass * TICK, 0, 70), throttle, revs
  car.fuel = car.fuel + revs * (0.1 + throttle) * 0.0001
end

local sum = 0
for r = 0, ROUNDS - 1 do
  local route = r % 14
  local mass, distance = 1100 + route * 45, 0
  local car = { speed = 0, throttle = 0, fuel = 0, revs = IDLE, gear = 1, clutch = 0 }
  for tick = 0, 719 do
    local leg = floor(tick / 120)
    drive(car, 6 + (leg * 17 + route * 5) % 33, ((leg * 3 + route) % 7 - 3) * 0.02, mass)
    distance = distance + car.speed * TICK
  end
  sum = tobit((sum * 31 + floor(distance + 0.5)) * 31 + floor(car.fuel + 0.5))
end
print(sum .. " " .. shifts)
