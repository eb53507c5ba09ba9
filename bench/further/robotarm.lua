-- A bartender's arm of three hinged prims reaches for glasses, turning one joint at a time towards the goal.
-- Intermediate vectors travel as loose numbers, which keeps them out of the heap.
local ROUNDS = 4000
local tobit = bit.tobit
local sqrt, sin, cos, atan2 = math.sqrt, math.sin, math.cos, math.atan2
local floor, min, max = math.floor, math.min, math.max

local SHOULDER_HEIGHT, UPPER_ARM, FOREARM = 0.5, 1.2, 1
local UP, SIDE = { x = 0, y = 0, z = 1 }, { x = 0, y = 1, z = 0 }
local UNTURNED = { x = 0, y = 0, z = 0, s = 1 }

-- Each joint's rotation is relative to the one before.
local waist, shoulder, elbow

local function cross(ax, ay, az, bx, by, bz)
  return ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx
end

local function about(axis, angle)
  local k = sin(angle / 2)
  return { x = axis.x * k, y = axis.y * k, z = axis.z * k, s = cos(angle / 2) }
end

local function inverse(q) return { x = -q.x, y = -q.y, z = -q.z, s = q.s } end

-- First a, then b.
local function compose(a, b)
  local x, y, z = cross(b.x, b.y, b.z, a.x, a.y, a.z)
  return {
    x = a.x * b.s + b.x * a.s + x, y = a.y * b.s + b.y * a.s + y, z = a.z * b.s + b.z * a.s + z,
    s = a.s * b.s - a.x * b.x - a.y * b.y - a.z * b.z,
  }
end

local function turn(q, x, y, z)
  local tx, ty, tz = cross(q.x, q.y, q.z, 2 * x, 2 * y, 2 * z)
  local ux, uy, uz = cross(q.x, q.y, q.z, tx, ty, tz)
  return x + tx * q.s + ux, y + ty * q.s + uy, z + tz * q.s + uz
end

local function flatten(axis, x, y, z)
  local along = x * axis.x + y * axis.y + z * axis.z
  return x - axis.x * along, y - axis.y * along, z - axis.z * along
end

local function elbowPos()
  local x, y, z = turn(waist, turn(shoulder, UPPER_ARM, 0, 0))
  return x, y, z + SHOULDER_HEIGHT
end

local function handPos()
  local ex, ey, ez = elbowPos()
  local x, y, z = turn(compose(compose(elbow, shoulder), waist), FOREARM, 0, 0)
  return ex + x, ey + y, ez + z
end

-- The turn about a hinge at (px, py, pz), no faster than its motor, that brings the hand nearest the goal.
local function hinge(parent, axis, goal, px, py, pz)
  local back = inverse(parent)
  local x, y, z = handPos()
  local hx, hy, hz = flatten(axis, turn(back, x - px, y - py, z - pz))
  local wx, wy, wz = flatten(axis, turn(back, goal.x - px, goal.y - py, goal.z - pz))
  x, y, z = cross(hx, hy, hz, wx, wy, wz)
  local angle = atan2(x * axis.x + y * axis.y + z * axis.z, hx * wx + hy * wy + hz * wz)
  return about(axis, max(-0.15, min(angle, 0.15)))
end

local function fold(sum, v) return tobit(sum * 31 + floor(v * 10 + 0.5)) end

local sum = 0
for r = 0, ROUNDS - 1 do
  local order, miss = r % 12, 0
  waist, shoulder, elbow = UNTURNED, about(SIDE, -0.9), about(SIDE, 1.5)
  for glass = 0, 5 do
    local goal = {
      x = (9 + (glass * 5 + order) % 7) * 0.1,
      y = ((glass * 13 + order * 3) % 21 - 10) * 0.1,
      z = (4 + glass % 3 * 4) * 0.1,
    }
    for _ = 1, 10 do
      waist = compose(waist, hinge(UNTURNED, UP, goal, 0, 0, 0))
      elbow = compose(elbow, hinge(compose(shoulder, waist), SIDE, goal, elbowPos()))
      shoulder = compose(shoulder, hinge(waist, SIDE, goal, 0, 0, SHOULDER_HEIGHT))
      local x, y, z = handPos()
      miss = miss + sqrt((x - goal.x) ^ 2 + (y - goal.y) ^ 2 + (z - goal.z) ^ 2)
    end
  end
  local x, y, z = elbowPos()
  sum = fold(fold(fold(fold(sum, miss), x), y), z)
end
print(sum)
