-- Reading notecards. The region has every card cached, so a synchronous read always works.

local lsl = require "lsl"
local agenda, chat, inventory = require "world.agenda", require "world.chat", require "world.inventory"
local library, model = require "world.library", require "world.model"

local C = lsl.constants
local LINE_BYTES, FORCED_DELAY = 1024, 0.1

local notecards = {}

---The lines of the texts that were read lately. Copies of a card share them, and the collector takes them back.
---@type table<string, string[]>
local split = setmetatable({}, { __mode = "v" })

---A card's lines. A newline at the end of the text starts no further one.
---@param card world.Item
---@return string[]
function notecards.lines(card)
  local lines = split[card.text]
  if not lines then
    lines = {}
    for line in (card.text ~= "" and card.text:gsub("\n$", "") .. "\n" or ""):gmatch("([^\n]*)\n") do
      lines[#lines + 1] = model.cut(line, LINE_BYTES)
    end
    split[card.text] = lines
  end
  return lines
end

---The card of that name in the script's prim, or of that key anywhere. If there is none, that is reported.
---@param script lsl.Script
---@param name string
---@return world.Item?
function notecards.find(script, name)
  local card = inventory.find(model.place(script), name) or model.part("notecards")[lsl.key(name)]
  if card and card.flaw then
    error(card.flaw, 0)
  elseif card and card.type == C.INVENTORY_NOTECARD then
    return card
  end
  chat.complain(script, ("Couldn't find notecard %s"):format(name))
end

local ll = library.define "modelled"

function ll.llGetNotecardLine(script, name, number)
  local card = notecards.find(script, name)
  return card and agenda.reply(script, FORCED_DELAY, notecards.lines(card)[number + 1] or C.EOF) or model.NULL_KEY
end

function ll.llGetNumberOfNotecardLines(script, name)
  local card = notecards.find(script, name)
  return card and agenda.reply(script, FORCED_DELAY, tostring(#notecards.lines(card))) or model.NULL_KEY
end

function ll.llGetNotecardLineSync(script, name, number)
  local card = notecards.find(script, name)
  return card and (notecards.lines(card)[number + 1] or C.EOF) or C.NAK
end

return notecards
