-- Queues, changes of state, resets, stopping and time.

local world, test, lunatik = require "world", require "test", require "lunatik"

local function rez(source, others)
  local scripts = others or {}
  scripts.main = source
  return world.rez { scripts = scripts }
end

test("the 65th waiting event is dropped, and that is reported", function()
  local dropped = 0
  lunatik.on("world.dropped", function() dropped = dropped + 1 end)
  local box = rez [[ integer count; integer last; default {
    touch_start(integer n) { integer i; for (; i < 66; ++i) llMessageLinked(LINK_THIS, i, "", ""); }
    link_message(integer from, integer n, string s, key k) { ++count; last = n; } } ]]
  world.owner:touch(box)
  test.drops "link_message"
  test.equal({ box:script("main").globals.count, box:script("main").globals.last, dropped }, { 64, 63, 2 })
end)

test("events pile up in order during a sleep, and one tick of the timer waits", function()
  local box = rez [[ default {
    state_entry() { llListen(1, "", "", ""); llSetTimerEvent(1); llSleep(5.5); llSetTimerEvent(9); llOwnerSay("woke"); }
    listen(integer c, string n, key k, string text) { llOwnerSay(text); }
    timer() { llOwnerSay("tick"); } } ]]
  world.owner:say "/1 a"
  world.owner:say "/1 b"
  test.equal(box:script("main").queued, 2)
  test.chat()
  test.wait(10)
  test.equal(test.chat(), { "woke", "a", "b", "tick" })
end)

test("a change of state drops listens, the sensor and the queue, and keeps the timer and permissions", function()
  world.owner.grants = true
  local box = rez [[
    default {
      state_entry() {
        llListen(1, "", "", ""); llSensorRepeat("", "", AGENT, 10, PI, 3); llSetTimerEvent(4);
        llRequestPermissions(llGetOwner(), PERMISSION_DEBIT);
      }
      touch_start(integer n) { llMessageLinked(LINK_THIS, 0, "", ""); state two; }
      link_message(integer a, integer b, string c, key d) { llOwnerSay("old message"); }
      state_exit() { llOwnerSay("exit"); }
    }
    state two {
      state_entry() { llOwnerSay("entry " + (string)llGetPermissions()); }
      listen(integer c, string n, key k, string text) { llOwnerSay("heard"); }
      sensor(integer n) { llOwnerSay("sensed"); }
      link_message(integer a, integer b, string c, key d) { llOwnerSay("message"); }
      timer() { llOwnerSay("tick " + (string)llRound(llGetTime())); llSetTimerEvent(0); }
    } ]]
  test.wait(1)
  world.owner:touch(box)
  test.wait(10)
  test.equal(test.chat(), { "exit", "entry 2", "tick 4" })
  world.owner:say "/1 hello"
  test.equal(test.chat(), { "hello" })
end)

test("naming the current state clears nothing", function()
  rez [[ default {
    state_entry() { llListen(1, "", "", ""); llOwnerSay("entry"); }
    listen(integer c, string n, key k, string text) { llOwnerSay("heard"); state default; } } ]]
  world.owner:say "/1 a"
  world.owner:say "/1 b"
  test.equal(test.chat(), { "entry", "a", "heard", "b", "heard" })
end)

test("a reset drops listens, permissions and the start parameter", function()
  world.owner.grants = true
  local box = rez [[ default {
    state_entry() { llOwnerSay(llList2CSV([llGetStartParameter(), llGetPermissions(), llListen(2, "", "", "")])); }
    on_rez(integer n) { llListen(1, "", "", ""); llRequestPermissions(llGetOwner(), PERMISSION_DEBIT); }
    run_time_permissions(integer granted) { llResetScript(); }
    listen(integer c, string n, key k, string text) { llOwnerSay("heard"); } } ]]
  box:rez { parameter = 7 }
  test.wait(1)
  world.owner:say "/1 a"
  test.equal(test.chat(), { "0, 0, 1", "0, 0, 1", "a" })
end)

local COUNTER = [[ integer count; default {
  state_entry() { llOwnerSay("counter starts"); }
  link_message(integer a, integer n, string c, key d) { count += 10 / n; } } ]]

test("a stopped script keeps its memory, drops events and ignores a reset", function()
  local box = world.rez { scripts = { counter = COUNTER } }
  local add = [[ llMessageLinked(LINK_THIS, 1, "", ""); llSleep(0.1); ]]
  test.run(box, add .. [[ llSetScriptState("counter", FALSE); llResetOtherScript("counter"); ]] .. add)
  test.equal(test.eval(box, 'llGetScriptState("counter")'), 0)
  test.run(box, [[ llSetScriptState("counter", TRUE); ]] .. add)
  test.equal({ box:script("counter").globals.count, test.chat() }, { 20, { "counter starts" } })
end)

test("a stopped script loses its memory when it is rezzed again", function()
  local box = world.rez { scripts = { counter = COUNTER } }
  test.run(box, [[ llMessageLinked(LINK_THIS, 1, "", ""); llSleep(0.1); llSetScriptState("counter", FALSE); ]])
  box:rez()
  test.equal({ box:script("counter").globals.count, box:script("counter").running }, { 0, false })
end)

test("a crash halts one script, is heard on the debug channel, and takes a reset and a start to undo", function()
  local box = world.rez { scripts = { counter = COUNTER } }
  rez [[ default { state_entry() { llListen(DEBUG_CHANNEL, "", "", ""); }
    listen(integer c, string n, key k, string text) { llOwnerSay("heard " + text); } } ]]
  test.run(box, [[ llMessageLinked(LINK_THIS, 0, "", ""); ]])
  test.faults "Math Error"
  test.said "heard Object [script:counter] Script run-time error"
  test.run(box, [[ llSetScriptState("counter", TRUE); ]])
  test.equal(test.eval(box, 'llGetScriptState("counter")'), 0)
  test.run(box, [[ llResetOtherScript("counter"); llSetScriptState("counter", TRUE); ]])
  test.said "counter starts"
  test.equal(test.eval(box, 'llGetScriptState("counter")'), 1)
end)

test("an unknown script is a script error", function()
  test.run(world.rez {}, [[ llResetOtherScript("nobody"); llOwnerSay("on"); ]])
  test.equal(test.chat(), { "Could not find script 'nobody'.", "on" })
end)

test("a script that deletes itself raises no change", function()
  local box = rez([[ default { touch_start(integer n) { llRemoveInventory(llGetScriptName()); } } ]], {
    watcher = [[ default { changed(integer bits) { llOwnerSay("changed"); } } ]],
  })
  world.owner:touch(box)
  test.equal({ box:item("main") == nil, #box.scripts, test.chat() }, { true, 1, {} })
end)

test("a forced delay comes after the effect", function()
  rez [[ default { state_entry() { llInstantMessage(llGetOwner(), "now"); llOwnerSay("later"); } } ]]
  test.near(test.said("now").time, 0, 0.01)
  test.near(test.said("later").time, 2, 0.01)
end)

test("script time stands still in inventory, and waiting events outlast it", function()
  local box = rez [[ default {
    state_entry() { llSleep(2); }
    touch_start(integer n) { llOwnerSay("touched at " + (string)llRound(llGetTime())); }
    on_rez(integer n) { llOwnerSay("rezzed"); } } ]]
  world.owner:touch(box)
  box:take()
  test.wait(100)
  box:rez()
  test.wait(5)
  test.equal(test.chat(), { "rezzed", "touched at 2" })
end)

test("the least delay between events outlasts a change of state", function()
  local box = rez [[ default { state_entry() { llMinEventDelay(2); state two; } }
    state two { touch_start(integer n) { llOwnerSay("touch"); } } ]]
  world.owner:touch(box)
  world.owner:touch(box)
  local first = test.said("touch").time
  test.near(test.said("touch").time - first, 2, 0.01)
end)

test("a script that has never run starts, then hears of its rez, then of being worn", function()
  local box = world.rez {}
  box:take()
  box:add { name = "main", type = "script", source = [[ default {
    state_entry() { llOwnerSay("entry"); } on_rez(integer n) { llOwnerSay("rez " + (string)n); }
    attach(key who) { llOwnerSay("worn"); } } ]] }
  test.equal(test.chat(), {})
  world.owner:attach(box)
  test.equal(test.chat(), { "entry", "rez 0", "worn" })
end)

test("a timer that is set more often than its interval never ticks", function()
  local box = rez [[ default { touch_start(integer n) { llSetTimerEvent(2); } timer() { llOwnerSay("tick"); } } ]]
  for _ = 1, 5 do
    world.owner:touch(box)
    test.never_said("tick", 1.5)
  end
  test.said("tick", 1)
end)

test("a link message has no length cap, so it can crash its receiver", function()
  local small = [[ default {
    state_entry() { llSetMemoryLimit(2000); } link_message(integer a, integer b, string s, key k) {} } ]]
  local box = rez([[ default { touch_start(integer n) {
    string s = "12345678"; for (n = 0; n < 10; ++n) s += s; llMessageLinked(LINK_THIS, 0, s, "");
  } } ]], { small = small })
  world.owner:touch(box)
  test.faults "small: Stack-Heap Collision"
end)

test("a listen's filter does not follow a new owner", function()
  local box = rez [[ default { state_entry() { llListen(1, "", llGetOwner(), ""); }
    listen(integer c, string name, key k, string text) { llOwnerSay("heard " + name); } } ]]
  local ann = world.avatar "Ann Smith"
  box.owner = ann
  ann:say "/1 new"
  world.owner:say "/1 old"
  test.equal(test.chat(), { "new", "old", "heard Owner Resident" })
end)
