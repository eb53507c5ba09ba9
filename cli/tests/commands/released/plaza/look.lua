-- Describes the plaza, and then pokes at it. The answers are in the scripts' logs.
local lsl, lunatik, world = require "lsl", require "lunatik", require "world"
local C, ll, vector = lsl.constants, world.builtins, lsl.vector
local till, seat, hat = lsl.script "till", lsl.script "seat", lsl.script "hat"
local ann, bob, cy, lines = world.avatar "Ann", world.avatar "Bob", world.avatar "Cy", {}

local function text(value)
  if type(value) == "table" and not getmetatable(value) then
    local parts = {}
    for index, part in ipairs(value) do
      parts[index] = text(part)
    end
    return "[" .. table.concat(parts, ", ") .. "]"
  end
  return type(value) == "number" and ("%g"):format(value) or tostring(value)
end

local function show(label, ...)
  local values = table.pack(...)
  for index = 1, values.n do
    values[index] = text(values[index])
  end
  lines[#lines + 1] = label .. ": " .. table.concat(values, " | ")
end

local function names(items)
  local found = {}
  for index, item in ipairs(items) do
    found[index] = item.name
  end
  return found
end

for _, root in ipairs(world.objects()) do
  show(root.name, root.key, root.owner, root.position, root.is_taken, root.wearer, root.sitters, names(root.inventory))
end
for _, it in ipairs(world.avatars()) do
  show(it.name, it.position, it.seat, it.attachments, it.animations, names(it.inventory), it.balance, it.health)
end
show("found again", REZZED, REZZED[6].key == lunatik.store.keys[1], REZZED[7].key == lunatik.store.keys[2])
show("glue's own", lunatik.store.dialog.message, lsl.script("lone").store.note)
show("avatars", ann.display_name, ann.language, ann.size, ann.is_friend, bob.experience, bob.motion, cy.is_present)
show("visuals", bob.visual_params.height, ann.overrides.Walking, ann.camera_position)
show("dialogs", bob.dialog.message, bob.dialog.buttons, bob.dialog.name, ann.dialog.message, ann.dialog.buttons)
show("permissions", ll.llGetPermissions(till), ll.llGetPermissions(seat), ll.llGetPermissionsKey(hat), bob.request)
show("seat", world.prim_of(seat).sitter, ll.llGetPrimitiveParams(seat, { C.PRIM_SIT_TARGET }), ll.llGetAttached(hat))
show("region", ll.llGetRegionName(till), ll.llWind(till, vector(0, 0, 0)), ll.llGetEnv(till, "grid"),
  world.region.ground)
show("limits", world.region.max_prims, ll.llGetSimStats(till, 1), world.region.neighbours.east, world.time() > 1)
show("parcel", world.region.parcel.name, ll.llGetParcelMusicURL(till), world.region.parcel.bans[cy.key] ~= nil)
show("media", ll.llParcelMediaQuery(till, { C.PARCEL_MEDIA_COMMAND_URL }))
show("sky", ll.llGetEnvironment(till, vector(1, 1, 1), { C.SKY_GAMMA }))
show("data", ll.llLinksetDataRead(till, "open"), ll.llLinksetDataRead(till, "takings"), ll.llLinksetDataAvailable(till))
show("protected", ll.llLinksetDataReadProtected(till, "takings", "secret"))
local root, drawer = world.prim_of(till), world.find "Drawer"
for _, rule in ipairs { "TEXT", "DESC", "PHANTOM", "MATERIAL", "POINT_LIGHT", "CLICK_ACTION", "OMEGA" } do
  show(rule, root:parameter(C["PRIM_" .. rule]))
end
show("faces", root:parameter(C.PRIM_COLOR, 2), root:parameter(C.PRIM_TEXTURE, 1), root:parameter(C.PRIM_GLOW, 5))
show("material", root:parameter(C.PRIM_GLTF_EMISSIVE, 0), root:parameter(C.PRIM_COLOR, 1))
show("drawer", drawer.position, drawer.rotation, drawer.size, drawer.faces, drawer:parameter(C.PRIM_TYPE))
show("face's media", ll.llGetPrimMediaParams(till, 3, { C.PRIM_MEDIA_HOME_URL, C.PRIM_MEDIA_AUTO_PLAY, 0 }))
show("body", ll.llGetPhysicsMaterial(till), ll.llGetStatus(till, C.STATUS_BLOCK_GRAB), ll.llGetForce(till))
show("till", root.pay_price.price, root.pay_price.buttons, ll.llGetObjectAnimationNames(till))
show("items", ll.llGetInventoryDesc(till, "oak"), ll.llGetInventoryPermMask(till, "oak", C.MASK_NEXT))
show("stamps", ll.llGetInventoryKey(till, "wave"), ll.llGetInventoryAcquireTime(till, "wave"),
  root:item("home").position)
show("made", world.find("Twin"):item("diary").text:match "[^\n]*")
show("card by key", ll.llGetNotecardLineSync(seat, tostring(lunatik.store.card), 1), bob.inventory[1].folder)
local call = world.calls("llTriggerSound")[1]
show("call", call.script, call[1], call[2], call.prim == root.key)

ann:say("for a name", 1)
bob:say("not for a name", 1)
bob:say("open", 2)
bob:say("shut", 2)
ann:say("to one that is off", 3)
ann:say("ping", 7)
bob:choose "Yes"
show("next listen", ll.llListen(till, 9, "", lsl.key(), ""))
world.avatar("Eve"):collide(world.prim_of(seat))
bob:collide(world.prim_of(seat))
ann:control(C.CONTROL_BACK)
bob:grant()
bob:deny()
lsl.script("probe.2").globals.released = 1
ll.llGetNextEmail(till, "", "")
world.find("Box"):rez { parameter = 8 }
cy:arrive()
show("back", cy.attachments)
local pod = world.find "Pod"
pod:add { name = "sower", type = "script", source = [[default {
  state_entry() { llRezAtRoot("Seed", llGetPos(), ZERO_VECTOR, ZERO_ROTATION, 0); }
}]] }
root.position = { 100, 100, 30 }
return table.concat(lines, "\n")
