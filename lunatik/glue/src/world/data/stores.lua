-- Strings under names, with a count of their bytes, and the names in order.

local arrays, model = require "world.arrays", require "world.model"

---@class world.Store
---@field values table<string, string>
---@field count integer
---@field bytes integer of the names and values

---After so many changes with nobody asking, it is cheaper to sort the names again than to keep them in order.
local MOST_UNSEEN_CHANGES = 256

local stores = {}

---A store's names in order, which is kept up from the time that they are first wanted.
---@type table<world.Store, string[]>
local sorted = setmetatable({}, { __mode = "k" })
model.on("rebuild", function() sorted = setmetatable({}, { __mode = "k" }) end)

---@return world.Store
function stores.new()
  return { values = {}, count = 0, bytes = 0 }
end

---The caller leaves the array as it is, and reads it before the store changes.
---@param store world.Store
---@return string[]
function stores.names(store)
  sorted[store] = sorted[store] or arrays.sorted_keys(store.values)
  sorted[store].unseen = 0
  return sorted[store]
end

---How many bytes the store would hold after `put`.
---@param store world.Store
---@param name string
---@param value string?
---@return integer
function stores.bytes_with(store, name, value)
  local old = store.values[name]
  return store.bytes - (old and #name + #old or 0) + (value and #name + #value or 0)
end

---@param store world.Store
---@param name string
---@param value string? none deletes
function stores.put(store, name, value)
  local is_new, names = not store.values[name], sorted[store]
  store.bytes, store.values[name] = stores.bytes_with(store, name, value), value
  if is_new ~= (value ~= nil) then
    return
  end
  store.count = store.count + (is_new and 1 or -1)
  if not names or names.unseen == MOST_UNSEEN_CHANGES then
    sorted[store] = nil
    return
  end
  names.unseen = names.unseen + 1
  local index = arrays.bisect(1, #names + 1, function(at) return names[at] < name end)
  if is_new then
    table.insert(names, index, name)
  else
    table.remove(names, index)
  end
end

---@param names string[]
---@param start integer from 0
---@param count integer less than 1 for all the rest
---@return string[]
function stores.page(names, start, count)
  start = math.max(start, 0)
  return table.move(names, start + 1, count < 1 and #names or math.min(start + count, #names), 1, {})
end

return stores
