-- The module `lsl`: adding to the language, looking up what it has, and loading and finding scripts.
--
-- lunatik/annotations/lsl.lua has the types and the reference.

local native, values, lsl = ...

local error, next, rawset, setmetatable, type = error, next, rawset, setmetatable, type

lsl.key, lsl.vector, lsl.rotation = values.key, values.vector, values.rotation

for _, name in next, {
  "builtin", "defaults", "constant", "event", "builtins", "signature", "pure", "script", "scripts",
} do
  lsl[name] = values.wrap(native[name])
end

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

---Makes public a native function of a string and options. It can see which file has called it.
---@param name string
---@param what string what a message calls the string
---@param allowed table<string, true>? its options
local function export(name, what, allowed)
  local caller, func = 3, native[name] -- beyond keep_caller's frame
  lsl[name] = native.keep_caller(function(text, options)
    values.expect(text, "string", what, caller)
    local result, problem = func(text, allowed and values.options(options, allowed, "lsl." .. name, caller))
    return result or error(problem, caller)
  end)
end

local LOAD_OPTIONS = { name = true, memory = true, dialect = true, image = true, source = true, family = true }
export("load", "the script's path", LOAD_OPTIONS)
export("compile", "the source", { origin = true, dialect = true })
export("restore", "the snapshot", { name = true, memory = true })
export("read_object", "the object's path")
