-- The module `world`, over the host's functions. lunatik/annotations/world.lua has the types and the reference.

local _, members = ...
local lunatik = require "lunatik"
local functions = members.functions

local world = { builtins = {}, kinds = functions.kinds(), http = require "world.http" }

for _, name in ipairs { "rez", "find", "objects", "avatars", "prim_of", "calls", "time" } do
  world[name] = functions[name]
end

for name in pairs(world.kinds) do
  world.builtins[name] = function(...) return functions.call_builtin(name, ...) end
end

---@param name string
---@param fields table<string, any>?
---@return world.Avatar
function world.avatar(name, fields)
  if type(name) ~= "string" then
    error("world.avatar takes a name, got " .. type(name), 2)
  end
  local avatar = functions.avatar(name, fields and fields.key)
  for field, value in pairs(fields or {}) do
    if field ~= "key" then
      avatar[field] = value
    end
  end
  return avatar
end

---@param prim world.Prim
---@param event string which may be one that glue has declared
---@param ... lsl.Value
function members.Prim.methods.post(prim, event, ...)
  for _, script in ipairs(members.Prim.getters.scripts(prim)) do
    if select(2, script:post(event, ...)) == "queue full" then
      script:warn(event .. " was dropped, as the queue is full")
      lunatik.emit("world.dropped", script, event)
    end
  end
end

local getters = { owner = functions.owner, quiet = functions.is_quiet }

function getters.region()
  return (require "world.region")
end

return setmetatable(world, {
  __index = function(_, field)
    return getters[field] and getters[field]()
  end,
  __newindex = function(_, field, value)
    if field == "quiet" then
      functions.set_quiet(not not value)
    elseif field == "region" or field == "owner" then
      error("cannot set world." .. field .. "; set the fields of world.region", 2)
    else
      rawset(world, field, value)
    end
  end,
})
