-- `--trace`: a line for each event, change of state and call of a builtin that is not pure.

local lunatik = require "lunatik"
local values = require "world.tools.values"
require "world.tools.calls"

---@param write fun(line: string)
return function(write)
  ---@param script lsl.Script
  ---@param text string
  local function trace(script, text)
    write(("%9.3f  %s: %s"):format(lunatik.time(), script.name, text))
  end
  lunatik.on("event", function(script, event, ...) trace(script, values.show_call(event, table.pack(...))) end)
  lunatik.on("state", function(script) trace(script, "state " .. script.lsl_state) end)
  lunatik.on("reset", function(script) trace(script, "reset") end)
  lunatik.on("call", function(script, name, result, ...)
    local outcome = result ~= nil and " = " .. values.show_lsl(result) or ""
    trace(script, "  " .. values.show_call(name, table.pack(...)) .. outcome)
  end)
end
