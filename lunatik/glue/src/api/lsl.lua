-- The module `lsl`: adding to the language, and loading and finding scripts.

local native, values = ...

local error, next = error, next
local check, expect = values.check, values.expect

---@class lsl
local lsl = { key = values.key, vector = values.vector, rotation = values.rotation }

---Supplies, replaces or adds a builtin for every script of this state. `nil` withdraws it.
---@param name string a builtin's name, or the signature of a new one, such as "float load(integer cpu)"
---@param func (fun(script: lsl.Script, ...: any): lsl.Value?)?
function lsl.builtin(name, func)
  expect(name, "string", "the builtin's name")
  if func ~= nil then
    expect(func, "function", name)
  end
  return values.confirm(native.builtin(name, func))
end

---Adds a constant to the source that this state compiles from now on.
---@param name string
---@param value lsl.Value
function lsl.constant(name, value)
  expect(name, "string", "the constant's name")
  return values.confirm(native.constant(name, value))
end

---Adds an event that scripts may handle and the host may post.
---@param signature string such as "packet(string source, integer port)"
function lsl.event(signature)
  expect(signature, "string", "the event's signature")
  return values.confirm(native.event(signature))
end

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

---@param name string
---@return lsl.Script?
function lsl.script(name)
  expect(name, "string", "the script's name")
  return check(native.find(name))
end

---Every script of this state, in order of name.
---@return lsl.Script[]
function lsl.scripts()
  return check(native.all())
end

return lsl
