-- A teleporter pad keeps a sorted directory of the pads it hears from, and lists a page of it with map links.
local ROUNDS = 70000
local tobit, floor, format = bit.tobit, math.floor, string.format

local PADS = {
  "Beach", "Ballroom", "Cinema", "Dock", "Gallery", "Garden", "Gym", "Library", "Lobby", "Market",
  "Observatory", "Pool", "Roof", "Sandbox", "Sauna", "Stables", "Studio", "Tavern", "Theatre", "Workshop",
}
local REGION = "Heron Bay North"
local directory, seed = {}, 3

local function roll(n)
  seed = tobit(seed * 69069 + 1)
  return bit.band(bit.rshift(seed, 16), 32767) % n
end

local function escapeChar(c) return format("%%%02X", c:byte()) end

local function escape(text) return (text:gsub("%W", escapeChar)) end

local function announcement()
  local network = roll(8) == 0 and "neighbour" or "estate"
  return format("%s|%s|<%d, %d, %d>", network, PADS[roll(20) + 1], roll(256), roll(256), roll(4000))
end

local function hear(message, now)
  local network, name, pos = message:match("^([^|]*)|([^|]*)|(.*)")
  if network ~= "estate" then return end
  local x, y, z = pos:match("^<([^,]*), ([^,]*), ([^>]*)>")
  local pad = { name = name, x = tonumber(x), y = tonumber(y), z = tonumber(z), heard = now }
  local at = 1
  while directory[at] and directory[at].name ~= name do at = at + 1 end
  if not directory[at] then
    while at > 1 and directory[at - 1].name > name do
      directory[at] = directory[at - 1]
      at = at - 1
    end
  end
  directory[at] = pad
end

local function forget(before)
  for at = #directory, 1, -1 do
    if directory[at].heard < before then table.remove(directory, at) end
  end
end

local function page(number)
  local parts = { #directory .. " places:" }
  for i = number * 6 + 1, math.min(#directory, number * 6 + 6) do
    local pad = directory[i]
    parts[#parts + 1] = format("[secondlife://%s/%d/%d/%d %s]", escape(REGION),
      floor(pad.x + 0.5), floor(pad.y + 0.5), floor(pad.z + 0.5), pad.name)
  end
  return table.concat(parts, " ")
end

local sum = 0
for now = 0, ROUNDS - 1 do
  for _ = 1, 5 do hear(announcement(), now) end
  forget(now - 7)
  local text = page(now % 3)
  sum = tobit(sum * 31 + #text + text:byte(now % #text + 1))
end
print(sum .. " " .. directory[1].name)
