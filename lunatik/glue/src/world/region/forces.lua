-- Forces and velocities. They are recorded and read back, but move nothing; turning to face a way is done at once.

local lsl = require "lsl"
local handles, library, model = require "world.handles", require "world.library", require "world.model"
local objects, rules, space = require "world.objects", require "world.prim.rules", require "world.space"

local UP = lsl.vector(0, 0, 1)

---The fields of an object that each builtin sets, in the order of its arguments.
local SETTERS = {
  llSetAngularVelocity = { "angular_velocity" },
  llSetForce = { "force" },
  llSetForceAndTorque = { "force", "torque" },
  llSetTorque = { "torque" },
  llSetVelocity = { "velocity" },
}

local ll, recorded = library.define "modelled", library.define "recorded"

for name, fields in pairs(SETTERS) do
  recorded[name] = function(script, ...)
    library.record(script, name, ...)
    local object, is_local = model.object(script), select(#fields + 1, ...) ~= 0
    for index, field in ipairs(fields) do
      local value = select(index, ...)
      object[field] = is_local and value * space.rotation(object.prims[1]) or value
    end
  end
end

for name, field in pairs {
  llGetAccel = "acceleration", llGetForce = "force", llGetTorque = "torque", llGetVel = "velocity",
} do
  ll[name] = function(script)
    local object = model.object(script)
    return field == "velocity" and object.wearer and object.wearer.velocity or object[field] or model.ZERO_VECTOR
  end
  for _, class in ipairs { handles.Prim, field == "velocity" and handles.Avatar or nil } do
    class.getters[field] = function(thing) return (thing.object or thing)[field] or model.ZERO_VECTOR end
    class.setters[field] = function(thing, value) (thing.object or thing)[field] = objects.vector(value) end
  end
end

function ll.llGetOmega(script)
  local object = model.object(script)
  local axis, rate = table.unpack(rules.read(object.prims[1], lsl.constants.PRIM_OMEGA))
  return object.angular_velocity or axis * rate
end

---Turns the script's prim, unless the rotation has no direction.
---@param script lsl.Script
---@param rotation lsl.Rotation relative to its parent, if it has one
local function turn(script, rotation)
  space.move(model.place(script), nil, space.normalised(rotation))
end

function ll.llRotLookAt(script, rotation, ...)
  library.record(script, "llRotLookAt", rotation, ...)
  turn(script, rotation)
end

function ll.llLookAt(script, target, ...)
  library.record(script, "llLookAt", target, ...)
  local prim = model.place(script)
  local parent = space.parent(prim)
  local rotation = lsl.pure("llRotBetween", UP, lsl.pure("llVecNorm", target - space.position(prim)))
  turn(script, parent and rotation / space.rotation(parent) or rotation)
end

library.define("described", { llGetEnergy = function() return 1 end })
library.define_recorded { llMoveToTarget = true, llStopLookAt = true, llStopMoveToTarget = true }
