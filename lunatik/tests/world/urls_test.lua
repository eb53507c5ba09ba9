-- Whose URLs a script has, and what it can read of a request. Every URL here is a fake.

local world, test, lsl, lunatik = require "world", require "test", require "lsl", require "lunatik"

local SERVER = [[
  key waiting;
  default {
    state_entry() { llRequestURL(); }
    http_request(key id, string method, string body) {
      if (method == URL_REQUEST_DENIED) llOwnerSay("denied");
      else if (body == "later") { waiting = id; llSetTimerEvent(1); }
      else llHTTPResponse(id, 200, llGetHTTPHeader(id, "x-query-string"));
    }
    timer() { llHTTPResponse(waiting, 200, "[" + llGetHTTPHeader(waiting, "x-remote-ip") + "]"); }
  }]]
local CLIENT = [[default {
  http_response(key id, integer status, list cut, string body) { llOwnerSay((string)status + " " + body); }
}]]

local function server(worn)
  local box = world.rez { scripts = { main = SERVER }, worn = worn }
  test.wait(1)
  return box, box.urls[1]
end

local function get(prim, url)
  test.run(prim, ('llHTTPRequest("%s", [], "");'):format(url))
end

test("attachments share their wearer's 38 URLs, and leave the region's alone", function()
  local hat = server(true)
  test.equal({ test.eval(hat, "llGetFreeURLs()"), test.eval(world.rez {}, "llGetFreeURLs()") }, { 37, 15000 })
  for _ = 1, 37 do
    world.builtins.llRequestURL(hat:script "main")
  end
  test.equal({ #hat.urls, #server(true).urls }, { 38, 0 })
  test.said "denied"
end)

test("a teleport ends the URLs of what the avatar wears", function()
  local _, worn = server(true)
  local _, standing = server()
  world.owner:teleport { 10, 10, 30 }
  test.equal({ world.http.call(worn).status, world.http.call(standing).status }, { 404, 200 })
end)

test("taking an object ends its URLs", function()
  local box, url = server()
  box:take()
  test.equal(world.http.call(url).status, 404)
end)

test("a request can be answered outside http_request, but its headers cannot be read there", function()
  local _, url = server()
  test.equal(world.http.call(url, { body = "later" }).body, "[]")
end)

test("a script's query needs a slash before it", function()
  local _, url = server()
  local box = world.rez { scripts = { main = CLIENT } }
  get(box, url .. "/?a=1")
  test.said "200 a=1"
  get(box, url .. "?a=1")
  test.said "500 "
end)

test("a response outlasts the script that asked, and the request is signalled", function()
  local box, signalled = world.rez { scripts = { main = CLIENT, asker = CLIENT } }, nil
  world.http.fake("", 200, "late")
  lunatik.on("world.http", function(request) signalled = request end)
  world.builtins.llHTTPRequest(box:script "asker", "http://a.invalid/", {}, "")
  box:remove "asker"
  test.wait(1)
  test.equal({ test.chat(), signalled.script, signalled.prim }, { { "200 late" }, "asker", box.key })
  test.equal(signalled.key ~= lsl.key(), true)
end)
