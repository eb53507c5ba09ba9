-- The key-value store of the experience, which all scripts in the world share.

local lsl = require "lsl"
local library, model, settings = require "world.library", require "world.model", require "world.region.settings"
local requests, stores = require "world.data.requests", require "world.data.stores"

local C = lsl.constants
local KEY_BYTES, VALUE_BYTES, LISTING_BYTES, MOST_KEYS = 1011, 4095, 4096, 100000

settings.default { key_value_quota = 4 << 20 }

---@return world.Store
local function store()
  model.data.key_values = model.data.key_values or stores.new()
  return model.data.key_values
end

---@param code integer an XP_ERROR_ constant
---@return string
local function failure(code) return "0," .. code end

---@param text string|integer
---@return string
local function success(text) return "1," .. text end

---@param key string
---@param value string
---@return string answer
local function put(key, value)
  local all = store()
  local bytes = stores.bytes_with(all, key, value)
  if key == "" or #key > KEY_BYTES or #value > VALUE_BYTES then
    return failure(C.XP_ERROR_INVALID_PARAMETERS)
  elseif bytes > math.max(all.bytes, model.data.region.key_value_quota)
    or all.count == MOST_KEYS and not all.values[key] then
    return failure(C.XP_ERROR_QUOTA_EXCEEDED)
  end
  stores.put(all, key, value)
  return success(value)
end

---@type table<string, fun(...: any): string>
local answers = {}

function answers.llCreateKeyValue(key, value)
  return store().values[key] and failure(C.XP_ERROR_STORAGE_EXCEPTION) or put(key, value)
end

function answers.llUpdateKeyValue(key, value, is_checked, expected)
  local old = store().values[key]
  return is_checked ~= 0 and old and old ~= expected and failure(C.XP_ERROR_RETRY_UPDATE) or put(key, value)
end

function answers.llReadKeyValue(key)
  local value = store().values[key]
  return value and success(value) or failure(C.XP_ERROR_KEY_NOT_FOUND)
end

function answers.llDeleteKeyValue(key)
  local value = store().values[key]
  stores.put(store(), key, nil)
  return value and success(value) or failure(C.XP_ERROR_STORAGE_EXCEPTION)
end

function answers.llKeyCountKeyValue()
  return success(store().count)
end

function answers.llDataSizeKeyValue()
  return success(store().bytes .. "," .. model.data.region.key_value_quota)
end

function answers.llKeysKeyValue(first, count)
  local names, listed, bytes = stores.names(store()), { "1" }, 1
  if not names[first + 1] then
    return failure(C.XP_ERROR_KEY_NOT_FOUND)
  end
  for index = first + 1, math.min(first + count, #names) do
    bytes = bytes + 1 + #names[index]
    if bytes > LISTING_BYTES then
      break
    end
    listed[#listed + 1] = names[index]
  end
  return table.concat(listed, ",")
end

for name, answer in pairs(answers) do
  local function work(_, ...)
    return model.data.region.experience and answer(...) or failure(C.XP_ERROR_NO_EXPERIENCE)
  end
  library.define("modelled", { [name] = requests.builtin(name, work) })
end
