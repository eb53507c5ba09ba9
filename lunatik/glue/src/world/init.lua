-- The module `world`: a region without a viewer or physics, for scripts to live in.
--
-- It is ordinary glue. Its builtins are defaults, so `lsl.builtin` replaces any of them.

local lsl, lunatik = require "lsl", require "lunatik"
local agenda, attachments, avatars = require "world.agenda", require "world.attachments", require "world.avatars"
local handles, library, model = require "world.handles", require "world.library", require "world.model"
local inventory = require "world.inventory"
local objects, residence, space = require "world.objects", require "world.residence", require "world.space"

for _, part in ipairs {
  "agent.animations",
  "agent.controls",
  "agent.damage",
  "agent.email",
  "agent.experiences",
  "agent.money",
  "agent.queries",
  "agent.teleports",
  "avatar_methods",
  "contents",
  "http",
  "data.key_values",
  "data.linkset",
  "data.search",
  "notecards",
  "prim.details",
  "prim.faces",
  "prim.fields",
  "prim.media",
  "prim.motion",
  "prim.placement",
  "prim.properties",
  "prim.shapes",
  "prim_methods",
  "region.forces",
  "region.parcel",
  "region.rays",
  "region.recorded",
  "region.simulator",
  "region.sky",
  "rezzing",
  "sensors",
} do
  require("world." .. part)
end

---@class world
---@field region table the region's settings, which may be changed
---@field owner world.Avatar who owns the land, and objects by default
---@field quiet boolean whether chat and dialogs are only signalled, and not printed
local world = { builtins = library.functions, kinds = library.kinds, calls = library.calls, time = agenda.now }

---@class world.RezOptions
---@field name string?
---@field position lsl.Vector|number[]|nil
---@field rotation lsl.Rotation|number[]|nil
---@field owner world.Avatar?
---@field worn boolean|string|integer|nil whether its owner wears it, or where
---@field memory integer? each script's limit

---@param description world.Description
---@param options world.RezOptions
---@return world.ObjectData
local function make(description, options)
  local worn = options.worn == nil and description.worn or options.worn
  local point = worn and attachments.point(worn)
  local owner = options.owner or type(description.owner) == "table" and description.owner or nil
  local object = objects.make(description, {
    owner = owner and handles.data(owner, true).key,
    position = objects.vector(options.position),
    rotation = objects.rotation(options.rotation),
    memory = options.memory,
  })
  object.prims[1].name = options.name or object.prims[1].name
  if point then
    attachments.put_on(model.data.avatars[object.owner], object, point)
  end
  return object
end

---How many objects of each origin this run of the glue has rezzed.
---@type table<string, integer>
local rezzed = {}
model.on("rebuild", function() rezzed = {} end)

---Puts an object in the region, with its scripts as if they had just been saved.
---Glue that runs again for a restore gets back the object that the same call made before.
---@param what string|world.Description a folder, relative to the calling file, or a description
---@param options world.RezOptions?
---@return world.Prim
function world.rez(what, options)
  local is_read, description = true, what
  if type(what) == "string" then
    is_read, description = pcall(lsl.read_object, what)
  end
  if not is_read then
    error(description, 0)
  elseif type(description) ~= "table" then
    error("world.rez takes a folder or a description, got " .. type(what), 2)
  end
  local origin = description.path or description.name or ""
  rezzed[origin] = (rezzed[origin] or 0) + 1
  local made, label = model.part("rezzed"), rezzed[origin] .. " " .. origin
  if lunatik.restoring and model.data.prims[made[label]] then
    return handles.of(model.data.prims[made[label]])
  end
  local root = make(description, options or {}).prims[1]
  made[label] = rezzed[origin] <= 1000 and root.key or nil
  return handles.of(root)
end

---Loads a folder for the host, in place of what was loaded from it under the same name.
---@param description world.Description
---@param options { name: string?, copies: integer?, memory: integer? }
---@return fun() undo
function world.load(description, options)
  local made, loaded = {}, model.part("loaded")
  local label = (options.name or "") .. "/" .. description.path
  local earlier = loaded[label] or {}
  local function undo()
    for _, key in ipairs(made) do
      objects.delete(model.data.prims[key].object)
    end
  end
  for _, key in ipairs(earlier) do
    for _, script in ipairs(model.data.prims[key] and objects.scripts(model.data.prims[key].object) or {}) do
      inventory.outgoing[script] = true
    end
  end
  local is_made, problem = pcall(function()
    for copy = 1, options.copies or 1 do
      made[copy] = make(description, options).prims[1].key
    end
  end)
  inventory.outgoing = {}
  if not is_made then
    undo()
    error(problem, 0)
  end
  loaded[label] = made
  local replacing = #earlier > 0 and agenda.after(0, "replace", earlier) or nil
  return function()
    agenda.cancel(replacing)
    loaded[label] = earlier
    undo()
  end
end

agenda.define("replace", function(keys)
  for _, key in ipairs(keys) do
    local root = model.data.prims[key]
    if root then
      objects.each_prim(root, inventory.forget_cards)
      objects.delete(root.object)
    end
  end
end)

---The avatar of that name, which is made if need be.
---@param name string
---@param fields table<string, any>? set on it; `key` only as it is made
---@return world.Avatar
function world.avatar(name, fields)
  if type(name) ~= "string" then
    error("world.avatar takes a name, got " .. type(name), 2)
  end
  local avatar = handles.of(avatars.get(name, fields and fields.key and lsl.key(fields.key)))
  for field, value in pairs(fields or {}) do
    if field ~= "key" then
      avatar[field] = value
    end
  end
  return avatar
end

---@return world.Avatar[] avatars those in the region
function world.avatars()
  return handles.of_all(avatars.present())
end

---@return world.Prim[] roots of all objects, also of those that have been taken
function world.objects()
  residence.gather()
  return handles.of_all(space.objects())
end

---The prim or avatar of that key, else the first object, prim or avatar of that name.
---@param what lsl.Key|string
---@return world.Prim|world.Avatar|nil
function world.find(what)
  local key, child = lsl.key(what), nil
  residence.gather()
  if model.is_valid(key) then
    return handles.of(model.data.prims[key] or model.data.avatars[key])
  end
  for _, object in ipairs(space.objects()) do
    for index, prim in ipairs(object.prims) do
      if prim.name == key.text and index == 1 then
        return handles.of(prim)
      end
      child = child or prim.name == key.text and prim or nil
    end
  end
  return handles.of(child or avatars.named(key.text))
end

---@param script lsl.Script
---@return world.Prim
function world.prim_of(script)
  return handles.of((model.place(script)))
end

world.http = require "world.http"

library.install()

return setmetatable(world, {
  __index = function(_, field)
    if field == "region" then
      return model.data.region
    elseif field == "owner" then
      return handles.of(avatars.owner())
    elseif field == "quiet" then
      return model.is_quiet == true
    end
  end,
  __newindex = function(_, field, value)
    if field == "quiet" then
      model.is_quiet = value
    elseif field == "region" or field == "owner" then
      error("cannot set world." .. field .. "; set the fields of world.region", 2)
    else
      rawset(world, field, value)
    end
  end,
})
