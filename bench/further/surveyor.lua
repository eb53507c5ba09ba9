-- A land surveyor collects the reports of its marker stakes, orders them and works out a plot's area and levels.
local ROUNDS = 69000
local STAKES = 8
local CORNERS = { { -1, -1 }, { 0, -1 }, { 1, -1 }, { 1, 0 }, { 1, 1 }, { 0, 1 }, { -1, 1 }, { -1, 0 } }

---@alias Stake { number: number, x: number, y: number, z: number }

local seed = 2718

---@param n integer
---@return integer
local function pick(n)
  seed = bit.tobit(seed * 214013 + 2531011)
  return bit.band(bit.rshift(seed, 12), 0xFFFF) % n
end

---@param number integer
---@return string
local function stakeReport(number)
  local corner, reach = CORNERS[number + 1], 16 + pick(64) * 0.25
  local x, y, z = 128 + corner[1] * reach, 128 + corner[2] * reach, 20 + pick(40) * 0.25
  return ("STAKE, %d, <%f, %f, %f>"):format(number, x, y, z)
end

---@param stakes Stake[]
---@param message string
local function hear(stakes, message)
  local number, x, y, z = message:match("^STAKE, (%d+), <([^,]+), ([^,]+), ([^>]+)>")
  if not number then return end
  stakes[#stakes + 1] = { number = tonumber(number), x = tonumber(x), y = tonumber(y), z = tonumber(z) }
end

---@param value number
---@return string
local function twoPlaces(value)
  return ("%f"):format(value):sub(1, -5)
end

---@param a Stake
---@param b Stake
---@return boolean
local function byNumber(a, b)
  return a.number < b.number
end

---@param stakes Stake[]
---@return string
local function summary(stakes)
  table.sort(stakes, byNumber)
  local prev = stakes[#stakes]
  local area, total, low, high = 0, 0, prev.z, prev.z
  for _, pos in ipairs(stakes) do
    area = area + (prev.x - pos.x) * (prev.y + pos.y) / 2
    total, low, high, prev = total + pos.z, math.min(low, pos.z), math.max(high, pos.z), pos
  end
  return ("%s sqm, level at %s m, fall %s m"):format(twoPlaces(area), twoPlaces(total / #stakes), twoPlaces(high - low))
end

local sum, text = 0, ""
for r = 0, ROUNDS - 1 do
  local stakes = {}
  for i = 0, STAKES - 1 do hear(stakes, stakeReport((r + i * 3) % STAKES)) end
  text = summary(stakes)
  sum = bit.tobit(sum * 31 + tonumber(text:match("^%d+")) + #text)
end
print(sum .. " " .. text)
