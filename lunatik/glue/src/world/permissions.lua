-- Permissions: what a script holds from one avatar, and the requests that wait for an answer.

local lsl, lunatik = require "lsl", require "lunatik"
local agenda, arrays, chat = require "world.agenda", require "world.arrays", require "world.chat"
local library, model, objects = require "world.library", require "world.model", require "world.objects"

local C = lsl.constants
local OF_SITTER = C.PERMISSION_TAKE_CONTROLS | C.PERMISSION_TRIGGER_ANIMATION
  | C.PERMISSION_CONTROL_CAMERA | C.PERMISSION_TRACK_CAMERA
local OF_WEARER = OF_SITTER | C.PERMISSION_OVERRIDE_ANIMATIONS | C.PERMISSION_ATTACH
local NAMES = {
  "DEBIT", "TAKE_CONTROLS", "TRIGGER_ANIMATION", "ATTACH", "CHANGE_LINKS", "TRACK_CAMERA", "CONTROL_CAMERA",
  "TELEPORT", "SILENT_ESTATE_MANAGEMENT", "OVERRIDE_ANIMATIONS", "RETURN_OBJECTS", "PRIVILEGED_LAND_ACCESS",
}

local permissions = {}

---@param mask integer
---@return string
function permissions.describe(mask)
  local names = {}
  for _, name in ipairs(NAMES) do
    names[#names + 1] = mask & C["PERMISSION_" .. name] ~= 0 and "PERMISSION_" .. name or nil
  end
  return table.concat(names, ", ")
end

---Replaces what a script holds. No event is raised.
---@param script lsl.Script
---@param granter lsl.Key?
---@param mask integer?
function permissions.set(script, granter, mask)
  local own = script.store.world
  if own.granter and (granter ~= own.granter or (own.permissions or 0) & ~(mask or 0) ~= 0) then
    model.tell("revoke", script, own)
  end
  own.granter, own.permissions = granter, mask
end

---The avatar from whom the script holds that permission. If it holds none, that is reported.
---@param script lsl.Script
---@param permission integer
---@param builtin string
---@return world.AvatarData?
function permissions.holder(script, permission, builtin)
  local own = model.own(script)
  if (own.permissions or 0) & permission == 0 then
    return chat.complain(script, ("%s: %s is not set"):format(builtin, permissions.describe(permission)))
  end
  return model.avatar(own.granter)
end

---@param script lsl.Script
---@param own world.Own
local function withdraw(script, own)
  local asked = own.asked and model.data.avatars[own.asked.avatar]
  if asked then
    arrays.delete(asked.requests, script)
  end
  own.asked = nil
end

---Answers the request that a script has made of an avatar.
---@param script lsl.Script
---@param is_granted boolean
function permissions.answer(script, is_granted)
  local own = script.loaded and script.store.world
  local asked = own and own.asked
  if asked then
    withdraw(script, own)
    permissions.set(script, asked.avatar, is_granted and asked.mask or 0)
    model.post(script, "run_time_permissions", own.permissions)
  end
end
agenda.define("answer_permissions", permissions.answer)

model.on("clear", function(script, own, why)
  if why ~= "state" then
    withdraw(script, own)
    permissions.set(script, nil, nil)
  end
end)

---Controls and the camera last only as long as the avatar sits or wears.
---@param avatar world.AvatarData
---@param object world.ObjectData
local function let_go(avatar, object)
  for _, script in ipairs(objects.scripts(object)) do
    local own = script.store.world
    if own.granter == avatar.key then
      local lapsing = C.PERMISSION_TAKE_CONTROLS | C.PERMISSION_CONTROL_CAMERA
      permissions.set(script, avatar.key, own.permissions & ~lapsing)
    end
  end
end
model.on("stand", let_go)
model.on("detach", let_go)

local ll = library.define "modelled"

function ll.llRequestPermissions(script, key, mask)
  local prim, own = model.place(script)
  local avatar, object = model.avatar(key), prim.object
  withdraw(script, own)
  if mask == 0 or not model.is_valid(key) then
    permissions.set(script, nil, nil)
    model.post(script, "run_time_permissions", 0)
    return
  elseif not avatar then
    return chat.complain(script, "Unable to find specified agent to request permissions.")
  end
  own.asked = { avatar = key, mask = mask }
  local is_sitter = avatar.seat and avatar.seat.object == object
  local unasked = object.wearer == avatar and OF_WEARER or is_sitter and OF_SITTER or 0
  if mask & ~unasked == 0 then
    return permissions.answer(script, true)
  elseif avatar.grants ~= nil then
    agenda.request(script, 0, model.TICK, "answer_permissions", script, avatar.grants)
    return
  end
  table.insert(avatar.requests, script)
  if not model.is_quiet then
    script:print(("%s asks %s for %s"):format(prim.name, avatar.name, permissions.describe(mask)))
  end
  lunatik.emit("world.request", key, script, mask)
end

function ll.llGetPermissions(script)
  return model.own(script).permissions or 0
end

function ll.llGetPermissionsKey(script)
  return model.own(script).granter or model.NULL_KEY
end

return permissions
