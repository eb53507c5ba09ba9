-- Calls whose effect is outside the region. They are recorded, and printed as their addressee would see them.

local library, model = require "world.library", require "world.model"

local notices = {}

---@param script lsl.Script
---@param to string
---@param text string
function notices.print(script, to, text)
  if not model.is_quiet then
    script:print(("%s (to %s): %s"):format(model.place(script).name, to, text))
  end
end

---@param name string
---@return function
local function mapping(name)
  return function(script, region, position, ...)
    library.record(script, name, region, position, ...)
    -- The map opens for whoever is touching, and otherwise for the wearer.
    local viewer = model.avatar(script:detail(2) or model.NULL_KEY) or model.object(script).wearer
    if viewer then
      notices.print(script, viewer.name, ("[map] %s %s"):format(region, position))
    end
  end
end

library.define("recorded", {
  llMapBeacon = mapping "llMapBeacon",
  llMapDestination = mapping "llMapDestination",
  llLoadURL = function(script, key, message, url)
    library.record(script, "llLoadURL", key, message, url)
    local avatar = model.avatar(key)
    if avatar then
      notices.print(script, avatar.name, ("[open %s] %s"):format(model.cut(url, 255), model.cut(message, 254)))
    end
  end,
})

return notices
