-- What glue and tests have an avatar do.

local arrays, attachments, avatars = require "world.arrays", require "world.attachments", require "world.avatars"
local chat, detection, dialogs = require "world.chat", require "world.detection", require "world.dialogs"
local handles, model, objects = require "world.handles", require "world.model", require "world.objects"
local permissions, seats = require "world.permissions", require "world.seats"

local getters = handles.Avatar.getters

---@class world.Avatar
---@field key lsl.Key
local Avatar = handles.Avatar.methods

---@param handle world.Avatar
---@return world.AvatarData
local function actor(handle)
  local avatar = handles.data(handle, true)
  return avatar.is_present and avatar or error(avatar.name .. " is not in the region", 3)
end

---@param handle world.Prim
---@return world.PrimData
local function target(handle)
  local prim = handles.data(handle, false)
  return not prim.object.is_taken and prim or error(prim.name .. " is not in the region", 3)
end

function getters.seat(avatar) return handles.of(avatar.seat) end
function getters.attachments(avatar) return handles.of_all(avatar.attachments) end
function getters.dialog(avatar) return avatar.dialogs[#avatar.dialogs] end
function getters.request(avatar) return avatar.requests[1] and avatar.requests[1].store.world.asked.mask end
getters.username = avatars.username
handles.allow(handles.Avatar, { grants = "boolean" })

for _, kind in ipairs { "whisper", "say", "shout" } do
  ---A text such as "/5 hello" is typed into the viewer, and so chooses its own channel.
  ---@param self world.Avatar
  ---@param text string
  ---@param channel integer?
  Avatar[kind] = function(self, text, channel)
    if type(text) ~= "string" or channel and not math.tointeger(channel) then
      error(("write avatar:%s(text) or avatar:%s(text, channel)"):format(kind, kind), 2)
    end
    local typed, rest = text:match("^/(%-?%d+)%s*(.*)$")
    if not channel and typed and math.abs(tonumber(typed)) <= 0x7fffffff then
      channel, text = tonumber(typed), rest
    end
    chat.speak(nil, actor(self), kind, channel or 0, text)
  end
end

---A click: `touch_start`, `touch` and `touch_end`.
---@param prim world.Prim
---@param how world.Touch?
function Avatar:touch(prim, how)
  detection.touch(actor(self), target(prim), how or {}, "touch_start", "touch", "touch_end")
end

---The first half of a long click.
---@param prim world.Prim
---@param how world.Touch?
function Avatar:press(prim, how)
  detection.touch(actor(self), target(prim), how or {}, "touch_start", "touch")
end

---@param prim world.Prim
---@param how world.Touch?
function Avatar:release(prim, how)
  detection.touch(actor(self), target(prim), how or {}, "touch_end")
end

---@param prim world.Prim
function Avatar:collide(prim)
  detection.collide(actor(self), target(prim))
end

---@param prim world.Prim
function Avatar:sit(prim)
  seats.sit(actor(self), target(prim))
end

function Avatar:stand()
  seats.stand(actor(self))
end

---Wears an object from the ground, or from inventory if it has been taken or detached.
---@param prim world.Prim
---@param point string|integer|nil
function Avatar:attach(prim, point)
  local object = handles.data(prim, false).object
  attachments.attach(actor(self), object, attachments.point(point or object.attach_point))
end

---@param avatar world.AvatarData
---@param prim world.Prim
---@return world.ObjectData
local function worn(avatar, prim)
  local object = handles.data(prim, false).object
  return object.wearer == avatar and object or error(("%s does not wear %s"):format(avatar.name, prim), 3)
end

---@param prim world.Prim
function Avatar:detach(prim)
  attachments.detach(worn(actor(self), prim))
end

---@param prim world.Prim
function Avatar:drop(prim)
  attachments.drop(worn(actor(self), prim))
end

---Clicks a button of the newest dialog that has it, or fills in the newest text box.
---@param answer string|integer a label or text, or a button's number from 1
function Avatar:choose(answer)
  local avatar = actor(self)
  for index = #avatar.dialogs, 1, -1 do
    local dialog = avatar.dialogs[index]
    if not dialog.buttons then
      return dialogs.answer(avatar, dialog, tostring(answer))
    end
    for number, label in ipairs(dialog.buttons) do
      if answer == label or answer == number then
        return dialogs.answer(avatar, dialog, label)
      end
    end
  end
  local newest = getters.dialog(avatar)
  local shown = newest and "; the newest has " .. table.concat(newest.buttons, ", ") or ""
  error(("%s has no dialog with the button %q%s"):format(avatar.name, tostring(answer), shown), 2)
end

---Closes the newest dialog without an answer.
function Avatar:ignore()
  local avatar = actor(self)
  dialogs.answer(avatar, getters.dialog(avatar) or error(avatar.name .. " has no dialog", 2))
end

for name, is_granted in pairs { grant = true, deny = false } do
  ---Answers the oldest request for permissions.
  ---@param self world.Avatar
  Avatar[name] = function(self)
    local avatar = actor(self)
    permissions.answer(avatar.requests[1] or error(avatar.name .. " has not been asked for permissions", 2), is_granted)
  end
end

---@param position lsl.Vector|number[]
function Avatar:teleport(position)
  local avatar = actor(self)
  seats.stand(avatar)
  avatars.teleport(avatar, objects.vector(position) --[[@as lsl.Vector]])
end

---Logs out, with all that it wears.
function Avatar:leave()
  local avatar = actor(self)
  seats.stand(avatar)
  avatar.worn_last = arrays.copy(avatar.attachments)
  for _, object in ipairs(avatar.worn_last) do
    objects.take(object)
  end
  avatar.is_present, avatar.dialogs = false, {}
end

---Logs in again.
function Avatar:arrive()
  local avatar = handles.data(self, true)
  avatar.is_present = true
  for _, object in ipairs(avatar.worn_last or {}) do
    if object.is_taken and model.data.prims[object.prims[1].key] then
      attachments.attach(avatar, object, object.attach_point)
    end
  end
  avatar.worn_last = nil
end
