-- Sensors, single and repeating.
--
-- A repeating sweep runs in no script's turn, so each account may have only so much of them in a second.

local lsl = require "lsl"
local agenda, avatars, detection = require "world.agenda", require "world.avatars", require "world.detection"
local library, model, quota = require "world.library", require "world.model", require "world.quota"
local space = require "world.space"

local C = lsl.constants
local MOST_SENSED, FARTHEST = 32, 96
---Work is counted in things that are looked at, and a sweep itself costs as much as a few.
local WORK_PER_SECOND, WORK_OF_SWEEP = 50000, 20

---@class world.Sensor
---@field name string
---@field key lsl.Key
---@field type integer
---@field range number
---@field arc number
---@field interval number? if it repeats
---@field next integer? its next sweep's number in the agenda

local ll = library.define "modelled"

---What a sensor finds, nearest first.
---@param prim world.PrimData
---@param sensor world.Sensor
---@return world.Thing[]
---@return integer work
local function scan(prim, sensor)
  local centre, range, found, distances = space.position(prim), math.min(sensor.range, FARTHEST), {}, {}
  local forward = sensor.arc < math.pi and lsl.vector(1, 0, 0) * space.rotation(prim)
  local function consider(thing, filter)
    local position = space.position(thing)
    local distance = space.distance(centre, position)
    local is_ahead = not forward or distance == 0 or (position - centre) * forward >= distance * math.cos(sensor.arc)
    if distance <= range and is_ahead and detection.passes(thing, filter) then
      found[#found + 1], distances[thing] = thing, distance
    end
  end
  local wanted, work = sensor.type, WORK_OF_SWEEP
  for _, avatar in ipairs(wanted & (C.AGENT | C.AGENT_BY_USERNAME) ~= 0 and avatars.present() or {}) do
    work = work + 1
    local is_username = wanted & C.AGENT_BY_USERNAME ~= 0 and sensor.name == avatars.username(avatar)
    if avatar ~= prim.object.wearer then
      consider(avatar, is_username and { name = "", key = sensor.key } or sensor)
    end
  end
  local motions = wanted & (C.ACTIVE | C.PASSIVE)
  if motions ~= 0 or wanted & C.SCRIPTED ~= 0 then
    space.each_object(centre, range, function(object)
      work = work + 1 + #object.prims // 32
      local kind = detection.type_of(object.prims[1])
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
  return { table.unpack(found, 1, math.min(#found, MOST_SENSED)) }, work
end

---@param script lsl.Script
---@param sensor world.Sensor
---@return integer work
local function sense(script, sensor)
  local prim = model.place(script)
  local found, work = scan(prim, sensor)
  if #found == 0 then
    model.post(script, "no_sensor")
  else
    model.post_with(script, detection.details(prim, found), "sensor", #found)
  end
  return work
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
  if not own or not own.sensor then
    return
  end
  local account, second = quota.account((model.place(script))), math.floor(agenda.now())
  if account.sweep_second ~= second then
    account.sweep_second, account.sweep_work = second, 0
  end
  if account.sweep_work >= WORK_PER_SECOND then
    -- Those that are put off keep their order, ahead of those that have swept, so each has its turn.
    own.sensor.next = agenda.after(1, "sense", script)
    return
  end
  schedule(script, own)
  if script.running then
    script:withdraw("sensor")
    script:withdraw("no_sensor")
    account.sweep_work = account.sweep_work + sense(script, own.sensor)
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
  local own = model.own(script)
  remove_sensor(script, own)
  if interval > 0 then
    own.sensor = { name = model.filter(name), key = model.bounded(key), type = wanted, range = range, arc = arc }
    own.sensor.interval = math.max(interval, model.TICK)
    schedule(script, own)
  end
end

function ll.llSensorRemove(script)
  remove_sensor(script, model.own(script))
  if script:detail(1) == detection.SENSED_VALUES then
    script:drop_detail()
  end
end
