-- Decides which of a house's controls a visitor may use, from rules with and, or, not and named macros.
local ROUNDS = 70000
local tobit, sub, find, insert = bit.tobit, string.sub, string.find, table.insert

local CONTROLS = {
  { name = "Doorbell", rule = "" },
  { name = "Front door", rule = "@household|@invited&!locked" },
  { name = "Lights", rule = "@household|group&night" },
  { name = "Blinds", rule = "@household&!party|owner" },
  { name = "Radio", rule = "party&!@barred|@household" },
  { name = "Fireplace", rule = "night&@invited|owner" },
  { name = "Cellar", rule = "owner|is:Wren Alder&!locked" },
  { name = "Eject", rule = "@household&party" },
  { name = "Guest book", rule = "!owner&!@barred" },
}
local MACROS = {
  household = "owner|is:Wren Alder|is:Tobias Finch",
  invited = "group&!@barred|is:Mabel Quill",
  barred = "is:Rex Bramble|is:Odo Resident",
}
local VISITORS = {
  "Ida Marsh", "Wren Alder", "Tobias Finch", "Mabel Quill", "Rex Bramble", "Odo Resident", "Juno Vale", "Pip Sorrel",
}
local visitor, facts
local seed = 23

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

local function allowed(rule)
  if rule == "" then return true end
  for _, option in ipairs(split(rule, "|")) do
    local holds
    for _, term in ipairs(split(option, "&")) do
      local negated = sub(term, 1, 1) == "!"
      if negated then term = sub(term, 2) end
      if sub(term, 1, 1) == "@" then holds = allowed(MACROS[sub(term, 2)])
      elseif sub(term, 1, 3) == "is:" then holds = sub(term, 4) == visitor
      else holds = indexOf(facts, term) ~= nil end
      if negated then holds = not holds end
      if not holds then break end
    end
    if holds then return true end
  end
  return false
end

local sum, offer = 0, ""
for _ = 1, ROUNDS do
  local who = roll(8)
  visitor, facts = VISITORS[who + 1], {}
  if who == 0 then insert(facts, "owner") end
  if roll(2) == 1 then insert(facts, "group") end
  if roll(3) == 0 then insert(facts, "night") end
  if roll(4) == 0 then insert(facts, "locked") end
  if roll(5) == 0 then insert(facts, "party") end
  local labels = {}
  for _, control in ipairs(CONTROLS) do
    if allowed(control.rule) then insert(labels, control.name) end
  end
  offer = table.concat(labels, ", ")
  sum = tobit(sum * 31 + #offer)
end
print(sum .. " " .. offer)
