-- Reading `world.region`, whose fields a test may set to anything sensible: a vector may be three numbers.

local lsl = require "lsl"
local avatars, model, objects = require "world.avatars", require "world.model", require "world.objects"

local C = lsl.constants

local settings = { METRES = 256 }

---Gives the region these fields, where it has none.
---@param fields table<string, any>
function settings.default(fields)
  for field, value in pairs(fields) do
    if model.data.region[field] == nil then
      model.data.region[field] = value
    end
  end
end

settings.default { corner = lsl.vector(256000, 256000, 0), flags = C.REGION_FLAG_ALLOW_DIRECT_TELEPORT, ground = 20.0 }

---@param field string
---@return lsl.Vector
function settings.vector(field)
  return objects.vector(model.data.region[field]) or model.ZERO_VECTOR
end

---@return lsl.Key
function settings.owner()
  return avatars.owner().key
end

---@param script lsl.Script
---@return boolean
function settings.owns_land(script)
  return model.data.avatars[model.object(script).owner] == avatars.named(model.data.region.owner)
end

---@param position lsl.Vector
---@return boolean
function settings.contains(position)
  local x, y, metres = position.x, position.y, settings.METRES
  return x >= 0 and x < metres and y >= 0 and y < metres and math.abs(position.z) < math.huge
end

---@return boolean
function settings.allows_damage()
  local region = model.data.region
  return region.flags & C.REGION_FLAG_ALLOW_DAMAGE ~= 0 or region.parcel.flags & C.PARCEL_FLAG_ALLOW_DAMAGE ~= 0
end

return settings
