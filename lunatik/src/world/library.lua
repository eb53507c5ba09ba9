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

local MOST_CALLS = 1000

---@param kind world.Kind
---@param functions world.Builtins
function library.define(kind, functions)
  for name, func in pairs(functions) do
    assert(not library.kinds[name], name .. " is defined twice")
    library.functions[name], library.kinds[name] = func, kind
  end
end

---@class world.Call
---@field name string the builtin's
---@field script string the script's, in its prim
---@field prim lsl.Key
---@field time number
---@field [integer] lsl.Value the arguments

---Keeps a call among the last thousand, and signals "world.call".
---@param script lsl.Script
---@param name string
---@param ... lsl.Value
function library.record(script, name, ...)
  local prim, own = model.place(script)
  local calls, call = model.part("calls"), { name = name, script = own.name, prim = prim.key, time = agenda.now(), ... }
  calls.count = (calls.count or 0) + 1
  calls[(calls.count - 1) % MOST_CALLS + 1] = call
  lunatik.emit("world.call", call)
end

---The recorded calls, oldest first.
---@param name string? only those of this builtin
---@return world.Call[]
function library.calls(name)
  local calls, found = model.part("calls"), {}
  local count = calls.count or 0
  for number = math.max(1, count - MOST_CALLS + 1), count do
    local call = calls[(number - 1) % MOST_CALLS + 1]
    found[#found + 1] = (not name or call.name == name) and call or nil
  end
  return found
end

---Defines builtins that are only recorded, each with the result given for it, or with none for `true`.
---@param results table<string, lsl.Value|true>
function library.define_recorded(results)
  for name, result in pairs(results) do
    library.define("recorded", {
      [name] = function(script, ...)
        library.record(script, name, ...)
        return result ~= true and result or nil
      end,
    })
  end
end

---Defines builtins that fault, and say how to supply them.
---@param names string[]
function library.define_missing(names)
  for _, name in ipairs(names) do
    local advice = "the world has no behaviour for it; supply one in glue, with lsl.builtin(%q, func)"
    library.define("missing", { [name] = function() error(advice:format(name), 0) end })
  end
end

function library.install()
  lsl.defaults(library.functions)
end

return library
