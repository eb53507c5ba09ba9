-- HTTP: requests that glue sends, and those that it serves.

local native, values, _, lunatik = ...

local error, next, pcall, setmetatable = error, next, pcall, setmetatable
local tointeger, tostring, type = math.tointeger, tostring, type
local expect = values.expect

---@type table<string, type>
local REQUEST_FIELDS = {
  url = "string",
  method = "string",
  headers = "table",
  body = "string",
  timeout = "number",
  max_bytes = "number",
  verify = "boolean",
}

---Begins a request. `done` gets the response, or nil, a reason and its kind.
---@param request string|lunatik.Fetch
---@param done fun(response: lunatik.Response?, reason: string?, kind: string?)
function lunatik.fetch(request, done)
  request = type(request) == "string" and { url = request } or request
  expect(request, "table", "the request")
  expect(done, "function", "the callback")
  local checked = { method = "GET", body = "", verify = true }
  for field, value in next, request do
    expect(value, REQUEST_FIELDS[field] or error("a request has no field " .. tostring(field), 2), "the " .. field)
    checked[field] = value
  end
  expect(checked.url, "string", "the url")
  if not tointeger(checked.max_bytes or 0) then
    error("the max_bytes: a whole number expected", 2)
  end
  return values.check(native.fetch(checked, done))
end

---It holds its server's number at index 1, and its own at 2.
local Request = { __name = "lunatik.request", __index = {} }

---@param request lunatik.Request
---@param status integer
---@param body string?
---@param headers table<string, string|string[]>?
---@return boolean was_waiting
function Request.__index.respond(request, status, body, headers)
  values.expect_self(request, Request, "request:respond(status, body)")
  if type(status) ~= "number" or not tointeger(status) then
    error("the status: an integer expected", 2)
  end
  expect(body or "", "string", "the body")
  expect(headers or {}, "table", "the headers")
  return values.check(native.respond(request[1], request[2], status, body or "", headers or nil))
end

---@param server integer
---@param serial integer
local function dispatch(server, serial)
  local request = native.take_request(server, serial)
  if request then
    request[1], request[2] = server, serial
    local is_handled, problem = pcall(native.handler_of(server), setmetatable(request, Request))
    if not is_handled then
      native.respond(server, serial, 500, "Internal Server Error")
      error(problem, 0)
    end
  end
end

---It holds its number at index 1.
local Server = { __name = "lunatik.server", __index = {} }
Server.__index.close = values.method(Server, "server:close()", native.close_server)

---Takes requests at a new URL, until the server is closed or its file is loaded again.
---@param handler fun(request: lunatik.Request)
---@return lunatik.Server
function lunatik.serve(handler)
  expect(handler, "function", "the handler")
  local server, problem = native.serve(handler, dispatch)
  return setmetatable(server or error(problem, 2), Server)
end
