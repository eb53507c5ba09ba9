-- Avatars: who there is, and their coming and going.

local lsl = require "lsl"
local model, space = require "world.model", require "world.space"

local avatars = {}

---@param name string such as "Ann Smith", "ann.smith" or "Ann"
---@return string name first and last
function avatars.full_name(name)
  local first, last = name:match("^%s*([^%s.]+)[%s.]*(.-)%s*$")
  if not first then
    error("an avatar needs a name", 0)
  end
  return first .. " " .. (last ~= "" and last or "Resident")
end

---@param avatar world.AvatarData
---@return string
function avatars.username(avatar)
  return (avatar.name:lower():gsub(" resident$", ""):gsub(" ", "."))
end

---The avatar of that name, in the region or not.
---@param name string
---@return world.AvatarData?
function avatars.named(name)
  return name:find("[^%s.]") and model.part("avatar_names")[avatars.full_name(name):lower()] or nil
end

---The avatar of that name, which is made if need be. Its key depends on its name alone, unless one is given.
---@param name string
---@param key lsl.Key?
---@return world.AvatarData
function avatars.get(name, key)
  local avatar = avatars.named(name)
  if avatar then
    return avatar
  end
  name = avatars.full_name(name)
  avatar = { is_avatar = true, name = name, key = key or model.key_for(name:lower()), is_present = true }
  if model.data.avatars[avatar.key] then
    error(("the key %s is another avatar's"):format(avatar.key), 0)
  end
  avatar.position, avatar.rotation = lsl.vector(130, 128, 21), model.ZERO_ROTATION
  avatar.attachments, avatar.animations, avatar.inventory, avatar.dialogs, avatar.requests = {}, {}, {}, {}, {}
  model.data.avatars[avatar.key], model.part("avatar_names")[name:lower()] = avatar, avatar
  table.insert(model.data.avatar_list, avatar)
  return avatar
end

---Who owns the land, and any object that is given no other owner.
---@return world.AvatarData
function avatars.owner()
  return avatars.get(model.data.region.owner)
end

---Those in the region, in the order of their making.
---@return world.AvatarData[]
function avatars.present()
  local found = {}
  for _, avatar in ipairs(model.data.avatar_list) do
    found[#found + 1] = avatar.is_present and avatar or nil
  end
  return found
end

---Moves an avatar that stands, and tells the roots of what it wears.
---@param avatar world.AvatarData
---@param position lsl.Vector
function avatars.teleport(avatar, position)
  space.move(avatar, position)
  for _, object in ipairs(avatar.attachments) do
    model.post_prim(object.prims[1], "changed", lsl.constants.CHANGED_TELEPORT)
  end
end

return avatars
