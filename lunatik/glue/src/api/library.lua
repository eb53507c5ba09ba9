-- What glue can ask about LSL's builtins and constants, and the layer of defaults beneath `lsl.builtin`.

local native, values, lsl = ...

local error, next, rawset, setmetatable, type = error, next, rawset, setmetatable, type
local check, expect = values.check, values.expect

---Supplies many of LSL's builtins, each for as long as no `lsl.builtin` does.
---@param functions table<string, fun(script: lsl.Script, ...: any): lsl.Value?>
function lsl.defaults(functions)
  expect(functions, "table", "the defaults")
  for name, func in next, functions do
    expect(name, "string", "a builtin's name")
    expect(func, "function", name)
  end
  return values.confirm(native.defaults(functions))
end

local Constants = { __name = "lsl.constants" }

---What glue declares can be withdrawn, and a vector can be changed, so neither is kept.
function Constants.__index(constants, name)
  if type(name) ~= "string" then
    return nil
  end
  local value = native.standard_constant(name)
  if value == nil then
    return (native.declared_constant(name))
  elseif type(value) ~= "table" then
    rawset(constants, name, value)
  end
  return value
end

function Constants.__newindex()
  error("lsl.constants cannot be set; use lsl.constant(name, value)", 2)
end

---@type table<string, lsl.Value>
lsl.constants = setmetatable({}, Constants)

---@param name string
---@return table?
function lsl.signature(name)
  expect(name, "string", "the builtin's name")
  return check(native.signature(name))
end

---@return string[] names of LSL's own builtins
function lsl.builtins()
  return check(native.builtins())
end

---Calls a builtin that needs only its arguments.
---@param name string
---@param ... lsl.Value
---@return lsl.Value
function lsl.pure(name, ...)
  expect(name, "string", "the builtin's name")
  return check(native.pure(name, ...))
end
