-- Forces and velocities. They are recorded and read back, but move nothing.

local handles, library, model = require "world.handles", require "world.library", require "world.model"
local objects, space = require "world.objects", require "world.space"

---The fields of an object that each builtin sets, in the order of its arguments.
local SETTERS = {
  llSetAngularVelocity = { "angular_velocity" },
  llSetForce = { "force" },
  llSetForceAndTorque = { "force", "torque" },
  llSetTorque = { "torque" },
  llSetVelocity = { "velocity" },
}

for name, fields in pairs(SETTERS) do
  library.define("recorded", {
    [name] = function(script, ...)
      library.record(script, name, ...)
      local object, is_local = model.object(script), select(#fields + 1, ...) ~= 0
      for index, field in ipairs(fields) do
        local value = select(index, ...)
        object[field] = is_local and value * space.rotation(object.prims[1]) or value
      end
    end,
  })
end

for name, field in pairs {
  llGetAccel = "acceleration", llGetForce = "force", llGetTorque = "torque", llGetVel = "velocity",
} do
  library.define("modelled", {
    [name] = function(script)
      local object = model.object(script)
      return field == "velocity" and object.wearer and object.wearer.velocity or object[field] or model.ZERO_VECTOR
    end,
  })
  for _, class in ipairs { handles.Prim, field == "velocity" and handles.Avatar or nil } do
    class.getters[field] = function(thing) return (thing.object or thing)[field] or model.ZERO_VECTOR end
    class.setters[field] = function(thing, value) (thing.object or thing)[field] = objects.vector(value) end
  end
end
