local world, test, lsl, lunatik = require "world", require "test", require "lsl", require "lunatik"

local C = lsl.constants
local LISTENER = [[default {
  linkset_data(integer action, string name, string value) { llOwnerSay(llList2CSV([action, name, value])); }
  dataserver(key request, string answer) { llOwnerSay(answer); }
}]]

local function listening() return world.rez { scripts = { main = LISTENER }, notecards = { card = "é ab\n\nabb" } } end

test("only a real change of linkset data is announced", function()
  local box = listening()
  test.equal(test.eval(box, 'llLinksetDataWrite("a", "1")'), C.LINKSETDATA_OK)
  test.equal(test.eval(box, 'llLinksetDataWrite("a", "1")'), C.LINKSETDATA_NOUPDATE)
  test.equal(test.eval(box, 'llLinksetDataWrite("", "1")'), C.LINKSETDATA_ENOKEY)
  test.equal(test.eval(box, 'llLinksetDataWrite("a", "")'), C.LINKSETDATA_OK)
  test.equal(test.eval(box, 'llLinksetDataDelete("a")'), C.LINKSETDATA_NOTFOUND)
  test.run(box, "llLinksetDataReset();")
  test.equal(test.chat(), { "1, a, 1", "2, a, ", "0, , " })
end)

test("a protected pair needs its password, and costs 32 bytes more", function()
  local box = listening()
  box:write_data("a", "1", "pw")
  test.equal(test.eval(box, [=[[llLinksetDataRead("a"), llLinksetDataReadProtected("a", "pw"),
    llLinksetDataWrite("a", "2"), llLinksetDataDeleteProtected("a", "no"), llLinksetDataAvailable()]]=]),
    { "", "1", C.LINKSETDATA_EPROTECTED, C.LINKSETDATA_EPROTECTED, 131072 - 34 })
  test.equal(test.chat(), { "1, a, " })
end)

test("a full store refuses, and keeps what it has", function()
  local box = world.rez {}
  test.equal(box:write_data("a", ("x"):rep(131069)), C.LINKSETDATA_OK)
  test.equal(box:write_data("b", "1"), C.LINKSETDATA_OK)
  test.equal(box:write_data("b", "12"), C.LINKSETDATA_EMEMORY)
  test.equal(box.linkset_data.b, "1")
end)

test("keys stay in order as they come and go", function()
  local box = world.rez {}
  for _, changes in ipairs { 5, 20, 900, 20 } do
    for _ = 1, changes do
      box:write_data("k" .. math.random(400), math.random(3) > 1 and "v" or "")
    end
    local names = {}
    for name in pairs(box.linkset_data) do
      names[#names + 1] = name
    end
    table.sort(names)
    test.equal(test.eval(box, "llLinksetDataListKeys(0, 0)"), names)
  end
end)

test("patterns find and delete keys", function()
  local box = listening()
  test.run(box, [[llLinksetDataWrite("a2", "v"); llLinksetDataWrite("a1", "v"); llLinksetDataWrite("ba", "v");
    llLinksetDataWriteProtected("a3", "v", "pw");]])
  test.chat()
  test.equal(test.eval(box, [[llLinksetDataFindKeys("^a\\d$", 1, 1)]]), { "a2" })
  test.equal(test.eval(box, 'llLinksetDataDeleteFound("^a", "")'), { 2, 1 })
  test.equal(test.chat(), { "3, a1,a2, " })
  test.equal(test.eval(box, 'llLinksetDataCountFound("(")'), 0)
  test.said "llLinksetDataCountFound: bad pattern"
end)

test("a pattern neither backtracks nor grows without bound", function()
  test.equal(lunatik.grep("^(a+)+$", { ("a"):rep(200) .. "b", "aa" }), { "aa" })
  local found, problem = lunatik.grep("((a{100}){100}){100}", {})
  test.equal({ found, problem:match "^bad pattern" }, { nil, "bad pattern" })
end)

test("linking merges stores, and unlinking leaves the store with the root", function()
  local first, second = world.rez {}, world.rez {}
  first:write_data("both", "first")
  second:write_data("both", "second")
  second:write_data("own", "second")
  first:join(second)
  second:unlink()
  test.equal({ first.linkset_data, second.linkset_data }, { { both = "first", own = "second" }, {} })
end)

test("notecards are searched by pattern", function()
  local box = listening()
  test.equal(test.eval(box, 'llFindNotecardTextSync("card", "ab+", 0, 0, [])'), { 0, 2, 2, 2, 0, 3 })
  test.equal(test.eval(box, 'llFindNotecardTextSync("card", "b", 1, 1, [])'), { 2, 1, 1 })
  test.run(box, 'llFindNotecardTextCount("card", "b", []);')
  test.said "3"
end)

test("the key-value store answers in order, within its quota", function()
  local box = listening()
  world.region.key_value_quota = 6
  test.run(box, [[llCreateKeyValue("b", "1"); llCreateKeyValue("b", "2"); llUpdateKeyValue("b", "3", TRUE, "2");
    llUpdateKeyValue("a", "4", FALSE, ""); llCreateKeyValue("c", "55"); llKeysKeyValue(0, 9); llDataSizeKeyValue();
    llDeleteKeyValue("b"); llReadKeyValue("b"); llKeyCountKeyValue();]])
  test.wait(1)
  test.equal(test.chat(), { "1,1", "0,13", "0,15", "1,4", "0,11", "1,a,b", "1,4,6", "1,1", "0,14", "1,1" })
end)

test("a script that handles linkset_data in only one LSL state hears of it there", function()
  local box = world.rez { scripts = { main = [[
    default { link_message(integer link, integer n, string text, key id) { state hearing; } }
    state hearing { linkset_data(integer action, string name, string value) { llOwnerSay(value); } }]] } }
  box:write_data("a", "unheard")
  test.run(box, 'llMessageLinked(LINK_THIS, 0, "", "");')
  test.wait(1)
  box:write_data("a", "heard")
  test.wait(1)
  test.equal(test.chat(), { "heard" })
end)
