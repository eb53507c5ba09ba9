-- What outbound and inbound HTTP share.
--
-- Unlike the rest of the world, what is under way here is kept out of the agenda. A restore loses connections and
-- URLs, as a region's restart does, and a script's request then ends with status 499.

local lunatik = require "lunatik"
local model = require "world.model"

local common = {}

---The bytes of a body that a script gets, unless it asks for more.
common.BODY_BYTES = 2048

---Stands for the world as it is since the last restore.
local era = {}
model.on("rebuild", function() era = {} end)

---Wraps a callback so that it does nothing after a restore.
---@param func function
---@return function
function common.perishable(func)
  local made_in = era
  return function(...)
    if made_in == era then
      func(...)
    end
  end
end

---@type fun(seconds: number, func: function): lunatik.Timer
common.after = lunatik.bind(function(seconds, func)
  return lunatik.after(seconds, common.perishable(func))
end)

---As much of a text as a script gets: up to a NUL, and whole characters.
---@param text string
---@param bytes integer
---@return string
function common.fit(text, bytes)
  local nul = text:find("\0", 1, true)
  return model.cut(text, math.min(bytes, (nul or math.huge) - 1))
end

---Headers by name in lower case, as they would arrive.
---@param headers table<string, string>?
---@return table<string, string>
function common.lowered(headers)
  local lowered = {}
  for name, value in pairs(headers or {}) do
    lowered[name:lower()] = tostring(value)
  end
  return lowered
end

return common
