-- Glue with a store, hooks and a one-shot timer. The test sets the global VERSION before this line.
-- luacheck: read globals VERSION

local lsl, lunatik = require "lsl", require "lunatik"
local store, version = lunatik.store, VERSION

store.version, store.fired = version, store.fired or {}
lunatik.after(0.005, function() store.fired[version] = (store.fired[version] or 0) + 1 end)

lunatik.on("bank.deposit", function() store.balance = (store.balance or 0) + 1 end)
lunatik.on("bank.audit", function(audit) audit.version = version end)

-- The hooks keep a roster, which is out of step if a checkpoint has split an operation from its hooks.
if not store.roster then
  store.roster = {}
  for _, script in ipairs(lsl.scripts()) do
    store.roster[script] = script.name
  end
end
local function enrol(script) store.roster[script] = script.name end
lunatik.on("load", enrol)
lunatik.on("arrive", function(script, bits)
  if bits == lsl.constants.CHANGED_REGION then
    enrol(script)
  end
end)
lunatik.on("unload", function(script) store.roster[script] = nil end)
