-- A product updater compares a bundle's versioned item names with a customer's, and plans what to send and remove.
local ROUNDS = 80000
local tobit, sub, find, insert, remove = bit.tobit, string.sub, string.find, table.insert, table.remove

local PARTS = {
  "core", "menu system", "access list", "animator", "texture changer", "sound pack",
  "leash holder", "settings store", "titler", "particle chain", "help card", "legacy bridge",
}
local seed = 53

local function roll(n)
  seed = tobit(seed * 69069 + 1)
  return bit.band(bit.rshift(seed, 16), 32767) % n
end

local function split(text, separator)
  local fields, from = {}, 1
  repeat
    local stop = find(text, separator, from, true) or #text + 1
    fields[#fields + 1], from = sub(text, from, stop - 1), stop + 1
  until stop > #text
  return fields
end

local function indexOf(items, wanted)
  for i = 1, #items do
    if items[i] == wanted then return i end
  end
end

-- Most of the parts, with names such as "animator v2.10.3".
local function stock()
  local items = {}
  for _, name in ipairs(PARTS) do
    if roll(6) > 0 then
      local item = name .. " v" .. 1 + roll(2)
      item = item .. "." .. roll(12)
      if roll(2) > 0 then item = item .. "." .. roll(4) end
      insert(items, item)
    end
  end
  return items
end

local function parse(item)
  local at = find(item, " v", 1, true)
  return sub(item, 1, at - 1), sub(item, at + 2)
end

-- Positive if version a is the newer. A missing field counts as 0.
local function compare(a, b)
  local first, second = split(a, "."), split(b, ".")
  for i = 1, 3 do
    local difference = tonumber(first[i] or 0) - tonumber(second[i] or 0)
    if difference ~= 0 then return difference end
  end
  return 0
end

local function plan(bundle, installed)
  local names, versions, steps = {}, {}, {}
  for i, item in ipairs(installed) do names[i], versions[i] = parse(item) end
  for _, item in ipairs(bundle) do
    local name, version = parse(item)
    local at = indexOf(names, name)
    if at then
      if compare(version, versions[at]) > 0 then insert(steps, "REPLACE " .. item) end
      remove(names, at)
      remove(versions, at)
    else
      insert(steps, "ADD " .. item)
    end
  end
  for _, name in ipairs(names) do insert(steps, "REMOVE " .. name) end
  return table.concat(steps, "|")
end

local sum, bundle, message = 0, nil, ""
for r = 0, ROUNDS - 1 do
  if r % 16 == 0 then bundle = stock() end
  message = plan(bundle, stock())
  sum = tobit(sum * 31 + #message)
end
print(sum .. " " .. message)
