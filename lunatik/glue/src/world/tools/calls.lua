-- Lets `call` hooks hear of the builtins that the engine would answer by itself, except the pure ones.

local lsl, lunatik = require "lsl", require "lunatik"

local names = {}
for _, name in ipairs(lsl.builtins()) do
  local class = lsl.signature(name).class
  names[#names + 1] = (class == "script" or class == "clock") and name or nil
end

-- A builtin that a policy names comes to the host.
lunatik.policy("call", names, function() return true end)
