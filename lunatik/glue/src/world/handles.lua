-- What glue and tests hold in place of prims and avatars: a key, with methods and the fields of its data.
--
-- An object is held by its root prim. A method that concerns the whole object works on any of its prims.

local lsl = require "lsl"
local model, objects, space = require "world.model", require "world.objects", require "world.space"

local handles = {}

---@class world.Class
---@field methods table<string, function>
---@field getters table<string, fun(data: any): any> fields that are worked out
---@field setters table<string, fun(data: any, value: any)>

---@type world.Class
handles.Prim = { methods = {}, getters = {}, setters = {} }
---@type world.Class
handles.Avatar = { methods = {}, getters = {}, setters = {} }

---@type table<lsl.Key, table>
local known = setmetatable({}, { __mode = "v" })

---@param key lsl.Key
---@return world.Thing?
local function find(key)
  return model.data.prims[key] or model.data.avatars[key]
end

---The data behind a handle or a key.
---@param handle any
---@param is_avatar boolean? which of the two it must be
---@return any
function handles.data(handle, is_avatar)
  local key = type(handle) == "table" and (rawget(handle, "key") or handle)
    or type(handle) == "string" and lsl.key(handle)
  local data = key and find(key)
  if not data and type(handle) == "table" and known[key] == handle then
    error("that prim has been deleted", 0)
  elseif not data or is_avatar ~= nil and is_avatar ~= (data.is_avatar == true) then
    local wanted = is_avatar == nil and "a prim or an avatar" or is_avatar and "an avatar" or "a prim"
    error(("%s expected, got %s (a method is called with a colon)"):format(wanted, tostring(handle)), 0)
  end
  return data
end

---@param name string
---@param class world.Class
---@return table
local function metatable_of(name, class)
  local metatable = { __name = name }
  function metatable.__index(handle, field)
    if field == "exists" then
      return find(handle.key) ~= nil
    elseif class.methods[field] then
      return class.methods[field]
    end
    local data, getter = handles.data(handle), class.getters[field]
    if getter then
      return getter(data)
    end
    return data[field]
  end
  function metatable.__newindex(handle, field, value)
    local setter = class.setters[field] or error(("cannot set the field %s"):format(tostring(field)), 2)
    setter(handles.data(handle), value)
  end
  function metatable.__tostring(handle)
    return handle.exists and handle.name or "a deleted prim"
  end
  return metatable
end

local Prim, Avatar = metatable_of("world.prim", handles.Prim), metatable_of("world.avatar", handles.Avatar)

---The one handle of a prim or avatar.
---@param data world.Thing?
---@return any
function handles.of(data)
  if data then
    local handle = known[data.key] or setmetatable({ key = data.key }, data.is_avatar and Avatar or Prim)
    known[data.key] = handle
    return handle
  end
end

---The handles of several. That of an object is its root's.
---@param list (world.Thing|world.ObjectData)[]?
---@return any[]
function handles.of_all(list)
  local found = {}
  for index, data in ipairs(list or {}) do
    found[index] = handles.of(data.prims and data.prims[1] or data)
  end
  return found
end

---Lets glue set fields of the data as they are.
---@param class world.Class
---@param fields table<string, type> each with its Lua type; nil is allowed too
function handles.allow(class, fields)
  for field, wanted in pairs(fields) do
    class.setters[field] = function(data, value)
      if value ~= nil and type(value) ~= wanted then
        error(("%s: %s expected, got %s"):format(field, wanted, type(value)), 3)
      end
      data[field] = value
    end
  end
end

for _, class in ipairs { handles.Prim, handles.Avatar } do
  class.getters.position, class.getters.rotation = space.position, space.rotation
  class.getters.link_number = space.link_number
  function class.setters.position(data, position)
    space.put(data, objects.vector(position), space.rotation(data))
  end
  function class.setters.rotation(data, rotation)
    space.put(data, space.position(data), objects.rotation(rotation))
  end
  function class.getters.group(data)
    return (data.object or data).group
  end
  function class.setters.group(data, key)
    (data.object or data).group = key and lsl.key(key)
  end
end

return handles
