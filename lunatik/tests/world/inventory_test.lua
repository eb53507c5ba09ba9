-- Inventory, notecards, rezzing and linking.

local world, test, lsl = require "world", require "test", require "lsl"

local READER = [[ default { dataserver(key k, string line) {
  if (line == EOF) line = "the end"; llOwnerSay(llGetScriptName() + " " + line); } } ]]

test("a line goes to every script of the prim, and to no other", function()
  local box = world.rez {
    notecards = { card = "one\n\n" .. ("é"):rep(600) .. "\n" },
    scripts = { a = READER, b = READER },
    children = { { scripts = { c = READER } } },
  }
  test.run(box, 'llGetNotecardLine("card", 0); llGetNotecardLine("card", 3); llGetNumberOfNotecardLines("card");')
  test.wait(1)
  test.equal(test.chat(), { "a one", "b one", "a the end", "b the end", "a 3", "b 3" })
  local lines = '[llGetNotecardLineSync("card", 1), llStringLength(llGetNotecardLineSync("card", 2))]'
  test.equal(test.eval(box, lines), { "", 512 })
end)

test("a missing card is a script error and a null key", function()
  local box = world.rez { scripts = { a = READER } }
  test.equal(test.eval(box, 'llGetNotecardLine("none", 0)'), lsl.key())
  test.wait(1)
  test.equal(test.chat(), { "Couldn't find notecard none" })
end)

test("a reply outlasts a change of state that follows its request", function()
  world.rez { notecards = { card = "one" }, scripts = { main = [[
    default { state_entry() { llGetNotecardLine("card", 0); state reading; } }
    state reading { dataserver(key k, string line) { llOwnerSay(line); } } ]] } }
  test.said "one"
end)

test("inventory is in alphabetical order, and saving a card changes its key", function()
  local box = world.rez {
    notecards = { b = "", C = "", A = "old" },
    scripts = { watcher = [[ default { changed(integer bits) {
      if (bits == CHANGED_INVENTORY) llOwnerSay("changed"); } } ]] },
  }
  for index, name in ipairs { "A", "b", "C", "" } do
    test.equal(test.eval(box, ("llGetInventoryName(INVENTORY_NOTECARD, %d)"):format(index - 1)), name)
  end
  test.equal(test.eval(box, '[llGetInventoryType("A"), llGetInventoryType("a")]'), { 7, -1 })
  local old = test.eval(box, 'llGetInventoryKey("A")')
  box:write_notecard("A", "new")
  test.said "changed"
  assert(test.eval(box, 'llGetInventoryKey("A")') ~= old)
  test.equal(test.eval(world.rez {}, ('llGetNotecardLineSync("%s", 0)'):format(old)), "old")
end)

test("gifts reach avatars and prims, where a script does not run", function()
  local hello = 'default { state_entry() { llSay(0, "hello"); } }'
  local giver = world.rez { notecards = { card = "text" }, scripts = { hello = hello } }
  local own, foreign = world.rez {}, world.rez({}, { owner = world.avatar "Ann" })
  test.chat()
  test.run(giver, ([[ llGiveInventory(llGetOwner(), "card"); llGiveInventoryList("%s", "", ["card", "card", "hello"]);
    llGiveInventory("%s", "card"); ]]):format(own.key, foreign.key))
  test.equal({ world.owner.inventory[1].text, own:item("card 1").text }, { "text", "text" })
  test.equal(own:script("hello").running, false)
  test.equal(test.chat(), { "Unable to give inventory: 'Blocked by permissions'" })
end)

test("a script is loaded into another prim only with its pin", function()
  local source = world.rez { scripts = { guest = [[ default { state_entry() {
    llOwnerSay(llGetScriptName() + " " + (string)llGetStartParameter()); } } ]] } }
  local target = world.rez {}
  local send = ('llRemoteLoadScriptPin("%s", "guest", 5, TRUE, 9);'):format(target.key)
  test.run(source, send)
  test.run(target, "llSetRemoteScriptAccessPin(5);")
  test.run(source, send)
  local refusal = "Task Object trying to illegally load script onto task Object!"
  test.equal(test.chat(), { "guest 0", refusal, "guest 9" })
end)

local SEED = { name = "Seed", scripts = { seed = [[ default {
  state_entry() { llOwnerSay("entry " + (string)llGetStartParameter()); llListen(1, "", "", ""); }
  on_rez(integer n) { llOwnerSay("rez " + (string)n + llGetStartString()); }
  listen(integer c, string n, key k, string text) { llDie(); llOwnerSay("still here"); } } ]] } }

test("what is rezzed starts, hears of its rez, and can be told to die", function()
  local inventory = { { name = "seed", type = "object", object = SEED } }
  local box = world.rez { inventory = inventory, scripts = { main = [[ default {
    touch_start(integer n) { llRezObject("seed", llGetPos() + <0, 0, 1>, ZERO_VECTOR, ZERO_ROTATION, 4); }
    object_rez(key id) { llOwnerSay("made " + llKey2Name(id)); llSleep(1); llRegionSayTo(id, 1, "die"); } } ]] } }
  world.owner:touch(box)
  test.wait(0.5)
  local seed = world.find "Seed"
  test.equal({ test.chat(), seed.position }, { { "entry 4", "rez 4", "made Seed" }, lsl.vector(128, 128, 22) })
  test.wait(1)
  test.equal({ test.chat(), seed.exists, #lsl.scripts() }, { { "die" }, false, 1 })
end)

test("a rez takes rules, and is refused too far away or in a full region", function()
  local box = world.rez { inventory = { { name = "seed", type = "object", object = SEED } } }
  test.run(box, 'llRezObjectWithParams("seed", [REZ_PARAM, 2, REZ_PARAM_STRING, "!", REZ_FLAGS, REZ_FLAG_TEMP]);')
  test.said "rez 2!"
  test.run(box, 'llRezAtRoot("seed", llGetPos() + <11, 0, 0>, ZERO_VECTOR, ZERO_ROTATION, 0);')
  test.said "more than 10 m"
  world.region.max_prims = 2
  test.run(box, 'llRezAtRoot("seed", llGetPos(), ZERO_VECTOR, ZERO_ROTATION, 0);')
  test.said "region is full"
  test.wait(61)
  test.equal(#world.objects(), 1)
end)

test("linking and unlinking leave prims where they are", function()
  world.owner.grants = true
  local a = world.rez { name = "a", rotation = { 0, 0, 90 }, children = { { name = "b", position = { 1, 0, 0 } } } }
  local c = world.rez { name = "c", position = { 130, 128, 21 } }
  local allowed = "llRequestPermissions(llGetOwner(), PERMISSION_CHANGE_LINKS); llSleep(1);"
  test.run(a, ('llCreateLink("%s", TRUE);'):format(c.key))
  test.said "PERMISSION_CHANGE_LINKS is not set"
  test.run(a, allowed .. ('llCreateLink("%s", TRUE);'):format(c.key))
  test.equal({ c.link_number, a:link(3).name }, { 2, "b" })
  local b = a:link "b"
  test.run(a, allowed .. "llBreakLink(1);")
  test.equal({ a.link_number, b.root.name }, { 0, "c" })
  test.near({ b.position, c.position }, { lsl.vector(128, 129, 21), lsl.vector(130, 128, 21) }, 1e-4)
end)

test("a change in a child's inventory goes to the root, unless the child handles it", function()
  local teller = { main = "default { changed(integer bits) { llOwnerSay(llGetObjectName() + (string)bits); } }" }
  local children = { { name = "bare" }, { name = "child", scripts = teller } }
  local box = world.rez { name = "root", scripts = teller, children = children }
  box:link("bare"):write_notecard("card", "a")
  box:link("child"):write_notecard("card", "a")
  test.equal(test.chat(), { "root1", "child1" })
end)

test("a texture that is lacking is reported once", function()
  test.run(world.rez {}, 'llSetTexture("Elm", 0); llSetTexture("Oak", 0); llSetTexture("Elm", 1);')
  test.equal(test.chat(), { "Could not find texture 'Elm'.", "Could not find texture 'Oak'." })
end)

test("a notecard's line is cut to 1024 bytes", function()
  local box = world.rez { notecards = { card = "a" .. ("é"):rep(600) } }
  test.equal(test.eval(box, 'llGetNotecardLineSync("card", 0)'), "a" .. ("é"):rep(511))
end)

test("an object that cannot be read is refused without a place inside the world", function()
  local _, problem = pcall(world.rez, "nowhere")
  test.contains(problem, "nowhere")
  test.equal(problem:find("world/init", 1, true), nil)
end)

test("a landmark's position may be three numbers", function()
  local source = [[default {
    state_entry() { llRequestInventoryData("home"); }
    dataserver(key id, string text) { llSay(0, text); }
  }]]
  local home = { name = "home", type = "landmark", position = { 1, 2, 3 } }
  world.rez { scripts = { main = source }, inventory = { home } }
  test.said "<1.00000, 2.00000, 3.00000>"
end)

test("nothing is rezzed at a position that is no number", function()
  local box = world.rez { inventory = { { name = "cup", type = "object", object = {} } } }
  test.run(box, 'llRezAtRoot("cup", <(float)"nan", 128, 21>, ZERO_VECTOR, ZERO_ROTATION, 0);')
  test.equal(#world.objects(), 1)
end)
