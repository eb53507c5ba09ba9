-- What prims hold, and how a script comes to be in one.

local lsl, lunatik = require "lsl", require "lunatik"
local model, sets = require "world.model", require "world.sets"

local C = lsl.constants
local MOST_ITEMS = 10000

local inventory = {}

---The INVENTORY_ constant for a word such as "notecard".
---@param word string
---@return integer
function inventory.type_of(word)
  local number = type(word) == "string" and C["INVENTORY_" .. word:upper()]
  return number and number >= 0 and number or error(("%q is no type of inventory"):format(tostring(word)), 0)
end

---The index that a name has or would have. The order ignores case, except to break a tie.
---@param items world.Item[]
---@param name string
---@return integer
local function search(items, name)
  local low, high, folded = 1, #items + 1, name:lower()
  while low < high do
    local middle = (low + high) // 2
    local other = items[middle].name
    local other_folded = other:lower()
    if other_folded < folded or other_folded == folded and other < name then
      low = middle + 1
    else
      high = middle
    end
  end
  return low
end

---@param holder world.Thing
---@param name string
---@return world.Item?
function inventory.find(holder, name)
  local item = holder.inventory[search(holder.inventory, name)]
  return item and item.name == name and item or nil
end

---Each prim's items by type, which scripts walk by number. It is dropped at any change.
---@type table<world.Thing, table<integer, world.Item[]>>
local by_type = setmetatable({}, { __mode = "k" })
model.on("rebuild", function() by_type = setmetatable({}, { __mode = "k" }) end)

---@param prim world.PrimData
---@param item_type integer
---@return world.Item[]
function inventory.of_type(prim, item_type)
  if item_type == C.INVENTORY_ALL then
    return prim.inventory
  elseif not by_type[prim] then
    local lists = {}
    for _, item in ipairs(prim.inventory) do
      lists[item.type] = lists[item.type] or {}
      table.insert(lists[item.type], item)
    end
    by_type[prim] = lists
  end
  return by_type[prim][item_type] or {}
end

---Takes an item out, and with it its script. No event is raised.
---@param holder world.Thing
---@param item world.Item
function inventory.remove(holder, item)
  by_type[holder] = nil
  sets.delete(holder.inventory, item)
  local script = item.script
  if script then
    item.script = nil
    sets.delete(holder.scripts, script)
    if script.loaded then
      script:unload()
    end
  end
end

---Puts an item in, in place of any of its name. A script in it must be loaded already.
---@param holder world.Thing
---@param item world.Item
function inventory.insert(holder, item)
  local old = inventory.find(holder, item.name)
  if old then
    inventory.remove(holder, old)
  elseif #holder.inventory >= MOST_ITEMS then
    error(("%s holds %d items, which is the most"):format(holder.name, MOST_ITEMS), 0)
  end
  by_type[holder] = nil
  item.key, item.acquired = item.key or model.new_key(), lunatik.unix_time()
  table.insert(holder.inventory, search(holder.inventory, item.name), item)
  if item.script then
    local own = item.script.store.world or {}
    item.script.store.world, own.prim, own.name = own, holder.key, item.name
    table.insert(holder.scripts, item.script)
    model.tell("place", item.script, own)
  end
end

---The scripts of objects that are being loaded anew, whose names the new ones may take.
---@type table<lsl.Script, true>
inventory.outgoing = {}

---A name that no script of the state has: the item's own, or else that with a number.
---@param name string
---@return string
local function free_script_name(name)
  name = model.cut(name, 200):gsub("[/%c]", "_")
  local counts, free = model.part("script_names"), name
  while lsl.script(free) and not inventory.outgoing[lsl.script(free)] do
    counts[name] = (counts[name] or 1) + 1
    free = name .. "#" .. counts[name]
  end
  return free
end

---The item whose script is being loaded for a prim, and so must not be given a place of its own.
---@type world.Item?
inventory.loading = nil

---Adds a copy of an item. In a prim, a script starts unless it is `stopped`.
---@param holder world.Thing
---@param original world.Item
---@param name string? in place of its own
---@return world.Item
function inventory.add(holder, original, name)
  local item = {}
  for field, value in pairs(original) do
    item[field] = value
  end
  item.name = name or item.name
  if original.script then
    item.script, item.image, item.origin = nil, original.script.image, original.script.origin
  end
  local old = inventory.find(holder, item.name)
  if item.image and not holder.is_avatar then
    if old then
      inventory.remove(holder, old)
    end
    local options = { name = free_script_name(item.name), image = item.image, memory = item.memory }
    inventory.loading = item
    local is_loaded, script = pcall(lsl.load, item.origin or item.name, options)
    inventory.loading = nil
    item.script, item.image, item.origin = is_loaded and script or error(script, 0), nil, nil
    if item.stopped then
      script:stop()
    end
    item.stopped = nil
  end
  inventory.insert(holder, item)
  -- In an object that has been taken, it waits for the next rez.
  if item.script and holder.object.is_taken then
    item.script.store.world.was_running = item.script.running
    item.script:stop()
  end
  return item
end

---Raises `changed` for a prim's inventory: in that prim, or in the root if it has no such handler.
---@param prim world.PrimData
---@param newcomer lsl.Script? the script that has come, which is not told
---@param bits integer?
function inventory.announce(prim, newcomer, bits)
  local told = model.handles(prim, "changed", newcomer) and prim or prim.object.prims[1]
  for _, script in ipairs(told.scripts) do
    if script ~= newcomer then
      model.post(script, "changed", bits or C.CHANGED_INVENTORY)
    end
  end
end

---The name under which a gift arrives: its own, or that with a number if it is taken.
---@param holder world.Thing
---@param name string
---@return string
function inventory.free_name(holder, name)
  local free, number = name, 0
  while inventory.find(holder, free) do
    number = number + 1
    free = name .. " " .. number
  end
  return free
end

---@param item world.Item|world.ObjectData
---@param mask integer a MASK_ constant
---@return integer
function inventory.permissions(item, mask)
  local is_open = mask ~= C.MASK_GROUP and mask ~= C.MASK_EVERYONE
  return item.masks and item.masks[mask] or is_open and C.PERM_ALL or 0
end

return inventory
