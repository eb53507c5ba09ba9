-- The animations that scripts play on avatars, and overrides of the default ones.
--
-- One that a prim lacks still plays, with one complaint, as an author offline often has no such files.

local lsl, lunatik = require "lsl", require "lunatik"
local arrays, chat, inventory = require "world.arrays", require "world.chat", require "world.inventory"
local library, model, permissions = require "world.library", require "world.model", require "world.permissions"

local C = lsl.constants
local MOST_PLAYING, NAME_BYTES = 30, 63

local animations = {}

---The animation that each state has unless it is overridden.
local DEFAULTS = {
  Crouching = "crouch", CrouchWalking = "crouchwalk", ["Falling Down"] = "falldown", Flying = "fly",
  FlyingSlow = "flyslow", Hovering = "hover", ["Hovering Down"] = "hover_down", ["Hovering Up"] = "hover_up",
  Jumping = "jump", Landing = "land", PreJumping = "prejump", Running = "run", Sitting = "sit",
  ["Sitting on Ground"] = "sit_ground_constrained", Standing = "stand", ["Standing Up"] = "standup",
  Striding = "stride", ["Soft Landing"] = "soft_land", ["Taking Off"] = "hover_up",
  ["Turning Left"] = "turnleft", ["Turning Right"] = "turnright", Walking = "walk",
}

local BUILT_IN = arrays.set_of [[
  aim_l_bow aim_r_bazooka aim_r_handgun aim_r_rifle angry_fingerwag angry_tantrum away backflip blowkiss bow brush
  busy clap courtbow dance1 dance2 dance3 dance4 dance5 dance6 dance7 dance8 dead drink express_afraid
  express_afraid_emote express_anger express_anger_emote express_bored express_bored_emote express_cry
  express_cry_emote express_disdain express_embarrassed express_embarrassed_emote express_frown express_kiss
  express_laugh express_laugh_emote express_open_mouth express_repulsed express_repulsed_emote express_sad
  express_sad_emote express_shrug express_shrug_emote express_smile express_surprise express_surprise_emote
  express_tongue_out express_toothsmile express_wink express_wink_emote express_worry express_worry_emote
  female_walk fist_pump hello hold_l_bow hold_r_bazooka hold_r_handgun hold_r_rifle hold_throw_r impatient
  jumpforjoy kick_roundhouse_r kissmybutt laugh_short motorcycle_sit musclebeach no_head no_unhappy nyanya peace
  point_me point_you punch_l punch_onetwo punch_r rps_countdown rps_paper rps_rock rps_scissors salute shoot_l_bow
  shout sit_female sit_generic sit_ground sit_to_stand sleep smoke_idle smoke_inhale smoke_throw_down snapshot
  stand_1 stand_2 stand_3 stand_4 stretch surf sword_strike_r talk throw_r tryon_shirt turn_180 turnback_180 type
  whisper whistle wink_hollywood yes_happy yes_head yoga_float
]]
for _, name in pairs(DEFAULTS) do
  BUILT_IN[name] = true
end

---The asset that a name stands for in the script's prim.
---@param script lsl.Script
---@param name string
---@return lsl.Key
local function asset_of(script, name)
  local item = inventory.find(model.place(script), name, C.INVENTORY_ANIMATION)
  if item then
    return item.key
  elseif not BUILT_IN[name] then
    chat.complain_of_lack(script, "animation", name)
  end
  return model.key_for("animation " .. name)
end

---@param avatar world.AvatarData
---@param name string
local function halt(avatar, name)
  arrays.delete(avatar.animations, name)
  avatar.playing[name] = nil
  lunatik.emit("world.animation", avatar.key, name, false)
end

---@param script lsl.Script
---@param avatar world.AvatarData
---@param name string
function animations.start(script, avatar, name)
  name = model.cut(name, NAME_BYTES)
  local asset = asset_of(script, name)
  avatar.playing = avatar.playing or {}
  if name ~= "" and not avatar.playing[name] then
    if #avatar.animations == MOST_PLAYING then
      halt(avatar, avatar.animations[1])
    end
    table.insert(avatar.animations, name)
    avatar.playing[name] = { asset = asset, prim = model.place(script).key }
    lunatik.emit("world.animation", avatar.key, name, true)
  end
end

---@param avatar world.AvatarData
---@param name string or the asset's key
function animations.stop(avatar, name)
  name = model.cut(name, NAME_BYTES)
  for _, playing in ipairs(avatar.animations) do
    if playing == name or avatar.playing[playing].asset.text == name then
      return halt(avatar, playing)
    end
  end
end

---@param avatar world.AvatarData
---@param object world.ObjectData
local function stop_those_of(avatar, object)
  for _, name in ipairs(arrays.copy(avatar.animations)) do
    local source = model.data.prims[avatar.playing[name].prim]
    if source and source.object == object then
      halt(avatar, name)
    end
  end
end
model.on("stand", stop_those_of)
model.on("detach", stop_those_of)

local ll = library.define "modelled"

function ll.llStartAnimation(script, name)
  local avatar = permissions.holder(script, C.PERMISSION_TRIGGER_ANIMATION, "llStartAnimation")
  if avatar then
    animations.start(script, avatar, name)
  end
end

function ll.llStopAnimation(script, name)
  local avatar = permissions.holder(script, C.PERMISSION_TRIGGER_ANIMATION, "llStopAnimation")
  if avatar then
    animations.stop(avatar, name)
  end
end

function ll.llGetAnimationList(_, key)
  local avatar, assets = model.avatar(key), {}
  for index, name in ipairs(avatar and avatar.animations or {}) do
    assets[index] = avatar.playing[name].asset
  end
  return assets
end

---@param script lsl.Script
---@param builtin string
---@param state string
---@param permission integer?
---@return table<string, string>?
local function overrides_of(script, builtin, state, permission)
  local avatar = permissions.holder(script, permission or C.PERMISSION_OVERRIDE_ANIMATIONS, builtin)
  if avatar and not DEFAULTS[state] then
    chat.complain(script, ("%s: '%s' is no animation state"):format(builtin, state))
  elseif avatar then
    avatar.overrides = avatar.overrides or {}
    return avatar.overrides
  end
end

function ll.llSetAnimationOverride(script, state, name)
  local overrides = overrides_of(script, "llSetAnimationOverride", state)
  if overrides then
    overrides[state] = model.cut(name, NAME_BYTES)
    asset_of(script, overrides[state])
  end
end

function ll.llResetAnimationOverride(script, state)
  local overrides = overrides_of(script, "llResetAnimationOverride", state == "ALL" and "Standing" or state)
  for overridden in pairs(overrides or {}) do
    if state == "ALL" or state == overridden then
      overrides[overridden] = nil
    end
  end
end

function ll.llGetAnimationOverride(script, state)
  local either = C.PERMISSION_OVERRIDE_ANIMATIONS | C.PERMISSION_TRIGGER_ANIMATION
  local overrides = overrides_of(script, "llGetAnimationOverride", state, either)
  return overrides and (overrides[state] or DEFAULTS[state]) or ""
end

return animations
