-- An animation overrider keeps each state's animations as one delimited string. It cycles through them as the
-- wearer moves, and edits them when the wearer adds or drops one.
local ROUNDS = 950000
local tobit, remove = bit.tobit, table.remove

local STATES = { "Standing", "Walking", "Running", "Sitting", "Flying", "Hovering", "Crouching", "Jumping" }
local STYLES = { "Casual", "Elegant", "Sporty", "Shy" }

local sets, turns = { "", "", "", "", "", "", "", "" }, { 0, 0, 0, 0, 0, 0, 0, 0 } -- in step with STATES
local playing, changes, seed = "", 0, 41

local function roll(n)
  seed = tobit(seed * 69069 + 1)
  return bit.band(bit.rshift(seed, 16), 32767) % n
end

local function indexOf(list, value)
  for i = 1, #list do
    if list[i] == value then return i end
  end
end

local function split(text)
  local names, from = {}, 1
  while from <= #text do
    local bar = text:find("|", from, true) or #text + 1
    names[#names + 1] = text:sub(from, bar - 1)
    from = bar + 1
  end
  return names
end

-- Drops the animation if the state has it, and otherwise adds it. A state keeps its newest six.
local function toggle(name, animation)
  local slot = indexOf(STATES, name)
  local set = split(sets[slot])
  local at = indexOf(set, animation)
  if at then remove(set, at) else set[#set + 1] = animation end
  sets[slot] = table.concat(set, "|", #set > 6 and 2 or 1)
end

-- Plays the state's next animation. One with none borrows from Standing.
local function enter(name)
  local slot = indexOf(STATES, name)
  if sets[slot] == "" then slot = 1 end
  local set = split(sets[slot])
  if #set == 0 then return end
  turns[slot] = (turns[slot] + 1) % #set
  local animation = set[turns[slot] + 1]
  if animation ~= playing then playing, changes = animation, changes + 1 end
end

local sum, last = 0, ""
for r = 0, ROUNDS - 1 do
  local slot = roll(12)
  local name = STATES[(slot >= 8 and slot % 2 or slot) + 1]
  if r % 6 == 0 then
    local style = STYLES[roll(4) + 1]
    toggle(name, style .. " " .. name:sub(1, -4):lower() .. " " .. 1 + roll(3))
  end
  if name ~= last or r % 4 == 0 then enter(name) end
  last = name
  sum = tobit(sum * 31 + #playing)
end
print(sum .. " " .. changes .. " " .. playing)
