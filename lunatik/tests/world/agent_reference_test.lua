-- The caveats of Linden Lab's reference on the builtins that act on avatars.

local world, test, lsl = require "world", require "test", require "lsl"

local C, vector = lsl.constants, lsl.vector

-- An object whose script has those permissions from its owner, and runs `body` when it is touched.
local function granted(mask, body, handlers, options)
  local owner = options and options.owner or world.owner
  owner.grants = true
  local source = [[integer i; default {
    state_entry() { llRequestPermissions(llGetOwner(), %s); }
    touch_start(integer n) { key who = llDetectedKey(0); %s } %s }]]
  local box = world.rez({ name = "Box", scripts = { main = source:format(mask, body, handlers or "") } }, options)
  test.wait(0.1)
  return box
end

local REPORT = "control(key id, integer level, integer edge) { llSay(0, llList2CSV([level, edge])); %s }"

test("a held key repeats in each frame, until it is let go", function()
  world.owner:touch(granted("PERMISSION_TAKE_CONTROLS", "llTakeControls(CONTROL_FWD, 1, 0);", REPORT:format ""))
  world.owner:control(C.CONTROL_FWD)
  test.wait(1.01)
  world.owner:control(0)
  test.wait(1)
  local lines = test.chat()
  test.equal({ #lines, lines[1], lines[2], lines[#lines] }, { 47, "1, 1", "1, 0", "0, 1" })
end)

test("a slow script gets no backlog of a key that was held before it took it", function()
  local box = granted("PERMISSION_TAKE_CONTROLS", "llTakeControls(CONTROL_UP, 1, 0);", REPORT:format "llSleep(1);")
  world.owner:control(C.CONTROL_UP)
  world.owner:touch(box)
  test.wait(2.5)
  world.owner:control(0)
  test.wait(60)
  test.equal(test.chat(), { "16, 0", "16, 0", "16, 0", "16, 0", "0, 16" })
end)

test("a seat that passes the steering keys on does not hear of them", function()
  local seat = granted("PERMISSION_TAKE_CONTROLS", "llTakeControls(CONTROL_FWD | CONTROL_UP, 1, 1);", REPORT:format "")
  world.owner:sit(seat)
  world.owner:touch(seat)
  world.owner:control(C.CONTROL_FWD | C.CONTROL_UP)
  test.equal(test.chat(), { "16, 16" })
end)

test("only a seat or an attachment steers the camera, and keeps it when it releases the keys", function()
  local box = granted("PERMISSION_CONTROL_CAMERA | PERMISSION_TAKE_CONTROLS",
    "llSetCameraParams([CAMERA_ACTIVE, 1, CAMERA_POSITION, <1, 2, 3>]); llReleaseControls();")
  world.owner:touch(box)
  test.said "must wear the object, or sit on it"
  world.owner:sit(box)
  world.owner:touch(box)
  test.equal(world.owner.camera_position, vector(1, 2, 3))
end)

test("the override of the avatar's state plays, until a relog", function()
  local owner = world.owner
  owner:touch(granted("PERMISSION_OVERRIDE_ANIMATIONS",
    'llSetAnimationOverride("Standing", "bow"); llSetAnimationOverride("Sitting", "sleep");'))
  test.equal(owner.animations, { "bow" })
  owner:sit(world.rez {})
  test.equal(owner.animations, { "sleep" })
  owner:stand()
  owner.motion = "Walking"
  test.equal(owner.animations, {})
  owner:leave()
  owner:arrive()
  test.equal(owner.overrides, {})
end)

test("the busy animation shows in the agent's bits", function()
  local box = granted("PERMISSION_TRIGGER_ANIMATION", 'llStartAnimation("busy");')
  world.owner:touch(box)
  test.equal(test.eval(box, "llGetAgentInfo(llGetOwner())"), C.AGENT_BUSY)
end)

test("an owner's objects pay 30 times in 30 s", function()
  local ann, box = world.avatar "Ann", granted("PERMISSION_DEBIT", "for (i = 0; i < 31; ++i) llGiveMoney(who, 1);")
  ann:touch(box)
  test.said "throttled"
  test.wait(30)
  ann:touch(box)
  test.equal(ann.balance, 1060)
end)

test("a price is the root's to set, and lets an object be paid; an attachment's wearer is paid directly", function()
  local ann, box = world.avatar "Ann", world.rez { children = { {} } }
  test.run(box:link(2), "llSetPayPrice(5, []);")
  test.equal(pcall(ann.pay, ann, box, 5), false)
  test.run(box, "llSetPayPrice(5, []);")
  ann:pay(box, 5)
  ann:pay(granted(0, "", 'money(key id, integer amount) { llSay(0, "paid"); }', { worn = true }), 7)
  test.equal({ world.owner.balance, test.chat() }, { 1012, {} })
end)

test("an object that is given away loses what cannot be transferred", function()
  local box = world.rez { inventory = {
    { name = "free", type = "sound" }, { name = "tied", type = "sound", masks = { [C.MASK_OWNER] = C.PERM_COPY } },
  } }
  test.run(box, ('llTransferOwnership("%s", 0, []);'):format(world.avatar("Ann").key))
  test.equal({ box:item "free" ~= nil, box:item "tied" }, { true })
end)

test("a teleport turns a standing avatar, goes by the landing point, and is throttled", function()
  local owner = world.owner
  local box = granted("PERMISSION_TELEPORT", 'llTeleportAgent(who, "", <10, 10, 30>, <10, 50, 0>);')
  owner:sit(box)
  owner:touch(box)
  test.said "sits cannot be teleported"
  owner:stand()
  owner:touch(box)
  test.near({ owner.position, vector(1, 0, 0) * owner.rotation }, { vector(10, 10, 30), vector(0, 1, 0) }, 0.001)
  world.region.parcel.landing_point = { 5, 5, 21 }
  for _ = 1, 10 do
    owner:touch(box)
  end
  test.equal(owner.position, vector(5, 5, 21))
  test.said "at most 10 times in 15 s"
end)

test("requests for names are throttled after a burst of 20", function()
  test.run(world.rez {}, 'integer i; while (i++ < 21) llRequestUserKey("Ann");')
  test.equal(test.chat(), { "Too many llRequestUserKey requests. Throttled until average falls." })
end)

local ARMOUR = [[default {
  on_damage(integer n) { llSay(0, llGetObjectName() + " may adjust"); }
  final_damage(integer n) { llSay(0, llGetObjectName() + " took " + (string)llList2Integer(llDetectedDamage(0), 0)); }
}]]

test("a blow at a sitter goes to the seat, and then to all who sit there", function()
  world.region.flags = C.REGION_FLAG_ALLOW_DAMAGE
  local car, ann = world.rez { name = "Car", scripts = { main = ARMOUR } }, world.avatar "Ann"
  world.owner:sit(car)
  ann:sit(car)
  test.run(world.rez {}, "llDamage(llGetOwner(), 40, 0);")
  test.wait(1)
  test.equal({ test.chat(), world.owner.health, ann.health }, { { "Car may adjust", "Car took 40" }, 80, 80 })
end)

test("an attachment's blow at its wearer cannot be adjusted", function()
  world.region.flags = C.REGION_FLAG_ALLOW_DAMAGE
  local ring = world.rez { name = "Ring", worn = true, scripts = { main = ARMOUR } }
  test.run(ring, "llDamage(llGetOwner(), 5, 0); llAdjustDamage(0, 1);")
  test.wait(1)
  test.equal(test.chat(), { "llAdjustDamage can be called only in on_damage", "Ring took 5" })
end)

test("a visitor's object strikes one target 10 times in 30 s", function()
  world.region.flags = C.REGION_FLAG_ALLOW_DAMAGE
  local gun = world.rez({}, { owner = world.avatar "Ann" })
  test.run(gun, ('integer i; while (i++ < 12) llDamage("%s", 1, 0);'):format(world.owner.key))
  test.wait(1)
  test.said "throttled"
  test.equal(world.owner.health, 90)
end)

test("an object that does damage dies on an avatar, with no collision", function()
  world.region.flags = C.REGION_FLAG_ALLOW_DAMAGE
  local bullet = world.rez { scripts = { main = [[default {
    state_entry() { llSetDamage(30); } collision_start(integer n) { llSay(0, "bump"); } }]] } }
  world.owner:collide(bullet)
  test.wait(1)
  test.equal({ bullet.exists, world.owner.health, test.chat() }, { false, 70, {} })
end)

test("mail is ASCII, and is asked for in any letter case", function()
  local box = granted(0, 'llGetNextEmail("", "NEWS");', [[
    email(string time, string from, string subject, string body, integer left) {
      llSay(0, llGetSubString(body, -4, -1) + (string)left); }]])
  test.run(box, 'string to = (string)llGetKey() + "@lsl.secondlife.com"; llEmail(to, "News", "café");'
    .. 'llEmail(to, "café", "lost");', 60)
  world.owner:touch(box)
  test.equal(test.chat(), { "caf?0" })
end)
