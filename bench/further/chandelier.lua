-- A colour-cycling chandelier fades its bulbs round the hue wheel and meters the light on a table.
local ROUNDS = 20000
local floor, tobit = math.floor, bit.tobit
local FADE = 0.25

---@param v number
---@param low number
---@param high number
---@return number
local function clamp(v, low, high)
  return math.min(math.max(v, low), high)
end

---@param v number
---@return integer
local function tenths(v)
  return floor(v * 10 + 0.5)
end

---@param h number
---@param s number
---@param v number
---@return number, number, number
local function hsv2rgb(h, s, v)
  h = h % 1 * 6
  local sector = floor(h)
  local f = h - sector
  local p, q, t = v * (1 - s), v * (1 - s * f), v * (1 - s * (1 - f))
  if sector == 0 then return v, t, p
  elseif sector == 1 then return q, v, p
  elseif sector == 2 then return p, v, t
  elseif sector == 3 then return p, q, v
  elseif sector == 4 then return t, p, v end
  return v, p, q
end

---@param x number
---@param y number
---@param z number
---@return number
local function reach(x, y, z)
  x, y, z = x - 0.5, y + 0.25, z - 0.75
  local dist = math.sqrt(x * x + y * y + z * z)
  return clamp(z / dist, 0, 1) / (1 + 0.25 * dist * dist)
end

local sum = 0
for round = 0, ROUNDS - 1 do
  local preset, litR, litG, litB, glow = round % 9, 0, 0, 0, 0
  for bulb = 0, 11 do
    local x, y, z = bulb % 4 * 0.5 - 0.75, floor(bulb / 4) * 0.5 - 0.5, 3
    local r, g, b = 1, 0.875, 0.625
    for step = 0, 19 do
      local level = clamp(1.25 - math.abs(step - 10) * 0.1, 0.3, 1)
      local tr, tg, tb = hsv2rgb(bulb / 12 + step * 0.02 * (preset + 1), 1 - preset * 0.0625, level)
      r, g, b, z = r + (tr - r) * FADE, g + (tg - g) * FADE, b + (tb - b) * FADE, z - 0.03125
      local k = reach(x, y, z)
      litR, litG, litB = litR + r * k, litG + g * k, litB + b * k
      glow = glow + clamp(r * 0.2126 + g * 0.7152 + b * 0.0722 - 0.5, 0, 0.2)
    end
  end
  sum = tobit(((sum * 31 + tenths(litR)) * 31 + tenths(litG)) * 31 + tenths(litB) + tenths(glow))
end
print(sum)
