-- An adventure HUD keeps its quest journal in JSON, ticks off objectives and pays out experience.
local ROUNDS = 190000
local QUESTS = { "herbs", "letters", "rats", "shells", "wolves" }
local NOTICE = '["%s","%s",%d,%d]'
local journal = '{"herbs":{"have":0,"need":6,"xp":40},"letters":{"have":0,"need":3,"xp":25},'
  .. '"rats":{"have":0,"need":12,"xp":60},"shells":{"have":0,"need":20,"xp":75},'
  .. '"wolves":{"have":0,"need":4,"xp":120}}'
local xp, level = 0, 1

local seed = 2718

---@param n integer
---@return integer
local function pick(n)
  seed = bit.tobit(seed * 214013 + 2531011)
  return bit.band(bit.rshift(seed, 12), 0xFFFF) % n
end

---@param json string
---@param name string
---@param from integer
---@return integer # where the named value starts
local function member(json, name, from)
  local _, colon = json:find('"' .. name .. '":', from, true)
  return colon + 1
end

---@param json string
---@param name string
---@param from integer
---@return number
local function number(json, name, from)
  return tonumber(json:match("^%d+", member(json, name, from))) or 0
end

---@param quest string
---@param stat string
---@return number
local function getStat(quest, stat)
  return number(journal, stat, member(journal, quest, 1))
end

---@param quest string
---@param stat string
---@param value number
local function setStat(quest, stat, value)
  local at = member(journal, stat, member(journal, quest, 1))
  journal = journal:sub(1, at - 1) .. value .. journal:sub(journal:match("^%d+()", at))
end

---@param quest string
---@param found integer
---@return string
local function progress(quest, found)
  local have, need = getStat(quest, "have") + found, getStat(quest, "need")
  if have < need then
    setStat(quest, "have", have)
    return NOTICE:format("progress", quest, have, need)
  end
  xp = xp + getStat(quest, "xp")
  if xp >= level * 100 then xp, level = xp - level * 100, level + 1 end
  setStat(quest, "have", 0)
  setStat(quest, "need", 3 + pick(18))
  return NOTICE:format("complete", quest, level, xp)
end

---@return integer
local function percentDone()
  local have, need = 0, 0
  for entry in journal:gmatch(":(%b{})") do
    have, need = have + number(entry, "have", 1), need + number(entry, "need", 1)
  end
  return math.floor(have * 100 / need)
end

local sum, notice = 0, ""
for r = 0, ROUNDS - 1 do
  local quest = QUESTS[pick(5) + 1]
  notice = progress(quest, 1 + pick(3))
  sum = bit.tobit(sum * 31 + #notice + (r % 8 == 0 and percentDone() or 0))
end
print(sum .. " " .. level .. " " .. notice)
