-- Listens, and carrying a message to those that hear it.
--
-- A listen is in the set of its channel, and in that of its channel and cell, so a message costs no more
-- than the listens that are near it.

local arrays, inventory, library = require "world.arrays", require "world.inventory", require "world.library"
local model, space = require "world.model", require "world.space"

local MOST_LISTENS = 65
---What a listen takes beside its filters, and how much of all that a script has for nothing.
local LISTEN_BYTES, FREE_BYTES = 800, 2048
---A channel is searched whole unless it has more listens than this for each metre of range.
local FEW_PER_METRE = 0.8
local NONE = {}

local listens = {}

---@class world.Listen
---@field handle integer
---@field script lsl.Script
---@field channel integer
---@field name string?
---@field speaker lsl.Key?
---@field text string?
---@field is_off boolean?
---@field cell integer?

---Each listen of a set is followed by the x, y and z of its object's root. Most are out of range, and are
---passed over without being looked at.
---@type table<integer, any[]>, table<integer, any[]>
local by_channel, by_cell = {}, {}

---@param map table<integer, any[]>
---@param key integer
---@param listen world.Listen
---@param at lsl.Vector
local function enter(map, key, listen, at)
  local set = map[key] or {}
  local index = set[listen] or #set + 1
  map[key], set[listen] = set, index
  table.move({ listen, at.x, at.y, at.z }, 1, 4, index, set)
end

---@param map table<integer, any[]>
---@param key integer
---@param listen world.Listen
local function leave(map, key, listen)
  local set = map[key]
  local index = set and set[listen]
  if index then
    local last = #set - 3
    set[set[last]] = index
    table.move(set, last, last + 3, index)
    set[listen], set[last], set[last + 1], set[last + 2], set[last + 3] = nil, nil, nil, nil, nil
    map[key] = last > 1 and set or nil
  end
end

---@param listen world.Listen
---@param object world.ObjectData? none takes it out of the sets
local function index(listen, object)
  local base, cell = listen.channel * space.CELLS, object and object.cell
  if listen.cell and listen.cell ~= cell then
    leave(by_cell, base + listen.cell, listen)
  end
  listen.cell = cell
  if cell then
    local at = space.position(object.prims[1])
    enter(by_channel, listen.channel, listen, at)
    enter(by_cell, base + cell, listen, at)
  else
    leave(by_channel, listen.channel, listen)
  end
end

---@param object world.ObjectData
local function index_object(object)
  for _, prim in ipairs(object.prims) do
    for _, script in ipairs(prim.scripts) do
      for _, listen in ipairs(script.store.world.listens or NONE) do
        index(listen, object)
      end
    end
  end
end

---The last object to move, whose listens have yet to follow. One list of rules may move it a thousand times.
---@type world.ObjectData?
local moved

local function catch_up()
  if moved then
    index_object(moved)
    moved = nil
  end
end

model.on("move", function(object)
  if moved ~= object then
    catch_up()
  end
  moved = object
  if not object.cell then
    catch_up()
  end
end)

model.on("place", function(script, own)
  for _, listen in ipairs(own.listens or NONE) do
    index(listen, model.object(script))
  end
end)

model.on("rebuild", function()
  by_channel, by_cell, moved = {}, {}, nil
  for _, object in ipairs(space.objects()) do
    index_object(object)
  end
end)

model.on("clear", function(_, own, why)
  for _, listen in ipairs(own.listens or NONE) do
    index(listen, nil)
  end
  own.listens, own.last_listen = nil, why == "state" and own.last_listen or nil
end)

---@param listen world.Listen
---@param speaker world.Thing
---@param text string
---@return boolean
local function matches(listen, speaker, text)
  return not listen.is_off
    and (not listen.speaker or listen.speaker == speaker.key)
    and (not listen.name or listen.name == speaker.name)
    and (not listen.text or listen.text == text)
end

---Posts `listen` once to each script that hears. Posting may run a policy, so the hearers are found first.
---@param speaker world.Thing
---@param channel integer
---@param text string
---@param from lsl.Vector
---@param range number
function listens.carry(speaker, channel, text, from, range)
  catch_up()
  local all = by_channel[channel]
  if not all then
    return
  end
  local hearers, x, y, z, reach = {}, from.x, from.y, from.z, range * range
  local function search(set)
    for at = 1, #set, 4 do
      local dx, dy, dz = set[at + 1] - x, set[at + 2] - y, set[at + 3] - z
      if dx * dx + dy * dy + dz * dz <= reach and matches(set[at], speaker, text) then
        local script = set[at].script
        if not hearers[script] and model.place(script) ~= speaker then
          hearers[#hearers + 1], hearers[script] = script, true
        end
      end
    end
  end
  if #all / 4 <= FEW_PER_METRE * range then
    search(all)
  else
    space.each_cell(by_cell, channel * space.CELLS, from, range, search)
  end
  for _, script in ipairs(hearers) do
    model.post(script, "listen", channel, speaker.name, speaker.key, text)
  end
end

---The same for the scripts of one prim, wherever it is.
---@param speaker world.Thing
---@param channel integer
---@param text string
---@param prim world.PrimData
function listens.carry_to(speaker, channel, text, prim)
  for _, script in ipairs(prim ~= speaker and prim.scripts or NONE) do
    for _, listen in ipairs(script.store.world.listens or NONE) do
      if listen.channel == channel and matches(listen, speaker, text) then
        model.post(script, "listen", channel, speaker.name, speaker.key, text)
        break
      end
    end
  end
end

local ll = library.define "modelled"

---@param name string?
---@param text string?
---@return integer
local function listen_bytes(name, text)
  return LISTEN_BYTES + #(name or "") + #(text or "")
end

function ll.llListen(script, channel, name, speaker, text)
  local prim, own = model.place(script)
  name, text = name ~= "" and model.filter(name) or nil, text ~= "" and model.filter(text) or nil
  speaker = model.is_valid(speaker) and speaker or nil
  own.listens = own.listens or {}
  local bytes = listen_bytes(name, text) - FREE_BYTES
  for _, old in ipairs(own.listens) do
    bytes = bytes + listen_bytes(old.name, old.text)
    if old.channel == channel and old.name == name and old.speaker == speaker and old.text == text then
      old.is_off = nil
      return old.handle
    end
  end
  if #own.listens == MOST_LISTENS then
    error("Too many listens", 0)
  end
  inventory.charge_peak(prim, own.name, "listen_bytes", bytes)
  own.last_listen = (own.last_listen or 0) % 0x7fffffff + 1
  local listen = { handle = own.last_listen, script = script, channel = channel }
  listen.name, listen.speaker, listen.text = name, speaker, text
  table.insert(own.listens, listen)
  index(listen, prim.object)
  return listen.handle
end

---@param script lsl.Script
---@param handle integer
---@return world.Listen?
local function find(script, handle)
  for _, listen in ipairs(model.own(script).listens or NONE) do
    if listen.handle == handle then
      return listen
    end
  end
end

function ll.llListenControl(script, handle, is_on)
  local listen = find(script, handle)
  if listen then
    listen.is_off = is_on == 0 or nil
  end
end

function ll.llListenRemove(script, handle)
  local listen = find(script, handle)
  if listen then
    index(listen, nil)
    arrays.delete(script.store.world.listens, listen)
  end
end

return listens
