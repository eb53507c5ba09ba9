-- The module `lsl`: adding to the language, looking up what it has, and loading and finding scripts.
--
-- lunatik/annotations/lsl.lua has the types and the reference.

local native, values, lsl = ...

local error, next, rawset, setmetatable, type = error, next, rawset, setmetatable, type
local check, expect, wrap = values.check, values.expect, values.wrap

lsl.key, lsl.vector, lsl.rotation = values.key, values.vector, values.rotation

---Supplies, replaces or adds a builtin for every script of this state. `nil` withdraws it.
---@param name string a builtin's name, or the signature of a new one, such as "float load(integer cpu)"
---@param func (fun(script: lsl.Script, ...: any): lsl.Value?)?
function lsl.builtin(name, func)
  expect(name, "string", "the builtin's name")
  if func ~= nil then
    expect(func, "function", name)
  end
  return check(native.builtin(name, func))
end

---Supplies many of LSL's builtins, each for as long as no `lsl.builtin` does.
---@param functions table<string, fun(script: lsl.Script, ...: any): lsl.Value?>
function lsl.defaults(functions)
  expect(functions, "table", "the defaults")
  for name, func in next, functions do
    expect(name, "string", "a builtin's name")
    expect(func, "function", name)
  end
  return check(native.defaults(functions))
end

lsl.constant = wrap(native.constant, { "string", "the constant's name" })
lsl.event = wrap(native.event, { "string", "the event's signature" })
lsl.builtins = wrap(native.builtins)
lsl.signature = wrap(native.signature, { "string", "the builtin's name" })
lsl.pure = wrap(native.pure, { "string", "the builtin's name" })
lsl.script = wrap(native.find, { "string", "the script's name" })
lsl.scripts = wrap(native.all)

local Constants = { __name = "lsl.constants" }

---Caches only LSL's numbers and strings: glue's constants can be withdrawn, and a vector can be changed.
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

local LOAD_OPTIONS = { name = true, memory = true, dialect = true, image = true, source = true, family = true }

---Loads a script, in place of any of the same name.
---@param path string relative to the calling file; with an image or source, only what messages call it
---@param options lsl.LoadOptions?
---@return lsl.Script
function lsl.load(path, options)
  local caller = 3 -- beyond keep_caller's frame
  expect(path, "string", "the script's path", caller)
  options = values.options(options, LOAD_OPTIONS, "lsl.load", caller)
  if options.image and options.source then
    error("lsl.load takes an image or source, not both", caller)
  end
  local script, problem = native.load(path, options)
  return script or error(problem, caller)
end

---@param source string
---@param options { origin: string?, dialect: "mono"|"lso"|nil }?
---@return string image
function lsl.compile(source, options)
  local caller = 3
  expect(source, "string", "the source", caller)
  options = values.options(options, { origin = true, dialect = true }, "lsl.compile", caller)
  local image, problem = native.compile(source, options.origin or "source", options)
  return image or error(problem, caller)
end

---Describes an object's folder, with its scripts compiled.
---@param path string relative to the calling file
---@return table
function lsl.read_object(path)
  local caller = 3
  expect(path, "string", "the object's path", caller)
  local description, problem = native.read_object(path)
  return description or error(problem, caller)
end

for _, name in next, { "load", "compile", "read_object" } do
  lsl[name] = native.keep_caller(lsl[name])
end
