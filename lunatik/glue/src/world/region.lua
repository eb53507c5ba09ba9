-- `world.region`: tables that read and set the host's fields, which have names such as "parcel.flags".

local _, members = ...
local get, set = members.functions.get_region, members.functions.set_region

---The fields whose entries can be set one at a time.
local MAPS = { env = true, stats = true }

---@param name string
---@return table
local function map(name)
  return setmetatable({}, {
    __index = function(_, key) return get(name)[key] end,
    __newindex = function(_, key, value)
      local entries = get(name)
      entries[type(key) == "string" and key:lower() or key] = value
      set(name, entries)
    end,
    __pairs = function() return next, get(name) end,
  })
end

---A table of the fields whose names start with `prefix`.
---@param prefix string
---@return table
local function section(prefix)
  local names, inner = {}, {}
  for _, name in ipairs(members.functions.region_fields()) do
    local field, dot = name:match("^" .. prefix:gsub("%.", "%%.") .. "([^.]+)(%.?)")
    if field then
      names[field] = name
      inner[field] = inner[field] or dot == "." and section(prefix .. field .. ".") or MAPS[name] and map(name) or nil
    end
  end
  local function read(_, field)
    if inner[field] or not names[field] then
      return inner[field]
    end
    return get(names[field])
  end
  return setmetatable({}, {
    __index = read,
    __newindex = function(_, field, value)
      if not inner[field] or MAPS[field] then
        return set(prefix .. tostring(field), value)
      elseif type(value) ~= "table" then
        error(("world.region.%s: table expected, got %s"):format(field, type(value)), 2)
      end
      for name, member in pairs(value) do
        inner[field][name] = member
      end
    end,
    __pairs = function()
      local copy = {}
      for field in pairs(names) do
        copy[field] = read(nil, field)
      end
      return next, copy
    end,
  })
end

return section ""
