-- "An object's quota" of docs/limits.md: what is refused once it is spent, and what goes on into the reserve.

local world, test = require "world", require "test"
require "world.ossl"

local RESERVE, REASON = 1 << 20, "used up world.region.object_quota"
local IDLE = "default { touch(integer n) { } }"

---An object in which `act` runs the statements. Its inventory takes so many bytes at least.
local function object(statements, bytes)
  local main = ("integer i; default { touch(integer n) { %s; } }"):format(statements)
  local inventory = {
    { name = "bare", type = "object", object = {} },
    { name = "scripted", type = "object", object = { scripts = { main = IDLE } } },
  }
  for number = 1, (bytes or 0) // 128 do
    table.insert(inventory, { name = ("z%062d"):format(number), type = "sound" })
  end
  return world.rez { scripts = { main = main, idle = IDLE }, notecards = { card = "text" }, inventory = inventory }
end

local function act(box)
  box:script("main"):post("touch", 1)
  test.wait(0)
end

local function rez(name)
  return ('llRezObjectWithParams("%s", [])'):format(name)
end

---A count of all that the cases below can add to.
local function holdings(box)
  return #world.objects() + #box.inventory + #world.avatars() + (next(box.linkset_data) and 1 or 0)
end

for _, case in ipairs {
  { "a rezzed prim", rez "bare", REASON },
  { "a rezzed script", rez "scripted", REASON },
  { "a given card", 'llGiveInventory(llGetKey(), "card")', REASON },
  { "a given script", 'llGiveInventory(llGetKey(), "idle")', REASON },
  { "a made card", 'osMakeNotecard("made", "text")', REASON },
  { "an NPC", 'osNpcCreate("a", "b", llGetPos(), "")', REASON },
  { "a pair of linkset data", 'if (llLinksetDataWrite("a", "bc") == LINKSETDATA_EMEMORY) llOwnerSay("full")', "full" },
  { "a pair with a password",
    'if (llLinksetDataWriteProtected("a", "bc", "word") == LINKSETDATA_EMEMORY) llOwnerSay("full")', "full" },
} do
  local what, statements, refusal = table.unpack(case)
  test(what .. " is refused when the quota is spent, and taken when it is not", function()
    local box = object(statements)
    local before = holdings(box)
    world.region.object_quota = 1
    act(box)
    test.contains(table.concat(test.chat()), refusal)
    test.equal(holdings(box), before)
    test.wait(1)
    world.region.object_quota = 1 << 16
    act(box)
    test.equal({ holdings(box), test.chat() }, { before + 1, {} })
  end)
end

test("mail is dropped when the quota is spent", function()
  local box = world.rez { scripts = { main = [[ default {
    touch(integer n) { llEmail((string)llGetKey() + "@lsl.secondlife.com", "s", ""); llGetNextEmail("", ""); }
    email(string time, string address, string subject, string body, integer left) { llOwnerSay("mail"); } } ]] } }
  act(box)
  test.wait(30)
  test.equal(test.chat(), { "mail" })
  world.region.object_quota = 1
  act(box)
  test.wait(30)
  test.equal(test.chat(), {})
end)

for _, case in ipairs {
  { "a listen", 'llListen(1, "a", "", "bc")' },
  { "a rule's values on a prim", "llSetPrimitiveParams([PRIM_MATERIAL, PRIM_MATERIAL_GLASS])" },
  { "a rule's values on each face", "llSetAlpha(0.5, ALL_SIDES)" },
  { "media", "llSetPrimMediaParams(0, [PRIM_MEDIA_AUTO_PLAY, TRUE])" },
  { "a request", "llRequestUsername(llGetOwner())" },
  { "an HTTP request", 'llHTTPRequest("http://lunatik.invalid/", [HTTP_METHOD, "PUT"], "body")' },
} do
  local what, statements = table.unpack(case)
  test(what .. " is taken within the reserve, and is a fault past it", function()
    world.http.fake("", 200)
    world.region.object_quota = 1
    act(object(statements))
    test.equal(test.chat(), {})
    act(object(statements, RESERVE))
    test.faults(REASON)
  end)
end

test("a spent quota still gives to people, but not to an NPC, nor what a script has made", function()
  local box = object [[key npc = osNpcCreate("a", "b", llGetPos(), ""); osMakeNotecard("made", "");
    llSleep(1);
    llGiveInventory(llGetOwner(), "card"); llGiveInventory(llGetOwner(), "made"); llGiveInventory(npc, "card")]]
  act(box)
  world.region.object_quota = 1
  test.wait(10)
  test.equal({ #world.owner.inventory, #test.chat() }, { 1, 2 })
end)

test("an object rezzes about 1,200 scripted prims, and as many again once they are gone", function()
  local box = object(("while (%s != NULL_KEY);"):format(rez "scripted"))
  local counts = {}
  for round = 1, 2 do
    act(box)
    test.said(REASON, 200)
    test.wait(1)
    counts[round] = #world.objects() - 1
    for _, made in ipairs(world.objects()) do
      if made ~= box then
        made:delete()
      end
    end
  end
  test.near(counts, { 1200, counts[1] }, 100)
end)
