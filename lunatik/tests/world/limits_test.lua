local world, test, lsl, lunatik = require "world", require "test", require "lsl", require "lunatik"
require "world.ossl"

local C = lsl.constants
local IDLE = "default { touch(integer n) { } }"
local TEXT = 'string text = "a"; while (llStringLength(text) < N) text += text; text = llGetSubString(text, 0, N - 1);'

local function run(box, code, n)
  test.run(box, ("integer N = %d; integer i; %s"):format(n, code))
end

local function complaints()
  return table.concat(test.chat(), "\n")
end

-- Each is taken at its limit, and draws a complaint one past it.
for _, case in ipairs {
  { "items given at once", 256, "the most at once is 256",
    'list l; while (i++ < N) l += "card"; llGiveInventoryList(llGetOwner(), "f", l);' },
  { "waiting requests", 256, "256 requests of this prim", "while (i++ < N) llKeyCountKeyValue();" },
  { "waiting searches", 256, "256 requests of this prim", 'while (i++ < N) llFindNotecardTextCount("card", "a", []);' },
  { "NPCs", 100, "at most 100", 'while (i++ < N) osNpcCreate("a", "b", llGetPos(), "");' },
  { "notecards", 999, "at most 1000", 'while (i++ < N) osMakeNotecard("c", "");' },
  { "faces in a list of rules", 30000 // 9, "at most 30000 prims and faces",
    "list l; while (i++ < N) l += [PRIM_GLOW, ALL_SIDES, 0]; llSetLinkPrimitiveParamsFast(LINK_THIS, l);" },
  { "buttons", 12, "the most is 12", 'list l; while (i++ < N) l += "b"; llDialog(llGetOwner(), "m", l, 1);' },
  { "a dialog's message", 511, "less than 512", TEXT .. "llDialog(llGetOwner(), text, [], 1);" },
  { "a button's label", 24, "24 or fewer", TEXT .. 'llDialog(llGetOwner(), "m", [text], 1);' },
  { "a URL", 16384 - 23, "at most 16384 bytes", TEXT .. 'llHTTPRequest("http://lunatik.invalid/" + text, [], "");' },
  { "custom headers", 64, "allows 64 headers",
    'list l; while (i++ < N) l += [HTTP_CUSTOM_HEADER, "a", "b"]; llHTTPRequest("http://lunatik.invalid/", l, "");' },
  { "the bytes of custom headers", 4095, "4096 bytes",
    TEXT .. 'llHTTPRequest("http://lunatik.invalid/", [HTTP_CUSTOM_HEADER, "a", text], "");' },
} do
  local what, limit, complaint, code = table.unpack(case)
  local function attempt(n)
    local source = ("default { state_entry() { integer N = %d; integer i; %s } }"):format(n, code)
    world.rez({ scripts = { main = source }, notecards = { card = "" } }, { memory = 1 << 20 })
    test.wait(10)
    return complaints()
  end
  test(what .. " at the limit", function() test.equal(attempt(limit), "") end)
  test(what .. " past the limit", function() test.contains(attempt(limit + 1), complaint) end)
end

local function said()
  return #complaints()
end

local function listed(field)
  return function()
    local count = 0
    for _ in pairs(world.region.parcel[field]) do
      count = count + 1
    end
    return count
  end
end

local FETCH = 'llGetNextEmail("", "");'
local ON_MAIL = [[ email(string time, string from, string subject, string body, integer left) {
  llSetObjectName((string)(left + 1)); llSetObjectDesc((string)llStringLength(subject + body)); } ]]

-- Each holds as many as its limit, and no more.
for _, case in ipairs {
  { "recorded calls", 1000, "while (i++ < N) llStopSound();", function() return #world.calls() end },
  { "gifts", 1000, 'while (i++ < N) llGiveInventory(llGetOwner(), "card");',
    function() return #world.owner.inventory end },
  { "animations", 30, "while (i++ < N) osAvatarPlayAnimation(llGetOwner(), (string)i);",
    function() return #world.owner.animations end },
  { "mail", 100, 'while (i++ < N) llEmail((string)llGetKey() + "@lsl.secondlife.com", "s", "b");' .. FETCH,
    function(box) return tonumber(box.name) end },
  { "bytes of a made notecard", 65536,
    TEXT .. 'osMakeNotecard("c", llDeleteSubString(text, 0, 0));', function(box) return #box:item("c").text end },
  { "lacking assets", 1000, "while (i++ < N) llSetTexture((string)i, 0);", function() return #test.chat() end },
  { "bans", 300, "while (i++ < N) llAddToLandBanList(llGenerateKey(), 0);", listed "bans" },
  { "passes", 300, "while (i++ < N) llAddToLandPassList(llGenerateKey(), 0);", listed "passes" },
  { "bytes of chat", 1024, TEXT .. "llSay(1, text);", said },
  { "bytes said to one", 1024, TEXT .. "llRegionSayTo(llGetOwner(), 0, text);", said },
  { "bytes of an instant message", 1023, TEXT .. "llInstantMessage(llGetOwner(), text);", said },
  { "bytes of a notecard's line", 1024,
    TEXT .. 'osMakeNotecard("c", text); llOwnerSay(llGetNotecardLineSync("c", 0));', said },
  { "bytes of mail", 4096, TEXT .. 'llEmail((string)llGetKey() + "@lsl.secondlife.com", text, "");' .. FETCH,
    function(box) return tonumber(box.description) end },
  { "URLs", 1000, "while (i++ < N) { llRequestURL(); llSleep(0.03); }", function(box) return #box.urls end },
} do
  local what, limit, code, count = table.unpack(case)
  for _, n in ipairs { limit, limit + 1 } do
    test(("%d %s leave %d"):format(n, what, limit), function()
      local source = ("default { state_entry() { integer N = %d; integer i; %s } %s }"):format(n, code, ON_MAIL)
      local box = world.rez({ scripts = { main = source }, notecards = { card = "" } }, { memory = 1 << 20 })
      test.wait(3000)
      test.equal(count(box), limit)
    end)
  end
end

test("recorded calls make way by their bytes too", function()
  run(world.rez {}, TEXT .. "while (i++ < 200) llPlaySound(text, i);", 32000)
  local calls = world.calls()
  test.equal({ #calls > 120, #calls * 32000 < 4 << 20, calls[#calls][2] }, { true, true, 200.0 })
end)

test("osReplaceString takes 65,536 matches", function()
  -- The real search has a time limit, which a slow machine would reach first.
  lunatik.search = function(_, texts, _, most)
    local matches = {}
    for column = 1, math.min(#texts[1], most) do
      matches[column] = { column = column, length = 1 }
    end
    return matches
  end
  local main = [[default { touch(integer N) { %s
    llOwnerSay((string)llStringLength(osReplaceString(text, "a", "", -1, 0)));
  } }]]
  local box = world.rez({ scripts = { main = main:format(TEXT) } }, { memory = 1 << 20 })
  box:post("touch", 65536)
  box:post("touch", 65537)
  test.wait(1)
  test.equal(test.chat(), { "0", "osReplaceString: there are more than 65536 matches", "65537" })
end)

test("a long link message comes whole to a script that it fits, and stops one that it does not", function()
  local source = [[default { link_message(integer a, integer b, string s, key k) {
    llOwnerSay((string)llStringLength(s));
  } }]]
  local box = world.rez({ scripts = { large = source } }, { memory = 1 << 20 })
  box:add { name = "small", type = "script", source = source }
  local sending = TEXT .. 'llMessageLinked(LINK_THIS, 0, text, "");'
  local sender = ("default { state_entry() { integer N = 100000; %s } }"):format(sending)
  box:add { name = "sender", type = "script", source = sender, memory = 1 << 20 }
  test.faults "Stack-Heap Collision"
  test.equal(test.chat(), { "100000" })
end)

test("a prim holds 10,000 items", function()
  local items = {}
  for number = 1, 9999 do
    items[number] = { name = ("%05d"):format(number), type = "sound" }
  end
  local box, giver = world.rez { inventory = items }, world.rez { notecards = { card = "" } }
  local give = ('llGiveInventory("%s", "card");'):format(box.key.text)
  test.run(giver, give)
  test.equal(#box.inventory, 10000)
  test.run(giver, give)
  test.faults "10000 items"
  test.errors(function() box:add { name = "more", type = "sound" } end, "10000 items")
end)

test("an avatar wears 38 objects, and has 16 dialogs open", function()
  local asking = 'default { state_entry() { llDialog(llGetOwner(), "m", [], 1); } }'
  for number = 1, 38 do
    world.rez({ scripts = { main = asking } }, { worn = true })
    test.equal(#world.owner.dialogs, math.min(number, 16))
  end
  test.errors(function() world.owner:attach(world.rez {}) end, "wears 38 objects")
end)

test("a prim's second dialog takes the place of its first", function()
  test.run(world.rez {}, 'llDialog(llGetOwner(), "first", [], 1); llDialog(llGetOwner(), "second", [], 2);')
  test.equal({ #world.owner.dialogs, world.owner.dialog.message }, { 1, "second" })
end)

test("the key-value store takes keys of 1011 bytes and values of 4095", function()
  local box = world.rez { scripts = { main = "default { dataserver(key k, string s) { llOwnerSay(s); } }" } }
  for _, case in ipairs { { 1011, 'text, ""' }, { 4095, '"k", text' } } do
    for n, start in pairs { [case[1]] = "1,", [case[1] + 1] = "0,3" } do
      run(box, TEXT .. ("llCreateKeyValue(%s); llSleep(1); llDeleteKeyValue(\"k\");"):format(case[2]), n)
      test.wait(1)
      test.equal(complaints():sub(1, #start), start)
    end
  end
end)

local function rezzer(source)
  local child = { name = "child", type = "object", object = { scripts = { main = source or IDLE } } }
  return world.rez { inventory = { child }, notecards = { card = "" } }
end

local REZ = 'llRezObjectWithParams("child", [])'

test("a spent quota refuses its own object alone, until something is given back", function()
  world.region.object_quota = 20000
  local box, other = rezzer(), rezzer()
  local first = test.eval(box, REZ)
  run(box, "while (i++ < N) " .. REZ .. ";", 2)
  test.equal({ #world.objects(), complaints() }, { 5, "" })
  test.equal(test.eval(box, REZ), lsl.key())
  test.contains(complaints(), "object_quota")
  test.equal(test.eval(world.find(first), 'llLinksetDataWrite("a", "b")'), C.LINKSETDATA_EMEMORY)
  test.equal(test.eval(other, 'llLinksetDataWrite("a", "b")'), C.LINKSETDATA_OK)
  world.find(first):delete()
  test.equal(test.eval(box, 'llLinksetDataWrite("a", "b")'), C.LINKSETDATA_OK)
end)

test("all that was charged for an object comes back when it dies", function()
  local box = rezzer [[default { state_entry() {
    integer i;
    while (i++ < 10) llListen(i, "", "", "");
    llLinksetDataWrite("a", "b"); llSetColor(ZERO_VECTOR, ALL_SIDES); llSetTexture("none", 0);
    llSetPrimMediaParams(0, [PRIM_MEDIA_AUTO_PLAY, TRUE]); osMakeNotecard("c", "text"); llGetInventoryKey("c");
    llGiveInventory(llGetKey(), "main"); llRequestUsername(llGetOwner()); llKeyCountKeyValue();
    osNpcRemove(osNpcCreate("a", "b", llGetPos(), ""));
    llEmail((string)llGetKey() + "@lsl.secondlife.com", "s", "b");
    llDie();
  } }]]
  -- There is room for one child at a time.
  world.region.object_quota = 80000
  for _ = 1, 100 do
    assert(test.eval(box, REZ) ~= lsl.key())
    test.wait(65)
  end
  test.equal({ #world.objects(), complaints():find("object_quota") }, { 1 })
end)

test("an object's repeating sensors take turns at a second's work, and hold up no other's", function()
  local source = [[integer sweeps; default {
    state_entry() { llSensorRepeat("", "", PASSIVE, 96, PI, 0.025); }
    sensor(integer n) { ++sweeps; }
  }]]
  for _ = 1, 480 do
    world.rez {}
  end
  local many = {}
  for index = 1, 150 do
    many["s" .. index] = source
  end
  local greedy, modest = world.rez { scripts = many }, world.rez { scripts = { main = source } }
  test.wait(2.5)
  local total = 0
  for _, script in ipairs(greedy.scripts) do
    assert(script.globals.sweeps > 0, script.name .. " has had no turn")
    total = total + script.globals.sweeps
  end
  assert(total <= 4 * 100, total)
  assert(modest:script("main").globals.sweeps >= 95)
end)

test("a move counts what the sitters wear", function()
  local seat, ann = world.rez {}, world.avatar "Ann"
  for _ = 1, 38 do
    world.rez { owner = ann, worn = true }
  end
  ann:sit(seat)
  local code = [[list rules; for (; i < N; ++i) rules += [PRIM_ROT_LOCAL, ZERO_ROTATION];
    llSetLinkPrimitiveParamsFast(LINK_THIS, rules);]]
  run(seat, code, 666)
  test.equal(complaints(), "")
  run(seat, code, 667)
  test.contains(complaints(), "at most 30000")
end)
