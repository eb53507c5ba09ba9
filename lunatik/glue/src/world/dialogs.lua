-- Dialogs and text boxes, and how an avatar answers them.

local lunatik = require "lunatik"
local agenda, arrays, chat = require "world.agenda", require "world.arrays", require "world.chat"
local library, listens, model = require "world.library", require "world.listens", require "world.model"
local space = require "world.space"

local MESSAGE_BYTES, LABEL_BYTES, MOST_BUTTONS, ANSWER_BYTES = 511, 24, 12, 250
local MOST_OPEN = 16

local dialogs = {}

---What the signal "world.dialog" carries.
---@class world.Dialog
---@field message string
---@field buttons string[]? in the script's order; none in a text box
---@field channel integer
---@field name string the prim's
---@field prim lsl.Key
---@field position lsl.Vector where the prim was
---@field avatar lsl.Key
---@field time number

---The buttons as the viewer lays them out: rows of three, filled from the bottom. The top row is first.
---@param dialog world.Dialog
---@return string[][]
function dialogs.rows(dialog)
  local buttons, rows = dialog.buttons or {}, {}
  for first = (#buttons - 1) // 3 * 3 + 1, 1, -3 do
    rows[#rows + 1] = { table.unpack(buttons, first, math.min(first + 2, #buttons)) }
  end
  return rows
end

---@param text string
---@return integer
local function width(text)
  return utf8.len(text) or #text
end

---A dialog as lines of text. Each button has its number in the script's list, from 1.
---@param dialog world.Dialog
---@return string
function dialogs.draw(dialog)
  local lines = { ("┌ %s, to %s"):format(dialog.name, model.data.avatars[dialog.avatar].name) }
  for line in dialog.message:gsub("\n+$", ""):gmatch("([^\n]*)\n?") do
    lines[#lines + 1] = ("│ " .. line):gsub(" +$", "")
  end
  local widest, rows = 0, dialogs.rows(dialog)
  for _, label in ipairs(dialog.buttons or {}) do
    widest = math.max(widest, width(label))
  end
  for row_number, row in ipairs(rows) do
    for column, label in ipairs(row) do
      local number = (#rows - row_number) * 3 + column
      row[column] = ("%2d [ %s%s ]"):format(number, label:gsub("%c", " "), (" "):rep(widest - width(label)))
    end
    lines[#lines + 1] = "│ " .. table.concat(row, " ")
  end
  lines[#lines + 1] = dialog.buttons and "└" or "└ (a text box)"
  return table.concat(lines, "\n")
end

---Closes a dialog, and speaks the answer unless there is none.
---@param avatar world.AvatarData
---@param dialog world.Dialog
---@param text string?
function dialogs.answer(avatar, dialog, text)
  arrays.delete(avatar.dialogs, dialog)
  if text then
    local prim = model.prim(dialog.prim)
    local from = prim and space.position(prim.object.prims[1]) or dialog.position
    listens.carry(avatar, dialog.channel, model.cut(text, ANSWER_BYTES), from, chat.RANGES.say)
  end
end

---@param message string
---@param buttons lsl.Value[]?
---@return string?
local function mistake_in(message, buttons)
  if #message == 0 then
    return "must supply a message"
  elseif #message > MESSAGE_BYTES then
    return "the message must be less than 512 bytes"
  elseif buttons and #buttons > MOST_BUTTONS then
    return "too many buttons; the most is 12"
  end
  for _, label in ipairs(buttons or {}) do
    if type(label) ~= "string" then
      return "the button list must contain only strings"
    elseif #label == 0 then
      return "all buttons must have label strings"
    elseif #label > LABEL_BYTES then
      return ("button labels must be 24 or fewer bytes: %q"):format(model.cut(label, 100))
    end
  end
end

---@param script lsl.Script
---@param key lsl.Key
---@param message string
---@param buttons lsl.Value[]?
---@param channel integer
local function show(script, key, message, buttons, channel)
  local prim, avatar, mistake = model.place(script), model.avatar(key), mistake_in(message, buttons)
  if mistake then
    return chat.complain(script, (buttons and "llDialog: " or "llTextBox: ") .. mistake)
  elseif not avatar then
    return
  end
  local dialog = { message = message, buttons = buttons and #buttons == 0 and { "OK" } or buttons, channel = channel }
  dialog.name, dialog.prim, dialog.position = prim.name, prim.key, space.position(prim)
  dialog.avatar, dialog.time = key, agenda.now()
  -- A viewer shows one dialog of each prim.
  for index = #avatar.dialogs, 1, -1 do
    if avatar.dialogs[index].prim == prim.key or index == 1 and #avatar.dialogs == MOST_OPEN then
      table.remove(avatar.dialogs, index)
    end
  end
  table.insert(avatar.dialogs, dialog)
  if not model.is_quiet then
    script:print(dialogs.draw(dialog))
  end
  lunatik.emit("world.dialog", dialog)
end

library.define("modelled", {
  llDialog = show,
  llTextBox = function(script, key, message, channel) show(script, key, message, nil, channel) end,
})

return dialogs
