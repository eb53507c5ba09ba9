-- Permissions, sitting and attaching.

local world, test, lsl = require "world", require "test", require "lsl"

local C = lsl.constants

local function asker()
  return world.rez { scripts = { main = [[
    ask(key who, integer what) { llRequestPermissions(who, what); }
    list held() { return [llGetPermissions(), llGetPermissionsKey()]; }
    default { run_time_permissions(integer granted) { llOwnerSay((string)granted); } } ]] } }
end

local function ask(box, avatar, mask)
  box:script("main"):call("ask", avatar.key, mask)
  test.wait(1)
end

test("a request waits for its answer, which replaces what was held", function()
  local box, ann, bob = asker(), world.avatar "Ann", world.avatar "Bob"
  ask(box, ann, C.PERMISSION_TRIGGER_ANIMATION)
  test.wait(3600)
  test.equal({ test.chat(), ann.request }, { {}, 16 })
  ann:grant()
  test.equal(box:script("main"):call "held", { 16, ann.key })
  ask(box, bob, C.PERMISSION_TAKE_CONTROLS)
  bob:grant()
  test.equal(box:script("main"):call "held", { 4, bob.key })
  ask(box, ann, C.PERMISSION_TRIGGER_ANIMATION)
  ann:deny()
  test.equal({ test.chat(), box:script("main"):call("held")[1] }, { { "16", "4", "0" }, 0 })
end)

test("sitters and wearers grant some things unasked, and are asked for the lot beyond those", function()
  local seat, hat, ann = asker(), asker(), world.avatar "Ann"
  ann:sit(seat)
  ask(seat, ann, 4 | 16 | 1024 | 2048)
  ask(seat, ann, 16 | C.PERMISSION_ATTACH)
  test.equal({ test.chat(), ann.request }, { { "3092" }, 48 })
  world.owner:attach(hat)
  ask(hat, world.owner, 4 | 16 | 32 | 1024 | 2048 | 32768)
  test.equal({ test.chat(), world.owner.request }, { { "35892" } })
  ann:stand()
  test.equal(seat:script("main"):call("held")[1], 16 | 1024)
end)

test("a later answer comes in the new state, and an automatic one is lost with the queue", function()
  local box = world.rez { scripts = { main = [[
    default { touch_start(integer n) { llRequestPermissions(llDetectedKey(0), 16); state two; }
      run_time_permissions(integer p) { llOwnerSay("old"); } }
    state two { run_time_permissions(integer p) { llOwnerSay("new"); } } ]] } }
  world.owner:touch(box)
  world.owner:grant()
  test.equal(test.chat(), { "new" })
  box:reset()
  world.owner:sit(box)
  world.owner:touch(box)
  test.equal(test.chat(), {})
end)

test("sitters take the free sit targets, and each change of them is a change of links", function()
  local target = { main = "default { state_entry() { llSitTarget(<0, 0, 1>, ZERO_ROTATION); } }" }
  local bench = world.rez { children = { { scripts = target }, { scripts = target } }, scripts = { main = [[ default {
    changed(integer bits) { if (bits == CHANGED_LINK)
      llOwnerSay(llKey2Name(llAvatarOnLinkSitTarget(2)) + "|" + llKey2Name(llAvatarOnLinkSitTarget(3))); } } ]] } }
  local ann, bob = world.avatar "Ann A", world.avatar "Bob B"
  ann:sit(bench:link(3))
  bob:sit(bench:link(3))
  test.near(ann.position, lsl.vector(128, 128, 22.35), 1e-4)
  test.run(bench, ('llUnSit("%s");'):format(ann.key))
  test.equal({ test.chat(), bob.link_number }, { { "|Ann A", "Bob B|Ann A", "Bob B|" }, 4 })
  bench:delete()
  test.equal(bob.seat, nil)
end)

local WORN = { scripts = { main = [[ default {
  state_entry() { llOwnerSay("entry"); }
  on_rez(integer n) { llOwnerSay("rez"); }
  changed(integer bits) { llOwnerSay("changed " + (string)bits); }
  attach(key id) { llOwnerSay("attach " + llKey2Name(id) + (string)llGetAttached()); } } ]] } }

test("attaching, detaching and a new owner resume a script", function()
  local hat, ann = world.rez(WORN), world.avatar "Ann A"
  world.owner:attach(hat, "head")
  world.owner:detach(hat)
  test.wait(1)
  test.equal({ test.chat(), hat.is_taken }, { { "entry", "attach Owner Resident2", "attach 0" }, true })
  ann:attach(hat)
  test.equal({ test.chat(), hat.owner }, { { "rez", "attach Ann A2", "changed 128" }, ann })
end)

test("logging in again rezzes what was worn", function()
  world.rez(WORN, { worn = "ATTACH_NECK" })
  world.owner:leave()
  world.owner:arrive()
  test.equal(test.chat(), { "entry", "rez", "attach Owner Resident39" })
end)

test("a teleport reaches only the root", function()
  world.rez({ scripts = WORN.scripts, children = { WORN } }, { worn = true })
  world.owner:teleport { 10, 10, 21 }
  test.equal(test.chat(), { "entry", "entry", "changed 512" })
end)

test("a script attaches and detaches itself with permission", function()
  world.owner.grants = true
  local hat = world.rez { scripts = { main = [[ default {
    state_entry() { llRequestPermissions(llGetOwner(), PERMISSION_ATTACH); }
    run_time_permissions(integer p) { llAttachToAvatarTemp(ATTACH_HEAD); }
    touch_start(integer n) { llDetachFromAvatar(); } } ]] } }
  test.wait(1)
  test.equal(test.eval(world.rez {}, "llGetAttachedList(llGetOwner())"), { hat.key })
  world.owner:touch(hat)
  test.wait(1)
  test.equal({ hat.exists, world.owner.attachments }, { false, {} })
end)
