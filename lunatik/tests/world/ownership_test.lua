-- What the reference says of gifts, rezzing, links, permissions, seats and attachments.

local world, test, lsl = require "world", require "test", require "lsl"

local C = lsl.constants
local IDLE = "default { touch(integer n) { } }"
local CHANGES = 'default { changed(integer bits) { llOwnerSay("changed " + (string)bits); } }'

local function card(name, owner, next_owner)
  return { name = name, type = "notecard", text = "", masks = { [C.MASK_OWNER] = owner, [C.MASK_NEXT] = next_owner } }
end

local function rezzer(object, more)
  more = more or {}
  more.inventory = { { name = "it", type = "object", object = object, masks = more.masks } }
  more.masks = nil
  return world.rez(more)
end

---Statements that begin by getting a permission from an avatar.
local function granted(avatar, permission, statements)
  avatar.grants = true
  return ('llRequestPermissions("%s", PERMISSION_%s); llSleep(1); %s'):format(avatar.key, permission, statements)
end

test("llRemoveInventory raises no change", function()
  test.run(world.rez { scripts = { main = CHANGES }, notecards = { card = "" } }, 'llRemoveInventory("card");')
  test.equal(test.chat(), {})
end)

test("a large inventory is walked by number, also as it changes", function()
  local items = {}
  for number = 1, 60 do
    items[number] = { name = ("%02d"):format(number), type = number % 3 == 0 and "sound" or "texture" }
  end
  local box = world.rez { inventory = items }
  local ask = "[llGetInventoryNumber(INVENTORY_SOUND), llGetInventoryName(INVENTORY_SOUND, 1)]"
  test.equal(test.eval(box, ask), { 20, "06" })
  box:remove "03"
  test.equal(test.eval(box, ask), { 19, "09" })
  test.equal(test.eval(box, "llGetInventoryName(INVENTORY_SOUND, -1) + llGetInventoryName(INVENTORY_SOUND, 19)"), "")
end)

test("only a gift to an avatar sleeps", function()
  local box = world.rez { notecards = { card = "" } }
  test.run(box, 'llGiveInventory(llGetKey(), "card");')
  test.near(world.time(), 0, 0.1)
  test.run(box, 'llGiveInventory(llGetOwner(), "card");')
  test.near(world.time(), 2, 0.1)
end)

test("a gift needs the right to transfer, and takes the next owner's permissions", function()
  local ann = world.avatar "Ann"
  local box = world.rez { inventory = { card("kept", C.PERM_COPY), card("sold", C.PERM_ALL, C.PERM_COPY) } }
  test.run(box, ('llGiveInventory("%s", "kept"); llGiveInventory("%s", "sold");'):format(ann.key, ann.key))
  test.said "'kept' cannot be transferred"
  test.equal(#ann.inventory, 1)
  box.owner = ann
  test.equal(test.eval(box, 'llGetInventoryPermMask("sold", MASK_OWNER)'), C.PERM_COPY)
end)

test("an item that cannot be copied is moved, but not in a list or by an attachment", function()
  local box = world.rez { inventory = { card("only", C.PERM_TRANSFER) }, worn = true }
  test.run(box, 'llGiveInventory(llGetOwner(), "only");')
  world.owner:drop(box)
  test.run(box, 'llGiveInventoryList(llGetOwner(), "folder", ["only"]);')
  test.equal({ #test.chat(), #world.owner.inventory }, { 2, 0 })
  test.run(box, 'llGiveInventory(llGetOwner(), "only");')
  test.equal({ #box.inventory, #world.owner.inventory }, { 0, 1 })
end)

test("only a root allows drops, and never those of scripts", function()
  local giver = world.rez { notecards = { card = "" }, scripts = { idle = IDLE }, owner = world.avatar "Ann" }
  local box = world.rez { scripts = { main = CHANGES }, children = { {} } }
  local give = ('llGiveInventory("%s", "card"); llGiveInventory("%s", "idle");'):format(box:link(2).key, box.key)
  test.run(box:link(2), "llAllowInventoryDrop(TRUE);")
  test.run(giver, give)
  test.equal(#test.chat(), 2)
  test.run(box, "llAllowInventoryDrop(TRUE);")
  test.run(giver, give)
  test.said("changed " .. C.CHANGED_ALLOWED_DROP)
  test.equal({ #box.inventory, #box:link(2).inventory }, { 1, 1 })
end)

test("a script that was given can be started only after another rez", function()
  local box, start = world.rez {}, 'llSetScriptState("idle", TRUE);'
  test.run(world.rez { scripts = { idle = IDLE } }, ('llGiveInventory("%s", "idle");'):format(box.key))
  test.run(box, start)
  test.equal(box:script("idle").running, false)
  box:rez()
  test.run(box, start)
  test.equal(box:script("idle").running, true)
end)

test("llGiveAgentInventory checks its options", function()
  local box, give = world.rez { notecards = { card = "" } }, 'llGiveAgentInventory(llGetOwner(), "f", ["card"], [%s])'
  test.equal(test.eval(box, give:format "99, 0"), C.TRANSFER_BAD_OPTS)
  test.equal(test.eval(box, give:format 'TRANSFER_DEST, "|"'), C.TRANSFER_BAD_ROOT)
  test.equal(test.eval(box, give:format 'TRANSFER_DEST, "a|b"'), C.TRANSFER_OK)
end)

test("a prim reaches 10 m beyond its corners, and no listen hears of a rez that is too far", function()
  local box = rezzer({}, { size = { 6, 8, 0.01 }, children = { { scripts = { main = [[ default {
    state_entry() { llListen(DEBUG_CHANNEL, "", "", ""); }
    listen(integer c, string n, key k, string text) { llOwnerSay("heard"); } } ]] } } } })
  for _, metres in ipairs { 14.9, 15.1 } do
    test.run(box, ('llRezAtRoot("it", llGetPos() + <0, %g, 0>, ZERO_VECTOR, ZERO_ROTATION, 0);'):format(metres))
  end
  test.never_said("heard", 1)
  test.equal(#world.objects(), 2)
end)

test("llRezObject places the centre, as the object is turned", function()
  local box = rezzer { name = "bar", children = { { position = { 2, 0, 0 } } } }
  test.run(box, 'llRezObject("it", <128, 128, 23>, ZERO_VECTOR, llEuler2Rot(<0, 0, PI_BY_TWO>), 0);')
  test.near(world.find("bar").position, lsl.vector(128, 127, 23), 1e-4)
end)

test("the rules of a rez reach the object", function()
  local box = rezzer({}, { rotation = { 0, 0, 90 } })
  local shot = world.find(test.eval(box, [[ llRezObjectWithParams("it", [REZ_VEL, <2, 0, 0>, TRUE, FALSE,
    REZ_FLAGS, REZ_FLAG_PHYSICAL | REZ_FLAG_DIE_ON_COLLIDE | REZ_FLAG_NO_COLLIDE_OWNER,
    REZ_LOCK_AXES, <1, 0, 0>, REZ_OMEGA, <0, 0, 1>, FALSE, 2.0, 1.0]) ]]))
  test.near(test.eval(shot, "llGetVel()"), lsl.vector(0, 2, 0), 1e-4)
  test.equal(test.eval(shot, "[llGetStatus(STATUS_ROTATE_X), llGetStatus(STATUS_ROTATE_Y)]"), { 0, 1 })
  test.equal(shot:parameter(C.PRIM_OMEGA), { lsl.vector(0, 0, 1), 2.0, 1.0 })
  world.owner:collide(shot)
  assert(shot.exists)
  shot:collide(box)
  assert(not shot.exists)
end)

test("an attachment rezzes nothing that cannot be copied, and a stranger nothing where building is off", function()
  local rez = 'llRezObjectWithParams("it", [])'
  test.equal(test.eval(rezzer({}, { worn = true, masks = { [C.MASK_OWNER] = C.PERM_TRANSFER } }), rez), lsl.key())
  test.said "Cannot rez no copy objects from an attached object."
  world.region.parcel.flags = 0
  test.equal(test.eval(rezzer({}, { owner = world.avatar "Ann" }), rez), lsl.key())
  assert(test.eval(rezzer {}, rez) ~= lsl.key())
end)

test("llDerezObject leaves what is worn, or has another owner", function()
  local box = rezzer {}
  local made = world.find(test.eval(box, 'llRezObjectWithParams("it", [])'))
  local derez = ('llDerezObject("%s", DEREZ_TO_INVENTORY)'):format(made.key)
  world.owner:attach(made)
  test.equal(test.eval(box, derez), 0)
  world.owner:drop(made)
  made.owner = world.avatar "Ann"
  test.equal(test.eval(box, derez), 0)
  made.owner = world.owner
  test.equal({ test.eval(box, derez), made.exists }, { 1, false })
end)

test("links need the owner's permission, but not its presence, and prims that are near", function()
  local box, near, far = world.rez {}, world.rez {}, world.rez { position = { 183, 128, 21 } }
  local link = 'llCreateLink("%s", TRUE);'
  test.run(box, granted(world.avatar "Ann", "CHANGE_LINKS", link:format(near.key)))
  test.said "was not granted by the owner"
  test.run(box, granted(world.owner, "CHANGE_LINKS", link:format(far.key)))
  test.said "more than 54 m apart"
  local statements = granted(world.owner, "CHANGE_LINKS", link:format(near.key))
  box:add { name = "main", type = "script", source = ("default { state_entry() { %s } }"):format(statements) }
  test.wait(0.5)
  world.owner:leave()
  test.wait(2)
  test.equal(#box.prims, 2)
end)

test("asking for no permissions gives none up", function()
  local statements = "llRequestPermissions(llGetOwner(), 0); llOwnerSay((string)llGetPermissions());"
  test.run(world.rez {}, granted(world.owner, "DEBIT", statements))
  test.equal(test.chat(), { "2" })
end)

test("of two avatars that are asked, the last to answer counts", function()
  local ann, bob = world.avatar "Ann A", world.avatar "Bob B"
  world.rez { scripts = { main = ([[ default {
    state_entry() { llRequestPermissions("%s", 16); llRequestPermissions("%s", 4); }
    run_time_permissions(integer p) { llOwnerSay(llKey2Name(llGetPermissionsKey()) + (string)p); }
  } ]]):format(ann.key, bob.key) } }
  test.equal({ ann.request, bob.request }, { 16, 4 })
  bob:grant()
  ann:grant()
  test.equal(test.chat(), { "Bob B4", "Ann A16" })
end)

test("a temporary attachment loses its permissions with its owner, and goes when its wearer does", function()
  local hat, ann = world.rez {}, world.avatar "Ann"
  test.run(hat, granted(ann, "ATTACH", [[ llAttachToAvatarTemp(0); llSay(0, (string)llGetPermissions());
    llRequestPermissions(llGetOwner(), PERMISSION_TELEPORT); ]]))
  test.equal(test.chat(), { "0", "Temporary attachments cannot request runtime permissions to teleport" })
  ann:drop(hat)
  test.equal(hat.wearer, ann)
  ann:leave()
  test.equal(hat.exists, false)
end)

test("only a root detaches its object", function()
  local hat = world.rez { worn = true, children = { {} } }
  test.run(hat:link(2), granted(world.owner, "ATTACH", "llDetachFromAvatar(); llSleep(1);"))
  test.equal(hat.wearer, world.owner)
end)

test("nobody is on link 0, or on a sit target that has been removed", function()
  local seat = world.rez {}
  test.run(seat, "llSitTarget(<0, 0, 1>, ZERO_ROTATION);")
  world.owner:sit(seat)
  test.equal(test.eval(seat, "[llAvatarOnLinkSitTarget(0), llAvatarOnSitTarget()]"), { lsl.key(), world.owner.key })
  test.run(seat, "llSitTarget(ZERO_VECTOR, ZERO_ROTATION);")
  test.equal(test.eval(seat, "llAvatarOnSitTarget()"), lsl.key())
end)

test("llSitOnLink seats a member of the experience on the next free target, which may hold it", function()
  local bench, ann = world.rez { children = { {} } }, world.avatar "Ann"
  local seat = ('llSitOnLink("%s", LINK_ROOT)'):format(ann.key)
  test.run(bench, "llLinkSitTarget(2, <0, 0, 1>, ZERO_ROTATION); llSetLinkSitFlags(2, SIT_FLAG_SCRIPTED_ONLY);")
  test.errors(function() ann:sit(bench) end, "only a script")
  test.equal(test.eval(bench, seat), C.SIT_NO_EXPERIENCE_PERMISSION)
  ann.experience = true
  test.equal({ test.eval(bench, seat), ann.seat }, { C.SIT_OK, bench:link(2) })
  test.errors(function() ann:stand() end, "does not let")
end)
