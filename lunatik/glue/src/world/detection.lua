-- Touches and collisions, and the llDetected builtins that read the details of these and other events.
--
-- The details of an event are one list: how many values each thing has, and then those values.

local lsl = require "lsl"
local library, model, space = require "world.library", require "world.model", require "world.space"

local C = lsl.constants
local ZERO, NULL_KEY, NO_PLACE = model.ZERO_VECTOR, model.NULL_KEY, C.TOUCH_INVALID_TEXCOORD

---Each builtin in the order of the details, with what it gives when there are none.
local FIELDS = {
  { "llDetectedKey", NULL_KEY }, { "llDetectedName", NULL_KEY.text }, { "llDetectedOwner", NULL_KEY },
  { "llDetectedType", 0 }, { "llDetectedPos", ZERO }, { "llDetectedRot", model.ZERO_ROTATION },
  { "llDetectedVel", ZERO }, { "llDetectedGroup", 0 }, { "llDetectedRezzer", NULL_KEY },
  { "llDetectedLinkNumber", 0 }, { "llDetectedGrab", ZERO }, { "llDetectedTouchFace", C.TOUCH_INVALID_FACE },
  { "llDetectedTouchST", NO_PLACE }, { "llDetectedTouchUV", NO_PLACE }, { "llDetectedTouchPos", ZERO },
  { "llDetectedTouchNormal", ZERO }, { "llDetectedTouchBinormal", ZERO },
}

local detection = {}

---How many values a thing has before the link number. A sensor's details have no more.
detection.SENSED_VALUES = 9

local ll = library.define "modelled"

for field, entry in ipairs(FIELDS) do
  ll[entry[1]] = function(script, number)
    local stride = script:detail(1)
    return stride and field <= stride and number >= 0 and script:detail(1 + number * stride + field) or entry[2]
  end
end

---@param thing world.Thing
---@return integer
function detection.type_of(thing)
  if thing.is_avatar then
    return C.AGENT | (thing.seat and C.PASSIVE or C.ACTIVE)
  end
  local is_scripted = false
  for _, prim in ipairs(thing.object.prims) do
    is_scripted = is_scripted or #prim.scripts > 0
  end
  return (thing.object.is_physical and C.ACTIVE or C.PASSIVE) | (is_scripted and C.SCRIPTED or 0)
end

---The details of some things, as `prim` detects them.
---@param prim world.PrimData
---@param things world.Thing[]
---@param ... lsl.Value what follows for each, from the link number on
---@return lsl.Value[]
function detection.details(prim, things, ...)
  local details = { detection.SENSED_VALUES + select("#", ...) }
  for _, thing in ipairs(things) do
    local whole = thing.object or thing
    local values = {
      thing.key, thing.name, model.owner(thing), detection.type_of(thing), space.position(thing),
      space.rotation(thing), whole.velocity or ZERO, whole.group == prim.object.group, whole.rezzer or NULL_KEY, ...
    }
    table.move(values, 1, #values, #details + 1, details)
  end
  return details
end

---Posts one event of a touch or collision to a prim, and to its root unless the prim keeps it.
---@param prim world.PrimData
---@param event string
---@param details lsl.Value[]
---@param accepts fun(own: world.Own): boolean
local function deliver(prim, event, details, accepts)
  local kind = event:match("^%a+")
  local passes = prim["pass_" .. kind] or C.PASS_IF_NOT_HANDLED
  local reaches_root = passes == C.PASS_ALWAYS or passes == C.PASS_IF_NOT_HANDLED and not (
    model.handles(prim, kind .. "_start") or model.handles(prim, kind) or model.handles(prim, kind .. "_end")
  )
  for _, target in ipairs { prim, prim.index > 1 and reaches_root and prim.object.prims[1] or nil } do
    for _, script in ipairs(target.scripts) do
      if accepts(script.store.world) then
        model.post_with(script, details, event, 1)
      end
    end
  end
end

---@class world.Touch
---@field face integer? 0 by default
---@field st lsl.Vector? the middle of the face by default
---@field uv lsl.Vector?
---@field position lsl.Vector?
---@field normal lsl.Vector?
---@field binormal lsl.Vector?
---@field grab lsl.Vector?

---@param avatar world.AvatarData
---@param prim world.PrimData
---@param how world.Touch
---@param ... "touch_start"|"touch"|"touch_end"
function detection.touch(avatar, prim, how, ...)
  local st = how.st or how.uv or lsl.vector(0.5, 0.5, 0)
  local details = detection.details(
    prim, { avatar }, space.link_number(prim), how.grab or ZERO, how.face or 0, st, how.uv or st,
    how.position or space.position(prim), how.normal or lsl.vector(0, 0, 1), how.binormal or lsl.vector(0, 1, 0)
  )
  for _, event in ipairs { ... } do
    deliver(prim, event, details, function() return true end)
  end
end

---@param thing world.Thing
---@param filter { name: string, key: lsl.Key }
---@return boolean
function detection.passes(thing, filter)
  return (filter.name == "" or filter.name == thing.name)
    and (not model.is_valid(filter.key) or filter.key == thing.key)
end

---Has a thing bump into a prim and leave it again.
---@param thing world.Thing
---@param prim world.PrimData
function detection.collide(thing, prim)
  local details = detection.details(prim, { thing }, space.link_number(prim))
  local function accepts(own)
    local filter = own.collision_filter
    return not filter or detection.passes(thing, filter) == filter.accepts
  end
  for _, event in ipairs { "collision_start", "collision", "collision_end" } do
    if event ~= "collision" or not prim.object.is_volume_detect then
      deliver(prim, event, details, accepts)
    end
  end
end

function ll.llPassTouches(script, how)
  model.place(script).pass_touch = how
end

function ll.llPassCollisions(script, how)
  model.place(script).pass_collision = how
end

function ll.llCollisionFilter(script, name, key, accepts)
  local filter = { name = model.filter(name), key = model.bounded(key), accepts = accepts ~= 0 }
  model.own(script).collision_filter = filter
end

function ll.llVolumeDetect(script, is_on)
  model.object(script).is_volume_detect = is_on ~= 0 or nil
end

return detection
