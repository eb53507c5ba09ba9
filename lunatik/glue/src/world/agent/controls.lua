-- An avatar's keys and camera, as scripts take and read them.

local lsl = require "lsl"
local arrays, handles, library = require "world.arrays", require "world.handles", require "world.library"
local model, objects, permissions = require "world.model", require "world.objects", require "world.permissions"
local space = require "world.space"

local C = lsl.constants
---Where a camera is, as its avatar sees it.
local BEHIND = lsl.vector(-3, 0, 0.75)
local ASPECT, FIELD_OF_VIEW = 16 / 9, math.pi / 3

---@param script lsl.Script
---@param own world.Own
local function enlist(script, own)
  local avatar = own.controls and model.data.avatars[own.granter]
  if avatar then
    avatar.controllers = avatar.controllers or {}
    arrays.delete(avatar.controllers, script)
    table.insert(avatar.controllers, script)
  end
end
model.on("arrive", enlist)

model.on("revoke", function(script, own)
  local avatar = model.data.avatars[own.granter]
  if avatar and own.controls then
    arrays.delete(avatar.controllers or {}, script)
  end
  if avatar and own.steers_camera then
    avatar.camera = nil
  end
  own.controls, own.steers_camera = nil, nil
end)

---Holds down these keys and no others. Each script that has taken one that is held or let go gets one `control`.
---@param held integer CONTROL_ bits
function handles.Avatar.methods:control(held)
  local avatar = handles.data(self, true)
  held = math.tointeger(held) or error("write avatar:control(bits), with CONTROL_ constants or 0", 2)
  local changed = held ~ (avatar.held or 0)
  avatar.held = held
  for _, script in ipairs(arrays.copy(avatar.controllers or {})) do
    local taken = script.loaded and script.store.world.controls or 0
    if (held | changed) & taken ~= 0 then
      model.post(script, "control", avatar.key, held & taken, changed & taken)
    end
  end
end

local ll = library.define "modelled"

function ll.llTakeControls(script, controls, accepts)
  if permissions.holder(script, C.PERMISSION_TAKE_CONTROLS, "llTakeControls") then
    local own = script.store.world
    own.controls = accepts ~= 0 and (own.controls or 0) | controls or (own.controls or 0) & ~controls
    enlist(script, own)
  end
end

function ll.llReleaseControls(script)
  local own = model.own(script)
  if own.permissions then
    permissions.set(script, own.granter, own.permissions & ~C.PERMISSION_TAKE_CONTROLS)
  end
end

function ll.llSetCameraParams(script, rules)
  local avatar = permissions.holder(script, C.PERMISSION_CONTROL_CAMERA, "llSetCameraParams")
  if avatar then
    avatar.camera, script.store.world.steers_camera = avatar.camera or {}, true
    for index = 1, #rules - 1, 2 do
      local rule = rules[index]
      if math.type(rule) == "integer" and rule >= C.CAMERA_PITCH and rule <= C.CAMERA_FOCUS_LOCKED then
        avatar.camera[rule] = model.bounded(rules[index + 1])
      end
    end
  end
end

function ll.llClearCameraParams(script)
  local avatar = permissions.holder(script, C.PERMISSION_CONTROL_CAMERA, "llClearCameraParams")
  if avatar then
    avatar.camera = nil
  end
end

---@param avatar world.AvatarData
---@return lsl.Vector
local function camera_position(avatar)
  local scripted = avatar.camera and avatar.camera[C.CAMERA_ACTIVE] ~= 0 and avatar.camera[C.CAMERA_POSITION]
  return getmetatable(scripted) == getmetatable(BEHIND) and scripted
    or avatar.camera_position
    or space.position(avatar) + BEHIND * space.rotation(avatar)
end

---@param avatar world.AvatarData
---@return lsl.Rotation
local function camera_rotation(avatar)
  return avatar.camera_rotation or space.rotation(avatar)
end

local Avatar = handles.Avatar
Avatar.getters.camera_position, Avatar.getters.camera_rotation = camera_position, camera_rotation
function Avatar.setters.camera_position(avatar, position) avatar.camera_position = objects.vector(position) end
function Avatar.setters.camera_rotation(avatar, rotation) avatar.camera_rotation = objects.rotation(rotation) end

---The HUD is one unit high, with x into the screen and y to the left.
---@param avatar world.AvatarData
---@param position lsl.Vector
---@return lsl.Vector
local function on_hud(avatar, position)
  local seen = (position - camera_position(avatar)) / camera_rotation(avatar)
  local height = 2 * math.max(math.abs(seen.x), 1e-6) * math.tan(FIELD_OF_VIEW / 2)
  return lsl.vector(seen.x > 0 and 1 or -1, seen.y / height, seen.z / height)
end

for name, reader in pairs {
  llGetCameraPos = { camera_position, model.ZERO_VECTOR },
  llGetCameraRot = { camera_rotation, model.ZERO_ROTATION },
  llGetCameraAspect = { function() return ASPECT end, 0 },
  llGetCameraFOV = { function() return FIELD_OF_VIEW end, 0 },
  llWorldPosToHUD = { on_hud, model.ZERO_VECTOR },
} do
  ll[name] = function(script, ...)
    local avatar = permissions.holder(script, C.PERMISSION_TRACK_CAMERA, name)
    return avatar and reader[1](avatar, ...) or reader[2]
  end
end

function ll.llSetAgentRot(script, rotation)
  local avatar = permissions.holder(script, C.PERMISSION_TRIGGER_ANIMATION, "llSetAgentRot")
  if avatar and not avatar.seat then
    local yaw = lsl.pure("llRot2Euler", rotation).z
    space.move(avatar, nil, lsl.rotation(0, 0, math.sin(yaw / 2), math.cos(yaw / 2)))
  end
end
