-- Scripts' limits on HTTP. Every request is answered by a fake or by a script, so none is sent.

local world, test = require "world", require "test"

local function rez(handlers)
  return world.rez { scripts = { main = "default { " .. handlers .. " }" } }
end

local function client()
  return rez [[
    touch_start(integer n) { }
    http_response(key id, integer status, list cut, string body) {
      llOwnerSay(llList2CSV([status, llStringLength(body)] + cut));
    }]]
end

---How many of so many requests are let through.
local function sent(prim, count, url)
  local before = #test.calls "llHTTPRequest"
  test.run(prim, ('integer n; while (n++ < %d) llHTTPRequest(%s, [HTTP_VERBOSE_THROTTLE, 0], "");')
    :format(count, url or '"http://a.invalid/"'))
  local calls, through = test.calls "llHTTPRequest", 0
  for index = before + 1, #calls do
    through = through + (calls[index].result == require("lsl").key() and 0 or 1)
  end
  return through
end

---The throttle that a request at `start` has helped to close opens so long after it.
local function opens_after(seconds, start, prim)
  test.wait(start + seconds - 0.2 - world.time())
  test.equal(sent(prim, 1), 0)
  test.wait(0.4)
  test.equal(sent(prim, 1), 1)
end

test("an object's requests", function()
  world.http.fake("", 200)
  local box = client()
  test.equal(sent(box, 26), 25)
  opens_after(20, world.http.requests[1].time, box)
end)

test("an owner's requests", function()
  world.http.fake("", 200)
  local through = 0
  for _ = 1, 41 do
    through = through + sent(client(), 25)
  end
  test.equal(through, 1000)
  opens_after(20, world.http.requests[1].time, client())
end)

test("server errors", function()
  world.http.fake("", 500)
  local box = rez [[touch_start(integer n) {
    llOwnerSay((string)(llHTTPRequest("http://a.invalid/", [HTTP_VERBOSE_THROTTLE, 0], "") != NULL_KEY));
  }]]
  local start, verdicts = world.time(), {}
  for _, time in ipairs { 0, 1, 2, 3, 4, 5, 59.8, 60.5 } do
    test.wait(math.max(0, start + time - world.time()))
    world.owner:touch(box)
    verdicts[#verdicts + 1] = test.said("").text
  end
  test.equal(table.concat(verdicts), "11111001")
end)

test("a URL counts as it is sent", function()
  world.http.fake("", 200)
  local url = '"http://a.invalid/%s" + llReplaceSubString("' .. ("e"):rep(2727) .. '", "e", "é", 0)'
  test.equal({ sent(client(), 1, url:format "12345"), sent(client(), 1, url:format "123456") }, { 1, 0 })
  test.equal(#world.http.requests[1].url, 16384)
  test.said "at most 16384 bytes"
end)

test("a response's body", function()
  world.http.fake("", function(request) return 200, ("x"):rep(request.url:match "%d+$") end)
  local box = client()
  for limit, parameters in pairs { [2048] = "", [16384] = "HTTP_BODY_MAXLENGTH, 16385" } do
    for bytes, cut in pairs { [limit] = "", [limit + 1] = ", 0, " .. limit } do
      test.run(box, ('llHTTPRequest("http://a.invalid/%d", [%s], "");'):format(bytes, parameters))
      test.equal(test.said("").text, "200, " .. limit .. cut)
    end
  end
end)

test("URLs in the region", function()
  for _ = 1, 15 do
    rez "state_entry() { integer n; while (n++ < 1000) { llRequestURL(); llSleep(0.03); } }"
  end
  test.wait(60)
  local last = rez [[
    state_entry() { llRequestURL(); }
    http_request(key k, string verdict, string url) { llOwnerSay(verdict); }]]
  test.said "URL_REQUEST_DENIED"
  local granted = 0
  for _, object in ipairs(world.objects()) do
    granted = granted + #object.urls
  end
  test.equal({ granted, test.eval(last, "llGetFreeURLs()") }, { 15000, 0 })
end)

test("unanswered requests for URLs", function()
  local box = rez [[
    state_entry() { integer n; while (n++ < 65) llRequestURL(); }
    http_request(key k, string verdict, string url) { llOwnerSay(verdict); }]]
  test.wait(1)
  test.equal({ #test.chat(), #box.urls }, { 64, 64 })
end)

test("what comes to a URL, and its answer", function()
  local box = rez [[
    state_entry() { llRequestURL(); }
    http_request(key id, string method, string body) {
      if (method != "POST") return;
      llOwnerSay(llList2CSV([llStringLength(body), llStringLength(llGetHTTPHeader(id, "a"))]));
      string answer = "x";
      while (llStringLength(answer) < 0x100000) answer += answer;
      llHTTPResponse(id, 200, answer + llGetHTTPHeader(id, "x-query-string"));
    }]]
  test.wait(1)
  for more = 0, 1 do
    local request = { body = ("x"):rep(2048 + more), headers = { a = ("x"):rep(255 + more) } }
    test.equal(#world.http.call(box.urls[1] .. "?" .. ("x"):rep(more), request).body, 1 << 20)
    test.equal(test.chat(), { "2048, 255" })
  end
end)
