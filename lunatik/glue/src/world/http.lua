-- `world.http`: HTTP for scripts, and the means to test them without a network.

local common = require "world.http.common"
local inbound, outbound = require "world.http.inbound", require "world.http.outbound"

---@class world.Http
---@field requests world.HttpRequest[] the last thousand that scripts have sent, oldest first
---@field wait_for (fun(condition: fun(): any): any)? how `call` waits, where the caller can
local http = { requests = outbound.requests }

---Answers requests whose URL matches, in place of the network and of earlier fakes.
---A function that returns nothing stands for a server that never answers.
---@param pattern string a Lua pattern
---@param answer world.HttpFake|integer a function, or a status
---@param body string?
---@param headers table<string, string>?
function http.fake(pattern, answer, body, headers)
  if type(pattern) ~= "string" or type(answer) ~= "function" and math.type(answer) ~= "integer" then
    error("world.http.fake takes a pattern, and a function or a status and a body", 2)
  end
  local function fixed()
    return answer, body, headers
  end
  table.insert(outbound.fakes, { pattern = pattern, answer = type(answer) == "function" and answer or fixed })
end

---From now on gives scripts URLs that need no network, or with `false` real ones again.
---@param are_fake boolean?
function http.fake_urls(are_fake)
  inbound.has_fake_urls = are_fake ~= false
end

---@alias world.HttpAnswer { status: integer, body: string, headers: table<string, string> }

---Makes a request to a script's URL. A test waits for the response; other glue gives `done`.
---@param url string
---@param options { method: string?, body: string?, headers: table<string, string>? }?
---@param done fun(response: world.HttpAnswer)?
---@return world.HttpAnswer?
function http.call(url, options, done)
  if type(url) ~= "string" then
    error("world.http.call takes a URL, got " .. type(url), 2)
  elseif not done and not http.wait_for then
    error("outside a test, world.http.call takes a function for the response", 2)
  end
  options = options or {}
  local response
  local method = options.method or options.body and "POST" or "GET"
  local request = { url = url, method = method, body = options.body or "", headers = options.headers }
  inbound.call(request, function(status, body, headers)
    response = { status = status, body = body, headers = headers }
    if done then
      common.after(0, function() done(response) end)
    end
  end)
  return not done and http.wait_for(function() return response end) or nil
end

return http
