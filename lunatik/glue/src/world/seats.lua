-- Sitting on objects.

local lsl = require "lsl"
local arrays, library, model = require "world.arrays", require "world.library", require "world.model"
local objects, settings, space = require "world.objects", require "world.region.settings", require "world.space"

local C = lsl.constants
---How far above its sit target an avatar's centre is.
local LIFT = lsl.vector(0, 0, 0.35)

local seats = {}

---@param thing world.Thing
---@return integer bits SIT_FLAG_ constants
function seats.flags(thing)
  return (thing.sit_flags or C.SIT_FLAG_ALLOW_UNSIT) | (thing.sit_target and C.SIT_FLAG_SIT_TARGET or 0)
end

---@param prim world.PrimData
---@param bits integer of which SIT_FLAG_SIT_TARGET can only be read
function seats.set_flags(prim, bits)
  prim.sit_flags = bits & ~C.SIT_FLAG_SIT_TARGET
end

---@param avatar world.AvatarData
function seats.stand(avatar)
  local seat = avatar.seat
  if not seat then
    return
  end
  local object, position, rotation = seat.object, space.position(avatar), space.rotation(avatar)
  arrays.delete(object.sitters, avatar)
  avatar.seat, seat.sitter = nil, seat.sitter ~= avatar and seat.sitter or nil
  space.move(avatar, position, rotation)
  model.tell("stand", avatar, object)
  model.post_object(object, "changed", C.CHANGED_LINK)
end

---@param prim world.PrimData
---@param is_scripted boolean?
---@return boolean
local function is_free(prim, is_scripted)
  local is_reserved = seats.flags(prim) & C.SIT_FLAG_SCRIPTED_ONLY ~= 0
  return prim.sit_target ~= nil and not prim.sitter and (is_scripted or not is_reserved)
end

---Whether the object has a link number for that avatar, or has given it one already.
---@param avatar world.AvatarData
---@param object world.ObjectData
---@return boolean
function seats.has_room(avatar, object)
  return avatar.seat and avatar.seat.object == object or space.link_count(object) < objects.MOST_LINKS
end

---Seats an avatar on the sit target of that prim, else on the first that is free, else on the prim itself.
---@param avatar world.AvatarData
---@param prim world.PrimData
---@param is_scripted boolean?
function seats.sit(avatar, prim, is_scripted)
  local object = prim.object
  if object.wearer then
    error(("%s is worn, so nobody can sit on it"):format(prim.name), 0)
  elseif not seats.has_room(avatar, object) then
    error(("%s has no room for another to sit"):format(prim.name), 0)
  end
  seats.stand(avatar)
  local seat = is_free(prim, is_scripted) and prim
  for _, other in ipairs(object.prims) do
    seat = seat or is_free(other, is_scripted) and other
  end
  local target = seat and seat.sit_target
    or { position = lsl.vector(0, 0, prim.size.z / 2), rotation = model.ZERO_ROTATION }
  if seat then
    seat.sitter = avatar
  end
  avatar.seat, object.sitters = seat or prim, object.sitters or {}
  table.insert(object.sitters, avatar)
  local turn = space.rotation(avatar.seat)
  space.put(avatar, space.position(avatar.seat) + (target.position + LIFT) * turn, target.rotation * turn)
  model.post_object(object, "changed", C.CHANGED_LINK)
end

---@param object world.ObjectData
function seats.clear(object)
  for _, sitter in ipairs(arrays.copy(object.sitters or {})) do
    seats.stand(sitter)
  end
end
model.on("leave", seats.clear)

---@param prim world.PrimData
---@param position lsl.Vector? none takes the target away
---@param rotation lsl.Rotation
function seats.set_target(prim, position, rotation)
  local function near(metres)
    return math.max(-300, math.min(300, metres))
  end
  position = position and lsl.vector(near(position.x), near(position.y), near(position.z))
  prim.sit_target = position and { position = position, rotation = rotation }
end

local ll = library.define "modelled"

function ll.llLinkSitTarget(script, link, position, rotation)
  for _, prim in ipairs(space.links(model.place(script), link)) do
    if not prim.is_avatar then
      seats.set_target(prim, position ~= model.ZERO_VECTOR and position or nil, rotation)
    end
  end
end

function ll.llSitTarget(script, position, rotation)
  ll.llLinkSitTarget(script, C.LINK_THIS, position, rotation)
end

function ll.llAvatarOnLinkSitTarget(script, link)
  local own = model.place(script)
  local prim = link == 0 and own.object.prims[1] or space.link(own, link)
  return prim and prim.sitter and prim.sitter.key or model.NULL_KEY
end

function ll.llAvatarOnSitTarget(script)
  return ll.llAvatarOnLinkSitTarget(script, C.LINK_THIS)
end

function ll.llSetLinkSitFlags(script, link, flags)
  for _, prim in ipairs(space.links(model.place(script), link)) do
    if not prim.is_avatar then
      seats.set_flags(prim, flags)
    end
  end
end

function ll.llGetLinkSitFlags(script, link)
  local prim = space.link(model.place(script), link)
  return prim and seats.flags(prim) or 0
end

function ll.llUnSit(script, key)
  local avatar, object = model.avatar(key), model.object(script)
  if avatar and avatar.seat and (avatar.seat.object == object or settings.owns_land(script)) then
    seats.stand(avatar)
  end
end

function ll.llSitOnLink(script, key, link)
  local own = model.place(script)
  local avatar, prim = model.avatar(key), space.link(own, link)
  if not avatar then
    return C.SIT_INVALID_AGENT
  elseif not prim or prim.is_avatar then
    return C.SIT_INVALID_LINK
  elseif own.object.wearer then
    return C.SIT_INVALID_OBJECT
  elseif script.store.world.granter ~= key then
    return C.SIT_NO_EXPERIENCE_PERMISSION
  elseif not is_free(prim, true) or not seats.has_room(avatar, prim.object) then
    return C.SIT_NO_SIT_TARGET
  end
  seats.sit(avatar, prim, true)
  return C.SIT_OK
end

return seats
