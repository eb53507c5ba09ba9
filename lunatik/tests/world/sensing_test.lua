-- What the reference says of sensors, touches, collisions and dialogs.

local world, test, lsl = require "world", require "test", require "lsl"

local function rez(name, source, more)
  more = more or {}
  more.name, more.scripts = name, { main = source }
  return world.rez(more)
end

local function starting(statements, handlers)
  return ("default { state_entry() { %s } %s }"):format(statements, handlers or "")
end

---The names that a sensor finds, nearest first, or nil if it raises no event.
local function sensed(arguments)
  local eye = rez("Eye", starting(("llSensor(%s);"):format(arguments), [[
    sensor(integer n) { list names; while (n--) names = llDetectedName(n) + names; llOwnerSay(llList2CSV(names)); }
    no_sensor() { llOwnerSay("none"); }]]))
  local line = test.chat()[1]
  eye:delete()
  return line
end

test("an object is active only while a script of it has work or waits for some", function()
  rez("idle", starting "", { position = { 129, 128, 21 } })
  rez("timer", starting("llSetTimerEvent(99);", "timer() { }"), { position = { 130, 128, 21 } })
  rez("asleep", starting "llSleep(99);", { position = { 131, 128, 21 } })
  world.rez { name = "bare", position = { 132, 128, 21 } }
  for kinds, names in pairs {
    ACTIVE = "timer, asleep", PASSIVE = "idle, bare", SCRIPTED = "timer, asleep",
    ["AGENT | SCRIPTED"] = "timer, asleep",
    ["PASSIVE | SCRIPTED"] = "idle, timer, asleep", ["ACTIVE | PASSIVE"] = "idle, timer, asleep, bare",
  } do
    test.equal({ kinds, sensed(('"", "", %s, 9, PI'):format(kinds)) }, { kinds, names })
  end
end)

test("a sensor without a type or a range raises nothing", function()
  for _, arguments in ipairs { "0, 9", "DAMAGEABLE, 9", "AGENT, 0" } do
    test.equal(sensed(('"", "", %s, PI'):format(arguments)), nil)
  end
end)

test("DAMAGEABLE leaves out the objects that handle no damage", function()
  rez("target", starting("", "on_damage(integer n) { }"))
  rez("wall", starting "")
  test.equal(sensed '"", "", ACTIVE | PASSIVE | DAMAGEABLE, 9, PI', "target")
end)

test("each flag for avatars has its own form of name", function()
  world.avatar "Ann Smith"
  test.equal(sensed '"ann.smith", "", AGENT_BY_USERNAME, 9, PI', "Ann Smith")
  test.equal(sensed '"Ann Smith", "", AGENT_BY_USERNAME, 9, PI', "none")
  test.equal(sensed '"ann.smith", "", AGENT, 9, PI', "none")
end)

test("a sitter is within range if the root of its seat is", function()
  world.avatar("Ann A"):sit(rez("seat", starting "llSitTarget(<30, 0, 0>, ZERO_ROTATION);"))
  test.equal(sensed '"Ann A", "", AGENT, 5, PI', "Ann A")
end)

test("a held click repeats touch, which alone has the grab", function()
  local box = rez("box", [[ integer count; vector first; vector grab; default {
    touch_start(integer n) { first = llDetectedGrab(0); }
    touch(integer n) { ++count; grab = llDetectedGrab(0); } } ]])
  local globals = box:script("main").globals
  world.owner:press(box, { grab = lsl.vector(1, 2, 3) })
  test.wait(1)
  world.owner:release(box)
  test.wait(1)
  test.near(globals.count, 46, 1)
  test.equal({ globals.first, globals.grab }, { lsl.vector(0, 0, 0), lsl.vector(1, 2, 3) })
end)

test("a held click does not fill the queue of a script that sleeps", function()
  local box = rez("box", "default { touch(integer n) { llSleep(9); } }")
  world.owner:press(box)
  test.wait(5)
  assert(box:script("main").queued < 8)
end)

local BUMPED = 'collision_start(integer n) { llOwnerSay(llGetObjectName() + " < " + llDetectedName(0)); }'

test("both sides hear of a collision, and know an object by its root", function()
  local ball = rez("ball", starting("", BUMPED), { children = { { name = "spike" } } })
  ball:link("spike"):collide(rez("wall", starting("", BUMPED)))
  test.equal(test.chat(), { "wall < ball", "ball < wall" })
end)

test("attachments share their wearer's collisions, but not those with a volume or a phantom", function()
  rez("hat", starting("", BUMPED), { worn = true })
  world.owner:collide(world.rez { name = "post" })
  world.owner:collide(rez("gate", starting("llVolumeDetect(TRUE);", BUMPED)))
  world.owner:collide(rez("ghost", starting("llSetStatus(STATUS_PHANTOM, TRUE);", BUMPED)))
  test.equal(test.chat(), { "hat < post", "gate < Owner Resident" })
end)

test("llVolumeDetect does nothing in a child", function()
  local child = { scripts = { main = starting "llVolumeDetect(TRUE);" } }
  local source = 'default { collision(integer n) { llOwnerSay("solid"); } }'
  world.owner:collide(rez("root", source, { children = { child } }))
  test.equal(test.chat(), { "solid" })
end)

local HEARD = "listen(integer c, string n, key k, string text) { llOwnerSay(text); }"

test("a dialog's answer reaches its own prim, however far that is from its root", function()
  local asking = starting('llListen(1, "", "", ""); llDialog(llGetOwner(), "m", ["yes"], 1);', HEARD)
  world.rez { children = { { position = { 30, 0, 0 }, scripts = { main = asking } } } }
  world.owner:choose "yes"
  test.wait(2)
  test.equal(test.chat(), { "yes" })
end)

test("the viewer's own labels make a text box, or say nothing", function()
  local box = rez("box", starting('llListen(1, "", "", "");', HEARD))
  test.run(box, 'llDialog(llGetOwner(), "m", ["a", "!!llTextBox!!"], 1);')
  world.owner:choose "typed"
  test.run(box, 'llDialog(llGetOwner(), "m", ["Client_Side_Ignore"], 1);')
  world.owner:choose(1)
  test.equal(test.chat(), { "typed" })
end)
