-- llHTTPRequest. A request goes to the first of these that takes it: a fake, a URL of this world, the network.

local lsl, lunatik = require "lsl", require "lunatik"
local agenda, chat, library = require "world.agenda", require "world.chat", require "world.library"
local arrays, model, space = require "world.arrays", require "world.model", require "world.space"
local common, inbound = require "world.http.common", require "world.http.inbound"
local parameters, settings = require "world.http.options", require "world.region.settings"

---@class world.HttpRequest
---@field key lsl.Key what llHTTPRequest returned
---@field method string
---@field url string
---@field headers table<string, string> by name in lower case
---@field body string
---@field prim lsl.Key
---@field script string
---@field time number

---@alias world.HttpFake fun(request: world.HttpRequest): integer?, string?, table<string, string>?

local outbound = {}

---The newest comes last, and wins.
---@type { pattern: string, answer: world.HttpFake }[]
outbound.fakes = {}
---@type world.HttpRequest[]
outbound.requests = {}

local MOST_LISTED, LISTED_BYTES = 1000, 4 << 20
local TIMEOUT, URL_BYTES = 60, 16384
---What a request takes beside its URL and body.
local REQUEST_BYTES = 8192
local NO_ANSWER, UNSUPPORTED, THROTTLED, INVALID = 499, 415, 420, 470
local MOST_BODY_BYTES = { lso = 4096, mono = 16384 }
---A byte of UTF-8 may come from this many bytes of another charset.
local WIDEST_CHARACTER = 4

---@alias world.Throttle { most: integer, seconds: number, reason: string }

local PER_OBJECT = { most = 25, seconds = 20, reason = "an object may make 25 requests in 20 seconds" }
local PER_OWNER = { most = 1000, seconds = 20, reason = "an owner's objects may make 1000 requests in 20 seconds" }
local ERRORS = { most = 5, seconds = 60, reason = "the script has had 5 server errors in 60 seconds" }

---@param times table? the last so many, in a ring
---@param throttle world.Throttle
---@return string? reason
local function exceeded(times, throttle)
  local oldest = times and times[times.count % throttle.most + 1]
  return oldest and agenda.now() - oldest < throttle.seconds and throttle.reason or nil
end

---@param times table?
---@param throttle world.Throttle
---@return table times
local function counted(times, throttle)
  times = times or { count = 0 }
  times[times.count % throttle.most + 1], times.count = agenda.now(), times.count + 1
  return times
end

-- They were timed by another world's clock.
model.on("arrive", function(_, own) own.http_errors = nil end)

---@param prim world.PrimData
---@param options world.HttpOptions
---@return table<string, string>
local function headers_for(prim, options)
  local headers, region, object = options.headers, model.data.region, prim.object
  local position, turn, owner = space.position(prim), space.rotation(prim), model.data.avatars[object.owner]
  local velocity, corner = object.velocity or model.ZERO_VECTOR, settings.vector "corner"
  for name, value in pairs {
    shard = region.shard or "Production",
    region = ("%s (%.0f, %.0f)"):format(region.name, corner.x, corner.y),
    ["owner-name"] = owner and owner.name or "",
    ["owner-key"] = object.owner.text,
    ["object-name"] = prim.name,
    ["object-key"] = prim.key.text,
    ["local-position"] = ("(%f, %f, %f)"):format(position.x, position.y, position.z),
    ["local-rotation"] = ("(%f, %f, %f, %f)"):format(turn.x, turn.y, turn.z, turn.s),
    ["local-velocity"] = ("(%f, %f, %f)"):format(velocity.x, velocity.y, velocity.z),
  } do
    headers["x-secondlife-" .. name] = model.cut(value, 255):gsub("[\0-\31\127]", "?")
  end
  local agent = ("Second-Life-LSL/%s (Lunatik)"):format(lunatik.version)
  headers["user-agent"] = options.agent and agent .. " " .. options.agent or agent
  headers["content-type"] = headers["content-type"] or "text/plain;charset=utf-8"
  headers["accept"], headers["accept-charset"] = table.concat(options.accepted, ", "), "utf-8;q=1.0, *;q=0.5"
  headers["pragma"] = headers["pragma"] or options.no_cache and "no-cache" or nil
  return headers
end

local listed_bytes = 0

---@param request world.HttpRequest
local function list(request)
  local requests = outbound.requests
  listed_bytes = (requests[1] and listed_bytes or 0) + #request.url + #request.body
  while requests[1] and (#requests >= MOST_LISTED or listed_bytes > LISTED_BYTES) do
    local oldest = table.remove(requests, 1)
    listed_bytes = listed_bytes - #oldest.url - #oldest.body
  end
  requests[#requests + 1] = request
  lunatik.emit("world.http", request)
end

---A failure's body, for a script that has asked for extended errors (RFC 9457).
---@param status integer
---@param title string
---@param detail string
---@return string
local function problem_report(status, title, detail)
  detail = detail:gsub('[\0-\31"\\]', function(char) return ("\\u%04x"):format(char:byte()) end)
  return ('{"type":"about:blank","title":"%s","status":%d,"detail":"%s"}'):format(title, status, detail)
end

---Notes a request that a restore would leave with no response: for the state, and for the script if it goes alone.
---@param script lsl.Script
---@return lsl.Key request
local function begin(script)
  local key, prim, own = model.new_key(), model.place(script)
  own.requests = own.requests or {}
  model.part("http_requests")[key.text], own.requests[key.text] = { prim = prim.key, script = script }, true
  return key
end

---@param key lsl.Key
---@param ... lsl.Value
local function post_response(key, ...)
  local under_way = model.part("http_requests")
  local request = under_way[key.text]
  local own = request.script.store.world
  under_way[key.text] = nil
  if own and own.requests then
    own.requests[key.text] = nil
  end
  if model.prim(request.prim) then
    model.post_prim(model.prim(request.prim), "http_response", key, ...)
  end
end

model.on("rebuild", function()
  for _, key in ipairs(arrays.sorted_keys(model.part("http_requests"))) do
    common.after(model.TICK, function() post_response(lsl.key(key), NO_ANSWER, {}, "") end)
  end
end)

model.on("arrive", function(script, own)
  for key in pairs(own.requests or {}) do
    agenda.after(model.TICK, "post", script, "http_response", lsl.key(key), NO_ANSWER, {}, "")
  end
  own.requests = nil
end)

---The functions that end a request: with a response, and with none.
---@param script lsl.Script
---@param request world.HttpRequest
---@param options world.HttpOptions
---@return fun(response: lunatik.Response) answer
---@return fun(reason: string) fail
local function endings(script, request, options)
  local key, origin = request.key, request.url:match("^[^/]*//([^/?#]*)"):gsub("^.*@", "")
  local function answer(response)
    local status, text, metadata = response.status, common.fit(response.text, options.body_bytes), {}
    if status >= 500 and script.loaded then
      local own = model.own(script)
      own.http_errors = counted(own.http_errors, ERRORS)
    end
    if not parameters.accepts(options, response.headers["content-type"]) then
      status, text = UNSUPPORTED, "Unsupported or unknown Content-Type."
      text = options.has_extended_errors and problem_report(status, "Unsupported media type", text) or text
    elseif response.truncated or #text < #response.text then
      metadata = { lsl.constants.HTTP_BODY_TRUNCATED, #text }
    end
    post_response(key, status, metadata, text)
  end
  local function fail(reason)
    if script.loaded then
      script:warn(("llHTTPRequest to %s failed: %s"):format(model.cut(origin, 255), reason))
    end
    -- The reason is the operator's: it could tell a script which private names exist.
    local report = options.has_extended_errors and problem_report(NO_ANSWER, "No answer", "The request failed.")
    post_response(key, NO_ANSWER, {}, report or "")
  end
  return answer, fail
end

---@param url string
---@return world.HttpFake?
local function fake_for(url)
  for index = #outbound.fakes, 1, -1 do
    if url:find(outbound.fakes[index].pattern) then
      return outbound.fakes[index].answer
    end
  end
end

---@param fake world.HttpFake
---@param request world.HttpRequest
---@param answer fun(response: table)
---@param fail fun(reason: string)
local function ask_fake(fake, request, answer, fail)
  local status, body, headers = fake(request)
  if status == nil then
    common.after(request.time + TIMEOUT - agenda.now(), function() fail "no full answer came in time" end)
  elseif math.type(status) ~= "integer" or type(body or "") ~= "string" then
    error("a fake must return an integer status and a string, or nothing", 0)
  else
    answer { status = status, text = body or "", headers = common.lowered(headers) }
  end
end

local fetch = lunatik.bind(function(request, done) return pcall(lunatik.fetch, request, done) end)

---@param script lsl.Script
---@param request world.HttpRequest
---@param options world.HttpOptions
local function send(script, request, options)
  local fake, answer, fail = fake_for(request.url), endings(script, request, options)
  if fake then
    common.after(model.TICK, function() ask_fake(fake, request, answer, fail) end)
  elseif inbound.is_ours(request.url) then
    common.after(model.TICK, function()
      inbound.call(request, function(status, body, headers)
        answer { status = status, text = body, headers = headers }
      end)
    end)
  else
    local is_sent, problem = fetch({
      url = request.url,
      method = request.method,
      headers = request.headers,
      body = request.body,
      timeout = TIMEOUT,
      max_bytes = (options.body_bytes + 1) * WIDEST_CHARACTER,
      verify = options.verify,
    }, common.perishable(function(response, reason)
      return (response and answer or fail)(response or reason)
    end))
    if not is_sent then
      common.after(model.TICK, function() fail(problem) end)
    end
  end
end

---Turns a request down before it is sent.
---@param script lsl.Script
---@param options world.HttpOptions
---@param status integer
---@param reason string
---@return lsl.Key
local function decline(script, options, status, reason)
  if options.has_extended_errors then
    agenda.lend(script, 1024)
    local key = begin(script)
    local report = problem_report(status, status == THROTTLED and "Throttled" or "Invalid request", reason)
    common.after(model.TICK, function() post_response(key, status, {}, report) end)
    return key
  elseif status ~= THROTTLED or options.is_verbose then
    chat.complain(script, "llHTTPRequest: " .. reason)
  end
  return model.NULL_KEY
end

---@param char string
---@return string
local function escaped(char)
  return ("%%%02X"):format(char:byte())
end

library.define("modelled", {
  llHTTPRequest = function(script, url, list_of_parameters, body)
    if url:find("[\0- \127]") then
      error("the URL holds a space or a control character; escape it with llEscapeURL", 0)
    end
    local options, problem = parameters.read(list_of_parameters)
    local scheme, rest = url:match("^(%a+)(://[^/?#].*)$")
    scheme = scheme and scheme:lower()
    if problem or scheme ~= "http" and scheme ~= "https" then
      return decline(script, options, INVALID, problem or "the URL must begin with http:// or https:// and a host")
    end
    url = scheme .. rest:sub(1, URL_BYTES):gsub('["<>\\^`{|}\128-\255]', escaped)
    if #url > URL_BYTES then
      return decline(script, options, INVALID, ("the URL may have at most %d bytes once escaped"):format(URL_BYTES))
    end

    local prim, own = model.place(script)
    local object, owners = prim.object, model.part("http_owners")
    local reason = exceeded(object.http_times, PER_OBJECT)
      or exceeded(owners[object.owner], PER_OWNER)
      or exceeded(own.http_errors, ERRORS)
    if reason then
      return decline(script, options, THROTTLED, reason)
    end
    agenda.lend(script, REQUEST_BYTES + #url + #body)
    object.http_times = counted(object.http_times, PER_OBJECT)
    owners[object.owner] = counted(owners[object.owner], PER_OWNER)

    options.body_bytes = math.min(options.body_bytes, MOST_BODY_BYTES[script.dialect])
    local request = {
      key = begin(script),
      method = options.method,
      url = url,
      headers = headers_for(prim, options),
      body = options.method ~= "GET" and options.method ~= "HEAD" and body or "",
      prim = prim.key,
      script = own.name,
      time = agenda.now(),
    }
    list(request)
    send(script, request, options)
    return request.key
  end,
})

return outbound
