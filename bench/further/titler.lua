-- A roleplay titler fills the wearer's templates with name, mood, purse and an energy bar.
local ROUNDS = 360000
local TEMPLATES = {
  "%name%//%mood%//%bar%", "~ %name% the %mood% ~//Purse: %coins% crowns",
  "(( out of character ))//%name%", "%name% is %mood%//Energy %bar%//%coins% crowns, says %name%",
}
local NAMES = { "Wren Resident", "Tobias Underhill", "marrowbone Resident" }
local MOODS = { "exhausted", "weary", "content", "merry", "unstoppable" }
local energy, coins = 60, 0

local seed = 2718

---@param n integer
---@return integer
local function pick(n)
  seed = bit.tobit(seed * 214013 + 2531011)
  return bit.band(bit.rshift(seed, 12), 0xFFFF) % n
end

---@param text string
---@return integer
local function characters(text)
  local n = 0
  for i = 1, #text do
    if bit.band(text:byte(i), 0xC0) ~= 0x80 then n = n + 1 end
  end
  return n
end

---@return string
local function energyBar()
  local full = math.ceil(energy / 10)
  return ("█"):rep(full) .. ("░"):rep(10 - full) .. " " .. energy
end

---@param text string
---@param wearer string
---@return string
local function render(text, wearer)
  local at = wearer:find(" Resident", 1, true)
  text = text:gsub("%%name%%", at and wearer:sub(1, at - 1) or wearer)
  text = text:gsub("%%mood%%", MOODS[math.floor(energy / 21) + 1])
  text = text:gsub("%%coins%%", tostring(coins))
  if text:find("%bar%", 1, true) then text = text:gsub("%%bar%%", energyBar()) end
  return (text:gsub("//", "\n"))
end

local sum = 0
for r = 0, ROUNDS - 1 do
  energy = math.min(math.max(energy + pick(21) - 10, 0), 100)
  coins = (coins + pick(40)) % 5000
  sum = bit.tobit(sum * 31 + characters(render(TEMPLATES[r % 4 + 1], NAMES[r % 3 + 1])))
end
print(sum .. " " .. energyBar())
