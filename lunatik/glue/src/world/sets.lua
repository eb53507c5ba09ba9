-- Sets under keys, which keep an order that is the same in every run. `pairs` has none.
--
-- A set is an array of tables that also maps each of them to its index.

local sets = {}

---@param map table<any, table>
---@param key any
---@param item table
function sets.add(map, key, item)
  local set = map[key]
  if not set then
    map[key] = { item, [item] = 1 }
  elseif not set[item] then
    local index = #set + 1
    set[index], set[item] = item, index
  end
end

---@param map table<any, table>
---@param key any
---@param item table
function sets.remove(map, key, item)
  local set = map[key]
  local index = set and set[item]
  if index then
    local count = #set
    local last = set[count]
    set[index], set[last] = last, index
    set[count], set[item] = nil, nil
    map[key] = count > 1 and set or nil
  end
end

return sets
