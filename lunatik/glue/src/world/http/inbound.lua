-- Scripts' URLs, and the requests that come to them from the network, from tests and from other scripts.

local lsl, lunatik = require "lsl", require "lunatik"
local agenda, arrays, common = require "world.agenda", require "world.arrays", require "world.http.common"
local handles, library, model = require "world.handles", require "world.library", require "world.model"
local quota = require "world.quota"

local C = lsl.constants

---@alias world.HttpReply fun(status: integer, body: string, headers: table<string, string>)

---@class world.Url
---@field text string
---@field script lsl.Script
---@field account world.Account
---@field server lunatik.Server? unless it is a fake

---@class world.Visit a request that waits for its answer
---@field key lsl.Key
---@field url world.Url
---@field headers table<string, string>
---@field reply world.HttpReply
---@field timer lunatik.Timer
---@field content_type string?

local inbound = { has_fake_urls = false }

local MOST_URLS, MOST_PENDING, HEADER_BYTES, TIME_TO_ANSWER = 15000, 64, 255, 25
local RESPONSE_BYTES, MOST_URLS_EACH = 1 << 20, 1000
---No name under .invalid can exist.
local FAKE_HOST = "lunatik.invalid"
---Any other could pass for URL_REQUEST_GRANTED.
local METHODS = { GET = true, HEAD = true, POST = true, PUT = true, PATCH = true, DELETE = true, OPTIONS = true }
local REASONS = {
  [404] = "Not Found",
  [405] = "Method Not Allowed",
  [503] = "Service Unavailable",
  [504] = "Gateway Timeout",
}
local CONTENT_TYPES = {
  [C.CONTENT_TYPE_TEXT] = "text/plain; charset=utf-8",
  [C.CONTENT_TYPE_HTML] = "text/html; charset=utf-8",
  [C.CONTENT_TYPE_XML] = "application/xml",
  [C.CONTENT_TYPE_XHTML] = "application/xhtml+xml",
  [C.CONTENT_TYPE_ATOM] = "application/atom+xml",
  [C.CONTENT_TYPE_JSON] = "application/json",
  [C.CONTENT_TYPE_LLSD] = "application/llsd+xml",
  [C.CONTENT_TYPE_FORM] = "application/x-www-form-urlencoded",
  [C.CONTENT_TYPE_RSS] = "application/rss+xml",
}
local NONE = {}

---@type table<string, world.Url>
local urls, url_count = {}, 0
---How many of them each account has. URLs are not saved, so they are not charged to it.
---@type table<world.Account, integer>
local counts = {}
---What each script that has asked for a URL holds, oldest first.
---@type table<lsl.Script, { urls: world.Url[], visits: world.Visit[], unanswered: integer }>
local holdings = {}

---@return integer
local function free_urls()
  return math.max(0, math.min(model.data.region.max_urls or MOST_URLS, MOST_URLS) - url_count)
end

---@param reply world.HttpReply
---@param status integer
local function refuse(reply, status)
  reply(status, REASONS[status], { ["content-type"] = CONTENT_TYPES[C.CONTENT_TYPE_TEXT] })
end

---@param visit world.Visit
---@return world.HttpReply
local function finish(visit)
  visit.timer:cancel()
  arrays.delete(holdings[visit.url.script].visits, visit)
  return visit.reply
end

---@param url world.Url
---@param request { method: string, path: string, query: string, headers: table, text: string, address: string }
---@param reply world.HttpReply
local function receive(url, request, reply)
  local visits, key = holdings[url.script].visits, model.new_key()
  if not METHODS[request.method] then
    return refuse(reply, 405)
  elseif #visits == MOST_PENDING then
    return refuse(reply, 503)
  end
  local headers = request.headers
  headers["x-script-url"], headers["x-remote-ip"] = url.text, request.address
  headers["x-path-info"], headers["x-query-string"] =
    model.cut(request.path, HEADER_BYTES), model.cut(request.query, HEADER_BYTES)
  if not model.post(url.script, "http_request", key, request.method, common.fit(request.text, common.BODY_BYTES)) then
    return refuse(reply, 503)
  end
  local visit = { key = key, url = url, headers = headers, reply = reply }
  visit.timer = common.after(TIME_TO_ANSWER, function() refuse(finish(visit), 504) end)
  visits[#visits + 1] = visit
end

---@param text string
---@return world.Url?
---@return string path
---@return string query
local function locate(text)
  local path, query = text:match("^([^?#]*)%??([^#]*)")
  local _, last = path:find("/cap/[%x-]+")
  return last and urls[path:sub(1, last)], path:sub((last or 0) + 1), query
end

---Whether a request to that URL is answered without the network.
---@param text string
---@return boolean
function inbound.is_ours(text)
  return locate(text) ~= nil or text:match("^https?://([^/]*)") == FAKE_HOST
end

---Makes a request from within this world.
---@param request { url: string, method: string, body: string, headers: table<string, string>? }
---@param reply world.HttpReply
function inbound.call(request, reply)
  local url, path, query = locate(request.url)
  if not url or path:find("^[^/]") then
    return refuse(reply, 404)
  end
  local arrived = { method = request.method, path = path, query = query, text = request.body, address = "127.0.0.1" }
  arrived.headers = common.lowered(request.headers)
  receive(url, arrived, reply)
end

---@type fun(url: world.Url): boolean, lunatik.Server|string
local serve = lunatik.bind(function(url)
  return pcall(lunatik.serve, function(request)
    -- Scripts trust these to come from a region.
    for name in pairs(request.headers) do
      if name:find("^x%-secondlife") then
        request.headers[name] = nil
      end
    end
    receive(url, request, function(...) request:respond(...) end)
  end)
end)

---@param url world.Url
local function close(url)
  urls[url.text], url_count = nil, url_count - 1
  counts[url.account] = counts[url.account] > 1 and counts[url.account] - 1 or nil
  if url.server then
    url.server:close()
  end
end

---@param script lsl.Script
local function release_all(script)
  local held = holdings[script]
  if held then
    for _, visit in ipairs(arrays.copy(held.visits)) do
      refuse(finish(visit), 503)
    end
    for _, url in ipairs(held.urls) do
      close(url)
    end
    holdings[script] = nil
  end
end

model.on("clear", function(script, _, why)
  if why ~= "state" then
    release_all(script)
  end
end)

model.on("leave", function(object)
  for _, prim in ipairs(next(holdings) and object.prims or NONE) do
    for _, script in ipairs(prim.scripts) do
      release_all(script)
    end
  end
end)

model.on("rebuild", function()
  for _, url in pairs(urls) do
    close(url)
  end
  holdings = {}
end)

---@param script lsl.Script
---@param is_secure boolean
---@return world.Url?
---@return string? reason
local function open(script, is_secure)
  local url = { script = script, account = quota.account((model.place(script))) }
  if free_urls() == 0 then
    return nil, "the region has no free URL"
  elseif counts[url.account] == MOST_URLS_EACH then
    return nil, ("the object and those that it has rezzed have %d URLs, which is the most"):format(MOST_URLS_EACH)
  elseif inbound.has_fake_urls then
    url.text = ("%s://%s/cap/%s"):format(is_secure and "https" or "http", FAKE_HOST, model.new_key().text)
  else
    local is_open, server = serve(url)
    if not is_open then
      return nil, server
    elseif is_secure and not server.secure then
      server:close()
      return nil, "a secure URL needs a proxy for TLS, named by --public-url https://..."
    end
    url.text, url.server = server.url, server
  end
  urls[url.text], url_count = url, url_count + 1
  counts[url.account] = (counts[url.account] or 0) + 1
  table.insert(holdings[script].urls, url)
  return url
end

---@param name string
---@param is_secure boolean
---@return function
local function requesting(name, is_secure)
  return function(script)
    local key, held = model.new_key(), holdings[script] or { urls = {}, visits = {}, unanswered = 0 }
    holdings[script] = held
    -- The script's queue could not hold more answers.
    if held.unanswered == MOST_PENDING then
      return key
    end
    agenda.lend(script, 0)
    local url, reason = open(script, is_secure)
    if not url then
      script:warn(("%s was denied: %s"):format(name, reason))
    end
    held.unanswered = held.unanswered + 1
    common.after(model.TICK, function()
      held.unanswered = held.unanswered - 1
      if holdings[script] == held then
        local verdict = url and C.URL_REQUEST_GRANTED or C.URL_REQUEST_DENIED
        model.post(script, "http_request", key, verdict, url and url.text or "")
      end
    end)
    return key
  end
end

---@param script lsl.Script
---@param key lsl.Key
---@return world.Visit?
local function visit_of(script, key)
  for _, visit in ipairs(holdings[script] and holdings[script].visits or NONE) do
    if visit.key == key then
      return visit
    end
  end
end

library.define("modelled", {
  llRequestURL = requesting("llRequestURL", false),
  llRequestSecureURL = requesting("llRequestSecureURL", true),
  llGetFreeURLs = free_urls,

  llReleaseURL = function(script, text)
    local url = urls[text]
    if url and model.place(url.script) == model.place(script) then
      local held = holdings[url.script]
      for _, visit in ipairs(arrays.copy(held.visits)) do
        if visit.url == url then
          refuse(finish(visit), 503)
        end
      end
      arrays.delete(held.urls, url)
      close(url)
    end
  end,

  llGetHTTPHeader = function(script, key, name)
    local visit = visit_of(script, key)
    return common.fit(visit and visit.headers[name] or "", HEADER_BYTES)
  end,

  llSetContentType = function(script, key, content_type)
    local visit = visit_of(script, key)
    if visit then
      visit.content_type = CONTENT_TYPES[content_type]
    end
  end,

  llHTTPResponse = function(script, key, status, body)
    local visit = visit_of(script, key)
    if visit then
      local headers = { ["content-type"] = visit.content_type or CONTENT_TYPES[C.CONTENT_TYPE_TEXT] }
      finish(visit)(status >= 200 and status <= 599 and status or 500, model.cut(body, RESPONSE_BYTES), headers)
    end
  end,
})

---@param prim world.PrimData
---@return string[]
function handles.Prim.getters.urls(prim)
  local texts = {}
  for _, script in ipairs(prim.scripts) do
    for _, url in ipairs(holdings[script] and holdings[script].urls or NONE) do
      texts[#texts + 1] = url.text
    end
  end
  return texts
end

return inbound
