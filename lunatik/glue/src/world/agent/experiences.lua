-- The region's one experience, which every script belongs to.
--
-- `avatar.experience` is true for one who has joined and false for one who has blocked it. Anyone else joins when
-- asked, unless `avatar.grants` is false.

local lsl = require "lsl"
local handles, library, model = require "world.handles", require "world.library", require "world.model"
local permissions, settings = require "world.permissions", require "world.region.settings"

local C = lsl.constants
local KEY = model.key_for "the experience"
local GRANTED = C.PERMISSION_TAKE_CONTROLS | C.PERMISSION_TRIGGER_ANIMATION | C.PERMISSION_ATTACH
  | C.PERMISSION_TRACK_CAMERA | C.PERMISSION_CONTROL_CAMERA | C.PERMISSION_TELEPORT

settings.default { experience = "Lunatik" }
handles.allow(handles.Avatar, { experience = "boolean" })

local ll = library.define "modelled"

function ll.llRequestExperiencePermissions(script, key)
  local avatar = model.avatar(key)
  local refusal = not model.data.region.experience and C.XP_ERROR_NO_EXPERIENCE
    or not avatar and C.XP_ERROR_INVALID_PARAMETERS
    or (avatar.experience == false or not avatar.experience and avatar.grants == false) and C.XP_ERROR_NOT_PERMITTED
  -- It needs a place in which to hold permissions.
  model.place(script)
  if refusal then
    model.post(script, "experience_permissions_denied", key, refusal)
  else
    avatar.experience = true
    permissions.set(script, key, GRANTED)
    model.post(script, "experience_permissions", key)
  end
end

function ll.llAgentInExperience(_, key)
  local avatar = model.data.region.experience and model.avatar(key)
  return avatar and avatar.experience or false
end

function ll.llGetExperienceList(script, key)
  return { ll.llAgentInExperience(script, key) and KEY or nil }
end

function ll.llGetExperienceDetails(_, key)
  local name = model.data.region.experience
  if not name or model.is_valid(key) and key ~= KEY then
    return {}
  end
  local state = C.XP_ERROR_NONE
  return { name, settings.owner(), KEY, state, lsl.pure("llGetExperienceErrorMessage", state), model.NULL_KEY }
end
