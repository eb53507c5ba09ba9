local world, test = require "world", require "test"

-- Every request here is answered by a fake or by a script, so none is sent.

local CLIENT = [[
  default {
    http_response(key id, integer status, list metadata, string body) {
      llOwnerSay(llDumpList2String([status, llList2CSV(metadata), body], "|"));
    }
  }]]

local function client(name)
  return world.rez { name = name or "Client", scripts = { main = CLIENT } }
end

local function request(prim, parameters, url)
  return test.eval(prim, ('llHTTPRequest("%s", [%s], "sent")'):format(url or "http://localhost/a", parameters or ""))
end

local function heard()
  test.wait(1)
  return test.chat()
end

local NULL_KEY = require("lsl").key()

test("a response goes to every script of the prim, and the request says who sent it", function()
  local box = world.rez { name = "Box", position = { 1, 2, 3 }, scripts = { a = CLIENT, b = CLIENT } }
  client "Bystander"
  world.http.fake("", 500)
  world.http.fake("/a$", function(sent) return 201, sent.method .. " " .. sent.body end)
  local key = request(box, [[HTTP_METHOD, "PUT", HTTP_MIMETYPE, "application/json", HTTP_CUSTOM_HEADER, "X-A", "1",
    HTTP_PRAGMA_NO_CACHE, FALSE, HTTP_USER_AGENT, "Till/2"]])
  test.equal(heard(), { "201||PUT sent", "201||PUT sent" })
  local sent = world.http.requests[1]
  local headers = sent.headers
  test.equal({ sent.key, headers["content-type"], headers["x-a"], headers.pragma }, { key, "application/json", "1" })
  test.equal(headers["user-agent"]:match("%S+$"), "Till/2")
  test.equal(headers["x-secondlife-object-key"], box.key.text)
  test.equal(headers["x-secondlife-owner-name"], world.owner.name)
  test.equal(headers["x-secondlife-local-position"], "(1.000000, 2.000000, 3.000000)")
end)

test("a body is cut between characters, and the metadata says where", function()
  local box = client()
  world.http.fake("", 200, ("é"):rep(9000))
  request(box, "HTTP_BODY_MAXLENGTH, 5")
  test.equal(heard(), { "200|0, 4|éé" })
  request(box)
  test.said "200|0, 2048|"
  request(box, "HTTP_BODY_MAXLENGTH, 99999")
  test.said "200|0, 16384|"
end)

test("a type that was not accepted is 415", function()
  local box = client()
  world.http.fake("", 200, "dots", { ["Content-Type"] = "image/png" })
  request(box)
  request(box, 'HTTP_ACCEPT, "image/*"')
  test.equal(heard(), { "415||Unsupported or unknown Content-Type.", "200||dots" })
end)

test("silence is 499 after a minute", function()
  world.http.fake("", function() end)
  request(client())
  test.wait(58)
  test.equal(heard(), {})
  test.wait(1)
  test.equal(heard(), { "499||" })
end)

test("no text adds a header line or sets a reserved one", function()
  local box = client()
  world.http.fake("", 200)
  for _, parameters in ipairs {
    [[HTTP_CUSTOM_HEADER, "A", "1\nHost: b"]],
    [[HTTP_CUSTOM_HEADER, "A: 1", "2"]],
    [[HTTP_CUSTOM_HEADER, "HOST", "b"]],
    [[HTTP_CUSTOM_HEADER, "Content-Length", "0"]],
    [[HTTP_CUSTOM_HEADER, "X-SecondLife-Owner-Key", "b"]],
    [[HTTP_CUSTOM_HEADER, "X_SecondLife_Owner_Key", "b"]],
    [[HTTP_MIMETYPE, "text/plain;\nA: 1"]],
    [[HTTP_USER_AGENT, "a" + llChar(13) + "A: 1"]],
    [[HTTP_ACCEPT, "text/plain\n"]],
    [[HTTP_METHOD, "GET /b"]],
    [[HTTP_METHOD, <1, 2, 3>]],
    [[HTTP_METHOD]],
    [[99, 1]],
  } do
    test.equal(request(box, parameters), NULL_KEY, parameters)
    test.said "llHTTPRequest: "
  end
  test.equal(request(box, "", "file:///a"), NULL_KEY)
  test.equal(world.http.requests, {})
  request(client "A\r\nB: 1")
  test.equal(world.http.requests[1].headers["x-secondlife-object-name"]:find("%c"), nil)
end)

test("a space in the URL is a run-time error", function()
  world.rez { scripts = { main = 'default { state_entry() { llHTTPRequest("http://localhost/a b", [], ""); } }' } }
  test.faults "llEscapeURL"
end)

local function flooder(count)
  local code = [[default { touch_start(integer n) {
    integer sent;
    for (n = 0; n < %d; ++n) if (llHTTPRequest("http://localhost/", [HTTP_VERBOSE_THROTTLE, 0], "")) ++sent;
    llOwnerSay((string)sent);
  } }]]
  return world.rez { scripts = { main = code:format(count) } }
end

local function flood(prim)
  world.owner:touch(prim)
  return tonumber(heard()[1])
end

test("an object makes 25 requests in 20 seconds", function()
  world.http.fake("", 200)
  local box = flooder(30)
  test.equal(flood(box), 25)
  test.wait(17)
  test.equal(flood(box), 0)
  test.wait(2)
  test.equal(flood(box), 25)
end)

test("an owner makes 1000", function()
  world.http.fake("", 200)
  for _ = 1, 40 do
    world.owner:touch(flooder(25))
  end
  test.equal(#heard(), 40)
  test.equal(flood(flooder(1)), 0)
end)

test("five server errors silence a script for a minute", function()
  world.http.fake("", 503)
  local box = flooder(5)
  test.equal({ flood(box), flood(box) }, { 5, 0 })
  test.wait(60)
  test.equal(flood(box), 5)
end)

test("extended errors come as responses", function()
  request(client(), 'HTTP_METHOD, "BREW", HTTP_EXTENDED_ERROR, TRUE')
  test.said '470||{"type":"about:blank","title":"Invalid request","status":470,"detail":"HTTP_METHOD must'
end)

local SERVER = [[
  string url;
  default {
    state_entry() { llRequestURL(); }
    touch_start(integer n) { llReleaseURL(url); }
    http_request(key id, string method, string body) {
      if (method == URL_REQUEST_GRANTED) url = body;
      else if (method == URL_REQUEST_DENIED) llOwnerSay("denied");
      else if (body == "reset") llResetScript();
      else if (body != "ignore") {
        llSetContentType(id, CONTENT_TYPE_JSON);
        llHTTPResponse(id, 202, llDumpList2String([method, llStringLength(body), llGetHTTPHeader(id, "x-path-info"),
          llGetHTTPHeader(id, "x-query-string"), llStringLength(llGetHTTPHeader(id, "x-secondlife-object-name")),
          llGetHTTPHeader(id, "x-script-url") == url], "|"));
      }
    }
  }]]

local function server()
  local box = world.rez { scripts = { main = SERVER } }
  test.wait(1)
  return box, box.urls[1]
end

test("a URL takes requests, with bodies and headers cut", function()
  local _, url = server()
  local headers = { ["X-SecondLife-Object-Name"] = ("n"):rep(300) }
  test.equal(world.http.call(url .. "/a/b?c=d", { body = ("x"):rep(3000), headers = headers }),
    { status = 202, body = "POST|2048|/a/b|c=d|255|1", headers = { ["content-type"] = "application/json" } })
  test.equal(world.http.call(url, { method = "URL_REQUEST_GRANTED" }).status, 405)
  test.equal(world.http.call(url .. "x").status, 404)
end)

test("one script reaches another's URL", function()
  local _, url = server()
  request(client "Four", "", url .. "/p")
  test.equal(heard(), { "202||GET|0|/p||4|1" })
end)

test("64 requests wait, each for 25 seconds", function()
  local _, url = server()
  local statuses, started = {}, world.time()
  for _ = 1, 64 do
    world.http.call(url, { body = "ignore" }, function(response) table.insert(statuses, response.status) end)
    test.wait(0.01)
  end
  test.equal(world.http.call(url).status, 503)
  test.wait(24 - (world.time() - started))
  test.equal(statuses, {})
  test.wait(2)
  test.equal({ #statuses, statuses[64], world.http.call(url).status }, { 64, 504, 202 })
end)

test("a URL lapses when it is released, and on reset and deletion", function()
  world.region.max_urls = 1
  local box, url = server()
  test.equal(test.eval(box, "llGetFreeURLs()"), 0)
  server()
  test.said "denied"
  test.equal(world.http.call(url, { body = "reset" }).status, 503)
  test.equal(world.http.call(url).status, 404)
  test.wait(1)
  url = box.urls[1]
  test.equal(world.http.call(url).status, 202)
  world.owner:touch(box)
  test.equal(world.http.call(url).status, 404)
  box, url = server()
  box:delete()
  test.equal({ world.http.call(url).status, test.eval(client(), "llGetFreeURLs()") }, { 404, 1 })
end)
