-- The world's builtins, each with the kind of behaviour that it has, and the record of calls.

local lsl, lunatik = require "lsl", require "lunatik"
local agenda, model = require "world.agenda", require "world.model"

---@alias world.Kind
---| "modelled" what it does can be read back
---| "recorded" it acts on what this world lacks, so the call is only recorded
---| "described" it reads the region's settings
---| "missing" it faults

local library = {}

---@type world.Builtins
library.functions = {}
---@type table<string, world.Kind>
library.kinds = {}

local MOST_CALLS, KEPT_BYTES = 1000, 4 << 20

---@type table<world.Builtins, world.Kind>
local groups = {}

---A group of builtins of one kind. More may be put in it until the library is installed.
---@param kind world.Kind
---@param functions world.Builtins?
---@return world.Builtins
function library.define(kind, functions)
  functions = functions or {}
  groups[functions] = kind
  return functions
end

---@class world.Call
---@field name string the builtin's
---@field script string the script's, in its prim
---@field prim lsl.Key
---@field time number
---@field [integer] lsl.Value the arguments

---About what Lua takes for a call's arguments, or for one of them.
---@param value any
---@return integer
local function bytes_of(value)
  if type(value) ~= "table" then
    return 16 + (type(value) == "string" and #value or 0)
  end
  local bytes = 160 + #(value.text or "")
  for index = 1, #value do
    bytes = bytes + bytes_of(value[index])
  end
  return bytes
end

---Keeps a call among the latest, and signals "world.call".
---@param script lsl.Script
---@param name string
---@param ... lsl.Value
function library.record(script, name, ...)
  local prim, own = model.place(script)
  local calls, call = model.part("calls"), { name = name, script = own.name, prim = prim.key, time = agenda.now(), ... }
  local first, last, bytes = calls.first or 1, (calls.last or 0) + 1, (calls.bytes or 0) + bytes_of(call)
  calls[last] = call
  while last - first >= MOST_CALLS or bytes > KEPT_BYTES and first < last do
    bytes, calls[first], first = bytes - bytes_of(calls[first]), nil, first + 1
  end
  calls.first, calls.last, calls.bytes = first, last, bytes
  lunatik.emit("world.call", call)
end

---The recorded calls, oldest first.
---@param name string? only those of this builtin
---@return world.Call[]
function library.calls(name)
  local calls, found = model.part("calls"), {}
  for number = calls.first or 1, calls.last or 0 do
    local call = calls[number]
    found[#found + 1] = (not name or call.name == name) and call or nil
  end
  return found
end

---Defines builtins that are only recorded, each with the result given for it, or with none for `true`.
---@param results table<string, lsl.Value|true>
function library.define_recorded(results)
  local recorded = library.define "recorded"
  for name, result in pairs(results) do
    recorded[name] = function(script, ...)
      library.record(script, name, ...)
      return result ~= true and result or nil
    end
  end
end

function library.install()
  for functions, kind in pairs(groups) do
    for name, func in pairs(functions) do
      assert(not library.kinds[name], name .. " is defined twice")
      library.functions[name], library.kinds[name] = func, kind
    end
  end
  lsl.defaults(library.functions)
end

return library
