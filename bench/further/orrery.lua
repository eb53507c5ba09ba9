-- A brass orrery places six planets on tilted elliptical orbits, each with a moon.
local ROUNDS = 4400
local sin, cos, sqrt, floor, rad = math.sin, math.cos, math.sqrt, math.floor, math.rad
local SUN_Z = 1.25

---@alias Rot { x: number, y: number, z: number, s: number }

---@param x number
---@param y number
---@param z number
---@param angle number
---@return Rot
local function about(x, y, z, angle)
  local k = sin(angle / 2)
  return { x = x * k, y = y * k, z = z * k, s = cos(angle / 2) }
end

---@param a Rot the first turn
---@param b Rot the second
---@return Rot
local function compose(a, b)
  return {
    x = a.x * b.s + b.x * a.s + b.y * a.z - b.z * a.y,
    y = a.y * b.s + b.y * a.s + b.z * a.x - b.x * a.z,
    z = a.z * b.s + b.z * a.s + b.x * a.y - b.y * a.x,
    s = a.s * b.s - a.x * b.x - a.y * b.y - a.z * b.z,
  }
end

---@param x number
---@param y number
---@param z number
---@param q Rot
---@return number, number, number
local function turn(x, y, z, q)
  local tx, ty, tz = 2 * (q.y * z - q.z * y), 2 * (q.z * x - q.x * z), 2 * (q.x * y - q.y * x)
  return x + tx * q.s + q.y * tz - q.z * ty, y + ty * q.s + q.z * tx - q.x * tz, z + tz * q.s + q.x * ty - q.y * tx
end

---@param radius number
---@param e number
---@param mean number
---@return number, number
local function orbitPos(radius, e, mean)
  local angle = mean
  for _ = 1, 3 do angle = angle - (angle - e * sin(angle) - mean) / (1 - e * cos(angle)) end
  return radius * (cos(angle) - e), radius * sqrt(1 - e * e) * sin(angle)
end

local sum = 0
for r = 0, ROUNDS - 1 do
  local setting = r % 7
  local stand = about(0, 1, 0, rad(setting * 4))
  for planet = 1, 6 do
    local radius, e = 0.25 + 0.375 * planet, 0.03125 * (1 + (planet + setting) % 5)
    local speed, path, height = 0.25 / radius ^ 1.5, 0, 0
    local plane, month = compose(about(1, 0, 0, rad(planet * 3)), stand), about(0, 0, 1, 0.75 / planet)
    local ax, ay, az, lx, ly, lz = 0.125, 0, 0, 0, 0, SUN_Z
    for day = 0, 31 do
      ax, ay, az = turn(ax, ay, az, month)
      local px, py = orbitPos(radius, e, day * speed)
      local x, y, z = turn(px + ax, py + ay, az, plane)
      z = z + SUN_Z
      path, height = path + sqrt((x - lx) ^ 2 + (y - ly) ^ 2 + (z - lz) ^ 2), height + z
      lx, ly, lz = x, y, z
    end
    sum = bit.tobit((sum * 31 + floor(path * 10 + 0.5)) * 31 + floor(height * 10 + 0.5))
  end
end
print(sum)
