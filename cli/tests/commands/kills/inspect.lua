-- Prints what a state holds, or raises an error if it is out of step with itself. That may pass, as a script
-- has yet to hear, say. The test sets the global ROUND before this line, and has had it said in chat.
-- luacheck: read globals ROUND

local lsl, lunatik, world = require "lsl", require "lunatik", require "world"
local store, scripts = lunatik.store, lsl.scripts()

local function check(holds, ...)
  if not holds then
    error(string.format(...), 0)
  end
end

local unplaced = {}
for _, script in ipairs(scripts) do
  check(not script.fault, "%s has faulted: %s", script.name, script.fault)
  check(script.activity ~= "moving", "%s is moving", script.name)
  check(not script.running or script.globals.heard == ROUND, "%s does not hear", script.name)
  unplaced[script] = true
end

local names = {}
for _, object in ipairs(world.objects()) do
  check(object.name ~= "Object" or object.scripts[1], "an empty prim is left")
  check(not (object.name:find("^box") and names[object.name]), "%s is there twice", object.name)
  names[object.name] = true
  for _, script in ipairs(object.scripts) do
    check(unplaced[script], "%s has a ghost of %s", object.name, script.name)
    unplaced[script] = nil
  end
end
check(not next(unplaced), "%s is in no prim", (next(unplaced) or {}).name)

local audit = {}
lunatik.emit("bank.audit", audit)
check(audit.version == store.version, "glue %s runs with the store of %s", audit.version, store.version)
if audit.version then
  check(store.fired[audit.version], "the timer of glue %d has not fired", audit.version)
  for version, times in pairs(store.fired) do
    check(times == 1, "the timer of glue %d has fired %d times", version, times)
  end
  for script, name in pairs(store.roster) do
    check(script.loaded, "glue has not heard that %s has gone", name)
  end
  for _, script in ipairs(scripts) do
    check(store.roster[script], "glue has not heard of %s", script.name)
  end
end

print("glue", audit.version or 0, store.balance or 0)
for _, script in ipairs(scripts) do
  local version
  for name in pairs(script.globals) do
    version = version or name:match("^version(%d+)$")
  end
  local data = world.prim_of(script).linkset_data[script.name] or 0
  print("script", script.name, version, script.globals.count, data, not script.running)
  if script.running then
    print("key", script:call("generate"))
  end
end
