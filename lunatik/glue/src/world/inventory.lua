-- What prims hold, and how a script comes to be in one.

local lsl, lunatik = require "lsl", require "lunatik"
local arrays, model, quota = require "world.arrays", require "world.model", require "world.quota"

local C = lsl.constants
local MOST_ITEMS, MOST_GIFTS, MOST_NUMBERED_NAMES = 10000, 1000, 1000

local inventory = {}

---What an item takes beside its name and text, and what a script does on top.
inventory.ITEM_BYTES, inventory.SCRIPT_BYTES = 512, 4096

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
  local folded = name:lower()
  return arrays.bisect(1, #items + 1, function(index)
    local other = items[index].name
    local other_folded = other:lower()
    return other_folded < folded or other_folded == folded and other < name
  end)
end

---@param holder world.Thing
---@param name string
---@param item_type integer? the type that it must have
---@return world.Item?
function inventory.find(holder, name, item_type)
  local item = holder.inventory[search(holder.inventory, name)]
  return item and item.name == name and (not item_type or item.type == item_type) and item or nil
end

---Each prim's items by type, which scripts walk by number, and which are also there by the text of
---their keys. It is dropped at any change.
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
      lists[item.type][item.key.text] = lists[item.type][item.key.text] or item
    end
    by_type[prim] = lists
  end
  return by_type[prim][item_type] or {}
end

---Charges a prim for an item that its scripts have brought about.
---@param item world.Item
---@param payer world.PrimData
function inventory.charge(item, payer)
  local content = item.script and inventory.SCRIPT_BYTES or item.is_made and #item.text or 0
  quota.charge(item, payer, inventory.ITEM_BYTES + #item.name + content)
end

---@param item world.Item
local function forget_card(item)
  local cards = model.part("notecards")
  if cards[item.key] == item then
    cards[item.key] = nil
  end
end

---Makes a prim's notecards unreadable by key, so that each new load of a folder does not leave the last one's behind.
---@param prim world.PrimData
function inventory.forget_cards(prim)
  for _, item in ipairs(prim.inventory) do
    forget_card(item)
  end
end

---Lets go of an item that is gone. One that was charged for can no longer be read by its key.
---@param item world.Item
function inventory.forget(item)
  if item.payer then
    forget_card(item)
  end
  quota.refund(item)
end

---Takes an item out, and with it its script. No event is raised.
---@param holder world.Thing
---@param item world.Item
function inventory.remove(holder, item)
  by_type[holder] = nil
  arrays.delete(holder.inventory, item)
  inventory.forget(item)
  local script = item.script
  if script then
    item.script = nil
    arrays.delete(holder.scripts, script)
    if script.loaded then
      script:unload()
    end
  end
end

---Unloads the scripts of a prim that is deleted, and lets go of all that it holds. Removing them one by one
---would take time in the square of their number.
---@param prim world.PrimData
function inventory.clear(prim)
  local scripts, items = arrays.copy(prim.scripts), prim.inventory
  by_type[prim], prim.inventory = nil, {}
  for index = #scripts, 1, -1 do
    prim.scripts[index] = nil
  end
  for _, item in ipairs(items) do
    inventory.forget(item)
    prim.inventory[#prim.inventory + 1] = not item.script and item or nil
  end
  for _, script in ipairs(scripts) do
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
    if not counts[name] then
      -- The counts only save searching, so they may be dropped. How many there are is under `true`.
      counts = (counts[true] or 0) < MOST_NUMBERED_NAMES and counts or {}
      model.data.script_names, counts[true] = counts, (counts[true] or 0) + 1
    end
    counts[name] = (counts[name] or 1) + 1
    free = name .. "#" .. counts[name]
  end
  return free
end

---@param object world.ObjectData
---@return lsl.Script?
local function first_script(object)
  for _, prim in ipairs(object.prims) do
    if prim.scripts[1] then
      return prim.scripts[1]
    end
  end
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
  local item = arrays.merge({}, original)
  item.name, item.payer, item.charge = name or item.name, nil, nil
  item.listen_bytes, item.target_bytes = nil, nil
  if original.script then
    item.script, item.image, item.origin = nil, original.script.image, original.script.origin
  end
  local old = inventory.find(holder, item.name)
  if item.image and not holder.is_avatar then
    if old then
      inventory.remove(holder, old)
    end
    local options = { name = free_script_name(item.name), image = item.image, memory = item.memory }
    options.family = first_script(holder.object)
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
  if not inventory.find(holder, name) then
    return name
  end
  name = model.cut(name, 255) .. " "
  -- Doubling and then halving finds the end of a run of numbers without trying each.
  local function is_taken(number)
    return inventory.find(holder, name .. number) ~= nil
  end
  local free = 1
  while is_taken(free) do
    free = 2 * free
  end
  return name .. arrays.bisect(free // 2 + 1, free, is_taken)
end

---A gift that holds each image, so that avatars' copies of a script share their bytes.
---@type table<string, world.Item>
local holding = setmetatable({}, { __mode = "v" })

---Gives a copy of an item, unless the giver's quota is spent. If an avatar has too many, one makes way.
---@param giver world.PrimData
---@param receiver world.Thing
---@param item world.Item
---@return world.Item? gift
function inventory.give(giver, receiver, item)
  -- People are few and what they are given is shared, so a vendor is never refused.
  local is_free = receiver.is_avatar and not receiver.is_npc and not item.is_made
  if not is_free and quota.is_spent(giver) then
    return nil
  elseif receiver.is_avatar and #receiver.inventory >= MOST_GIFTS then
    inventory.remove(receiver, receiver.inventory[1])
  end
  local gift = inventory.add(receiver, item, inventory.free_name(receiver, item.name))
  if gift.image then
    gift.image = (holding[gift.image] or gift).image
    holding[gift.image] = gift
  end
  if not is_free then
    inventory.charge(gift, giver)
  end
  return gift
end

---@param item world.Item|world.ObjectData
---@param mask integer a MASK_ constant
---@return integer
function inventory.permissions(item, mask)
  local is_open = mask ~= C.MASK_GROUP and mask ~= C.MASK_EVERYONE
  return item.masks and item.masks[mask] or is_open and C.PERM_ALL or 0
end

---Charges a script for the most that it has had of something at once, until it is removed.
---@param prim world.PrimData
---@param name string the script's
---@param field "listen_bytes"|"target_bytes"
---@param bytes integer what it is about to have
function inventory.charge_peak(prim, name, field, bytes)
  local item = bytes > 0 and inventory.find(prim, name)
  if item and bytes > (item[field] or 0) then
    quota.demand(item, prim, bytes - (item[field] or 0))
    item[field] = bytes
  end
end

return inventory
