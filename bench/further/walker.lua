-- Poses the legs of a six-legged mount by two-bone inverse kinematics as its body sways.
local ROUNDS = 80000
local sin, cos, sqrt, floor, pi = math.sin, math.cos, math.sqrt, math.floor, math.pi

local THIGH, SHIN = 0.9, 1.2

local function vec(x, y, z) return { x = x, y = y, z = z } end
local function add(a, b) return vec(a.x + b.x, a.y + b.y, a.z + b.z) end
local function sub(a, b) return vec(a.x - b.x, a.y - b.y, a.z - b.z) end
local function scale(v, k) return vec(v.x * k, v.y * k, v.z * k) end
local function length(v) return sqrt(v.x * v.x + v.y * v.y + v.z * v.z) end
local function cross(a, b) return vec(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x) end
local function rot(x, y, z, s) return { x = x, y = y, z = z, s = s } end

local function rotate(v, q)
  local t = scale(cross(q, v), 2)
  return add(add(v, scale(t, q.s)), cross(q, t))
end

-- a, and then b.
local function compose(a, b)
  return rot(b.s * a.x + b.x * a.s + b.y * a.z - b.z * a.y, b.s * a.y + b.y * a.s + b.z * a.x - b.x * a.z,
    b.s * a.z + b.z * a.s + b.x * a.y - b.y * a.x, b.s * a.s - b.x * a.x - b.y * a.y - b.z * a.z)
end

local function axisAngle(axis, angle)
  local k = sin(angle / 2) / length(axis)
  return rot(axis.x * k, axis.y * k, axis.z * k, cos(angle / 2))
end

local LEFT, UP = vec(0, 1, 0), vec(0, 0, 1)
local kneeHeight, toeReach = 0, 0

-- The angle opposite side c of a triangle.
local function corner(a, b, c) return math.acos(math.max(-1, math.min((a * a + b * b - c * c) / (2 * a * b), 1))) end

-- A foot swings forward through the air for half of the stride, and then pushes back.
local function gait(phase)
  if phase < 0.5 then return vec(phase * 1.6 - 0.4, 0, 0.3 * sin(phase * 2 * pi)) end
  return vec(1.2 - phase * 1.6, 0, 0)
end

local function poseLeg(hip, foot, body)
  local reach = rotate(sub(foot, hip), rot(-body.x, -body.y, -body.z, body.s))
  local span = length(reach)
  local pitch = -math.asin(reach.z / span) - corner(THIGH, span, SHIN)
  local thigh = compose(compose(axisAngle(LEFT, pitch), axisAngle(UP, math.atan2(reach.y, reach.x))), body)
  local shin = compose(axisAngle(LEFT, pi - corner(THIGH, SHIN, span)), thigh)
  local knee = add(hip, rotate(vec(THIGH, 0, 0), thigh))
  local toe = add(knee, rotate(vec(SHIN, 0, 0), shin))
  kneeHeight, toeReach = kneeHeight + floor(knee.z * 1000), toeReach + floor(length(toe) * 1000)
end

for r = 0, ROUNDS - 1 do
  local sway = sin(r % 157 * 0.04)
  local body, centre = axisAngle(vec(0.6, 0.8, 0), sway * 0.2), vec(0, sway * 0.1, 0.8 + r % 23 * 0.01)
  for leg = 0, 5 do
    local along, side = (floor(leg / 2) - 1) * 0.7, leg % 2 * 2 - 1
    local hip = add(centre, rotate(vec(along, side * 0.4, 0), body))
    poseLeg(hip, add(vec(along * 1.5, side * 1.5, 0), gait((r + leg * 20) % 48 / 48)), body)
  end
end
print(floor(kneeHeight / ROUNDS) .. " " .. floor(toeReach / ROUNDS))
