-- Chat, listens, link messages and dialogs.

local world, test = require "world", require "test"

local function listener(arguments)
  return ([[ default { state_entry() { llListen(%s); }
    listen(integer c, string n, key k, string text) { llOwnerSay(llGetObjectName() + " " + text); }
  } ]]):format(arguments)
end

local function ear(name, x, arguments)
  local scripts = { ear = listener(arguments or '1, "", "", ""') }
  return world.rez { name = name, position = { x, 128, 21 }, scripts = scripts }
end

---What listeners have repeated, in order of text.
local function heard()
  local lines = {}
  for _, line in ipairs(test.chat()) do
    lines[#lines + 1] = line:find(" ") and line or nil
  end
  table.sort(lines)
  return lines
end

for _, crowd in ipairs { 0, 20 } do
  test("each way of speaking has its range, among " .. crowd .. " more listeners", function()
    local mouth = world.rez { position = { 10, 128, 21 } }
    for _ = 1, crowd do
      ear("deaf", 250, '1, "nobody", "", ""')
    end
    for _, metres in ipairs { 10, 11, 20, 21, 100, 101 } do
      ear(tostring(metres + 100), 10 + metres)
    end
    for call, count in pairs { llWhisper = 1, llSay = 3, llShout = 5, llRegionSay = 6 } do
      test.run(mouth, call .. '(1, "x");')
      test.equal({ call, #heard() }, { call, count })
    end
  end)
end

test("listens follow an object as it moves and as it is worn", function()
  for _ = 1, 20 do
    ear("deaf", 250, '1, "nobody", "", ""')
  end
  local far = ear("far", 10)
  world.owner:say "/1 a"
  far.position = { 140, 128, 21 }
  world.owner:say "/1 b"
  world.owner:attach(far)
  world.owner:teleport { 30, 30, 21 }
  world.owner:say "/1 c"
  test.equal(heard(), { "far b", "far c" })
end)

test("filters are exact, and a malformed key is blank", function()
  local ann = world.avatar "Ann Smith"
  ear("name", 128, '1, "Ann Smith", "", ""')
  ear("case", 128, '1, "ann smith", "", ""')
  ear("key", 128, '1, "", llGetOwner(), ""')
  ear("text", 128, '1, "", "nonsense", "b"')
  ann:say("a", 1)
  world.owner:say("b", 1)
  world.owner:say("b", 2)
  test.equal(heard(), { "key b", "name a", "text b" })
end)

test("handles count from 1, the same filters share one, and the 66th is a fault", function()
  local box = world.rez {}
  local twice = [[ [llListen(1, "", "", ""), llListen(2, "", "", ""), llListen(1, "", NULL_KEY, "")] ]]
  test.equal(test.eval(box, twice), { 1, 2, 1 })
  box:add { name = "greedy", type = "script", source = [[ integer n; default { state_entry() {
    llListenRemove(99); while (TRUE) llListen(++n, "", "", ""); } } ]] }
  test.faults "Too many listens"
  test.equal(box:script("greedy").globals.n, 66)
end)

test("a message that matches twice arrives once, and a listen can be switched off or removed", function()
  world.rez { scripts = { main = [[ integer a; integer b; default {
    state_entry() { a = llListen(1, "", "", ""); b = llListen(1, "", llGetOwner(), ""); }
    listen(integer c, string n, key k, string text) {
      llOwnerSay("heard " + text);
      if (text == "off") { llListenControl(a, FALSE); llListenRemove(b); }
    } } ]] } }
  for _, text in ipairs { "a", "off", "b" } do
    world.owner:say(text, 1)
  end
  test.equal(heard(), { "heard a", "heard off" })
end)

test("a prim does not hear itself, but its siblings do, at the root's distance", function()
  local scripts = { ear = listener '1, "", "", ""' }
  local box = world.rez {
    name = "root", scripts = scripts, children = { { name = "child", position = { 30, 0, 0 }, scripts = scripts } },
  }
  test.run(box, 'llWhisper(1, "a");')
  test.run(box:link(2), 'llSay(1, "b");')
  test.equal(heard(), { "child a" })
end)

test("llRegionSayTo reaches one prim, a person, or what they wear", function()
  local mouth, target, worn = world.rez {}, ear("target", 5), ear("worn", 128)
  ear("other", 128)
  world.owner:attach(worn)
  test.run(mouth, ('llRegionSayTo("%s", 1, "a"); llRegionSayTo(llGetOwner(), 1, "b");'):format(target.key))
  test.equal(heard(), { "target a", "worn b" })
  test.run(mouth, 'llRegionSayTo(llGetOwner(), 0, "c"); llRegionSay(0, "d");')
  test.equal(test.said("c").to, world.owner.key)
  test.said "cannot use channel 0"
end)

test("llOwnerSay reaches only an owner who is there", function()
  local box = world.rez {}
  world.owner:leave()
  test.run(box, 'llOwnerSay("a"); llInstantMessage(llGetOwner(), "b");')
  test.equal(test.chat(), { "b" })
end)

test("text is cut on a character's boundary", function()
  local box = world.rez {}
  test.run(box, [[ string s = "é"; integer i = 10; while (i--) s += s;
    llSay(0, "a" + s); llInstantMessage(llGetOwner(), s); ]])
  world.owner:say(("x"):rep(2000))
  world.owner:say(("x"):rep(2000), -1)
  local lengths = {}
  for index, line in ipairs(test.chat()) do
    lengths[index] = #line
  end
  test.equal(lengths, { 1023, 1022, 1023, 254 })
end)

local ECHO = { echo = [[ default { link_message(integer from, integer n, string s, key k) {
  llOwnerSay(llList2CSV([llGetLinkNumber(), from, k])); } } ]] }

test("link messages reach the prims that their target names", function()
  local box = world.rez { scripts = ECHO, children = { { scripts = ECHO }, { scripts = ECHO } } }
  local targets = { LINK_SET = "123", LINK_ALL_OTHERS = "13", LINK_ALL_CHILDREN = "23", LINK_THIS = "2" }
  targets.LINK_ROOT, targets["3"], targets["4"], targets["0"] = "1", "3", "", ""
  for target, wanted in pairs(targets) do
    test.run(box:link(2), ('llMessageLinked(%s, 0, "", "any text");'):format(target))
    test.equal({ target, (table.concat(heard()):gsub(", 2, any text", "")) }, { target, wanted })
  end
end)

test("a lone prim is link 0 until someone sits, who takes the last number", function()
  local box, ask = world.rez { scripts = ECHO }, "[llGetLinkNumber(), llGetNumberOfPrims(), llGetLinkName(2)]"
  test.run(box, 'llMessageLinked(LINK_SET, 0, "", "k");')
  test.equal(test.chat(), { "0, 0, k" })
  test.equal(test.eval(box, ask), { 0, 1, "00000000-0000-0000-0000-000000000000" })
  world.avatar("Ann"):sit(box)
  test.equal(test.eval(box, ask), { 1, 2, "Ann Resident" })
  test.equal(test.eval(box, "llGetObjectPrimCount(llGetKey())"), 1)
end)

test("a dialog is answered from anywhere, as chat at the prim", function()
  local box, ann = ear("box", 128), world.avatar("Ann", { position = { 5, 5, 21 } })
  test.run(box, ('llDialog("%s", "Pick", ["a", "b", "c", "d"], 1);'):format(ann.key))
  test.equal(ann.dialog.buttons, { "a", "b", "c", "d" })
  ann:choose "d"
  test.equal({ heard(), ann.dialog }, { { "box d" } })
  test.run(box, ('llDialog("%s", "Note", [], 1);'):format(ann.key))
  test.equal(ann.dialog.buttons, { "OK" })
  ann:ignore()
  test.run(box, ('llTextBox("%s", "Name?", 1);'):format(ann.key))
  ann:choose(("x"):rep(300))
  test.equal(heard(), { "box " .. ("x"):rep(250) })
end)

test("a dialog that breaks a rule is a script error", function()
  local box = world.rez {}
  for arguments, wanted in pairs {
    ['"", []'] = "must supply a message",
    ['"' .. ("x"):rep(512) .. '", []'] = "less than 512",
    ['"m", llParseString2List("1 2 3 4 5 6 7 8 9 a b c d", [" "], [])'] = "too many buttons",
    ['"m", [1]'] = "only strings",
    ['"m", [""]'] = "must have label",
    ['"m", ["ééééééééééééé"]'] = "24 or fewer",
  } do
    test.run(box, ("llDialog(llGetOwner(), %s, 1);"):format(arguments))
    test.said(wanted)
    test.equal(world.owner.dialog, nil)
  end
end)
