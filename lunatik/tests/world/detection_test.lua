-- Touches, collisions and sensors.

local world, test, lsl = require "world", require "test", require "lsl"

local NULL = "00000000-0000-0000-0000-000000000000"

test("details wait with their event, are seen in functions, and go with the handler", function()
  local box = world.rez { scripts = { main = [[
    string who() { return llDetectedName(0) + "/" + (string)llDetectedKey(1); }
    default {
      state_entry() { llSleep(1); }
      touch_start(integer n) { llOwnerSay(who() + (string)llDetectedTouchFace(0)); llSetTimerEvent(1); }
      timer() { llOwnerSay(llDetectedKey(0)); llSetTimerEvent(0); } } ]] } }
  world.avatar("Ann"):touch(box, { face = 3 })
  world.avatar("Bob"):touch(box)
  test.wait(5)
  test.equal(test.chat(), { "Ann Resident/" .. NULL .. "3", "Bob Resident/" .. NULL .. "0", NULL })
end)

test("a touch goes to the root unless the prim handles it and keeps it", function()
  local function toucher(entry)
    return { main = ([[ default { state_entry() { %s }
      touch_end(integer n) { llOwnerSay((string)llGetLinkNumber() + (string)llDetectedLinkNumber(0)); }
    } ]]):format(entry) }
  end
  local children = { {}, { scripts = toucher "" }, { scripts = toucher "llPassTouches(PASS_ALWAYS);" } }
  local box = world.rez { scripts = toucher "", children = children }
  for link = 1, 4 do
    world.owner:touch(box:link(link))
  end
  test.equal(test.chat(), { "11", "12", "33", "44", "14" })
end)

test("a collision passes the filter", function()
  local box = world.rez { scripts = { main = [[ default {
    state_entry() { llCollisionFilter("Bob Resident", "", FALSE); }
    collision_start(integer n) { llOwnerSay(llDetectedName(0)); } } ]] } }
  world.avatar("Ann"):collide(box)
  world.avatar("Bob"):collide(box)
  world.rez({ name = "Ball" }):collide(box)
  test.equal(test.chat(), { "Ann Resident", "Ball" })
end)

local function sensor(entry, more)
  return world.rez { name = "Eye", scripts = { main = ([[ default {
    state_entry() { %s }
    sensor(integer n) { %s llOwnerSay((string)n + " " + llDetectedName(0) + " " + llDetectedName(n - 1)); }
    no_sensor() { llOwnerSay("none"); } } ]]):format(entry, more or "") } }
end

test("a sensor finds the nearest 32 within its range and arc, and never itself", function()
  for number = 1, 40 do
    world.rez { name = "p" .. number, position = { 128 + number, 128, 21 } }
  end
  world.rez { name = "behind", position = { 127.5, 128, 21 } }
  sensor [[ llSensor("", "", PASSIVE, 96, 1); llSensor("", "", PASSIVE, 2.5, PI); llSensor("p7", "", PASSIVE, 96, PI);
    llSensor("", "", ACTIVE | SCRIPTED, 96, PI); ]]
  test.equal(test.chat(), { "32 p1 p32", "3 behind p2", "1 p7 p7", "none" })
end)

test("a sensor does not find its wearer", function()
  local eye = sensor 'llSensorRepeat("", "", AGENT, 10, PI, 5);'
  test.near(test.said("1 Owner Resident").time, 5, 0.01)
  world.owner:attach(eye)
  test.said "none"
end)

test("a new result of a repeating sensor replaces the one that waits", function()
  local ann = world.avatar("Ann", { position = lsl.vector(129, 128, 21) })
  sensor('llSensorRepeat("Ann Resident", "", AGENT, 10, PI, 1); llSleep(5.5);', "llOwnerSay((string)llDetectedPos(0));")
  test.wait(3)
  ann.position = { 131, 128, 21 }
  test.wait(2.9)
  test.equal(test.chat(), { "<131.00000, 128.00000, 21.00000>", "1 Ann Resident Ann Resident" })
end)

test("llSensorRemove wipes the details at once", function()
  sensor('llSensorRepeat("", "", AGENT, 10, PI, 1);', "llSensorRemove();")
  test.wait(5)
  test.equal(test.chat(), { "1 " .. NULL .. " " .. NULL })
end)
