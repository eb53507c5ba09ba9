-- What scripts can learn about avatars, and the fields with which a test changes it.

local lsl = require "lsl"
local agenda, avatars, handles = require "world.agenda", require "world.avatars", require "world.handles"
local library, model, objects = require "world.library", require "world.model", require "world.objects"

local C = lsl.constants
local MOST_LISTED = 100
local SIZE = lsl.vector(0.45, 0.6, 1.9)

local queries = {}

---The AGENT_ bits that follow from what llGetAnimation reports.
local MOTION_BITS = {
  Walking = C.AGENT_WALKING,
  Running = C.AGENT_WALKING | C.AGENT_ALWAYS_RUN,
  Crouching = C.AGENT_CROUCHING,
  CrouchWalking = C.AGENT_CROUCHING | C.AGENT_WALKING,
  Jumping = C.AGENT_IN_AIR,
  ["Falling Down"] = C.AGENT_IN_AIR,
  ["Sitting on Ground"] = C.AGENT_SITTING,
}
for _, motion in ipairs { "Flying", "FlyingSlow", "Hovering", "Hovering Up", "Hovering Down" } do
  MOTION_BITS[motion] = C.AGENT_FLYING | C.AGENT_IN_AIR
end

---@param avatar world.AvatarData
---@return string
function queries.display_name(avatar)
  return avatar.display_name or (avatar.name:gsub(" Resident$", ""))
end

---@param avatar world.AvatarData
---@return lsl.Vector
function queries.size(avatar)
  return avatar.size or SIZE
end

---@param avatar world.AvatarData
---@return string
function queries.motion(avatar)
  return avatar.seat and "Sitting" or avatar.motion or "Standing"
end

local Avatar = handles.Avatar
Avatar.getters.display_name, Avatar.getters.size = queries.display_name, queries.size
Avatar.getters.motion = queries.motion
function Avatar.setters.size(avatar, size) avatar.size = objects.vector(size) end
handles.allow(Avatar, {
  born = "string", display_name = "string", info = "number", is_friend = "boolean", language = "string",
  motion = "string", pay_info = "number", visual_params = "table",
})

---A builtin that reads an avatar in the region.
---@param read fun(avatar: world.AvatarData): lsl.Value
---@param otherwise lsl.Value
---@return function
local function reading(read, otherwise)
  return function(_, key)
    local avatar = model.avatar(key)
    if avatar then
      return read(avatar)
    end
    return otherwise
  end
end

---A builtin that asks about any avatar. A key that names none is never answered.
---@param read fun(avatar: world.AvatarData): string
---@return function
local function requesting(read)
  return function(script, key)
    local avatar = model.data.avatars[key]
    return avatar and agenda.reply(script, 0, read(avatar)) or model.new_key()
  end
end

---@param avatar world.AvatarData
---@return integer
local function info(avatar)
  local bits = (math.tointeger(avatar.info) or 0) | (MOTION_BITS[queries.motion(avatar)] or 0)
  for _, object in ipairs(avatar.attachments) do
    bits = bits | C.AGENT_ATTACHMENTS | (#objects.scripts(object) > 0 and C.AGENT_SCRIPTED or 0)
  end
  return bits | (avatar.seat and C.AGENT_SITTING | C.AGENT_ON_OBJECT or 0)
end

local ll = library.define("modelled", {
  llGetAgentInfo = reading(info, 0),
  llGetAgentLanguage = reading(function(avatar) return avatar.language or "en-us" end, ""),
  llGetAgentSize = reading(queries.size, model.ZERO_VECTOR),
  llGetAnimation = reading(queries.motion, ""),
  llGetDisplayName = reading(queries.display_name, ""),
  llGetUsername = reading(avatars.username, ""),
  llIsFriend = reading(function(avatar) return avatar.is_friend == true end, 0),
  llRequestDisplayName = requesting(queries.display_name),
  llRequestUsername = requesting(avatars.username),
})

function ll.llName2Key(_, name)
  local avatar = #name <= 64 and avatars.named(name)
  return avatar and avatar.is_present and avatar.key or model.NULL_KEY
end

function ll.llRequestUserKey(script, name)
  local avatar = #name <= 64 and avatars.named(name)
  return agenda.reply(script, 0, (avatar and avatar.key or model.NULL_KEY).text)
end

function ll.llRequestAgentData(script, key, what)
  local avatar = model.data.avatars[key]
  local answer = avatar and ({
    [C.DATA_ONLINE] = avatar.is_present and "1" or "0",
    [C.DATA_NAME] = avatar.name,
    [C.DATA_BORN] = avatar.born or "2010-01-01",
    [C.DATA_RATING] = "0,0,0,0,0,0",
    [C.DATA_PAYINFO] = tostring(avatar.pay_info or 0),
  })[what]
  return answer and agenda.reply(script, 0.1, answer) or model.new_key()
end

function ll.llGetRegionAgentCount()
  return #avatars.present()
end

function ll.llGetAgentList(_, scope)
  if scope ~= C.AGENT_LIST_PARCEL and scope ~= C.AGENT_LIST_PARCEL_OWNER and scope ~= C.AGENT_LIST_REGION then
    return { "INVALID_SCOPE" }
  end
  local keys = {}
  for index, avatar in ipairs(avatars.present()) do
    keys[index] = index <= MOST_LISTED and avatar.key or nil
  end
  return keys
end

function ll.llGetVisualParams(_, key, names)
  local avatar, values = model.avatar(key), {}
  for index, name in ipairs(avatar and names or {}) do
    local value = avatar.visual_params and avatar.visual_params[name]
    values[index] = value and value + 0.0 or ""
  end
  return values
end

return queries
