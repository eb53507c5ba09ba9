local world, test, lsl = require "world", require "test", require "lsl"
require "world.ossl"

test("a message reaches another object as dataserver", function()
  local source = "default { dataserver(key id, string text) { llSay(0, text + (string)id); } }"
  local hearer, sender = world.rez { scripts = { main = source } }, world.rez {}
  test.run(sender, ('osMessageObject("%s", "from ");'):format(hearer.key))
  test.said("from " .. sender.key)
end)

test("a notecard is made from a list or a string, and read at once", function()
  local box = world.rez {}
  test.run(box, 'osMakeNotecard("card", ["a", 1.5]); osMakeNotecard("card", "b");')
  test.equal(
    test.eval(box, '[osGetNotecard("card"), osGetNotecardLine("card 1", 0), osGetNumberOfNotecardLines("card")]'),
    { "a\n1.500000\n", "b", 2 }
  )
end)

test("an NPC obeys only its owner's scripts", function()
  local box, other = world.rez {}, world.rez({}, { owner = world.avatar "Ann" })
  local key = test.eval(box, 'osNpcCreate("Bo", "Peep", <128, 128, 22>, "")')
  local npc = world.find(key)
  local function as(prim, statements)
    test.run(prim, ('key npc = "%s"; %s'):format(key, statements))
  end
  as(other, 'osNpcSay(npc, "no"); osNpcRemove(npc);')
  as(box, 'osNpcSay(npc, "one"); osNpcSay(npc, 0, "two"); osNpcSit(npc, llGetKey(), OS_NPC_SIT_NOW);')
  as(box, 'osNpcPlayAnimation(npc, "clap");')
  test.equal(test.chat(), { "one", "two" })
  test.equal({ npc.name, npc.seat, npc.animations }, { "Bo Peep", box, { "clap" } })
  as(box, "osNpcRemove(npc);")
  test.equal({ npc.exists, box.sitters }, { false, {} })
end)

test("a teleport moves an avatar only within this region", function()
  local box = world.rez {}
  test.run(box, 'osTeleportOwner(<1, 2, 30>, ZERO_VECTOR); osTeleportOwner("Far", <5, 5, 5>, ZERO_VECTOR);')
  test.equal(world.owner.position, lsl.vector(1, 2, 30))
  test.equal(#test.calls "osTeleportOwner", 2)
end)

test("a region's restart has OpenSimulator's name too", function()
  test.equal(test.eval(world.rez {}, "CHANGED_REGION_RESTART"), 0x400)
end)

test("a drawing is recorded with its commands", function()
  test.run(world.rez {}, 'osSetDynamicTextureData("", "vector", osDrawText(osMovePen("", 1, 2), "hi"), "", 0);')
  test.equal(test.calls("osSetDynamicTextureData")[1][3], "MoveTo 1,2;Text hi; ")
end)

test("patterns match and replace by character, and a bad one is a script error", function()
  local box = world.rez {}
  for call, expected in pairs {
    ['osReplaceString("é1é22é3", "[0-9]+", "<$0$$>", -1, 0)'] = "é<1$>é<22$>é<3$>",
    ['osReplaceString("é1é22é3", "[0-9]+", "%", 1, 2)'] = "é1é%é3",
    ['osReplaceString("aaa", "a", "", -1, -1)'] = "aa",
    ['osReplaceString("aaa", "a", "", -1, 3)'] = "aaa",
    ['osReplaceString("ab", "x*", "-", -1, 0)'] = "-a-b-",
    ['osRegexIsMatch("tea 5", "^[a-z]+ [0-9]$")'] = 1,
    ['osRegexIsMatch("tea", "[0-9]")'] = 0,
  } do
    test.equal(test.eval(box, call), expected, call)
  end
  test.equal(test.chat(), {})
  test.equal(test.eval(box, '[osRegexIsMatch("a", "("), osReplaceString("a", "(a)", "$1", -1, 0)]'), { 0, "a" })
  test.said "osRegexIsMatch: bad pattern"
  test.said "cannot name a group"
end)

test("osStringReplace is bounded by what it puts in, and not by what it might", function()
  test.run(world.rez {}, [[
    string text = "0123456789"; integer i; for (; i < 10; ++i) text += text;
    llSay(0, (string)llStringLength(osStringReplace(text + "@", "@", llGetSubString(text, 0, 199))));]])
  test.said "10440"
end)

test("a list among the further arguments is never shown as its address", function()
  test.equal(test.eval(world.rez {}, 'osDrawLine("", 1, 2, [3], [4])'), "LineTo 1,2; ")
end)
