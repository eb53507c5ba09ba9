-- What the other files share: checks of arguments, LSL's keys, vectors and rotations, and how a value is shown.
--
-- The operators are the library's own, so they round exactly as a script's do.

local native, values = ...

local error, getmetatable, next, rawlen, select, setmetatable = error, getmetatable, next, rawlen, select, setmetatable
local match, tointeger, tostring, type = string.match, math.tointeger, tostring, type
local concat, sort, format, pack, unpack = table.concat, table.sort, string.format, string.pack, string.unpack

---Script handles by slot. The host reads this to find a handle without calling Lua.
---@type table<integer, lsl.Script>
values.handles = {}

---Returns a native function's results, or raises its failure in the caller of the function that tail-calls this one.
---@param ... any the results, or nil and a message
local function check(...)
  local _, problem = ...
  if problem then
    error(problem, 2)
  end
  return ...
end
values.check = check

---The same for a native function that queues something, and returns a reason if it has not.
---@return boolean queued
---@return string? reason
function values.check_queued(reason, problem)
  if problem then
    error(problem, 2)
  elseif reason then
    return false, reason
  end
  return true
end

---Raises an error, in the caller's caller, unless `value` has the Lua type `wanted`.
---@param value any
---@param wanted type
---@param what string
---@param level integer? whom to blame instead, as the caller would tell `error`
function values.expect(value, wanted, what, level)
  if type(value) ~= wanted then
    error(format("%s: %s expected, got %s", what, wanted, type(value)), (level or 2) + 1)
  end
end

---Raises an error, in the caller's caller, unless a method was called on an object of its class.
---@param object any
---@param metatable table
---@param call string how the method is called, such as "timer:cancel()"
function values.expect_self(object, metatable, call)
  if getmetatable(object) ~= metatable then
    error(format("%s is a method: write %s", match(call, ":([%w_]+)"), call), 3)
  end
end

local expect, expect_self = values.expect, values.expect_self

---Makes a native function public. The result raises a failure in its caller.
---@param func function
---@param finish function? in place of `check`
---@return function
function values.wrap(func, finish)
  finish = finish or check
  return function(...)
    return finish(func(...))
  end
end

---Makes a native function a method. It is given the number that its object holds at index 1, and the arguments.
---@param metatable table
---@param call string as for `expect_self`
---@param func function
---@param finish function? in place of `check`
---@return function
function values.method(metatable, call, func, finish)
  finish = finish or check
  return function(object, ...)
    expect_self(object, metatable, call)
    return finish(func(object[1], ...))
  end
end

---Raises an error unless the options are among those `allowed`. All but `memory` and `family` are strings.
---@param options table?
---@param allowed table<string, true>
---@param func string the function that takes them
---@param level integer? as for `expect`
---@return table
function values.options(options, allowed, func, level)
  options, level = options or {}, (level or 2) + 1
  expect(options, "table", "the options of " .. func, level)
  for option, value in next, options do
    if not allowed[option] then
      error(func .. " has no option " .. tostring(option), level)
    elseif option == "dialect" then
      if value ~= "mono" and value ~= "lso" then
        error('the dialect: "mono" or "lso" expected', level)
      end
    elseif option == "family" then
      if getmetatable(value) ~= native.Script then
        error("the option family: a script expected", level)
      end
    elseif option ~= "memory" then
      expect(value, "string", "the option " .. option, level)
    elseif not tointeger(value) then
      error("the option memory: a whole number of bytes expected", level)
    end
  end
  return options
end

local Key = { __name = "lsl.key" }
values.Key = Key

---@param key lsl.Key
---@return string
function Key.__tostring(key)
  return key.text
end

---@param left any
---@param right any
---@return string
local function join(left, right)
  return tostring(left) .. tostring(right)
end
Key.__concat = join

---@type table<string, lsl.Key>
local keys = setmetatable({}, { __mode = "v" })

---Keys with the same text are the same object, so they compare equal and can index a table.
---@param text string|lsl.Key|nil the null key by default
---@return lsl.Key
function values.key(text)
  if getmetatable(text) == Key then
    return text --[[@as lsl.Key]]
  end
  text = text or "00000000-0000-0000-0000-000000000000"
  expect(text, "string", "lsl.key")
  local key = keys[text] or setmetatable({ text = text }, Key)
  keys[text] = key
  return key
end

---The metatable of vectors or of rotations.
---@param name string
---@return table
local function geometric(name)
  local metatable = { __name = name, __concat = join, __tostring = values.wrap(native.to_text) }
  for event, operate in next, native.operators do
    metatable[event] = values.wrap(operate)
  end
  function metatable.__unm(v)
    return setmetatable({ x = -v.x, y = -v.y, z = -v.z, s = v.s and -v.s }, metatable)
  end
  function metatable.__eq(a, b)
    return getmetatable(a) == getmetatable(b) and a.x == b.x and a.y == b.y and a.z == b.z and a.s == b.s
  end
  return metatable
end

values.Vector, values.Rotation = geometric("lsl.vector"), geometric("lsl.rotation")

---Rounds a member to binary32, so that a value is unchanged by a trip through a script.
---@param number any
---@param what string
---@return number
local function member(number, what)
  if type(number) ~= "number" then
    error(format("%s: number expected, got %s", what, type(number)), 3)
  end
  return (unpack("f", pack("f", number)))
end

---@param x number
---@param y number
---@param z number
---@return lsl.Vector
function values.vector(x, y, z)
  local vector = { x = member(x, "lsl.vector"), y = member(y, "lsl.vector"), z = member(z, "lsl.vector") }
  return setmetatable(vector, values.Vector)
end

---@param x number
---@param y number
---@param z number
---@param s number
---@return lsl.Rotation
function values.rotation(x, y, z, s)
  local what = "lsl.rotation"
  local rotation = { x = member(x, what), y = member(y, what), z = member(z, what), s = member(s, what) }
  return setmetatable(rotation, values.Rotation)
end

local SHOWN_DEPTH = 3

---@param value any
---@param depth integer how many tables it is inside
---@return string
local function show(value, depth)
  if type(value) == "string" and depth > 0 then
    return (format("%q", value):gsub("\n", "n"))
  elseif type(value) ~= "table" or getmetatable(value) then
    return tostring(value)
  elseif depth == SHOWN_DEPTH then
    return "{...}"
  end
  local items, fields, length = {}, {}, rawlen(value)
  for index = 1, length do
    items[index] = show(value[index], depth + 1)
  end
  for key, item in next, value do
    if not items[key] then
      local is_name = type(key) == "string" and key:find("^[%a_][%w_]*$")
      fields[#fields + 1] = (is_name and key or "[" .. show(key, depth + 1) .. "]") .. " = " .. show(item, depth + 1)
    end
  end
  sort(fields)
  for index = 1, #fields do
    items[length + index] = fields[index]
  end
  return "{" .. concat(items, ", ") .. "}"
end

---The line that shows an evaluation's results, if it has any.
---@param ... any
---@return string?
function native.show(...)
  local count, shown = select("#", ...), { ... }
  for index = 1, count do
    shown[index] = show(shown[index], 0)
  end
  return count > 0 and concat(shown, "\t") or nil
end
