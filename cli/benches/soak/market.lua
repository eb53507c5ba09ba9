-- A region of stalls that take money by chat, pass it on by link message, keep it as linkset data, and rez sparks
-- that die. The soak sets the globals STALLS and EDITION before this line.
-- luacheck: read globals STALLS EDITION

local lsl, lunatik, world = require "lsl", require "lunatik", require "world"

---@param name string
---@param source string
---@return table item
local function script(name, source)
  return { name = name, type = "script", image = lsl.compile(source) }
end

local spark = script("spark", [[default {
  on_rez(integer n) { llListen(8, "", "", ""); llWhisper(8, "spark"); llSetTimerEvent(1); }
  listen(integer channel, string name, key id, string text) { llSetText(name, ZERO_VECTOR, 1); }
  timer() { llDie(); }
}]])
local keeper = script("keeper", [[default {
  state_entry() { llListen(6, "", "", ""); llListen(8, "", "", ""); llSetTimerEvent(5 + llFrand(10)); }
  listen(integer channel, string name, key id, string text) { llMessageLinked(LINK_ALL_CHILDREN, channel, text, id); }
  timer() { llRezAtRoot("spark", llGetPos() + <0, 0, 1>, ZERO_VECTOR, ZERO_ROTATION, 1); }
}]])
local clerk = script("clerk", [[default {
  link_message(integer sender, integer channel, string text, key id) {
    if (channel == 8) llLinksetDataWrite("spark", id);
    else llLinksetDataWrite("takings", (string)((integer)llLinksetDataRead("takings") + (integer)text));
  }
}]])
local stall = {
  inventory = { keeper, { name = "spark", type = "object", object = { name = "spark", inventory = { spark } } } },
  children = { { name = "till", inventory = { clerk } } },
}

-- They stand out of each other's earshot, and outlast each reload.
local stalls = {}
for n = 0, STALLS - 1 do
  local position = { 10 + n % 10 * 25, 10 + n // 10 % 10 * 25, 25 + n // 100 * 25 }
  stalls[n] = world.rez(stall, { name = "stall" .. n, position = position })
end
-- Each reload replaces this one.
world.rez { name = "kiosk", notecards = { news = "edition " .. EDITION }, inventory = { clerk } }

lunatik.on("market.buy", function(n, amount)
  local buyer = world.avatar "Buyer"
  buyer:teleport(stalls[n].position)
  buyer:sit(stalls[n])
  buyer:say(tostring(amount), 6)
  stalls[n]:write_notecard("receipt", world.time() .. " " .. amount)
end)

lunatik.on("market.audit", function(n)
  print(stalls[n].linkset_data.takings or 0)
end)

lunatik.on("market.count", function()
  local counts = { stall = 0, kiosk = 0, spark = 0 }
  for _, root in ipairs(world.objects()) do
    local kind = root.name:match "%a+"
    counts[kind] = counts[kind] + 1
  end
  print(counts.stall, counts.kiosk, counts.spark <= STALLS)
end)
