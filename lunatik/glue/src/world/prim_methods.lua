-- What glue and tests do to prims and objects, as their owner would with a viewer.

local arrays, detection, handles = require "world.arrays", require "world.detection", require "world.handles"
local inventory, links, model = require "world.inventory", require "world.links", require "world.model"
local objects, space = require "world.objects", require "world.space"

local getters, setters = handles.Prim.getters, handles.Prim.setters

---@class world.Prim
---@field key lsl.Key
local Prim = handles.Prim.methods

---@param handle world.Prim
---@return world.PrimData
local function data_of(handle)
  return handles.data(handle, false)
end

function getters.root(prim) return handles.of(prim.object.prims[1]) end
function getters.prims(prim) return handles.of_all(prim.object.prims) end
function getters.sitters(prim) return handles.of_all(prim.object.sitters) end
function getters.sitter(prim) return handles.of(prim.sitter) end
function getters.wearer(prim) return handles.of(prim.object.wearer) end
function getters.owner(prim) return handles.of(model.data.avatars[prim.object.owner]) end
function getters.scripts(prim) return arrays.copy(prim.scripts) end
function getters.is_taken(prim) return prim.object.is_taken == true end
function getters.description(prim) return prim.description or "" end
function setters.owner(prim, avatar) objects.give(prim.object, handles.data(avatar, true).key) end
function setters.name(prim, name) prim.name = model.cut(tostring(name), 63) end
handles.allow(handles.Prim, { description = "string" })

---The prim of this object that has that link number or name.
---@param which integer|string
---@return world.Prim
function Prim:link(which)
  for index, prim in ipairs(data_of(self).object.prims) do
    if prim.name == which or index == which then
      return handles.of(prim)
    end
  end
  error(("%s has no prim %s"):format(self.root.name, which), 2)
end

---The script of that name in this prim, or else in another of the object.
---@param name string
---@return lsl.Script
function Prim:script(name)
  local own = data_of(self)
  for _, prim in ipairs { own, table.unpack(own.object.prims) } do
    local item = inventory.find(prim, name)
    if item and item.script then
      return item.script
    end
  end
  error(("%s has no script %s"):format(own.name, name), 2)
end

---@param name string
---@return world.Item?
function Prim:item(name)
  return inventory.find(data_of(self), name)
end

---Puts an item in, in place of any of its name, and raises `changed` in the scripts that were there.
---@param item table such as { name = "AVpos", type = "notecard", text = "..." }
---@return world.Item
function Prim:add(item)
  local prim = data_of(self)
  local added = inventory.add(prim, objects.item(item))
  inventory.announce(prim, added.script)
  return added
end

---Saves a notecard, which gives it a new key.
---@param name string
---@param text string
function Prim:write_notecard(name, text)
  self:add { name = name, type = "notecard", text = text }
end

---@param name string
function Prim:remove(name)
  local prim = data_of(self)
  inventory.remove(prim, inventory.find(prim, name) or error(("%s has no item %s"):format(prim.name, name), 2))
  inventory.announce(prim)
end

---Posts an event to every script of this prim.
---@param event string
---@param ... lsl.Value
function Prim:post(event, ...)
  model.post_prim(data_of(self), event, ...)
end

---Resets every script of the object.
function Prim:reset()
  for _, script in ipairs(objects.scripts(data_of(self).object)) do
    script:reset()
  end
end

---Takes the object out of the region.
function Prim:take()
  objects.take(data_of(self).object)
end

---Rezzes the object again, taking it first if it is in the region.
---@param options { position: lsl.Vector?, parameter: integer?, owner: world.Avatar? }?
function Prim:rez(options)
  local object = data_of(self).object
  options = options or {}
  objects.take(object)
  space.move(object.prims[1], objects.vector(options.position))
  objects.bring_back(object, options.parameter or 0)
  if options.owner then
    self.owner = options.owner
  end
end

function Prim:delete()
  objects.delete(data_of(self).object)
end

---Links another object into this one.
---@param other world.Prim
function Prim:join(other)
  local refusal = links.join(data_of(self).object, data_of(other).object)
  if refusal then
    error(refusal, 2)
  end
end

---Makes this prim an object of its own.
function Prim:unlink()
  local own = data_of(self)
  links.split(own.object, function(prim) return prim == own end)
end

---Bumps into a prim.
---@param prim world.Prim
function Prim:collide(prim)
  detection.collide(data_of(self), data_of(prim))
end
