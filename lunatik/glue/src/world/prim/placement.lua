-- How scripts read and change where a prim is, and how it is turned.

local lsl = require "lsl"
local library, model, objects = require "world.library", require "world.model", require "world.objects"
local rules, settings, slots = require "world.prim.rules", require "world.region.settings", require "world.prim.slots"
local space = require "world.space"

local ZERO = model.ZERO_VECTOR
local STEP_METRES, WORN_METRES = 10, 3.5
local REGION_METRES, CEILING_METRES = settings.METRES, 4096
local point = slots.vector(-1e6, 1e6)

---The point on the way from one to another that is at most so far from the first.
---@param from lsl.Vector
---@param to lsl.Vector
---@param metres number
---@return lsl.Vector
local function towards(from, to, metres)
  local distance = space.distance(from, to)
  return distance <= metres and to or from + (to - from) * (metres / distance)
end

---The nearest point that is in the region, and not under its ground.
---@param v lsl.Vector
---@return lsl.Vector
local function in_region(v)
  local x, y = slots.clamp(v.x, 0, REGION_METRES), slots.clamp(v.y, 0, REGION_METRES)
  return lsl.vector(x, y, slots.clamp(v.z, model.data.region.ground, CEILING_METRES))
end

---@param thing world.Thing
---@param position lsl.Vector relative to its parent, if it has one
local function set_position(thing, position)
  local parent = space.parent(thing)
  if not parent then
    if not thing.object.is_physical then
      space.move(thing, in_region(towards(thing.position, position, STEP_METRES)))
    end
  elseif parent.is_avatar then
    space.move(thing, towards(ZERO, position, WORN_METRES))
  elseif space.distance(ZERO, position) <= objects.LINK_METRES then
    space.move(thing, position)
  end
end

---@param thing world.Thing
---@param rotation lsl.Rotation
local function set_local_rotation(thing, rotation)
  if space.parent(thing) or not thing.object.is_physical then
    space.move(thing, nil, rotation)
  end
end

---For a child, Second Life multiplies by the root's rotation where it should divide, and scripts allow for that.
---@param thing world.Thing
---@param rotation lsl.Rotation
local function set_rotation(thing, rotation)
  local parent = space.parent(thing)
  set_local_rotation(thing, parent and not parent.is_avatar and rotation * parent.rotation or rotation)
end

---@param thing world.Thing
---@return lsl.Vector
local function local_position(thing) return thing.position end

---@param thing world.Thing
---@return lsl.Rotation
local function local_rotation(thing) return thing.rotation end

local ll = library.define "modelled"

for name, form in pairs {
  PRIM_POSITION = { point, space.position, set_position, "llGetPos", "llSetPos" },
  PRIM_POS_LOCAL = { point, local_position, set_position, "llGetLocalPos" },
  PRIM_ROTATION = { slots.rotation, space.rotation, set_rotation, "llGetRot", "llSetRot" },
  PRIM_ROT_LOCAL = { slots.rotation, local_rotation, set_local_rotation, "llGetLocalRot", "llSetLocalRot" },
} do
  local slot, get, set, getter, setter = table.unpack(form)
  rules.define { [name] = { slot, get = function(thing) return { get(thing) } end, set = set, moves_avatars = true } }
  ll[getter] = function(script) return get((model.place(script))) end
  if setter then
    ll[setter] = function(script, value) set(model.place(script), slot.clean(value)) end
  end
end

function ll.llGetRootPosition(script) return space.position(model.object(script).prims[1]) end
function ll.llGetRootRotation(script) return space.rotation(model.object(script).prims[1]) end

-- There is no next region, so a place just over the border gives the edge, and counts as a failure.
function ll.llSetRegionPos(script, position)
  local object, nearest = model.object(script), in_region(position)
  local is_near = math.abs(position.x - nearest.x) <= STEP_METRES and math.abs(position.y - nearest.y) <= STEP_METRES
  if object.wearer or object.is_physical or not (is_near and position.z <= CEILING_METRES) then
    return 0
  end
  space.move(object.prims[1], nearest)
  return space.distance(position, nearest) <= 0.1 and 1 or 0
end
