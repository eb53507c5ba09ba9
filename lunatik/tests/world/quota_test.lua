-- "An object's quota" of docs/limits.md: what each thing counts, and what happens at 8 MiB and past it.

local world, test, lunatik = require "world", require "test", require "lunatik"
require "world.ossl"

local QUOTA, RESERVE, REASON = 8 << 20, 1 << 20, "used up world.region.object_quota"
local IDLE = "default { touch(integer n) { } }"

---An object that has used so many bytes already. `act` runs the statements in it.
local function object(used, statements)
  local main = ("integer i; default { touch(integer n) { %s; } }"):format(statements)
  local box = world.rez { scripts = { main = main, idle = IDLE }, notecards = { card = "text" }, inventory = {
    { name = "bare", type = "object", object = {} },
    { name = "scripted", type = "object", object = { scripts = { main = IDLE } } },
  } }
  local account = { bytes = used }
  lunatik.store.world.prims[box.key].account = account
  return box, account
end

local function act(box)
  box:script("main"):post("touch", 1)
  test.wait(0)
end

local function rez(name)
  return ('llRezObjectWithParams("%s", [])'):format(name)
end

local HEADER = "Object-Name: Object\nRegion: Lunatik (256000, 256000)\nLocal-Position: (128, 128, 21)\n\n"

-- Each is taken while a byte of the quota is left, and refused once none is.
for _, case in ipairs {
  { "a rezzed prim", 2048, rez "bare", REASON },
  { "a start string", 2048 + 3, 'llRezObjectWithParams("bare", [REZ_PARAM_STRING, "abc"])', REASON },
  { "a rezzed script", 2048 + 512 + #"main" + 4096, rez "scripted", REASON },
  { "a given card", 512 + #"card 1", 'llGiveInventory(llGetKey(), "card")', REASON },
  { "a given script", 512 + #"idle 1" + 4096, 'llGiveInventory(llGetKey(), "idle")', REASON },
  { "a made card", 512 + #"made" + #"text\n", 'osMakeNotecard("made", "text")', REASON },
  { "an NPC", 32768, 'osNpcCreate("a", "b", llGetPos(), "")', REASON },
  { "a pair of linkset data", 3 + 128,
    'if (llLinksetDataWrite("a", "bc") == LINKSETDATA_EMEMORY) llOwnerSay("full")', "full" },
  { "a pair with a password", 3 + 2 * 128,
    'if (llLinksetDataWriteProtected("a", "bc", "word") == LINKSETDATA_EMEMORY) llOwnerSay("full")', "full" },
  { "mail", 512 + #HEADER + 3, 'llEmail((string)llGetKey() + "@lsl.secondlife.com", "a", "bc")', "" },
} do
  local what, bytes, statements, refusal = table.unpack(case)
  test(what .. " takes the quota's last byte", function()
    local box, account = object(QUOTA - 1, statements)
    act(box)
    test.equal({ account.bytes - (QUOTA - 1), test.chat() }, { bytes, {} })
  end)
  test(what .. " is refused when the quota is spent", function()
    local box, account = object(QUOTA, statements)
    act(box)
    test.contains(table.concat(test.chat()), refusal)
    local mail = lunatik.store.world.prims[box.key].mail or {}
    test.equal({ account.bytes, #world.objects(), #box.inventory, #world.avatars(), box.linkset_data, #mail },
      { QUOTA, 1, 5, 1, {}, 0 })
  end)
end

-- Each is taken if it just fits into the reserve, and is a fault with a byte less.
for _, case in ipairs {
  { "listens", 3 * (800 + 3) - 2048, 'while (i++ < 3) llListen(i, "a", "", "bc")' },
  { "a rule's values on a prim", 400, "llSetPrimitiveParams([PRIM_MATERIAL, PRIM_MATERIAL_GLASS])" },
  { "a rule's values on each face", 6 * 400, "llSetAlpha(0.5, ALL_SIDES)" },
  { "media", 4096, "llSetPrimMediaParams(0, [PRIM_MEDIA_AUTO_PLAY, TRUE])" },
  { "a request", 1024, "llRequestUsername(llGetOwner())" },
  { "an HTTP request", 1024 + 8192 + #"http://lunatik.invalid/" + #"body",
    'llHTTPRequest("http://lunatik.invalid/", [HTTP_METHOD, "PUT"], "body")' },
} do
  local what, bytes, statements = table.unpack(case)
  test(what .. " at the end of the reserve", function()
    world.http.fake("", 200)
    local box, account = object(QUOTA + RESERVE - bytes, statements)
    act(box)
    test.equal(account.bytes, QUOTA + RESERVE)
  end)
  test(what .. " past the reserve", function()
    world.http.fake("", 200)
    act((object(QUOTA + RESERVE - bytes + 1, statements)))
    test.faults(REASON)
  end)
end

test("a spent quota still gives to people, but not to an NPC, nor what a script has made", function()
  local box, account = object(0, [[key npc = osNpcCreate("a", "b", llGetPos(), ""); osMakeNotecard("made", "");
    llSleep(1);
    llGiveInventory(llGetOwner(), "card"); llGiveInventory(llGetOwner(), "made"); llGiveInventory(npc, "card")]])
  act(box)
  account.bytes = QUOTA
  test.wait(10)
  test.equal({ account.bytes, #world.owner.inventory, #test.chat() }, { QUOTA, 1, 2 })
end)

test("an object rezzes 1,260 scripted prims, which take no more of Lua's memory than they count", function()
  local box = object(0, ("while (%s != NULL_KEY);"):format(rez "scripted"))
  collectgarbage()
  local kilobytes = collectgarbage "count"
  act(box)
  test.said(REASON, 200)
  collectgarbage()
  kilobytes = collectgarbage "count" - kilobytes
  test.equal(#world.objects(), 1 + 1260)
  assert(kilobytes * 1024 <= QUOTA, kilobytes)
end)
