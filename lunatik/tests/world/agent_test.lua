local world, test, lsl = require "world", require "test", require "lsl"

local C, vector = lsl.constants, lsl.vector

-- An object whose script asks its owner for permissions and then runs `body`.
local function granted(mask, body, handlers, options)
  world.owner.grants = true
  local source = [[default {
    state_entry() { llRequestPermissions(llGetOwner(), %s); }
    run_time_permissions(integer mask) { %s } %s }]]
  local box = world.rez({ name = "Box", scripts = { main = source:format(mask, body, handlers or "") } }, options)
  test.wait(0.1)
  return box
end

local function of(avatar, expression)
  return (expression:gsub("WHO", '"' .. avatar.key .. '"'))
end

test("names are known in the region, and can be requested from outside it", function()
  local ann = world.avatar("Ann Smith", { display_name = "Annie" })
  local box = world.rez { scripts = { main = "default { dataserver(key id, string text) { llSay(0, text); } }" } }
  local names = of(ann, '[llGetUsername(WHO), llGetDisplayName(WHO), llName2Key("ann.smith")]')
  test.equal(test.eval(box, names), { "ann.smith", "Annie", ann.key })
  ann:leave()
  test.equal(test.eval(box, names), { "", "", lsl.key() })
  test.run(box, of(ann, 'llRequestDisplayName(WHO); llRequestUserKey("Ann Smith");'))
  test.run(box, of(ann, "llRequestAgentData(WHO, DATA_ONLINE); llRequestUsername(NULL_KEY);"))
  test.wait(1)
  test.equal(test.chat(), { "Annie", ann.key.text, "0" })
end)

test("agent info follows what the avatar does", function()
  local box, ann = world.rez {}, world.avatar("Ann", { motion = "Flying" })
  local query = of(ann, "[llGetAgentInfo(WHO), llGetAnimation(WHO)]")
  test.equal(test.eval(box, query), { C.AGENT_FLYING | C.AGENT_IN_AIR, "Flying" })
  ann:sit(box)
  test.equal(test.eval(box, query), { C.AGENT_SITTING | C.AGENT_ON_OBJECT, "Sitting" })
  test.equal(test.eval(box, "llGetAgentList(AGENT_LIST_REGION, [])"), { world.owner.key, ann.key })
end)

test("animations play in order, and one that is lacking is reported once", function()
  granted("PERMISSION_TRIGGER_ANIMATION", [[
    llStartAnimation("pose"); llStartAnimation("clap"); llStopAnimation("pose"); llStartAnimation("pose");
    llStartAnimation("bow"); llStopAnimation(llList2Key(llGetAnimationList(llGetOwner()), 2));]])
  test.equal(world.owner.animations, { "clap", "pose" })
  test.equal(test.chat(), { "Could not find animation 'pose'." })
end)

test("standing and detaching stop only that object's animations", function()
  local seat = granted("PERMISSION_TRIGGER_ANIMATION", 'llStartAnimation("clap");')
  local hat = granted("PERMISSION_TRIGGER_ANIMATION", 'llStartAnimation("bow");', nil, { worn = true })
  world.owner:sit(seat)
  world.owner:stand()
  test.equal(world.owner.animations, { "bow" })
  world.owner:detach(hat)
  test.wait(1)
  test.equal(world.owner.animations, {})
end)

test("an animation needs permission", function()
  test.run(world.rez {}, 'llStartAnimation("clap");')
  test.said "PERMISSION_TRIGGER_ANIMATION is not set"
  test.equal(world.owner.animations, {})
end)

test("overrides read back until they are reset", function()
  granted("PERMISSION_OVERRIDE_ANIMATIONS", [[
    llSetAnimationOverride("Walking", "run"); llSay(0, llGetAnimationOverride("Walking"));
    llResetAnimationOverride("ALL"); llSay(0, llGetAnimationOverride("Walking"));]])
  test.equal(test.chat(), { "run", "walk" })
end)

test("control reports the keys that were taken, until they are released", function()
  local box = granted("PERMISSION_TAKE_CONTROLS", "llTakeControls(CONTROL_FWD | CONTROL_BACK, TRUE, FALSE);", [[
    control(key id, integer level, integer edge) { llSay(0, llList2CSV([level, edge])); }
    touch_start(integer n) { llReleaseControls(); llSay(0, (string)llGetPermissions()); }]])
  for _, held in ipairs { C.CONTROL_UP, C.CONTROL_FWD | C.CONTROL_UP, C.CONTROL_FWD, 0 } do
    world.owner:control(held)
  end
  world.owner:touch(box)
  world.owner:control(C.CONTROL_FWD)
  test.equal(test.chat(), { "1, 1", "1, 0", "0, 1", "0" })
end)

test("a scripted camera lapses with its permission", function()
  local usual, steer = world.owner.camera_position, "llSetCameraParams([CAMERA_ACTIVE, 1, CAMERA_POSITION, <1,2,3>]);"
  local box = granted("PERMISSION_CONTROL_CAMERA", steer, nil, { worn = true })
  test.equal(world.owner.camera_position, vector(1, 2, 3))
  box:script("main"):unload()
  test.equal(world.owner.camera_position, usual)
end)

test("money moves between balances, and not beyond them", function()
  local ann = world.avatar("Ann", { balance = 50 })
  local box = granted("PERMISSION_DEBIT", "", [[
    money(key id, integer amount) { llGiveMoney(id, 5); llTransferLindenDollars(id, 5000); }
    transaction_result(key id, integer ok, string data) { llSay(0, (string)ok + " " + data); }]])
  ann:pay(box, 30)
  test.said "0 LINDENDOLLAR_INSUFFICIENTFUNDS"
  test.equal({ ann.balance, world.owner.balance }, { 25, 1025 })
  test.equal(pcall(ann.pay, ann, box, 26), false)
end)

test("an object that is given away loses its permissions", function()
  local ann = world.avatar "Ann"
  local box = granted("PERMISSION_DEBIT", "", "changed(integer what) { llSay(0, (string)llGetPermissions()); }")
  test.equal(test.eval(box, of(ann, "llTransferOwnership(WHO, 0, [])")), C.TRANSFER_OK)
  test.equal(box.owner, ann)
  test.equal(test.chat(), { "0" })
end)

test("an experience teleports those who have not blocked it", function()
  local box = world.rez { scripts = { main = [[default {
    touch_start(integer n) { llRequestExperiencePermissions(llDetectedKey(0), ""); }
    experience_permissions(key id) { llTeleportAgent(id, "", <10, 20, 30>, ZERO_VECTOR); }
    experience_permissions_denied(key id, integer why) { llSay(0, (string)why); } }]] } }
  local ann = world.avatar "Ann"
  ann:touch(box)
  world.avatar("Bob", { experience = false }):touch(box)
  test.equal(ann.position, vector(10, 20, 30))
  test.equal(test.chat(), { tostring(C.XP_ERROR_NOT_PERMITTED) })
end)

test("armour adjusts a blow before it lands", function()
  world.region.flags = C.REGION_FLAG_ALLOW_DAMAGE
  world.rez { worn = true, scripts = { main = [[default {
    on_damage(integer n) { llAdjustDamage(0, llList2Float(llDetectedDamage(0), 0) / 2); }
    final_damage(integer n) { llSay(0, llDetectedName(0) + " " + llList2CSV(llDetectedDamage(0))); }
    on_death() { llSay(0, "dead"); } }]] } }
  local gun = world.rez { name = "Gun" }
  test.run(gun, of(world.owner, "llDamage(WHO, 40, DAMAGE_TYPE_FIRE);"))
  test.said "Gun 20.000000, 5, 40.000000"
  test.equal(world.owner.health, 80)
  test.run(gun, of(world.owner, "llDamage(WHO, 160, 0);"))
  test.said "dead"
end)

test("mail waits in a prim until it is asked for", function()
  local inbox = world.rez { scripts = { main = [[default {
    touch_start(integer n) { llGetNextEmail("", "two"); }
    email(string time, string from, string subject, string body, integer left) { llSay(left, body); llSay(0, body); }
  }]] } }
  inbox:email("ann@example.org", "one", "first")
  test.run(world.rez { name = "Sender" }, of(inbox, 'llEmail(WHO + "@lsl.secondlife.com", "two", "second");'))
  test.equal(test.chat(), {})
  world.owner:touch(inbox)
  test.said "Object-Name: Sender\nRegion: Lunatik (256000, 256000)\nLocal-Position: (128, 128, 21)\n\nsecond"
  test.equal(#inbox.mail, 1)
end)
