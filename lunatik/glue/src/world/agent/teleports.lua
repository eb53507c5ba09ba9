-- Teleports that scripts make. There is only this region, so one that leads out of it is only recorded.

local lsl = require "lsl"
local avatars, chat, inventory = require "world.avatars", require "world.chat", require "world.inventory"
local library, model, permissions = require "world.library", require "world.model", require "world.permissions"
local seats, settings = require "world.seats", require "world.region.settings"

local C = lsl.constants

local teleports = {}

---@param avatar world.AvatarData
---@param position lsl.Vector
function teleports.go(avatar, position)
  if settings.contains(position) then
    seats.stand(avatar)
    avatars.teleport(avatar, position)
  end
end

---@param script lsl.Script
---@param builtin string
---@param key lsl.Key
---@param ... lsl.Value
---@return world.AvatarData?
local function traveller(script, builtin, key, ...)
  library.record(script, builtin, key, ...)
  local avatar = permissions.holder(script, C.PERMISSION_TELEPORT, builtin)
  if avatar and (avatar.key ~= key or key ~= model.object(script).owner and not avatar.experience) then
    return chat.complain(script, builtin .. ": only the owner, or one who is in the experience, can be teleported")
  end
  return avatar
end

local ll = library.define "modelled"

function ll.llTeleportAgent(script, key, landmark, position, look_at)
  local avatar = traveller(script, "llTeleportAgent", key, landmark, position, look_at)
  local item = inventory.find(model.place(script), landmark, C.INVENTORY_LANDMARK)
  if avatar and landmark == "" then
    teleports.go(avatar, position)
  elseif avatar and not item then
    chat.complain(script, ("Could not find landmark '%s'."):format(landmark))
  elseif avatar and item and item.position then
    teleports.go(avatar, item.position)
  end
end

function ll.llTeleportAgentGlobalCoords(script, key, global, position, look_at)
  local avatar = traveller(script, "llTeleportAgentGlobalCoords", key, global, position, look_at)
  if avatar then
    teleports.go(avatar, global - settings.vector "corner" + position)
  end
end

library.define_recorded { llEjectFromLand = true, llTeleportAgentHome = true }

return teleports
