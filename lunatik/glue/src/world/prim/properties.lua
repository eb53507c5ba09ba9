-- What a prim or an object has as a whole: names, text, lights, status and the like.

local lsl = require "lsl"
local arrays, chat, inventory = require "world.arrays", require "world.chat", require "world.inventory"
local library, model, rezzing = require "world.library", require "world.model", require "world.rezzing"
local rules, seats, slots = require "world.prim.rules", require "world.seats", require "world.prim.slots"
local space = require "world.space"

local C, ZERO, NULL = lsl.constants, model.ZERO_VECTOR, model.NULL_KEY.text
local boolean, color, float, unit = slots.boolean, slots.color, slots.float, slots.unit
local MOST_ANIMATIONS, MOST_PHYSICAL_PRIMS, MENU_CHARACTERS = 30, 32, 9

---A name or a description, which holds only printable ASCII, and no bar.
---@param bytes integer
---@return world.Slot
local function label(bytes)
  local slot = slots.text(bytes)
  local cut = slot.clean
  function slot.clean(text) return (cut(text):gsub("[^ -{}~]", "?")) end
  return slot
end

---A rule that is a flag of the whole object.
---@param field string
---@param allows (fun(object: world.ObjectData, is_on: boolean): boolean)? called before it changes
---@return world.Rule
local function object_flag(field, allows)
  return {
    boolean,
    get = function(thing) return { thing.object and thing.object[field] and 1 or 0 } end,
    set = function(prim, value)
      local object, is_on = prim.object, value == 1
      if is_on ~= (object[field] == true) and (not allows or allows(object, is_on)) then
        object[field] = is_on or nil
      end
    end,
  }
end

---@param bit integer
---@return world.Rule
local function sit_flag(bit)
  return {
    boolean,
    get = function(thing) return { seats.flags(thing) & bit ~= 0 and 1 or 0 } end,
    set = function(prim, value) seats.set_flags(prim, seats.flags(prim) & ~bit | bit * value) end,
  }
end

rules.define {
  PRIM_NAME = {
    label(63),
    get = function(thing) return { thing.name } end,
    set = function(prim, name) prim.name = name end,
  },
  PRIM_DESC = {
    label(127),
    get = function(thing) return { thing.description or "" } end,
    set = function(prim, description) prim.description = description end,
  },
  PRIM_TEXT = { slots.text(254), color, unit, default = { "", ZERO, 1.0 } },
  PRIM_POINT_LIGHT = { boolean, color, unit, float(0, 20), float(0, 2), default = { 0, ZERO, 0.0, 0.0, 0.0 } },
  PRIM_PROJECTOR = {
    slots.asset("texture", NULL), float(0, 3), float(-20, 20), unit, default = { NULL, 0.0, 0.0, 0.0 },
  },
  PRIM_REFLECTION_PROBE = { boolean, float(0, 100), float(0, 1024), slots.integer(), default = { 0, 0.0, 0.0, 0 } },
  PRIM_OMEGA = { slots.vector(), float(), float(), default = { ZERO, 0.0, 0.0 } },
  PRIM_MATERIAL = { slots.integer(0, 7), default = { C.PRIM_MATERIAL_WOOD } },
  PRIM_PHYSICS_SHAPE_TYPE = { slots.integer(0, 2), default = { C.PRIM_PHYSICS_SHAPE_PRIM } },
  PRIM_CAST_SHADOWS = { boolean, default = { 1 } },
  PRIM_CLICK_ACTION = { slots.integer(0, 9), default = { C.CLICK_ACTION_TOUCH } },
  PRIM_COLLISION_SOUND = { slots.asset("sound", NULL), unit, default = { NULL, 0.0 } },
  PRIM_PHANTOM = object_flag "is_phantom",
  PRIM_PHYSICS = object_flag("is_physical", function(object, is_on)
    return not is_on or not object.wearer and #object.prims <= MOST_PHYSICAL_PRIMS
  end),
  PRIM_TEMP_ON_REZ = object_flag("is_temporary", function(object, is_on)
    rezzing.set_temporary(object, is_on)
    return true
  end),
  PRIM_ALLOW_UNSIT = sit_flag(C.SIT_FLAG_ALLOW_UNSIT),
  PRIM_SCRIPTED_SIT_ONLY = sit_flag(C.SIT_FLAG_SCRIPTED_ONLY),
  PRIM_SIT_FLAGS = { slots.integer(), get = function(thing) return { seats.flags(thing) } end, set = seats.set_flags },
  PRIM_SIT_TARGET = {
    boolean, slots.vector(), slots.rotation,
    get = function(thing)
      local target = thing.sit_target
      return target and { 1, target.position, target.rotation } or { 0, ZERO, model.ZERO_ROTATION }
    end,
    set = function(prim, is_on, position, rotation)
      seats.set_target(prim, is_on == 1 and position or nil, rotation)
    end,
  },
}

---A builtin whose arguments are a rule's values.
---@param number integer
---@return function
local function setter(number)
  return function(script, ...) rules.write(script, C.LINK_THIS, number, nil, { ... }) end
end

local ll = library.define("modelled", {
  llSetObjectName = setter(C.PRIM_NAME),
  llSetObjectDesc = setter(C.PRIM_DESC),
  llSetText = setter(C.PRIM_TEXT),
  llTargetOmega = setter(C.PRIM_OMEGA),
  llSetClickAction = setter(C.PRIM_CLICK_ACTION),
})

function ll.llGetObjectName(script) return model.place(script).name end
function ll.llGetObjectDesc(script) return model.place(script).description or "" end

local STATUS_RULES = { [C.STATUS_PHYSICS] = C.PRIM_PHYSICS, [C.STATUS_PHANTOM] = C.PRIM_PHANTOM }
local DEFAULT_STATUS = C.STATUS_ROTATE_X | C.STATUS_ROTATE_Y | C.STATUS_ROTATE_Z

function ll.llSetStatus(script, bits, value)
  local object = model.object(script)
  for bit, number in pairs(STATUS_RULES) do
    if bits & bit ~= 0 then
      rules.write(script, C.LINK_THIS, number, nil, { value })
    end
  end
  local status = object.status or DEFAULT_STATUS
  object.status = value ~= 0 and status | bits or status & ~bits
end

function ll.llGetStatus(script, bit)
  local prim = model.place(script)
  if STATUS_RULES[bit] then
    return rules.read(prim, STATUS_RULES[bit])[1]
  end
  return (prim.object.status or DEFAULT_STATUS) & bit ~= 0 and 1 or 0
end

---@param field string
---@return function
local function menu_text(field)
  return function(script, text)
    model.place(script)[field] = text ~= "" and text:sub(1, (utf8.offset(text, MENU_CHARACTERS + 1) or 0) - 1) or nil
  end
end
ll.llSetTouchText, ll.llSetSitText = menu_text "touch_text", menu_text "sit_text"

local camera_offset = slots.vector(-500, 500).clean

function ll.llSetCameraEyeOffset(script, offset) model.place(script).camera_eye = camera_offset(offset) end
function ll.llSetCameraAtOffset(script, offset) model.place(script).camera_at = camera_offset(offset) end

function ll.llSetLinkCamera(script, link, eye, at)
  for _, prim in ipairs(space.links(model.place(script), link)) do
    if not prim.is_avatar then
      prim.camera_eye, prim.camera_at = camera_offset(eye), camera_offset(at)
    end
  end
end

function ll.llStartObjectAnimation(script, name)
  local prim = model.place(script)
  local item, playing = inventory.find(prim, name, C.INVENTORY_ANIMATION), prim.animations or {}
  if not item then
    return chat.complain_of_lack(script, "animation", name)
  end
  arrays.delete(playing, name)
  prim.animations, playing[#playing + 1] = playing, #playing < MOST_ANIMATIONS and name or nil
end

function ll.llStopObjectAnimation(script, name)
  arrays.delete(model.place(script).animations or {}, name)
end

function ll.llGetObjectAnimationNames(script)
  return model.place(script).animations or {}
end
