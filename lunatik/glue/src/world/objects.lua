-- Objects: making them from descriptions, taking them in and out of the region, and deleting them.

local lsl, lunatik = require "lsl", require "lunatik"
local arrays, avatars, inventory = require "world.arrays", require "world.avatars", require "world.inventory"
local model, quota, space = require "world.model", require "world.quota", require "world.space"

local C = lsl.constants
local MIDDLE, CUBE = lsl.vector(128, 128, 21), lsl.vector(0.5, 0.5, 0.5)
local PRIM_BYTES = 2048
local NONE = {}

local objects = {}

---The most prims and sitters of an object, and the farthest that one may be from the root.
objects.MOST_LINKS, objects.LINK_METRES = 256, 54

---What an object is made from: a folder as `lsl.read_object` gives it, or the same written by hand.
---@class world.Description
---@field name string?
---@field description string?
---@field position lsl.Vector|number[]|nil
---@field rotation lsl.Rotation|number[]|nil three angles are in degrees
---@field size lsl.Vector|number[]|nil
---@field faces integer?
---@field owner string|world.Avatar|nil
---@field worn boolean|string|integer|nil
---@field children world.Description[]?
---@field inventory table[]? items, whose `type` is a word
---@field scripts table<string, string>? LSL source by name
---@field notecards table<string, string>? text by name

---@param value lsl.Vector|number[]|nil
---@return lsl.Vector?
function objects.vector(value)
  return value and lsl.vector(value.x or value[1], value.y or value[2], value.z or value[3])
end

---@param value lsl.Rotation|number[]|nil
---@return lsl.Rotation?
function objects.rotation(value)
  if value and not value.s then
    return lsl.pure("llEuler2Rot", objects.vector(value) * (math.pi / 180)) --[[@as lsl.Rotation]]
  end
  return value --[[@as lsl.Rotation?]]
end

---An item as a description has it, made ready for `inventory.add`.
---@param described table
---@param memory integer? the limit of scripts
---@return world.Item
function objects.item(described, memory)
  local item = arrays.merge({ memory = memory }, described)
  item.type, item.position = inventory.type_of(described.type), objects.vector(described.position)
  if type(item.name) ~= "string" or item.name == "" then
    error("an item of inventory needs a name", 0)
  elseif item.source then
    -- It must not pass for a file of that name, whose coverage it would add to.
    item.origin = item.origin or ("<inline>/%s.lsl"):format(item.name)
    item.image, item.source = lsl.compile(item.source, { origin = item.origin }), nil
  elseif item.type == C.INVENTORY_NOTECARD then
    item.text = item.text or ""
  end
  if item.type == C.INVENTORY_SCRIPT and not item.image or item.type == C.INVENTORY_OBJECT and not item.object then
    error(("the item %s needs its %s"):format(item.name, item.type == C.INVENTORY_SCRIPT and "source" or "object"), 0)
  end
  return item
end

---@param description world.Description
---@return table[]
local function items_of(description)
  local items = arrays.copy(description.inventory or NONE)
  for name, source in pairs(description.scripts or NONE) do
    items[#items + 1] = { name = name, type = "script", source = source }
  end
  for name, text in pairs(description.notecards or NONE) do
    items[#items + 1] = { name = name, type = "notecard", text = text }
  end
  table.sort(items, function(a, b) return tostring(a.name) < tostring(b.name) end)
  return items
end

---@param owner lsl.Key
---@return world.ObjectData
function objects.empty(owner)
  local data = model.data
  data.last_object = (data.last_object or 0) + 1
  local object = { number = data.last_object, prims = {}, owner = owner, creator = owner, rezzer = owner }
  object.rezzed_at = lunatik.unix_time()
  return object
end

---@param object world.ObjectData
---@param description world.Description
---@return world.PrimData
local function add_prim(object, description)
  local data, index = model.data, #object.prims + 1
  local prim = {
    key = model.new_key(),
    name = model.cut(description.name or "Object", 63),
    object = object,
    index = index,
    position = objects.vector(description.position) or index == 1 and MIDDLE or model.ZERO_VECTOR,
    rotation = objects.rotation(description.rotation) or model.ZERO_ROTATION,
    size = objects.vector(description.size) or CUBE,
    inventory = {},
    scripts = {},
  }
  prim.description, prim.faces = description.description, description.faces
  object.prims[index], data.prims[prim.key], data.prim_count = prim, prim, data.prim_count + 1
  return prim
end

---@param description world.Description
---@return boolean
function objects.fits(description)
  return model.data.prim_count + 1 + #(description.children or NONE) <= model.data.region.max_prims
end

---What an object will be charged, but for its names.
---@param description world.Description
---@return integer
function objects.bytes(description)
  local bytes = 0
  for _, part in ipairs { description, table.unpack(description.children or NONE) } do
    bytes = bytes + PRIM_BYTES
    for _, item in ipairs(part.inventory or NONE) do
      bytes = bytes + inventory.ITEM_BYTES + (item.type == "script" and inventory.SCRIPT_BYTES or 0)
    end
  end
  return bytes
end

---Makes an object, whose scripts are about to start. If any part fails, nothing is left.
---@param description world.Description
---@param options { owner: lsl.Key?, position: lsl.Vector?, rotation: lsl.Rotation?, memory: integer? }
---@return world.ObjectData
function objects.make(description, options)
  local parts = { description, table.unpack(description.children or NONE) }
  if #parts > objects.MOST_LINKS then
    error(("an object has at most %d prims"):format(objects.MOST_LINKS), 0)
  elseif not objects.fits(description) then
    error(("the region is full: it holds %d prims"):format(model.data.region.max_prims), 0)
  end
  local object = objects.empty(options.owner or avatars.get(description.owner or model.data.region.owner).key)
  local is_made, problem = pcall(function()
    for _, part in ipairs(parts) do
      add_prim(object, part)
    end
    space.move(object.prims[1], options.position, options.rotation)
    for index, part in ipairs(parts) do
      for _, item in ipairs(items_of(part)) do
        inventory.add(object.prims[index], objects.item(item, options.memory))
      end
    end
  end)
  if not is_made then
    objects.delete(object)
    error(problem, 0)
  end
  return object
end

---Charges a new object to the prim that has rezzed it, whose account it shares from now on.
---@param object world.ObjectData
---@param rezzer world.PrimData
function objects.charge(object, rezzer)
  for _, prim in ipairs(object.prims) do
    prim.account = quota.account(rezzer)
    quota.charge(prim, rezzer, PRIM_BYTES)
    for _, item in ipairs(prim.inventory) do
      inventory.charge(item, rezzer)
    end
  end
end

---Visits the prims of a prim's object, or of all that an avatar wears.
---@param thing world.Thing
---@param visit fun(prim: world.PrimData)
function objects.each_prim(thing, visit)
  for _, object in ipairs(thing.attachments or { thing.object }) do
    for _, prim in ipairs(object.prims) do
      visit(prim)
    end
  end
end

---@param object world.ObjectData
---@return lsl.Script[]
function objects.scripts(object)
  local found = {}
  for _, prim in ipairs(object.prims) do
    table.move(prim.scripts, 1, #prim.scripts, #found + 1, found)
  end
  return found
end

---Takes an object out of the region. Its scripts keep their place in their work, and their waiting events.
---@param object world.ObjectData
function objects.take(object)
  if object.is_taken then
    return
  end
  model.tell("leave", object)
  object.is_taken = true
  for _, script in ipairs(objects.scripts(object)) do
    script.store.world.was_running = script.running
    script:stop()
  end
  space.settle(object)
end

---Brings back an object that was taken. A script that had been stopped has lost its memory.
---@param object world.ObjectData
---@param parameter integer
function objects.bring_back(object, parameter)
  object.is_taken, object.start_parameter, object.rezzed_at = nil, parameter, lunatik.unix_time()
  space.settle(object)
  for _, script in ipairs(objects.scripts(object)) do
    local own = script.store.world
    if own.was_running then
      script:start()
    elseif not script.fault then
      script:reset()
    end
    own.was_running, own.start_parameter = nil, nil
  end
  model.post_object(object, "on_rez", parameter)
end

---@param object world.ObjectData
function objects.delete(object)
  model.tell("leave", object)
  object.is_taken = true
  space.settle(object)
  local data = model.data
  for _, prim in ipairs(object.prims) do
    inventory.clear(prim)
    quota.refund(prim)
    if data.prims[prim.key] then
      data.prims[prim.key], data.prim_count = nil, data.prim_count - 1
    end
  end
  model.tell("delete", object)
end

---@param object world.ObjectData
---@param owner lsl.Key
function objects.give(object, owner)
  if owner ~= object.owner then
    object.last_owner, object.owner = object.owner, owner
    model.post_object(object, "changed", C.CHANGED_OWNER)
  end
end

return objects
