-- The flat ground, the weather, and what the simulator says of itself.

local lsl, lunatik = require "lsl", require "lunatik"
local agenda, avatars, library = require "world.agenda", require "world.avatars", require "world.library"
local model, settings = require "world.model", require "world.region.settings"

local C = lsl.constants

settings.default {
  water = 20.0, wind = model.ZERO_VECTOR, cloud = 0.0, fps = 45.0, time_dilation = 1.0, hostname = "localhost",
  rating = "PG", env = {}, stats = {}, neighbours = {},
}

---What llGetEnv gives, unless `world.region.env` has the name.
local ENV = {
  agent_limit = "100", agent_limit_max = "100", agent_reserved = "0", agent_unreserved = "100",
  allow_damage_adjust = "1", chat_range = "20.000000", damage_limit = "0.000000", damage_throttle = "0.000000",
  death_action = "0", dynamic_pathfinding = "disabled", estate_id = "1", estate_name = "Lunatik", grid = "lunatik",
  health_regen_rate = "0.000000", invulnerability_time = "0.000000", region_cpu_ratio = "1", region_idle = "0",
  region_object_bonus = "1.000000", region_product_name = "Estate / Full Region", region_product_sku = "024",
  restore_health = "1", restrict_combat_log = "0", shout_range = "100.000000", sim_channel = "Lunatik",
  sim_version = lunatik.version, whisper_range = "10.000000",
  frame_number = function() return math.floor(agenda.now() / model.TICK) end,
  region_max_prims = function(region) return region.max_prims end,
  region_rating = function(region) return region.rating end,
  region_start_time = function() return math.floor(lunatik.unix_time() - agenda.now() + 0.5) end,
  simulator_hostname = function(region) return region.hostname end,
}

---What llGetSimStats gives, unless `world.region.stats` has the number. The rest are 0.
local STATS = {
  [C.SIM_STAT_PCT_CHARS_STEPPED] = function() return 100 end,
  [C.SIM_STAT_SCRIPT_RUN_PCT] = function() return 100 end,
  [C.SIM_STAT_PHYSICS_FPS] = function(region) return region.fps end,
  [C.SIM_STAT_FRAME_MS] = function(region) return 1000 / region.fps end,
  [C.SIM_STAT_AGENT_COUNT] = function() return #avatars.present() end,
  [C.SIM_STAT_ACTIVE_SCRIPT_COUNT] = function() return #lsl.scripts() end,
}

local ll = library.define "described"

for name, field in pairs {
  llCloud = "cloud", llGetRegionFlags = "flags", llGetRegionFPS = "fps", llGetRegionName = "name",
  llGetRegionTimeDilation = "time_dilation", llGetSimulatorHostname = "hostname", llGround = "ground",
  llWater = "water",
} do
  ll[name] = function() return model.data.region[field] end
end

function ll.llWind() return settings.vector "wind" end
function ll.llGetRegionCorner() return settings.vector "corner" end
function ll.llGroundNormal() return lsl.vector(0, 0, 1) end
function ll.llGroundSlope() return model.ZERO_VECTOR end
function ll.llGroundContour() return model.ZERO_VECTOR end

function ll.llGetEnv(_, name)
  local region = model.data.region
  local value = region.env[name:lower()] or ENV[name:lower()] or ""
  return tostring(type(value) == "function" and value(region) or value)
end

function ll.llGetSimStats(_, number)
  local region = model.data.region
  return region.stats[number] or STATS[number] and STATS[number](region) or 0
end

function ll.llRequestSimulatorData(script, name, what)
  local region = model.data.region
  local is_here = name:lower() == region.name:lower()
  local answer = what == C.DATA_SIM_STATUS and (is_here and "up" or "unknown")
    or what == C.DATA_SIM_RATING and (is_here and region.rating or "UNKNOWN")
    or what == C.DATA_SIM_POS and is_here and tostring(settings.vector "corner")
  return answer and agenda.reply(script, 1, answer) or model.new_key()
end

function ll.llEdgeOfWorld(_, position, direction)
  local function time_to_edge(at, speed)
    return speed == 0 and math.huge or ((speed > 0 and settings.METRES or 0) - at) / speed
  end
  local across, along = time_to_edge(position.x, direction.x), time_to_edge(position.y, direction.y)
  local side = across < along and (direction.x > 0 and "east" or "west")
    or along < math.huge and (direction.y > 0 and "north" or "south")
  return not model.data.region.neighbours[side]
end

-- All of the flat ground can be walked on, and nothing is in the way.

---@param point lsl.Vector
---@return lsl.Vector
local function on_ground(point)
  return lsl.vector(point.x, point.y, model.data.region.ground)
end

function ll.llGetClosestNavPoint(_, point, options)
  local radius = 20
  for index = 1, #options - 1, 2 do
    radius = options[index] == C.GCNP_RADIUS and type(options[index + 1]) == "number" and options[index + 1] or radius
  end
  local is_near = settings.contains(point) and math.abs(point.z - model.data.region.ground) <= radius
  return { is_near and on_ground(point) or nil }
end

function ll.llGetStaticPath(_, from, to)
  if not settings.contains(from) or not settings.contains(to) then
    return { settings.contains(from) and C.PU_FAILURE_INVALID_GOAL or C.PU_FAILURE_INVALID_START }
  end
  return { on_ground(from), on_ground(to), 0 }
end
