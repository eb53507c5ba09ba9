-- What each script has heard since the world was stored.
local lsl, world = require "lsl", require "world"
local lines = {}
for _, name in ipairs { "till", "seat", "box", "lone", "probe.1", "probe.2", "probe.3" } do
  local script = lsl.script(name)
  lines[#lines + 1] = name .. ": " .. (script.running and script:call("log") or "stopped")
end
for _, root in ipairs(world.objects()) do
  if root.name == "Seed" or root.name == "Pod" or root.name == "Scarf" then
    lines[#lines + 1] = ("%s: %s | %s"):format(root.name, root.is_taken, root.description)
  end
end
return table.concat(lines, "\n")
