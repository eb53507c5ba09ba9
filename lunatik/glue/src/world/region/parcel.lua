-- The one parcel, which covers the region: its details, lists, music and media.

local lsl = require "lsl"
local agenda, library, model = require "world.agenda", require "world.library", require "world.model"
local objects, settings, space = require "world.objects", require "world.region.settings", require "world.space"

local C, owns_land = lsl.constants, settings.owns_land
local MOST_LISTED, MOST_OWNERS, URL_BYTES = 300, 100, 255

settings.default {
  parcel = {
    name = "Parcel", description = "", key = model.key_for "the parcel", music = "", media = {}, bans = {}, passes = {},
    flags = C.PARCEL_FLAG_ALLOW_FLY | C.PARCEL_FLAG_ALLOW_SCRIPTS | C.PARCEL_FLAG_ALLOW_LANDMARK
      | C.PARCEL_FLAG_ALLOW_CREATE_OBJECTS | C.PARCEL_FLAG_ALLOW_ALL_OBJECT_ENTRY,
  },
  estate = { allowed = {}, groups = {}, bans = {} },
}

---@return table
local function parcel()
  return model.data.region.parcel
end

---@return lsl.Key
local function group()
  return lsl.key(parcel().group)
end

---The objects that count against the land.
---@return world.ObjectData[]
local function standing()
  local found = {}
  for _, object in ipairs(space.objects()) do
    found[#found + 1] = not object.is_taken and not object.wearer and object or nil
  end
  return found
end

---@param category integer
---@return integer
local function prim_count(category)
  local count, owner = 0, settings.owner()
  for _, object in ipairs(standing()) do
    local kind = object.is_temporary and C.PARCEL_COUNT_TEMP
      or object.owner == owner and C.PARCEL_COUNT_OWNER
      or object.group == group() and C.PARCEL_COUNT_GROUP
      or C.PARCEL_COUNT_OTHER
    if category == kind or category == C.PARCEL_COUNT_TOTAL and kind ~= C.PARCEL_COUNT_TEMP then
      count = count + #object.prims
    end
  end
  return count
end

---@return integer
local function danger()
  return (settings.allows_damage() or parcel().flags & C.PARCEL_FLAG_ALLOW_SCRIPTS == 0) and 1 or 0
end

local DETAILS = {
  [C.PARCEL_DETAILS_NAME] = function() return parcel().name end,
  [C.PARCEL_DETAILS_DESC] = function() return parcel().description end,
  [C.PARCEL_DETAILS_OWNER] = settings.owner,
  [C.PARCEL_DETAILS_GROUP] = group,
  [C.PARCEL_DETAILS_AREA] = function() return parcel().area or settings.METRES * settings.METRES end,
  [C.PARCEL_DETAILS_ID] = function() return lsl.key(parcel().key) end,
  [C.PARCEL_DETAILS_SEE_AVATARS] = function() return 1 end,
  [C.PARCEL_DETAILS_PRIM_CAPACITY] = function() return model.data.region.max_prims end,
  [C.PARCEL_DETAILS_PRIM_USED] = function() return prim_count(C.PARCEL_COUNT_TOTAL) end,
  [C.PARCEL_DETAILS_LANDING_POINT] = function() return objects.vector(parcel().landing_point) or model.ZERO_VECTOR end,
  [C.PARCEL_DETAILS_LANDING_LOOKAT] = function() return model.ZERO_VECTOR end,
  [C.PARCEL_DETAILS_TP_ROUTING] = function()
    return parcel().landing_point and C.TP_ROUTING_LANDINGP or C.TP_ROUTING_FREE
  end,
  [C.PARCEL_DETAILS_FLAGS] = function() return parcel().flags end,
  [C.PARCEL_DETAILS_SCRIPT_DANGER] = danger,
}

local described = library.define("described", { llScriptDanger = danger })

function described.llGetParcelDetails(_, _, wanted)
  local values, known = {}, {}
  for _, detail in ipairs(wanted) do
    if DETAILS[detail] then
      known[detail] = known[detail] or DETAILS[detail]()
      values[#values + 1] = known[detail]
    end
  end
  return values
end

function described.llGetParcelFlags() return parcel().flags end
function described.llGetParcelMaxPrims() return model.data.region.max_prims end
function described.llGetParcelPrimCount(_, _, category) return prim_count(category) end

function described.llGetLandOwnerAt(_, position)
  return settings.contains(position) and settings.owner() or model.NULL_KEY
end

function described.llOverMyLand(script, key)
  return model.thing(key) ~= nil and owns_land(script)
end

function described.llGetParcelPrimOwners(script)
  local values, places = {}, {}
  for _, object in ipairs(owns_land(script) and standing() or {}) do
    if not places[object.owner] and #values < 2 * MOST_OWNERS then
      places[object.owner] = #values + 2
      values[#values + 1], values[#values + 2] = object.owner, 0
    end
    local place = places[object.owner]
    if place then
      values[place] = values[place] + #object.prims
    end
  end
  return values
end

local ll = library.define "modelled"

---Puts a key on a list, or takes it off. Each is kept with the world's time at which it lapses.
---@param list table<lsl.Key, number>
---@param key lsl.Key
---@param hours number? none takes it off, and 0 is for ever
---@return boolean is_done
local function enter(list, key, hours)
  local count, now = 0, agenda.now()
  list[key] = nil
  for listed, lapse in pairs(list) do
    if type(lapse) == "number" and lapse <= now then
      list[listed] = nil
    else
      count = count + 1
    end
  end
  if hours and count < MOST_LISTED and model.is_valid(key) then
    list[key] = hours > 0 and now + hours * 3600 or math.huge
  end
  return not hours or list[key] ~= nil
end

for word, field in pairs { Ban = "bans", Pass = "passes" } do
  local function change(script, key, hours)
    if owns_land(script) then
      enter(parcel()[field], key, hours)
    end
  end
  ll["llAddToLand" .. word .. "List"], ll["llRemoveFromLand" .. word .. "List"] = change, change
  ll["llResetLand" .. word .. "List"] = function(script)
    parcel()[field] = owns_land(script) and {} or parcel()[field]
  end
end

---Each action's list, and the hours for which it adds.
local ESTATE_ACTIONS = {
  [C.ESTATE_ACCESS_ALLOWED_AGENT_ADD] = { "allowed", 0 }, [C.ESTATE_ACCESS_ALLOWED_AGENT_REMOVE] = { "allowed" },
  [C.ESTATE_ACCESS_ALLOWED_GROUP_ADD] = { "groups", 0 }, [C.ESTATE_ACCESS_ALLOWED_GROUP_REMOVE] = { "groups" },
  [C.ESTATE_ACCESS_BANNED_AGENT_ADD] = { "bans", 0 }, [C.ESTATE_ACCESS_BANNED_AGENT_REMOVE] = { "bans" },
}

function ll.llManageEstateAccess(script, number, key)
  local action = ESTATE_ACTIONS[number]
  return action ~= nil and owns_land(script) and enter(model.data.region.estate[action[1]], key, action[2])
end

function ll.llSetParcelMusicURL(script, url)
  parcel().music = owns_land(script) and model.cut(url, URL_BYTES) or parcel().music
end

function ll.llGetParcelMusicURL(script)
  return owns_land(script) and parcel().music or ""
end

---The values that follow each media command, as a query finds them at first.
local MEDIA = {
  [C.PARCEL_MEDIA_COMMAND_TEXTURE] = { model.NULL_KEY }, [C.PARCEL_MEDIA_COMMAND_URL] = { "" },
  [C.PARCEL_MEDIA_COMMAND_TIME] = { 0.0 }, [C.PARCEL_MEDIA_COMMAND_AGENT] = { model.NULL_KEY },
  [C.PARCEL_MEDIA_COMMAND_AUTO_ALIGN] = { 0 }, [C.PARCEL_MEDIA_COMMAND_TYPE] = { "none/none" },
  [C.PARCEL_MEDIA_COMMAND_SIZE] = { 0, 0 }, [C.PARCEL_MEDIA_COMMAND_DESC] = { "" },
  [C.PARCEL_MEDIA_COMMAND_LOOP_SET] = { 0.0 },
}

function ll.llParcelMediaCommandList(script, commands)
  library.record(script, "llParcelMediaCommandList", commands)
  local changes, index = {}, 1
  while index <= #commands do
    local count = #(MEDIA[commands[index]] or {})
    if count > 0 and index + count <= #commands then
      local second = count > 1 and model.bounded(commands[index + 2]) or nil
      changes[commands[index]] = { model.bounded(commands[index + 1]), second }
    end
    index = index + count + 1
  end
  -- What is meant for one avatar leaves the parcel as it is.
  for command, values in pairs(owns_land(script) and not changes[C.PARCEL_MEDIA_COMMAND_AGENT] and changes or {}) do
    parcel().media[command] = values
  end
end

function ll.llParcelMediaQuery(script, wanted)
  local values = {}
  for _, command in ipairs(owns_land(script) and wanted or {}) do
    local found = parcel().media[command] or MEDIA[command] or {}
    table.move(found, 1, #found, #values + 1, values)
  end
  return values
end

---Sends others' objects back to their owners.
---@param script lsl.Script
---@param is_wanted fun(object: world.ObjectData): boolean
---@return integer count or an ERR_ constant
local function send_back(script, is_wanted)
  local count, owner = 0, settings.owner()
  if (model.own(script).permissions or 0) & C.PERMISSION_RETURN_OBJECTS == 0 then
    return C.ERR_RUNTIME_PERMISSIONS
  elseif not owns_land(script) then
    return C.ERR_PARCEL_PERMISSIONS
  end
  for _, object in ipairs(standing()) do
    if object.owner ~= owner and is_wanted(object) then
      objects.take(object)
      count = count + 1
    end
  end
  return count
end

function ll.llReturnObjectsByOwner(script, owner)
  return send_back(script, function(object) return object.owner == owner end)
end

function ll.llReturnObjectsByID(script, keys)
  local wanted = {}
  for _, key in ipairs(keys) do
    local prim = model.prim(lsl.key(tostring(key)))
    wanted[prim and prim.object or wanted] = true
  end
  return send_back(script, function(object) return wanted[object] end)
end
