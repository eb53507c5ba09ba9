-- The sun, the moon and the environment. They stand still, and are the same at every place and height.

local lsl, lunatik = require "lsl", require "lunatik"
local chat, library, model = require "world.chat", require "world.library", require "world.model"
local arrays, settings = require "world.arrays", require "world.region.settings"

local C, vector = lsl.constants, lsl.vector
local EAST, WHITE, GREY = vector(1, 0, 0), vector(1, 1, 1), vector(0.25, 0.25, 0.25)

settings.default {
  sun = vector(0.6, 0, 0.8), moon = vector(-0.6, 0, -0.8), day_length = 14400, day_offset = 57600, environment = {},
}

---@param body "sun"|"moon"
---@return lsl.Vector
local function direction(body)
  local set = model.data.region.environment[body == "sun" and C.SKY_SUN or C.SKY_MOON]
  return set and EAST * set[1] or lsl.pure("llVecNorm", settings.vector(body))
end

---@param body "sun"|"moon"
---@return lsl.Rotation
local function rotation(body)
  return lsl.pure("llRotBetween", EAST, direction(body))
end

---What each rule reads as, until it is set. Of its values, the first `settable` can be set.
local RULES = {
  [C.SKY_AMBIENT] = { GREY, settable = 1 },
  [C.SKY_TEXTURE_DEFAULTS] = { 1, 1, 1 },
  [C.SKY_CLOUDS] = { GREY, 0.27, 0.42, 0.0, vector(0.2, 0.01, 0), WHITE, WHITE, 1, settable = 7 },
  [C.SKY_DOME] = { 0.96, 15000.0, 1605.0, settable = 3 },
  [C.SKY_GAMMA] = { 1.0, settable = 1 },
  [C.SKY_GLOW] = { 5.0, -0.48, settable = 2 },
  [C.SKY_PLANET] = { 6360.0, 6360.0, 6420.0, settable = 3 },
  [C.SKY_REFRACTION] = { 0.0, 800.0, 0.0, settable = 3 },
  [C.SKY_STAR_BRIGHTNESS] = { 0.0, settable = 1 },
  [C.SKY_TRACKS] = { 1000.0, 2000.0, 3000.0 },
  [C.SKY_BLUE] = { vector(0.24, 0.45, 0.76), vector(0.5, 0.5, 0.64), settable = 2 },
  [C.SKY_HAZE] = { 0.7, 0.19, 0.00018, 0.8, settable = 4 },
  [C.SKY_REFLECTION_PROBE_AMBIANCE] = { 0.0, settable = 1 },
  [C.SKY_CLOUD_TEXTURE] = { "", settable = 1 },
  [C.SKY_MOON_TEXTURE] = { "", settable = 1 },
  [C.SKY_SUN_TEXTURE] = { "", settable = 1 },
  [C.WATER_BLUR_MULTIPLIER] = { 0.04, settable = 1 },
  [C.WATER_FOG] = { vector(0.02, 0.15, 0.25), 2.0, 0.25, settable = 3 },
  [C.WATER_FRESNEL] = { 0.5, 0.4, settable = 2 },
  [C.WATER_TEXTURE_DEFAULTS] = { 1, 1 },
  [C.WATER_NORMAL_SCALE] = { vector(2, 2, 2), settable = 1 },
  [C.WATER_NORMAL_TEXTURE] = { "", settable = 1 },
  [C.WATER_REFRACTION] = { 0.03, 0.2, settable = 2 },
  [C.WATER_WAVE_DIRECTION] = { vector(1.05, -0.42, 0), vector(1.11, -1.16, 0), settable = 2 },
  [C.SKY_SUN] = function() return { rotation "sun", 1.0, WHITE, 1, direction "sun", GREY, WHITE, settable = 3 } end,
  [C.SKY_MOON] = function() return { rotation "moon", 1.0, 0.5, 1, direction "moon", GREY, GREY, settable = 3 } end,
  [C.SKY_LIGHT] = function() return { direction(direction("sun").z >= 0 and "sun" or "moon"), WHITE, GREY } end,
  [C.ENVIRONMENT_DAYINFO] = function()
    local region = model.data.region
    return { region.day_length, region.day_offset, (lunatik.unix_time() + region.day_offset + 0.0) % region.day_length }
  end,
}

---@param rule lsl.Value
---@return table?
local function first_values(rule)
  return type(RULES[rule]) == "function" and RULES[rule]() or RULES[rule]
end

local described = library.define "described"

for _, prefix in ipairs { "llGet", "llGetRegion" } do
  for word, body in pairs { Sun = "sun", Moon = "moon" } do
    described[prefix .. word .. "Direction"] = function() return direction(body) end
    described[prefix .. word .. "Rotation"] = function() return rotation(body) end
  end
  described[prefix .. "DayLength"] = function() return model.data.region.day_length end
  described[prefix .. "DayOffset"] = function() return model.data.region.day_offset end
end

function described.llGetEnvironment(script, _, wanted)
  local values, known = {}, {}
  for _, rule in ipairs(wanted) do
    local first = known[rule] or first_values(rule)
    if not first then
      chat.complain(script, ("llGetEnvironment: %s is no rule"):format(rule))
      break
    end
    local set = model.data.region.environment[rule] or first
    known[rule] = first
    for index, value in ipairs(first) do
      values[#values + 1] = set[index] or value
    end
  end
  return values
end

---@param value lsl.Value?
---@param like lsl.Value
---@return lsl.Value?
local function conform(value, like)
  if type(like) == "number" then
    return type(value) == "number" and value + 0.0 or nil
  elseif type(like) == "string" then
    return type(value) == "string" and value or type(value) == "table" and value.text or nil
  end
  return getmetatable(value) == getmetatable(like) and value or nil
end

local ll = library.define "modelled"

function ll.llSetEnvironment(script, _, rules)
  local region, changes, index = model.data.region, {}, 1
  if not settings.owns_land(script) then
    return C.ENV_NO_PERMISSIONS
  end
  while index <= #rules do
    local first, values = first_values(rules[index]), {}
    if not first or not first.settable then
      return C.ENV_INVALID_RULE
    end
    for offset = 1, first.settable do
      values[offset] = conform(model.bounded(rules[index + offset]), first[offset])
      if not values[offset] then
        return C.ENV_VALIDATION_FAIL
      end
    end
    changes[rules[index]], index = values, index + first.settable + 1
  end
  region.environment = arrays.merge(#rules > 0 and region.environment or {}, changes)
  return C.ENV_OK
end

function ll.llReplaceEnvironment(script, position, name, track, day_length, day_offset)
  library.record(script, "llReplaceEnvironment", position, name, track, day_length, day_offset)
  local region, status = model.data.region, ll.llSetEnvironment(script, position, {})
  if status == C.ENV_OK then
    region.day_length = day_length > 0 and day_length or region.day_length
    region.day_offset = day_offset ~= -1 and day_offset or region.day_offset
  end
  return status
end
