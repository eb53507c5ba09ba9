-- Reads the parameters of llHTTPRequest. No text that passes here can make more than its own header line.

local lsl = require "lsl"
local arrays, common = require "world.arrays", require "world.http.common"

local C = lsl.constants

---@class world.HttpOptions
---@field method string
---@field headers table<string, string> by name in lower case
---@field accepted string[] the media types that the response may have, if not the usual ones
---@field body_bytes integer
---@field verify boolean
---@field is_verbose boolean
---@field has_extended_errors boolean
---@field custom_bytes integer
---@field custom_count integer
---@field agent string?
---@field no_cache boolean

local CUSTOM_BYTES, MOST_CUSTOM, VALUE_BYTES, MOST_ACCEPTED = 4096, 64, 255, 8
local TOKEN = "[%w!#$%%&'*+.^_`|~-]+"
local MEDIA_TYPE = "^%s*(" .. TOKEN .. "/" .. TOKEN .. ")%s*"

local METHODS = arrays.set_of "GET HEAD POST PUT PATCH DELETE"
local RESERVED = arrays.set_of [[
  accept accept-charset accept-encoding connection content-length content-type expect forwarded host keep-alive te
  trailer transfer-encoding upgrade user-agent via x-forwarded-for
]]
local USUAL_TYPES = {
  "text/*",
  "application/xhtml+xml",
  "application/atom+xml",
  "application/json",
  "application/xml",
  "application/llsd+xml",
  "application/x-javascript",
  "application/javascript",
  "application/x-www-form-urlencoded",
  "application/rss+xml",
}

---@param text string
---@return string? type without its parameters
local function media_type(text)
  return #text <= VALUE_BYTES and (text:lower() .. ";"):match(MEDIA_TYPE .. ";") or nil
end

---@param field string
---@return table
local function flag(field)
  return { "integer", read = function(options, value) options[field] = value ~= 0 end }
end

---For each parameter, the types of its values and a function that takes them or says what is wrong.
local PARAMETERS = {
  HTTP_VERIFY_CERT = flag "verify",
  HTTP_VERBOSE_THROTTLE = flag "is_verbose",
  HTTP_PRAGMA_NO_CACHE = flag "no_cache",
  HTTP_EXTENDED_ERROR = flag "has_extended_errors",
  HTTP_METHOD = {
    "string",
    read = function(options, method)
      options.method = method:upper()
      return not METHODS[options.method] and "must be GET, HEAD, POST, PUT, PATCH or DELETE"
    end,
  },
  HTTP_MIMETYPE = {
    "string",
    read = function(options, text)
      options.headers["content-type"] = text
      return not media_type(text) and "must be type/subtype[;option=value]"
    end,
  },
  HTTP_ACCEPT = {
    "string",
    read = function(options, text)
      table.insert(options.accepted, text)
      return not media_type(text) and "must be type/subtype[;option=value]"
        or #options.accepted > MOST_ACCEPTED and ("may be given %d times"):format(MOST_ACCEPTED)
    end,
  },
  HTTP_BODY_MAXLENGTH = {
    "integer",
    read = function(options, bytes)
      options.body_bytes = bytes
      return bytes < 1 and "must be at least 1"
    end,
  },
  HTTP_USER_AGENT = {
    "string",
    read = function(options, agent)
      options.agent = agent
      return #agent > VALUE_BYTES and ("is at most %d bytes"):format(VALUE_BYTES)
    end,
  },
  HTTP_CUSTOM_HEADER = {
    "string",
    "string",
    read = function(options, name, value)
      options.custom_bytes, options.custom_count = options.custom_bytes + #name + #value, options.custom_count + 1
      name = name:lower()
      if options.custom_bytes > CUSTOM_BYTES or options.custom_count > MOST_CUSTOM then
        return ("allows %d headers, of %d bytes in all"):format(MOST_CUSTOM, CUSTOM_BYTES)
      elseif not name:find("^" .. TOKEN .. "$") then
        return "has a name that no header can have"
      end
      -- Servers that hand headers on as variables read any punctuation as a hyphen.
      local plain = name:gsub("%p", "-")
      if RESERVED[plain] or plain:find("^x%-secondlife") or plain:find("^proxy%-") then
        return "cannot set " .. name
      end
      local earlier = options.headers[name]
      options.headers[name] = earlier and earlier .. ", " .. value or value
    end,
  },
}

local names = {}
for name in pairs(PARAMETERS) do
  names[C[name]] = name
end

---@param options world.HttpOptions
---@param name string
---@param list lsl.Value[]
---@param index integer where the parameter's number is
---@return string|false|nil problem
local function read_one(options, name, list, index)
  local parameter, found = PARAMETERS[name], {}
  for place, wanted in ipairs(parameter) do
    local value = list[index + place]
    value = type(value) == "table" and rawget(value, "text") or value
    if (math.type(value) or type(value)) ~= wanted then
      return "must be followed by: " .. table.concat(parameter, ", ")
    elseif wanted == "string" and value:find("[\0-\8\10-\31\127]") then
      return "holds a control character"
    end
    found[place] = value
  end
  return parameter.read(options, table.unpack(found))
end

---@param list lsl.Value[]
---@return world.HttpOptions
---@return string? problem the first. The rest is still read, as it may say how to report that.
local function read(list)
  local options = {
    method = "GET",
    headers = {},
    accepted = {},
    body_bytes = common.BODY_BYTES,
    verify = true,
    is_verbose = true,
    has_extended_errors = false,
    no_cache = true,
    custom_bytes = 0,
    custom_count = 0,
  }
  local index, first = 1, nil
  while index <= #list do
    local name = math.type(list[index]) == "integer" and names[list[index]]
    if not name then
      return options, first or ("item %d of the list is not an HTTP_ parameter"):format(index - 1)
    end
    local problem = read_one(options, name, list, index)
    index, first = index + 1 + #PARAMETERS[name], first or problem and name .. " " .. problem or nil
  end
  options.accepted = options.accepted[1] and options.accepted or USUAL_TYPES
  return options, first
end

---Whether a response of that Content-Type may be given to the script.
---@param options world.HttpOptions
---@param content_type string?
---@return boolean
local function accepts(options, content_type)
  local found = media_type(content_type or "")
  for _, text in ipairs(options.accepted) do
    local wanted = media_type(text)
    if not found or wanted == found or wanted == "*/*" or wanted == found:match("^[^/]*") .. "/*" then
      return true
    end
  end
  return false
end

return { read = read, accepts = accepts }
