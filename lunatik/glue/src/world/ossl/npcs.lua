-- OpenSimulator's NPCs, which are avatars that scripts drive. They get where they are sent at once.

local lsl = require "lsl"
local animations, arrays, avatars = require "world.agent.animations", require "world.arrays", require "world.avatars"
local chat, detection, inventory = require "world.chat", require "world.detection", require "world.inventory"
local model, objects, quota = require "world.model", require "world.objects", require "world.quota"
local seats, settings, space = require "world.seats", require "world.region.settings", require "world.space"

local MOST_NPCS, NOT_OWNED, NPC_BYTES = 100, 2, 32768

for name, value in pairs {
  OS_NPC_CREATOR_OWNED = 1, OS_NPC_NOT_OWNED = NOT_OWNED, OS_NPC_SENSE_AS_AGENT = 4, OS_NPC_OBJECT_GROUP = 8,
  OS_NPC_FLY = 0, OS_NPC_NO_FLY = 1, OS_NPC_LAND_AT_TARGET = 2, OS_NPC_RUNNING = 4, OS_NPC_SIT_NOW = 0,
} do
  lsl.constant(name, value)
end

local CREATE = "key osNpcCreate(string first, string last, vector position, string appearance, ...)"
lsl.builtin(CREATE, function(script, first, last, position, _, options)
  local npcs = model.part("npcs")
  if #npcs >= MOST_NPCS or not settings.contains(position) then
    chat.complain(script, "osNpcCreate: an NPC must be in the region, which holds at most 100")
    return model.NULL_KEY
  elseif quota.is_spent((model.place(script))) then
    chat.complain(script, "osNpcCreate: " .. quota.REASON)
    return model.NULL_KEY
  end
  -- NPCs may share a name, so each is made under its key and is never found by name.
  local key = model.new_key()
  local npc = avatars.get(key.text, key)
  model.part("avatar_names")[npc.name:lower()] = nil
  local is_unowned = math.type(options) == "integer" and options & NOT_OWNED ~= 0
  npc.name, npc.position, npc.grants = model.cut(first, 31) .. " " .. model.cut(last, 31), position, true
  npc.is_npc, npc.master = true, not is_unowned and model.object(script).owner or nil
  table.insert(npcs, npc)
  quota.charge(npc, model.place(script), NPC_BYTES)
  return key
end)

---@param key lsl.Key
---@return world.AvatarData?
local function find(key)
  local avatar = model.avatar(key)
  return avatar and avatar.is_npc and avatar or nil
end

lsl.builtin("integer osIsNpc(key avatar)", function(_, key) return find(key) ~= nil end)

lsl.builtin("key osNpcGetOwner(key npc)", function(_, key)
  return find(key) and (find(key).master or key) or model.NULL_KEY
end)

---Declares a function whose first argument is an NPC that the script may drive.
---@param signature string
---@param act fun(script: lsl.Script, npc: world.AvatarData, ...: any): lsl.Value?
---@param otherwise lsl.Value?
local function driving(signature, act, otherwise)
  lsl.builtin(signature, function(script, key, ...)
    local npc = find(key)
    if npc and (not npc.master or npc.master == model.object(script).owner) then
      return act(script, npc, ...)
    end
    return otherwise
  end)
end

driving("osNpcRemove(key npc)", function(_, npc)
  seats.stand(npc)
  npc.is_present = false
  arrays.delete(model.part("npcs"), npc)
  arrays.delete(model.data.avatar_list, npc)
  -- One that has worn or been given an object may still be named as an owner.
  local owns = #npc.attachments > 0
  for _, object in ipairs(arrays.copy(npc.attachments)) do
    objects.take(object)
  end
  for _, object in ipairs(space.objects()) do
    owns = owns or object.owner == npc.key
  end
  while npc.inventory[1] do
    inventory.remove(npc, npc.inventory[#npc.inventory])
  end
  if not owns then
    model.data.avatars[npc.key], model.part("http_owners")[npc.key] = nil, nil
    quota.refund(npc)
  end
end)

---@param _ lsl.Script
---@param npc world.AvatarData
---@param position lsl.Vector
local function move(_, npc, position)
  if not npc.seat and settings.contains(position) then
    space.move(npc, position)
  end
end
driving("osNpcMoveTo(key npc, vector position)", move)
driving("osNpcMoveToTarget(key npc, vector position, integer options)", move)
driving("osNpcStopMoveToTarget(key npc)", function() end)
driving("vector osNpcGetPos(key npc)", function(_, npc) return space.position(npc) end, model.ZERO_VECTOR)
driving("rotation osNpcGetRot(key npc)", function(_, npc) return space.rotation(npc) end, model.ZERO_ROTATION)
driving("osNpcSetRot(key npc, rotation turn)", function(_, npc, turn) space.move(npc, nil, turn) end)
driving("osNpcStand(key npc)", function(_, npc) seats.stand(npc) end)
driving("osNpcPlayAnimation(key npc, string animation)", animations.start)
driving("osNpcStopAnimation(key npc, string animation)", function(_, npc, name) animations.stop(npc, name) end)
driving("osNpcLoadAppearance(key npc, string notecard)", function(_, npc, name)
  npc.appearance = model.cut(name, 63)
end)

driving("osNpcSit(key npc, key target, integer options)", function(_, npc, key)
  local prim = model.prim(key)
  if prim and not prim.object.wearer and seats.has_room(npc, prim.object) then
    seats.sit(npc, prim)
  end
end)

driving("osNpcTouch(key npc, key target, integer link)", function(_, npc, key, link)
  local prim = model.prim(key)
  prim = prim and (link == 0 and prim.object.prims[1] or space.link(prim, link))
  if prim and not prim.is_avatar then
    detection.touch(npc, prim, {}, "touch_start", "touch", "touch_end")
  end
end)

for word, kind in pairs { Say = "say", Shout = "shout", Whisper = "whisper" } do
  -- The channel may be left out.
  driving(("osNpc%s(key npc, ...)"):format(word), function(script, npc, channel, text)
    if not text then
      channel, text = 0, channel
    end
    text = lsl.pure("llList2String", { text or "" }, 0)
    chat.speak(script, npc, kind, math.type(channel) == "integer" and channel or 0, text)
  end)
end
