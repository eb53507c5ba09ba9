-- What a script can learn of any prim or avatar in the region.

local lsl = require "lsl"
local attachments, body, inventory = require "world.attachments", require "world.prim.body", require "world.inventory"
local library, model, objects = require "world.library", require "world.model", require "world.objects"
local rules, space = require "world.prim.rules", require "world.space"

local C, NULL_KEY, ZERO = lsl.constants, model.NULL_KEY, model.ZERO_VECTOR
local NONE = {}

---@param value any
---@return integer
local function flag(value) return value and 1 or 0 end

---A detail that is one thing for a prim and another for an avatar. Each is a value, or a function that gives it.
---@param of_prim lsl.Value|fun(object: world.ObjectData, prim: world.PrimData): lsl.Value
---@param of_avatar lsl.Value|fun(avatar: world.AvatarData): lsl.Value
---@return fun(thing: world.Thing): lsl.Value
local function either(of_prim, of_avatar)
  return function(thing)
    local answer = thing.is_avatar and of_avatar or of_prim
    return type(answer) == "function" and answer(thing.object or thing, thing) or answer
  end
end

---@param number integer a PRIM_ constant
---@param index integer? which of its values
---@return fun(thing: world.Thing): lsl.Value
local function parameter(number, index)
  return function(thing) return rules.read(thing, number)[index or 1] end
end

---@param field string
---@return fun(thing: world.Thing): lsl.Value
local function object_flag(field)
  return either(function(object) return flag(object[field]) end, 0)
end

---A sum over the prims of an object, or of all that an avatar wears.
---@param measure fun(prim: world.PrimData): number
---@param zero number
---@return fun(thing: world.Thing): number
local function total(measure, zero)
  return function(thing)
    local sum = zero
    objects.each_prim(thing, function(prim) sum = sum + measure(prim) end)
    return sum
  end
end

---@param measure fun(script: lsl.Script): integer
---@return fun(thing: world.Thing): number
local function over_scripts(measure)
  return total(function(prim)
    local sum = 0
    for _, script in ipairs(prim.scripts) do
      sum = sum + measure(script)
    end
    return sum
  end, 0)
end

---@param cost number
---@return fun(thing: world.Thing): number
local function per_prim(cost) return total(function() return cost end, cost * 0) end

---@param object world.ObjectData
---@return string
local function rez_time(object)
  local seconds = math.floor(object.rezzed_at)
  return os.date("!%Y-%m-%dT%H:%M:%S", seconds) .. (".%06dZ"):format(math.floor((object.rezzed_at - seconds) * 1e6))
end

---The five masks, from base to next owner.
---@param with_contents boolean
---@return fun(thing: world.Thing): integer ...
local function masks(with_contents)
  return function(thing)
    local found = {}
    for mask = C.MASK_BASE, C.MASK_NEXT do
      local bits = thing.is_avatar and 0 or inventory.permissions(thing.object, mask)
      for _, prim in ipairs(with_contents and thing.object and thing.object.prims or NONE) do
        for _, item in ipairs(prim.inventory) do
          bits = bits & inventory.permissions(item, mask)
        end
      end
      found[#found + 1] = bits
    end
    return table.unpack(found)
  end
end

---@type table<string, fun(thing: world.Thing): lsl.Value ...>
local NAMED = {
  NAME = parameter(C.PRIM_NAME),
  DESC = parameter(C.PRIM_DESC),
  POS = space.position,
  ROT = space.rotation,
  SCALE = body.size,
  MASS = body.kilograms,
  OWNER = model.owner,
  LINK_NUMBER = space.link_number,
  VELOCITY = either(function(object) return (object.wearer or object).velocity or ZERO end,
    function(avatar) return avatar.velocity or ZERO end),
  OMEGA = either(function(object, prim)
    local axis, rate = table.unpack(rules.read(prim, C.PRIM_OMEGA))
    return object.angular_velocity or axis * rate
  end, ZERO),
  GROUP = either(function(object) return object.group or NULL_KEY end, NULL_KEY),
  GROUP_TAG = function(thing) return (thing.object and thing.object.wearer or thing).group_tag or "" end,
  CREATOR = either(function(object) return object.creator end, NULL_KEY),
  LAST_OWNER_ID = either(function(object) return object.last_owner or object.owner end, NULL_KEY),
  REZZER_KEY = either(function(object) return object.rezzer end, NULL_KEY),
  ROOT = either(function(object) return object.prims[1].key end,
    function(avatar) return (space.parent(avatar) or avatar).key end),
  CREATION_TIME = either(rez_time, ""),
  REZ_TIME = either(rez_time, ""),
  PERMS = masks(false),
  PERMS_COMBINED = masks(true),

  TOTAL_SCRIPT_COUNT = total(function(prim) return #prim.scripts end, 0),
  RUNNING_SCRIPT_COUNT = over_scripts(function(script) return flag(script.running) end),
  SCRIPT_MEMORY = over_scripts(function(script) return script.memory_limit end),
  TOTAL_INVENTORY_COUNT = total(function(prim) return #prim.inventory end, 0),
  PRIM_COUNT = per_prim(1),
  PRIM_EQUIVALENCE = either(function(object) return #object.prims end, 0),
  SERVER_COST = per_prim(0.5),
  STREAMING_COST = per_prim(0.06),
  PHYSICS_COST = per_prim(0.1),
  SCRIPT_TIME = either(0.0, 0.0),
  CHARACTER_TIME = either(0.0, 0.0),
  RENDER_WEIGHT = either(0, -1),
  SELECT_COUNT = either(0, 0),
  SIT_COUNT = either(function(object) return #(object.sitters or NONE) end, 0),

  ATTACHED_POINT = either(function(object) return object.wearer and object.attach_point or 0 end, 0),
  ATTACHED_SLOTS_AVAILABLE = either(0, function(avatar) return attachments.MOST_WORN - #avatar.attachments end),
  TEMP_ATTACHED = object_flag "is_temporary_attachment",
  ANIMATED_COUNT = either(0, 0),
  ANIMATED_SLOTS_AVAILABLE = either(0, 1),
  ACCOUNT_LEVEL = either(-1, function(avatar) return math.tointeger(avatar.account_level) or 0 end),
  BODY_SHAPE_TYPE = either(-1.0, 0.0),
  HOVER_HEIGHT = either(0.0, 0.0),
  PATHFINDING_TYPE = either(function(object) return object.wearer and C.OPT_OTHER or C.OPT_LEGACY_LINKSET end,
    C.OPT_AVATAR),

  PHYSICS = object_flag "is_physical",
  PHANTOM = object_flag "is_phantom",
  TEMP_ON_REZ = object_flag "is_temporary",
  VOLUME_DETECT = object_flag "is_volume_detect",
  LOCKED = either(0, 0),
  CLICK_ACTION = parameter(C.PRIM_CLICK_ACTION),
  MATERIAL = either(function(_, prim) return rules.read(prim, C.PRIM_MATERIAL)[1] end, C.PRIM_MATERIAL_FLESH),
  TEXT = parameter(C.PRIM_TEXT, 1),
  TEXT_COLOR = parameter(C.PRIM_TEXT, 2),
  TEXT_ALPHA = parameter(C.PRIM_TEXT, 3),
  HEALTH = parameter(C.PRIM_HEALTH),
  DAMAGE = parameter(C.PRIM_DAMAGE, 1),
  DAMAGE_TYPE = parameter(C.PRIM_DAMAGE, 2),
}

local function unknown() return C.OBJECT_UNKNOWN_DETAIL end

local DETAILS = {}
for name, detail in pairs(NAMED) do
  DETAILS[C["OBJECT_" .. name]] = detail
end

local ll = library.define "modelled"

function ll.llGetObjectDetails(_, key, wanted)
  local thing, found, known = model.thing(key), {}, {}
  for _, number in ipairs(thing and wanted or NONE) do
    if math.type(number) == "integer" then
      local values = known[number] or { (DETAILS[number] or unknown)(thing) }
      known[number] = values
      table.move(values, 1, #values, #found + 1, found)
    end
  end
  return found
end

function ll.llGetOwner(script) return model.object(script).owner end
function ll.llGetCreator(script) return model.object(script).creator end

function ll.llGetOwnerKey(_, key)
  local thing = model.thing(key)
  return thing and model.owner(thing) or key
end

function ll.llKey2Name(_, key)
  local thing = model.thing(key)
  return thing and thing.name or ""
end

---An object that is worn has its wearer's group.
---@param thing world.Thing
---@return lsl.Key
local function group_of(thing)
  local object = thing.object
  return object and (object.wearer and object.wearer.group or object.group) or thing.group or NULL_KEY
end

function ll.llSameGroup(script, key)
  local thing = model.thing(key)
  return flag(group_of((model.place(script))) == (thing and group_of(thing) or key))
end
