-- The builtins that rez objects from inventory, and delete them.

local lsl = require "lsl"
local agenda, chat, inventory = require "world.agenda", require "world.chat", require "world.inventory"
local library, model = require "world.library", require "world.model"
local objects, quota, space = require "world.objects", require "world.quota", require "world.space"

local C = lsl.constants
local REACH_METRES, TEMPORARY_SECONDS = 10, 60
---How many values follow each rule of llRezObjectWithParams.
local VALUES = {
  [C.REZ_PARAM] = 1, [C.REZ_FLAGS] = 1, [C.REZ_POS] = 3, [C.REZ_ROT] = 2, [C.REZ_VEL] = 3, [C.REZ_ACCEL] = 2,
  [C.REZ_TORQUE] = 2, [C.REZ_OMEGA] = 4, [C.REZ_DAMAGE] = 1, [C.REZ_SOUND] = 3, [C.REZ_SOUND_COLLIDE] = 2,
  [C.REZ_LOCK_AXES] = 1, [C.REZ_DAMAGE_TYPE] = 1, [C.REZ_PARAM_STRING] = 1,
}

local rezzing = {}

agenda.define("expire", function(key)
  local object = model.data.prims[key] and model.data.prims[key].object
  if not object then
    return
  end
  object.expiry = nil
  local is_in_use = object.is_taken or object.wearer or space.link_count(object) > #object.prims
  if object.is_temporary and not is_in_use then
    objects.delete(object)
  end
end)

---A temporary object is deleted a minute after it became so, unless it is in use.
---@param object world.ObjectData
---@param is_temporary boolean
function rezzing.set_temporary(object, is_temporary)
  if is_temporary then
    object.is_temporary = true
    object.expiry = object.expiry or agenda.after(TEMPORARY_SECONDS, "expire", object.prims[1].key)
  else
    agenda.cancel(object.expiry)
    object.is_temporary, object.expiry = nil, nil
  end
end

model.on("delete", function(object) agenda.cancel(object.expiry) end)

---@param script lsl.Script
---@param name string
---@param position lsl.Vector
---@param rotation lsl.Rotation
---@param parameter integer
---@return world.ObjectData?
local function rez(script, name, position, rotation, parameter)
  local prim = model.place(script)
  local item = inventory.find(prim, name, C.INVENTORY_OBJECT)
  -- A NaN is not within reach.
  local is_within_reach = space.distance(position, space.position(prim)) <= REACH_METRES
  if not item then
    return chat.complain(script, ("Could not find object '%s'."):format(name))
  elseif not is_within_reach then
    return chat.complain(script, ("Cannot rez '%s' more than 10 m away."):format(name))
  elseif not objects.fits(item.object) then
    return chat.complain(script, ("Cannot rez '%s', as the region is full."):format(name))
  elseif quota.is_spent(prim) or quota.is_beyond(prim, objects.bytes(item.object)) then
    return chat.complain(script, ("Cannot rez '%s', as %s."):format(name, quota.REASON))
  end
  local options = { owner = prim.object.owner, position = position, rotation = rotation, memory = item.memory }
  local object = objects.make(item.object, options)
  objects.charge(object, prim)
  object.rezzer, object.group, object.start_parameter = prim.key, prim.object.group, parameter
  model.post_object(object, "on_rez", parameter)
  -- Later than the forced delay, so that what it rezzed has begun to listen.
  agenda.after(0.1 + model.TICK, "post_prim", prim.key, "object_rez", object.prims[1].key)
  if inventory.permissions(item, C.MASK_OWNER) & C.PERM_COPY == 0 then
    inventory.remove(prim, item)
  end
  return object
end

local ll = library.define "modelled"

function ll.llRezAtRoot(script, name, position, _, rotation, parameter)
  rez(script, name, position, rotation, parameter)
end
ll.llRezObject = ll.llRezAtRoot

function ll.llRezObjectWithParams(script, name, rules)
  local prim, given, index = model.place(script), {}, 1
  while index <= #rules do
    local count = VALUES[rules[index]]
    if not count or index + count > #rules then
      chat.complain(script, ("llRezObjectWithParams: the rule at index %d is unknown or cut short"):format(index - 1))
      return model.NULL_KEY
    end
    given[rules[index]], index = { table.unpack(rules, index + 1, index + count) }, index + count + 1
  end
  local function value(rule, like)
    local found = given[rule] and given[rule][1]
    local is_alike = type(found) == type(like) and getmetatable(found) == getmetatable(like)
    return is_alike and (type(like) ~= "number" or math.type(found) == "integer") and found or like
  end
  local function is_relative(rule)
    return not given[rule] or given[rule][2] ~= 0
  end
  local position, rotation = value(C.REZ_POS, model.ZERO_VECTOR), value(C.REZ_ROT, model.ZERO_ROTATION)
  position = is_relative(C.REZ_POS) and space.position(prim) + position * space.rotation(prim) or position
  rotation = is_relative(C.REZ_ROT) and rotation * space.rotation(prim) or rotation
  local object = rez(script, name, position, rotation, value(C.REZ_PARAM, 0))
  if not object then
    return model.NULL_KEY
  elseif value(C.REZ_FLAGS, 0) & C.REZ_FLAG_TEMP ~= 0 then
    rezzing.set_temporary(object, true)
  end
  object.start_string = model.cut(value(C.REZ_PARAM_STRING, ""), 1024)
  quota.charge(object.prims[1], prim, #object.start_string)
  return object.prims[1].key
end

function ll.llDie(script)
  local object = model.object(script)
  if not object.wearer then
    objects.delete(object)
  end
end

function ll.llDerezObject(script, key, how)
  local target = model.prim(key)
  local rezzer = target and model.prim(target.object.rezzer)
  if not target or not rezzer or rezzer.object ~= model.object(script) then
    return false
  elseif how == C.DEREZ_MAKE_TEMP then
    rezzing.set_temporary(target.object, true)
  else
    objects.delete(target.object)
  end
  return true
end

return rezzing
