-- The handles that stand for the world's prims and avatars.
--
-- A handle holds only its thing's key, so it can be stored, and outlasts a restore. Its fields and methods are the
-- host's functions, which are made when a module of the world first needs them.

local native, values = ...
local error, next, setmetatable, tostring, type = error, next, setmetatable, tostring, type
local new_key, wrap = values.key, values.wrap

---@class world.Class
---@field methods table<string, function>
---@field getters table<string, fun(handle: world.Thing): any>
---@field setters table<string, fun(handle: world.Thing, value: any)>

---@type { Prim: world.Class, Avatar: world.Class, functions: table<string, function>, fake_servers: table }?
local members

---@param result any a userdata stands for no result at all
---@param problem string?
local function finish(result, problem)
  if problem then
    error(problem, 2)
  elseif type(result) ~= "userdata" then
    return result
  end
end

---Has each function of a tree raise its failure in its caller.
---@param tree table
---@return table
local function wrap_all(tree)
  for name, member in next, tree do
    tree[name] = type(member) == "table" and wrap_all(member) or wrap(member, finish)
  end
  return tree
end

---What each embedded module is given after its name.
function native.world_members()
  members = members or wrap_all(values.check(native.make_members()))
  members.fake_servers = native.fake_servers
  return members
end

---@param class "Prim"|"Avatar"
---@return table
local function metatable_of(class)
  local metatable = { __name = "world." .. class:lower() }

  ---A handle that has been restored may be used before the module has been required.
  ---@return world.Class
  local function own()
    local _ = native.modules.world or native.require("world")
    return members[class]
  end

  function metatable.__index(handle, field)
    local getter = own().getters[field]
    if getter then
      return getter(handle)
    end
    return own().methods[field]
  end

  function metatable.__newindex(handle, field, value)
    local setter = own().setters[field] or error("cannot set the field " .. tostring(field), 2)
    return setter(handle, value)
  end

  function metatable.__tostring(handle)
    return handle.exists and handle.name or "a deleted " .. class:lower()
  end

  return metatable
end

local Prim, Avatar = metatable_of("Prim"), metatable_of("Avatar")
values.Prim, values.Avatar = Prim, Avatar

---@type table<string, world.Thing>
local known = setmetatable({}, { __mode = "v" })

---The one handle of a prim or an avatar.
---@param text string its key's
---@param is_avatar boolean
---@return world.Thing
function values.thing(text, is_avatar)
  local handle = known[text] or setmetatable({ key = new_key(text) }, is_avatar and Avatar or Prim)
  known[text] = handle
  return handle
end
