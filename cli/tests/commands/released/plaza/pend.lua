-- What is over in a moment. This is loaded as glue, because a load is stored at once.
local lsl, lunatik, world = require "lsl", require "lunatik", require "world"
if lunatik.restoring then
  return
end
local C, ll, vector = lsl.constants, world.builtins, lsl.vector
local till, seat, ann, eve = lsl.script "till", lsl.script "seat", world.avatar "Ann", world.avatar "Eve"

for _, script in ipairs(lsl.scripts()) do
  if script.running and script.name ~= "probe.2" then
    script:call("forget")
  end
end
ll.llGetNotecardLine(seat, "menu", 1)
ll.llReadKeyValue(till, "visits")
ll.llTransferLindenDollars(till, eve.key, 3)
ll.llSetColor(seat, vector(0, 0, 1), C.ALL_SIDES)
ll.llRezAtRoot(till, "Pod", vector(131, 131, 22), vector(0, 0, 0), lsl.rotation(0, 0, 0, 1), 6)
ll.llRotTarget(till, lsl.rotation(0, 0, 0, 1), 0.1)
world.prim_of(seat).position = { 127, 128, 21 }
eve.grants = true
ll.llRequestPermissions(lsl.script "probe.3", eve.key, C.PERMISSION_TRACK_CAMERA)
eve:damage(world.prim_of(till), 7, 2)
ann:detach(world.find "Scarf")

for name, snapshot in pairs { state = lunatik.save(), script = lsl.script("lone"):save() } do
  local file <close> = assert(io.open(name .. ".snapshot", "wb"))
  file:write(snapshot)
end
