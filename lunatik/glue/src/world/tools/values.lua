-- Values as a person reads them, and where two of them differ.

local values = {}

local MOST_DEPTH, MOST_ITEMS = 4, 100
local ESCAPES = { ["\n"] = "\\n", ["\t"] = "\\t", ['"'] = '\\"', ["\\"] = "\\\\" }

---@param value any
---@return string? name such as "lsl.vector"
local function class_of(value)
  local metatable = type(value) == "table" and getmetatable(value)
  return type(metatable) == "table" and metatable.__name or nil
end

---@param value any
---@return boolean
local function is_geometric(value)
  return class_of(value) == "lsl.vector" or class_of(value) == "lsl.rotation"
end

---@param value any
---@return boolean
local function is_plain(value)
  return type(value) == "table" and not class_of(value)
end

---The fewest digits that give the same binary32 back.
---@param number number
---@return string
local function member(number)
  for digits = 6, 8 do
    local text = ("%." .. digits .. "g"):format(number)
    if tonumber(text) and ("f"):pack(tonumber(text)) == ("f"):pack(number) then
      return text
    end
  end
  return ("%.9g"):format(number)
end

---@param key any
---@return boolean
local function is_name(key)
  return type(key) == "string" and key:find("^[%a_][%w_]*$") ~= nil
end

---The keys of those tables: numbers in order, and then the rest by their text.
---@param ... table
---@return any[]
local function keys_of(...)
  local keys, seen = {}, {}
  for _, one in ipairs { ... } do
    for key in next, one do
      keys[#keys + 1], seen[key] = not seen[key] and key or nil, true
    end
  end
  table.sort(keys, function(a, b)
    local a_is_number, b_is_number = type(a) == "number", type(b) == "number"
    if a_is_number ~= b_is_number then
      return a_is_number
    end
    return a_is_number and a < b or not a_is_number and tostring(a) < tostring(b)
  end)
  return keys
end

---One line, in which values of different types look different.
---@param value any
---@param depth integer?
---@return string
function values.show(value, depth)
  depth = depth or 0
  if type(value) == "string" then
    return '"' .. value:gsub('[\n\t"\\]', ESCAPES) .. '"'
  elseif class_of(value) == "lsl.key" then
    return "key " .. values.show(value.text)
  elseif is_geometric(value) then
    local last = value.s and ", " .. member(value.s) or ""
    return ("<%s, %s, %s%s>"):format(member(value.x), member(value.y), member(value.z), last)
  elseif not is_plain(value) then
    return tostring(value)
  elseif depth == MOST_DEPTH then
    return "{...}"
  end
  local items = {}
  for index, key in ipairs(keys_of(value)) do
    if index > MOST_ITEMS >> depth then
      items[index] = "..."
      break
    end
    local label = key == index and "" or (is_name(key) and key or "[" .. values.show(key, MOST_DEPTH) .. "]") .. " = "
    items[index] = label .. values.show(value[key], depth + 1)
  end
  return "{" .. table.concat(items, ", ") .. "}"
end

---A call as LSL would write it.
---@param name string
---@param arguments table from `table.pack`
---@return string
function values.show_call(name, arguments)
  local shown = {}
  for index = 1, arguments.n or #arguments do
    shown[index] = values.show_lsl(arguments[index])
  end
  return name .. "(" .. table.concat(shown, ", ") .. ")"
end

---@param value lsl.Value
---@return string
function values.show_lsl(value)
  if is_plain(value) then
    return "[" .. values.show_call("", value --[[@as table]]):sub(2, -2) .. "]"
  elseif math.type(value) == "float" then
    return (member(value --[[@as number]]):gsub("^%-?%d+$", "%0.0"))
  end
  return class_of(value) == "lsl.key" and values.show(tostring(value)) or values.show(value)
end

---@class world.Difference
---@field path string such as "[2].name", or "" for the whole
---@field actual any
---@field expected any

---The first place at which two values differ, if there is one.
---@param actual any
---@param expected any
---@param tolerance number? how far apart numbers may be
---@param visited table<table, table<table, true>>? the pairs that have been met, so that a cycle ends
---@return world.Difference?
function values.difference(actual, expected, tolerance, visited)
  if actual == expected then
    return nil
  elseif type(actual) == "number" and type(expected) == "number" then
    if actual ~= actual and expected ~= expected or tolerance and math.abs(actual - expected) <= tolerance then
      return nil
    end
  elseif is_plain(actual) and is_plain(expected) or is_geometric(actual) and class_of(actual) == class_of(expected) then
    visited = visited or {}
    visited[actual] = visited[actual] or {}
    if visited[actual][expected] then
      return nil
    end
    visited[actual][expected] = true
    for _, key in ipairs(keys_of(actual, expected)) do
      local found = values.difference(actual[key], expected[key], tolerance, visited)
      if found then
        found.path = (is_name(key) and "." .. key or "[" .. values.show(key) .. "]") .. found.path
        return found
      end
    end
    return nil
  end
  return { path = "", actual = actual, expected = expected }
end

return values
