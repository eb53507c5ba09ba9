-- Wearing objects.

local lsl = require "lsl"
local agenda, arrays, chat = require "world.agenda", require "world.arrays", require "world.chat"
local library, model, objects = require "world.library", require "world.model", require "world.objects"
local permissions, seats, space = require "world.permissions", require "world.seats", require "world.space"

local C = lsl.constants
---How long a script has for its last `attach` event, in seconds.
local FAREWELL = 0.1

local attachments = { MOST_WORN = 38 }

---@param point boolean|string|integer|nil such as "ATTACH_NECK" or "neck"; the default is the right hand
---@return integer
function attachments.point(point)
  if type(point) == "string" then
    local name = point:upper():gsub("^ATTACH_", ""):gsub("[ -]", "_")
    return C["ATTACH_" .. name] or error(("%q is no point of attachment"):format(point), 0)
  end
  return math.type(point) == "integer" and point > 0 and point --[[@as integer]] or C.ATTACH_RHAND
end

---Puts an object on an avatar, who becomes its owner. `attach` is not raised.
---@param avatar world.AvatarData
---@param object world.ObjectData
---@param point integer
function attachments.put_on(avatar, object, point)
  if object.wearer then
    error(("%s is worn already"):format(object.prims[1].name), 0)
  elseif #avatar.attachments == attachments.MOST_WORN then
    error(("%s wears %d objects, which is the most"):format(avatar.name, attachments.MOST_WORN), 0)
  end
  seats.clear(object)
  object.wearer, object.attach_point = avatar, point
  table.insert(avatar.attachments, object)
  space.move(object.prims[1], model.ZERO_VECTOR, model.ZERO_ROTATION)
end

---Attaches an object from the ground, or from inventory if it has been taken.
---@param avatar world.AvatarData
---@param object world.ObjectData
---@param point integer
function attachments.attach(avatar, object, point)
  if object.leaving then
    objects.take(object)
  end
  attachments.put_on(avatar, object, point)
  if object.is_taken then
    objects.bring_back(object, 0)
  end
  objects.give(object, avatar.key)
  model.post_object(object, "attach", avatar.key)
end

---@param object world.ObjectData
local function take_off(object)
  local wearer = object.wearer
  agenda.cancel(object.leaving)
  object.leaving = nil
  if wearer then
    arrays.delete(wearer.attachments, object)
    object.wearer = nil
    space.move(object.prims[1], space.position(wearer))
    model.tell("detach", wearer, object)
  end
end
model.on("leave", take_off)

agenda.define("detach", function(key)
  local prim = model.prim(key)
  if prim then
    (prim.object.is_temporary_attachment and objects.delete or objects.take)(prim.object)
  end
end)

---Detaches an object into its owner's inventory, once its scripts have had a moment for `attach`.
---@param object world.ObjectData
function attachments.detach(object)
  if object.wearer and not object.leaving then
    model.post_object(object, "attach", model.NULL_KEY)
    object.leaving = agenda.after(FAREWELL, "detach", object.prims[1].key)
  end
end

---Detaches an object onto the ground.
---@param object world.ObjectData
function attachments.drop(object)
  if object.wearer then
    take_off(object)
    model.post_object(object, "attach", model.NULL_KEY)
  end
end

---@param name string
---@param is_temporary true?
---@return function
local function attaching(name, is_temporary)
  return function(script, point)
    local avatar, object = permissions.holder(script, C.PERMISSION_ATTACH, name), model.object(script)
    if not avatar or object.wearer then
      return
    elseif not is_temporary and avatar.key ~= object.owner then
      return chat.complain(script, name .. ": only the owner can wear it")
    elseif #avatar.attachments == attachments.MOST_WORN then
      return chat.complain(script, name .. ": the avatar wears as many objects as it can")
    end
    object.is_temporary_attachment = is_temporary
    attachments.attach(avatar, object, attachments.point(point > 0 and point or object.attach_point))
  end
end

local ll = library.define("modelled", {
  llAttachToAvatar = attaching "llAttachToAvatar",
  llAttachToAvatarTemp = attaching("llAttachToAvatarTemp", true),
})

function ll.llDetachFromAvatar(script)
  if permissions.holder(script, C.PERMISSION_ATTACH, "llDetachFromAvatar") then
    attachments.detach(model.object(script))
  end
end

function ll.llGetAttached(script)
  local object = model.object(script)
  return object.wearer and not object.leaving and object.attach_point or 0
end

function ll.llGetAttachedListFiltered(script, key, options)
  local avatar, wanted, flags = model.avatar(key), nil, 0
  if not avatar then
    return { model.data.avatars[key] and "NOT ON REGION" or "NOT FOUND" }
  end
  for index = 1, #options - 1, 2 do
    if options[index] == C.FILTER_INCLUDE and math.type(options[index + 1]) == "integer" then
      wanted = wanted or {}
      wanted[options[index + 1]] = true
    elseif options[index] == C.FILTER_FLAGS then
      flags = math.tointeger(options[index + 1]) or 0
    end
  end
  local sees_huds, keys = flags & C.FILTER_FLAG_HUDS ~= 0 and model.object(script).owner == key, {}
  for _, object in ipairs(avatar.attachments) do
    local point = object.attach_point
    local is_hud = point >= C.ATTACH_HUD_CENTER_2 and point <= C.ATTACH_HUD_BOTTOM_RIGHT
    if (sees_huds or not is_hud) and (not wanted or wanted[point] or is_hud and wanted[C.ATTACH_ANY_HUD]) then
      keys[#keys + 1] = object.prims[1].key
    end
  end
  return keys
end

function ll.llGetAttachedList(script, key)
  return ll.llGetAttachedListFiltered(script, key, {})
end

return attachments
