-- The grid's timing and the shuffle, each with a race that it brings out.

local world, test = require "world", require "test"

local FRAME = 1 / 45

local function rez(handlers)
  return world.rez { scripts = { main = "default { " .. handlers .. " }" } }
end

local function rez_rezzer()
  local pup = { name = "Pup", scripts = { pup = [[default {
    state_entry() { llListen(1, "", "", ""); llOwnerSay("born"); }
    on_rez(integer n) { llOwnerSay("rezzed"); llRegionSay(2, "ready"); }
    listen(integer channel, string name, key id, string text) { llOwnerSay("heard " + text); }
  }]] } }
  return world.rez { inventory = { { name = "Pup", type = "object", object = pup } }, scripts = { main = [[default {
    state_entry() { llListen(2, "", "", ""); llRezObject("Pup", llGetPos(), ZERO_VECTOR, ZERO_ROTATION, 0); }
    object_rez(key id) { llOwnerSay("made"); llRegionSayTo(id, 1, "too soon"); }
    listen(integer channel, string name, key id, string text) { llRegionSayTo(id, 1, "the answer"); }
  }]] } }
end

test("by default, what is rezzed listens before object_rez", function()
  rez_rezzer()
  test.said "heard too soon"
end)

test("under the grid's timing, only a handshake reaches what is rezzed", function()
  test.timing "grid"
  rez_rezzer()
  test.near(test.said("made").time, 0.1 + FRAME, 0.002)
  test.near(test.said("born").time, 2.03, 0.002)
  test.near(test.said("rezzed").time, 2.03 + FRAME, 0.002)
  test.said "heard the answer"
  test.never_said "heard too soon"
end)

test("a late start outlasts a reset, and not the grid's timing", function()
  test.timing "grid"
  rez_rezzer()
  require("lsl").script("pup"):reset()
  test.never_said("born", 1)
  test.timing "immediate"
  test.said("born", 0)
end)

local ECHO = [[state_entry() { llMessageLinked(LINK_THIS, 1, "", ""); }
  link_message(integer from, integer n, string text, key id) {
    if (n < 45) llMessageLinked(LINK_THIS, n + 1, "", ""); else llOwnerSay("took " + (string)llRound(llGetTime() * 45));
  }]]

test("a script starts one handler in each frame, after a reset too", function()
  local box = rez(ECHO)
  test.equal(test.said("took").text, "took 0")
  test.timing "grid"
  for _ = 1, 2 do
    test.wait(1)
    box:script("main"):reset()
    test.equal(test.said("took").text, "took 45")
  end
end)

test("two scripts exchange 90 messages a second, as Gridmark's do", function()
  test.timing "grid"
  local function player(start, parity)
    return ([[default { state_entry() { %s; } link_message(integer from, integer n, string text, key id) {
      if (n == 900) llOwnerSay("done"); else if (n %% 2 == %d) llMessageLinked(LINK_ALL_OTHERS, n + 1, "", "");
    } }]]):format(start, parity)
  end
  world.rez { scripts = { a = player('llMessageLinked(2, 1, "", "")', 0) },
    children = { { scripts = { b = player("", 1) } } } }
  test.near(test.said("done").time, 10, 0.1)
end)

test("an action waits for the frames of its events", function()
  test.timing "grid"
  world.owner:touch(rez 'touch_start(integer n) { llOwnerSay("down"); } touch_end(integer n) { llOwnerSay("up"); }')
  test.equal(test.chat(), { "down", "up" })
end)

test("a call waits for no frame", function()
  test.timing "grid"
  local box = world.rez { scripts = { main = "integer two() { return 2; } default { state_entry() { two(); } }" } }
  box:script("main"):reset()
  test.equal(box:script("main"):call "two", 2)
end)

---Gives the order in which six scripts start, and then that in which they hear two messages.
local function orders()
  local scripts = {}
  for name in ("abcdef"):gmatch "." do
    scripts[name] = ([[default { state_entry() { llOwnerSay("%s"); }
      link_message(integer from, integer n, string text, key id) { llOwnerSay("%s" + text); } }]]):format(name, name)
  end
  local box = world.rez { scripts = scripts }
  local started = table.concat(test.chat())
  test.run(box, 'llMessageLinked(LINK_THIS, 0, "1", ""); llMessageLinked(LINK_THIS, 0, "2", "");')
  return started, table.concat(test.chat())
end

test("a shuffle's order repeats with its seed, and a script's events keep theirs", function()
  local plain = { orders() }
  test.equal(plain, { "abcdef", "a1b1c1d1e1f1a2b2c2d2e2f2" })
  local seen = { [plain[1]] = true, [plain[2]] = true }
  for seed = 1, 3 do
    test.shuffle(seed)
    local started, heard = orders()
    test.equal({ #started, #heard, seen[started], seen[heard] }, { 6, 24 })
    seen[started], seen[heard] = true, true
    for name in started:gmatch "." do
      assert(heard:find(name .. "1.*" .. name .. "2"), heard)
    end
    test.shuffle(seed)
    test.equal({ orders() }, { started, heard })
  end
  test.shuffle(false)
  test.equal({ orders() }, plain)
end)

test("a wrong timing or seed is refused", function()
  test.errors(function() test.timing "slow" end, 'write test.timing "grid" or test.timing "immediate"')
  test.errors(function() test.shuffle(-1) end, "write test.shuffle(seed)")
  test.errors(function() test.shuffle(0.5) end, "write test.shuffle(seed)")
end)
