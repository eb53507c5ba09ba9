-- `world.http`: the means to test scripts' HTTP without a network.

local _, members = ...
local functions = members.functions

---`wait_for` is how `call` waits, where the caller can.
local http = {}

---The newest comes last, and wins.
---@type { pattern: string, answer: world.HttpFake }[]
local fakes = members.fake_servers
---What takes the response to each call that is under way, by the call's number.
---@type table<integer, fun(response: world.HttpAnswer)>
local calls = {}

---Headers by name in lower case, as they would arrive.
---@param headers table<string, string>?
---@return table<string, string>
local function lowered(headers)
  local all = {}
  for name, value in pairs(headers or {}) do
    all[name:lower()] = tostring(value)
  end
  return all
end

---What http.rs calls.
members.mocks = {}

---@param url string
---@return integer?
function members.mocks.find(url)
  for index = #fakes, 1, -1 do
    if url:find(fakes[index].pattern) then
      return index
    end
  end
end

---@param index integer
---@param request world.HttpRequest
---@return integer? status
---@return string body
---@return string? content_type
function members.mocks.ask(index, request)
  local status, body, headers = fakes[index].answer(request)
  if status ~= nil and (math.type(status) ~= "integer" or type(body or "") ~= "string") then
    error("a fake must return an integer status and a string, or nothing", 0)
  end
  return status, body or "", lowered(headers)["content-type"]
end

---@param number integer
---@param response world.HttpAnswer
function members.mocks.take_response(number, response)
  local done = calls[number]
  calls[number] = nil
  return done and done(response)
end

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
  functions.use_mocks()
  table.insert(fakes, { pattern = pattern, answer = type(answer) == "function" and answer or fixed })
end

---From now on gives scripts URLs that need no network, or with `false` real ones again.
---@param are_fake boolean?
function http.fake_urls(are_fake)
  functions.fake_urls(are_fake ~= false)
end

---Makes a request to a script's URL. A test waits for the response; other glue gives `done`.
---@param url string
---@param options world.HttpCall?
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
  local number = functions.call_url(method, url, lowered(options.headers), options.body or "")
  calls[number] = done or function(answer) response = answer end
  return not done and http.wait_for(function() return response end) or nil
end

return setmetatable(http, {
  __index = function(_, field)
    return field == "requests" and functions.http_requests() or nil
  end,
})
