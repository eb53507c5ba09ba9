-- Touches, collisions and sensors, and the llDetected builtins that read their details.
--
-- The details of an event are one list: how many values each thing has, and then those values.

local lsl = require "lsl"
local agenda, avatars, library = require "world.agenda", require "world.avatars", require "world.library"
local model, space = require "world.model", require "world.space"

local C = lsl.constants
local MOST_SENSED, FARTHEST = 32, 96
local ZERO, NULL_KEY, NO_PLACE = model.ZERO_VECTOR, model.NULL_KEY, C.TOUCH_INVALID_TEXCOORD

---Each builtin in the order of the details, with what it gives when there are none.
local FIELDS = {
  { "llDetectedKey", NULL_KEY }, { "llDetectedName", NULL_KEY.text }, { "llDetectedOwner", NULL_KEY },
  { "llDetectedType", 0 }, { "llDetectedPos", ZERO }, { "llDetectedRot", model.ZERO_ROTATION },
  { "llDetectedVel", ZERO }, { "llDetectedGroup", 0 }, { "llDetectedRezzer", NULL_KEY },
  { "llDetectedLinkNumber", 0 }, { "llDetectedGrab", ZERO }, { "llDetectedTouchFace", C.TOUCH_INVALID_FACE },
  { "llDetectedTouchST", NO_PLACE }, { "llDetectedTouchUV", NO_PLACE }, { "llDetectedTouchPos", ZERO },
  { "llDetectedTouchNormal", ZERO }, { "llDetectedTouchBinormal", ZERO },
}

local detection = {}

---@type world.Builtins
local ll = {}

for field, entry in ipairs(FIELDS) do
  ll[entry[1]] = function(script, number)
    local stride = script:detail(1)
    return stride and field <= stride and number >= 0 and script:detail(1 + number * stride + field) or entry[2]
  end
end

---@param thing world.Thing
---@return integer
local function type_of(thing)
  if thing.is_avatar then
    return C.AGENT | (thing.seat and C.PASSIVE or C.ACTIVE)
  end
  local is_scripted = false
  for _, prim in ipairs(thing.object.prims) do
    is_scripted = is_scripted or #prim.scripts > 0
  end
  return (thing.object.is_physical and C.ACTIVE or C.PASSIVE) | (is_scripted and C.SCRIPTED or 0)
end

---The details of some things, as `prim` detects them.
---@param prim world.PrimData
---@param things world.Thing[]
---@param ... lsl.Value what follows for each, from the link number on
---@return lsl.Value[]
function detection.details(prim, things, ...)
  local details = { 9 + select("#", ...) }
  for _, thing in ipairs(things) do
    local whole = thing.object or thing
    local values = {
      thing.key, thing.name, model.owner(thing), type_of(thing), space.position(thing), space.rotation(thing),
      whole.velocity or ZERO, whole.group == prim.object.group, whole.rezzer or NULL_KEY, ...
    }
    table.move(values, 1, #values, #details + 1, details)
  end
  return details
end

---@param prim world.PrimData
---@param kind "touch"|"collision"
---@return boolean
local function handles(prim, kind)
  for _, script in ipairs(prim.scripts) do
    for _, handler in ipairs(script.running and script:handlers() or {}) do
      if handler:sub(1, #kind) == kind then
        return true
      end
    end
  end
  return false
end

---Posts one event of a touch or collision to a prim, and to its root unless the prim keeps it.
---@param prim world.PrimData
---@param event string
---@param details lsl.Value[]
---@param accepts fun(own: world.Own): boolean
local function deliver(prim, event, details, accepts)
  local kind = event:match("^%a+")
  local passes = prim["pass_" .. kind] or C.PASS_IF_NOT_HANDLED
  local reaches_root = passes == C.PASS_ALWAYS or passes == C.PASS_IF_NOT_HANDLED and not handles(prim, kind)
  for _, target in ipairs { prim, prim.index > 1 and reaches_root and prim.object.prims[1] or nil } do
    for _, script in ipairs(target.scripts) do
      if accepts(script.store.world) then
        model.post_with(script, details, event, 1)
      end
    end
  end
end

---@class world.Touch
---@field face integer? 0 by default
---@field st lsl.Vector? the middle of the face by default
---@field uv lsl.Vector?
---@field position lsl.Vector?
---@field normal lsl.Vector?
---@field binormal lsl.Vector?
---@field grab lsl.Vector?

---@param avatar world.AvatarData
---@param prim world.PrimData
---@param how world.Touch
---@param ... "touch_start"|"touch"|"touch_end"
function detection.touch(avatar, prim, how, ...)
  local st = how.st or how.uv or lsl.vector(0.5, 0.5, 0)
  local details = detection.details(
    prim, { avatar }, space.link_number(prim), how.grab or ZERO, how.face or 0, st, how.uv or st,
    how.position or space.position(prim), how.normal or lsl.vector(0, 0, 1), how.binormal or lsl.vector(0, 1, 0)
  )
  for _, event in ipairs { ... } do
    deliver(prim, event, details, function() return true end)
  end
end

---@param thing world.Thing
---@param filter { name: string, key: lsl.Key }
---@return boolean
local function passes(thing, filter)
  return (filter.name == "" or filter.name == thing.name)
    and (not model.is_valid(filter.key) or filter.key == thing.key)
end

---Has a thing bump into a prim and leave it again.
---@param thing world.Thing
---@param prim world.PrimData
function detection.collide(thing, prim)
  local details = detection.details(prim, { thing }, space.link_number(prim))
  local function accepts(own)
    return not own.collision_filter or passes(thing, own.collision_filter) == own.collision_filter.accepts
  end
  for _, event in ipairs { "collision_start", "collision", "collision_end" } do
    if event ~= "collision" or not prim.object.is_volume_detect then
      deliver(prim, event, details, accepts)
    end
  end
end

function ll.llPassTouches(script, how)
  model.place(script).pass_touch = how
end

function ll.llPassCollisions(script, how)
  model.place(script).pass_collision = how
end

function ll.llCollisionFilter(script, name, key, accepts)
  local filter = { name = model.filter(name), key = model.bounded(key), accepts = accepts ~= 0 }
  select(2, model.place(script)).collision_filter = filter
end

function ll.llVolumeDetect(script, is_on)
  model.object(script).is_volume_detect = is_on ~= 0 or nil
end

---What a sensor finds, nearest first.
---@param prim world.PrimData
---@param sensor table
---@return world.Thing[]
local function scan(prim, sensor)
  local centre, range, found, distances = space.position(prim), math.min(sensor.range, FARTHEST), {}, {}
  local forward = sensor.arc < math.pi and lsl.vector(1, 0, 0) * space.rotation(prim)
  local function consider(thing, filter)
    local position = space.position(thing)
    local distance = space.distance(centre, position)
    local is_ahead = not forward or distance == 0 or (position - centre) * forward >= distance * math.cos(sensor.arc)
    if distance <= range and is_ahead and passes(thing, filter) then
      found[#found + 1], distances[thing] = thing, distance
    end
  end
  local wanted = sensor.type
  for _, avatar in ipairs(wanted & (C.AGENT | C.AGENT_BY_USERNAME) ~= 0 and avatars.present() or {}) do
    local is_username = wanted & C.AGENT_BY_USERNAME ~= 0 and sensor.name == avatars.username(avatar)
    if avatar ~= prim.object.wearer then
      consider(avatar, is_username and { name = "", key = sensor.key } or sensor)
    end
  end
  local motions = wanted & (C.ACTIVE | C.PASSIVE)
  if motions ~= 0 or wanted & C.SCRIPTED ~= 0 then
    space.each_object(centre, range, function(object)
      local kind = type_of(object.prims[1])
      -- An object that runs a script counts as active.
      local is_wanted = (kind | (kind & C.SCRIPTED ~= 0 and C.ACTIVE or 0)) & motions ~= 0 or motions == 0
      if object ~= prim.object and not object.wearer and is_wanted and wanted & C.SCRIPTED & ~kind == 0 then
        consider(object.prims[1], sensor)
      end
    end)
  end
  table.sort(found, function(a, b)
    return distances[a] < distances[b] or distances[a] == distances[b] and a.key.text < b.key.text
  end)
  return { table.unpack(found, 1, math.min(#found, MOST_SENSED)) }
end

---@param script lsl.Script
---@param sensor table
local function sense(script, sensor)
  local prim = model.place(script)
  local found = scan(prim, sensor)
  if #found == 0 then
    model.post(script, "no_sensor")
  else
    model.post_with(script, detection.details(prim, found), "sensor", #found)
  end
end

---@param script lsl.Script
---@param own world.Own
local function schedule(script, own)
  if own.sensor then
    own.sensor.next = agenda.after(own.sensor.interval, "sense", script)
  end
end

agenda.define("sense", function(script)
  local own = script.loaded and script.store.world
  if own and own.sensor then
    schedule(script, own)
    if script.running then
      script:withdraw("sensor")
      script:withdraw("no_sensor")
      sense(script, own.sensor)
    end
  end
end)
model.on("arrive", schedule)

---@param _ lsl.Script
---@param own world.Own
local function remove_sensor(_, own)
  agenda.cancel(own.sensor and own.sensor.next)
  own.sensor = nil
end
model.on("clear", remove_sensor)

function ll.llSensor(script, name, key, wanted, range, arc)
  sense(script, { name = name, key = key, type = wanted, range = range, arc = arc })
end

function ll.llSensorRepeat(script, name, key, wanted, range, arc, interval)
  local _, own = model.place(script)
  remove_sensor(script, own)
  if interval > 0 then
    own.sensor = { name = model.filter(name), key = model.bounded(key), type = wanted, range = range, arc = arc }
    own.sensor.interval = math.max(interval, model.TICK)
    schedule(script, own)
  end
end

function ll.llSensorRemove(script)
  remove_sensor(script, select(2, model.place(script)))
  -- Only a sensor's details have no link number.
  if script:detail(1) == 9 then
    script:drop_detail()
  end
end

library.define("modelled", ll)

return detection
