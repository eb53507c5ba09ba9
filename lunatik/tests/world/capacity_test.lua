-- The world's limits that need a crowded region or a full store, each at its figure and one past it.

local world, test, lsl = require "world", require "test", require "lsl"

local C = lsl.constants

---The description of an object of that many prims.
local function linked(prims)
  local children = {}
  for index = 2, prims do
    children[index - 1] = {}
  end
  return { children = children }
end

---A script on whose behalf to call the world's builtins, which is quicker than having it call them.
local function idle_script()
  return world.rez { scripts = { main = "default { touch(integer n) { } }" } }:script "main"
end

test("scripts rez no more than 30,000 prims, and glue does", function()
  local box = world.rez { inventory = { { name = "bare", type = "object", object = {} } } }
  for _ = 1, 29998 // 256 do
    world.rez(linked(256))
  end
  world.rez(linked(29998 % 256))
  test.run(box, 'llRezObjectWithParams("bare", []);')
  test.equal({ #world.objects(), test.chat() }, { 120, {} })
  test.equal(test.eval(box, 'llRezObjectWithParams("bare", [])'), lsl.key())
  test.said "the region is full"
  world.rez {}
  test.equal(#world.objects(), 121)
end)

test("an object has 256 prims and sitters", function()
  test.errors(function() world.rez(linked(257)) end, "at most 256 prims")
  local box = world.rez(linked(255))
  world.owner:sit(box)
  test.errors(function() world.avatar("Ann"):sit(box) end, "no room for another")
  world.owner:sit(box.prims[2])
  test.equal(test.eval(box, "llGetNumberOfPrims()"), 256)
  box:join(world.rez {})
  test.errors(function() box:join(world.rez {}) end, "at most 256 prims")
  test.equal(test.eval(box, "llGetNumberOfPrims()"), 256)
end)

test("a script that seats one too many is refused, and goes on", function()
  local description = linked(256)
  description.scripts = { main = [[default {
    state_entry() { llSitTarget(<0, 0, 1>, ZERO_ROTATION); llRequestExperiencePermissions(llGetOwner(), ""); }
    experience_permissions(key who) { llOwnerSay((string)llSitOnLink(who, LINK_ROOT)); }
  }]] }
  world.rez(description)
  test.wait(5)
  test.equal(test.chat(), { tostring(C.SIT_NO_SIT_TARGET) })
end)

-- Each call finds all of as many things as its limit, and leaves out one more.
for _, case in ipairs {
  { "things sensed", 32, 'llSensor("", "", PASSIVE, 96, PI)' },
  { "hits of a ray", 256, "say(llList2Integer(llCastRay(<128, 128, 22>, <128, 128, 99>, [RC_MAX_HITS, 999]), -1))" },
  { "avatars listed", 100, "say(llGetAgentList(AGENT_LIST_REGION, []) != [])" },
  { "matches in a notecard", 64, 'say((llFindNotecardTextSync("card", "a", 0, 999, []) != []) / 3)' },
} do
  local what, limit, code = table.unpack(case)
  for _, n in ipairs { limit, limit + 1 } do
    test(("of %d %s, %d are given"):format(n, what, limit), function()
      for number = 1, n do
        world.rez { position = { 128, 128, 23 + number / 8 } }
        world.avatar(number == 1 and world.owner.name or "Guest " .. number)
      end
      local main = ("default { state_entry() { %s; } sensor(integer n) { say(n); } }"):format(code)
      main = "say(integer n) { llOwnerSay((string)n); }" .. main
      world.rez { scripts = { main = main }, notecards = { card = ("a"):rep(n) } }
      test.wait(1)
      test.equal(test.chat(), { tostring(limit) })
    end)
  end
end

for _, case in ipairs {
  { "llTarget(llGetPos(), 1)", "at_target(integer handle, vector goal, vector now)" },
  { "llRotTarget(llGetRot(), 1)", "at_rot_target(integer handle, rotation goal, rotation now)" },
} do
  for index, handles in ipairs { "12345678", "23456789" } do
    local n = 7 + index
    test(("%d of %s leave the last 8"):format(n, case[1]), function()
      local main = "default { state_entry() { integer i; while (i++ < %d) %s; } %s { llOwnerSay((string)handle); } }"
      world.rez { scripts = { main = main:format(n, case[1], case[2]) } }
      test.wait(1)
      test.equal(table.concat(test.chat()), handles)
    end)
  end
end

test("past 256 targets in a prim, the other scripts wait for the next frames, and none misses a move", function()
  local scripts = {}
  for number = 1, 80 do
    scripts["s" .. number] = [[integer i; integer is_there; default {
      state_entry() { while (i++ < 8) llTarget(<5, 5, 30>, 0.5); }
      not_at_target() { if (i++ == 9) llOwnerSay("away"); }
      at_target(integer handle, vector goal, vector now) { if (!is_there++) llOwnerSay("there"); }
    }]]
  end
  scripts.mover = [[default { state_entry() {
    llSleep(1); llSetRegionPos(<9, 9, 30>); llSleep(0.03); llSetRegionPos(<5, 5, 30>);
  } }]]
  world.rez { scripts = scripts }
  local counts = {}
  for _ = 1, 20 do
    test.wait(0.01)
    local heard = #test.chat()
    counts[#counts + 1] = heard > 0 and heard or nil
  end
  test.equal(counts, { 32, 32, 16 })
  test.wait(2)
  test.equal(select(2, table.concat(test.chat()):gsub("there", "")), 80)
end)

for n = 100, 101 do
  test(("of %d sweeps that each look at 480 avatars, 100 are made in their second"):format(n), function()
    local scripts = {}
    for number = 1, 480 do
      world.avatar(number == 1 and world.owner.name or "Guest " .. number)
    end
    for number = 1, n do
      scripts["s" .. number] = [[default {
        state_entry() { llSensorRepeat("", "", AGENT, 0.1, PI, 10.2); }
        no_sensor() { llOwnerSay("swept"); }
      }]]
    end
    world.rez { scripts = scripts }
    test.wait(10.9 - world.time())
    test.equal(#test.chat(), 100)
    test.wait(1)
    test.equal(#test.chat(), n - 100)
  end)
end

local FULL = "0," .. C.XP_ERROR_QUOTA_EXCEEDED

---Puts so many pairs into the key-value store, and gives a function that tries one more.
local function store(count, value)
  local box = world.rez { scripts = { main = "default { dataserver(key k, string s) { llOwnerSay(s); } }" } }
  local filler = idle_script()
  for number = 1, count do
    world.builtins.llCreateKeyValue(filler, ("%05d"):format(number), value)
    if number % 256 == 0 then
      test.wait(0.1)
    end
  end
  return function(key, text)
    test.run(box, ('llUpdateKeyValue("%s", "%s", FALSE, "");'):format(key, text))
    test.wait(1)
    return test.chat()[1]
  end
end

test("the key-value store holds 100,000 keys", function()
  local put = store(99999, "")
  test.equal({ put("last", "a"), put("more", "b"), put("last", "c") }, { "1,a", FULL, "1,c" })
end)

test("the key-value store holds 4 MiB", function()
  local put, last = store(1023, ("v"):rep(4091)), ("v"):rep(4092)
  test.equal({ put("last", last), put("last", last .. "v"), put("k", "") }, { "1," .. last, FULL, FULL })
end)

for n = 1000, 1001 do
  test(("of %d HTTP requests, the last 1,000 are listed"):format(n), function()
    world.http.fake("", 200)
    test.run(world.rez {}, ([[integer i;
      while (i++ < %d) { llHTTPRequest("http://lunatik.invalid/", [HTTP_METHOD, "PUT"], (string)i); llSleep(1); }
    ]]):format(n))
    test.equal({ #world.http.requests, world.http.requests[1].body }, { 1000, tostring(n - 999) })
  end)
end

for more = 0, 1 do
  test(("%d bytes over 4 MiB of HTTP requests leave %d of 4 listed"):format(more, 4 - more), function()
    world.http.fake("", 200)
    local script, url = idle_script(), "http://lunatik.invalid/"
    for number = 1, 4 do
      local body = ("a"):rep((1 << 20) - #url + (number == 4 and more or 0))
      world.builtins.llHTTPRequest(script, url, { C.HTTP_METHOD, "PUT" }, body)
    end
    test.equal(#world.http.requests, 4 - more)
  end)
end
