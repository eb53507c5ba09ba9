-- Where things are: link numbers, positions, and a grid that finds what is near without looking at the rest.

local lsl = require "lsl"
local model = require "world.model"

local C = lsl.constants
local NONE = {}

local space = {}

---A cell is a cube. What is outside the region counts as in the nearest.
local CELL_METRES, ACROSS, LAYERS = 16, 16, 256
---How many cells the region has.
space.CELLS = ACROSS * ACROSS * LAYERS

---@param object world.ObjectData
---@return integer count its prims and those who sit on it
function space.link_count(object)
  return #object.prims + #(object.sitters or NONE)
end

---@param thing world.Thing
---@return integer
function space.link_number(thing)
  if not thing.is_avatar then
    return space.link_count(thing.object) > 1 and thing.index or 0
  end
  local object = thing.seat and thing.seat.object
  for index, sitter in ipairs(object and object.sitters or NONE) do
    if sitter == thing then
      return #object.prims + index
    end
  end
  return 0
end

---The one prim or sitter that a link number names, as `prim` sees it.
---@param prim world.PrimData
---@param link integer
---@return world.Thing?
function space.link(prim, link)
  local object = prim.object
  if link == C.LINK_THIS then
    return prim
  elseif link == 0 then
    return space.link_count(object) == 1 and prim or nil
  end
  return object.prims[link] or (object.sitters or NONE)[link - #object.prims]
end

---All that a link number or a LINK_ constant names.
---@param prim world.PrimData
---@param link integer
---@return world.Thing[]
function space.links(prim, link)
  if link > C.LINK_SET or link < C.LINK_ALL_CHILDREN then
    return { space.link(prim, link) }
  end
  local prims, found = prim.object.prims, {}
  local left_out = link == C.LINK_ALL_OTHERS and prim or link == C.LINK_ALL_CHILDREN and prims[1]
  for _, group in ipairs { prims, prim.object.sitters } do
    for _, thing in ipairs(group) do
      found[#found + 1] = thing ~= left_out and thing or nil
    end
  end
  return found
end

---What a thing's own position and rotation are relative to.
---@param thing world.Thing
---@return world.Thing?
function space.parent(thing)
  if thing.is_avatar then
    return thing.seat and thing.seat.object.prims[1]
  end
  return thing.index > 1 and thing.object.prims[1] or thing.object.wearer
end

---In the region. As scripts see it, a worn root is turned as its wearer is.
---@param thing world.Thing
---@return lsl.Rotation
function space.rotation(thing)
  local parent = space.parent(thing)
  if not parent then
    return thing.rotation
  end
  return parent.is_avatar and space.rotation(parent) or thing.rotation * space.rotation(parent)
end

---In the region. As scripts see it, a worn root is where its wearer is.
---@param thing world.Thing
---@return lsl.Vector
function space.position(thing)
  local parent = space.parent(thing)
  if not parent then
    return thing.position
  end
  local origin = space.position(parent)
  return parent.is_avatar and origin or origin + thing.position * space.rotation(parent)
end

---@param a lsl.Vector
---@param b lsl.Vector
---@return number
function space.distance(a, b)
  local x, y, z = a.x - b.x, a.y - b.y, a.z - b.z
  return math.sqrt(x * x + y * y + z * z)
end

---@param r lsl.Rotation
---@return lsl.Rotation? unit none if it has no direction
function space.normalised(r)
  local length = math.sqrt(r.x * r.x + r.y * r.y + r.z * r.z + r.s * r.s)
  if math.abs(length - 1) < 1e-6 then
    return r
  elseif length > 0 and length < math.huge then
    return lsl.rotation(r.x / length, r.y / length, r.z / length, r.s / length)
  end
end

---@param metres number
---@param count integer how many cells there are that way
---@return integer
local function line(metres, count)
  return metres >= CELL_METRES * count and count - 1 or metres > 0 and metres // CELL_METRES | 0 or 0
end

---Visits the sets that `map` has under `base` plus the number of each cell within reach.
---@param map table<integer, table>
---@param base integer
---@param centre lsl.Vector
---@param reach number
---@param visit fun(set: table)
function space.each_cell(map, base, centre, reach, visit)
  local south, north = line(centre.y - reach, ACROSS), line(centre.y + reach, ACROSS)
  local bottom, top = line(centre.z - reach, LAYERS), line(centre.z + reach, LAYERS)
  for column = line(centre.x - reach, ACROSS), line(centre.x + reach, ACROSS) do
    for row = south, north do
      local ground = base + (column * ACROSS + row) * LAYERS
      for cell = ground + bottom, ground + top do
        local set = map[cell]
        if set then
          visit(set)
        end
      end
    end
  end
end

---The objects in each cell, in an order that is the same in every run. Each array also maps them to their indices.
---@type table<integer, world.ObjectData[]>
local cells = {}

---@param object world.ObjectData
local function enter_cell(object)
  if object.cell then
    local set = cells[object.cell] or {}
    local index = set[object] or #set + 1
    cells[object.cell], set[index], set[object] = set, object, index
  end
end

---@param object world.ObjectData
local function leave_cell(object)
  local set = cells[object.cell]
  local index = set and set[object]
  if index then
    local count = #set
    local last = set[count]
    set[index], set[last] = last, index
    set[count], set[object] = nil, nil
    cells[object.cell] = count > 1 and set or nil
  end
end

---Visits the objects whose roots may be within reach.
---@param centre lsl.Vector
---@param reach number
---@param visit fun(object: world.ObjectData)
function space.each_object(centre, reach, visit)
  space.each_cell(cells, 0, centre, reach, function(set)
    for _, object in ipairs(set) do
      visit(object)
    end
  end)
end

---To be called when an object has moved, come or gone, or a thing that carries others has.
---@param object world.ObjectData
function space.settle(object)
  local root = not object.is_taken and object.prims[1]
  local position = root and space.position(root)
  local column = position and line(position.x, ACROSS) * ACROSS + line(position.y, ACROSS)
  local cell = column and column * LAYERS + line(position.z, LAYERS) or nil
  if cell ~= object.cell then
    leave_cell(object)
    object.cell = cell
    enter_cell(object)
  end
  model.tell("move", object)
  for _, sitter in ipairs(object.sitters or NONE) do
    space.settle_avatar(sitter)
  end
end

---@param avatar world.AvatarData
function space.settle_avatar(avatar)
  for _, object in ipairs(avatar.attachments) do
    space.settle(object)
  end
end

---Sets a thing's own position, its rotation, or both.
---@param thing world.Thing
---@param position lsl.Vector?
---@param rotation lsl.Rotation?
function space.move(thing, position, rotation)
  thing.position, thing.rotation = position or thing.position, rotation or thing.rotation
  if thing.is_avatar then
    space.settle_avatar(thing --[[@as world.AvatarData]])
  elseif thing.index == 1 then
    space.settle(thing.object)
  end
end

---Gives a thing the position and rotation that keep it there in the region, under the parent that it now has.
---@param thing world.Thing
---@param position lsl.Vector
---@param rotation lsl.Rotation
function space.put(thing, position, rotation)
  local parent = space.parent(thing)
  if parent then
    local turn = space.rotation(parent)
    position, rotation = (position - space.position(parent)) / turn, rotation / turn
  end
  space.move(thing, position, rotation)
end

---Every object, in or out of the region, in the order of their making.
---@return world.ObjectData[]
function space.objects()
  local found = {}
  for _, prim in pairs(model.data.prims) do
    found[#found + 1] = prim.index == 1 and prim.object or nil
  end
  table.sort(found, function(a, b) return a.number < b.number end)
  return found
end

model.on("rebuild", function()
  cells = {}
  for _, object in ipairs(space.objects()) do
    enter_cell(object)
  end
end)

return space
