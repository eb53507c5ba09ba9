-- What the world does with plain arrays and tables, beyond the `table` library.

local arrays = {}

---Takes an item out of an array, keeping the order of the rest.
---@param array any[]
---@param item any
---@return boolean was_there
function arrays.delete(array, item)
  for index = #array, 1, -1 do
    if array[index] == item then
      table.remove(array, index)
      return true
    end
  end
  return false
end

---@generic T
---@param array T[]
---@return T[]
function arrays.copy(array)
  return table.move(array, 1, #array, 1, {})
end

---Copies every field of one table into another.
---@param into table
---@param from table
---@return table into
function arrays.merge(into, from)
  for field, value in pairs(from) do
    into[field] = value
  end
  return into
end

---@generic K
---@param map table<K, any>
---@param is_before (fun(a: K, b: K): boolean)?
---@return K[]
function arrays.sorted_keys(map, is_before)
  local keys = {}
  for key in pairs(map) do
    keys[#keys + 1] = key
  end
  table.sort(keys, is_before)
  return keys
end

---@param words string
---@return table<string, true>
function arrays.set_of(words)
  local set = {}
  for word in words:gmatch("%S+") do
    set[word] = true
  end
  return set
end

---A binary search for the first index from `low` that is not before what is sought. It is `high` if none below is.
---@param low integer
---@param high integer
---@param is_before fun(index: integer): boolean
---@return integer
function arrays.bisect(low, high, is_before)
  while low < high do
    local middle = (low + high) // 2
    if is_before(middle) then
      low = middle + 1
    else
      high = middle
    end
  end
  return low
end

return arrays
