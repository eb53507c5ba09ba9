-- Size, extent and mass. For the last two, every prim counts as the box of its size.

local lsl = require "lsl"
local library, model, objects = require "world.library", require "world.model", require "world.objects"
local queries, rules, slots = require "world.agent.queries", require "world.prim.rules", require "world.prim.slots"
local arrays, space = require "world.arrays", require "world.space"

local C, ZERO, clamp = lsl.constants, model.ZERO_VECTOR, slots.clamp
local SMALLEST, LARGEST = 0.01, 64
local AVATAR_KILOGRAMS_PER_METRE, KILOGRAMS_PER_LINDOGRAM = 42, 100
local AXES = { "x", "y", "z" }
---Gravity, restitution, friction and density, each with its bit and range.
local PHYSICS = {
  { C.GRAVITY_MULTIPLIER, -1, 28 }, { C.RESTITUTION, 0, 1 }, { C.FRICTION, 0, 255 }, { C.DENSITY, 1, 22587 },
}
---The restitution and friction of each PRIM_MATERIAL, from stone.
local SURFACES = { [0] = { 0.4, 0.8 }, { 0.4, 0.3 }, { 0.7, 0.2 }, { 0.5, 0.6 }, { 0.3, 0.9 }, { 0.7, 0.4 },
  { 0.9, 0.9 }, { 0.5, 0.6 } }
local size_slot = slots.vector(SMALLEST, LARGEST)

local body = {}

---@param thing world.Thing
---@return lsl.Vector
function body.size(thing)
  return thing.size or queries.size(thing)
end

---@param prim world.PrimData
---@param size lsl.Vector
function body.resize(prim, size)
  size = size_slot.clean(size)
  if size ~= prim.size then
    prim.size = size
    rules.changed(prim.object.prims[1], C.CHANGED_SCALE)
  end
end

rules.define { PRIM_SIZE = { size_slot, get = function(thing) return { body.size(thing) } end, set = body.resize } }

---@param object world.ObjectData
---@return number[] values in the order of PHYSICS
local function physics_of(object)
  local surface = SURFACES[rules.read(object.prims[1], C.PRIM_MATERIAL)[1]]
  return arrays.merge({ 1.0, surface[1], surface[2], 1000.0 }, object.physics_material or {})
end

---@param prim world.PrimData
---@return number
local function volume(prim) return prim.size.x * prim.size.y * prim.size.z end

---Of an avatar, or of the whole object that a prim is part of.
---@param thing world.Thing
---@return number
function body.kilograms(thing)
  if thing.is_avatar then
    return body.size(thing).z * AVATAR_KILOGRAMS_PER_METRE
  end
  local sum = 0
  for _, prim in ipairs(thing.object.prims) do
    sum = sum + volume(prim)
  end
  return sum * physics_of(thing.object)[4]
end

---The corners of the box around an object and its sitters, as its root is placed.
---@param object world.ObjectData
---@return lsl.Value[]
local function bounds(object)
  local low, high = { x = 0, y = 0, z = 0 }, { x = 0, y = 0, z = 0 }
  for index, thing in ipairs(space.links(object.prims[1], C.LINK_SET)) do
    local size, centre = body.size(thing), index > 1 and thing.position or ZERO
    local turn = index > 1 and thing.rotation or model.ZERO_ROTATION
    local a, b, c = lsl.vector(size.x, 0, 0) * turn, lsl.vector(0, size.y, 0) * turn, lsl.vector(0, 0, size.z) * turn
    for _, axis in ipairs(AXES) do
      local reach = (math.abs(a[axis]) + math.abs(b[axis]) + math.abs(c[axis])) / 2
      low[axis], high[axis] = math.min(low[axis], centre[axis] - reach), math.max(high[axis], centre[axis] + reach)
    end
  end
  return { lsl.vector(low.x, low.y, low.z), lsl.vector(high.x, high.y, high.z) }
end

---The least and the greatest factor by which an object can be scaled.
---@param object world.ObjectData
---@return number
---@return number
local function scale_range(object)
  local least, most = 0, math.huge
  for index, prim in ipairs(object.prims) do
    local size = prim.size
    least = math.max(least, SMALLEST / math.min(size.x, size.y, size.z))
    most = math.min(most, LARGEST / math.max(size.x, size.y, size.z))
    most = index > 1 and math.min(most, objects.LINK_METRES / space.distance(ZERO, prim.position)) or most
  end
  return least, most
end

local ll = library.define "modelled"

function ll.llSetScale(script, size) body.resize(model.place(script), size) end
function ll.llGetScale(script) return model.place(script).size end
function ll.llGetMinScaleFactor(script) return (scale_range(model.object(script))) end
function ll.llGetMaxScaleFactor(script) return (select(2, scale_range(model.object(script)))) end

function ll.llScaleByFactor(script, factor)
  local object = model.object(script)
  local least, most = scale_range(object)
  -- A script has the limits only as they round to its floats.
  local is_within = factor >= least * (1 - 1e-6) and factor <= most * (1 + 1e-6)
  if object.is_physical or not is_within then
    return 0
  end
  for index, prim in ipairs(object.prims) do
    body.resize(prim, prim.size * factor)
    if index > 1 then
      space.move(prim, prim.position * factor)
    end
  end
  return 1
end

function ll.llGetBoundingBox(_, key)
  local thing = model.thing(key)
  thing = thing and not thing.is_avatar and thing.object.wearer or thing
  if not thing then
    return {}
  elseif thing.is_avatar and not thing.seat then
    return { body.size(thing) * -0.5, body.size(thing) * 0.5 }
  end
  return bounds((thing.seat or thing).object)
end

function ll.llGetGeometricCenter(script)
  local prims, sum = model.object(script).prims, ZERO
  for index = 2, #prims do
    sum = sum + prims[index].position
  end
  return sum / #prims
end

-- In a child, its own.
function ll.llGetCenterOfMass(script)
  local own = model.place(script)
  local origin, moment, total = space.position(own), ZERO, 0
  for _, prim in ipairs(own.index == 1 and not own.object.wearer and own.object.prims or {}) do
    moment, total = moment + (space.position(prim) - origin) * volume(prim), total + volume(prim)
  end
  return total > 0 and origin + moment * (1 / total) or origin
end

function ll.llGetMassMKS(script)
  local prim = model.place(script)
  return body.kilograms(prim.object.wearer or prim)
end

function ll.llGetMass(script)
  return ll.llGetMassMKS(script) / KILOGRAMS_PER_LINDOGRAM
end

function ll.llGetObjectMass(_, key)
  local thing = model.thing(key)
  return thing and body.kilograms(thing) / KILOGRAMS_PER_LINDOGRAM or 0.0
end

function ll.llSetPhysicsMaterial(script, mask, ...)
  local object = model.object(script)
  object.physics_material = object.physics_material or {}
  for index, value in ipairs { ... } do
    local bit, low, high = table.unpack(PHYSICS[index])
    if mask & bit ~= 0 then
      object.physics_material[index] = clamp(value, low, high)
    end
  end
end

function ll.llGetPhysicsMaterial(script)
  return physics_of(model.object(script))
end

return body
