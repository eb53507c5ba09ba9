-- What has happened in a test's world: chat, calls and dropped events for assertions, and the last of
-- everything for the report of a failure. Each record is bounded, and loses its oldest entries first.

local _, members = ...
local lunatik, world, values = require "lunatik", require "world", require "world.tools.values"
require "world.tools.calls"

local MOST_LINES, MOST_CALLS, MOST_SHOWN, SHOWN_BYTES = 20000, 10000, 20, 240

---Entries are numbered from 1 for ever; those before `first` are gone.
---@class world.Record
---@field first integer
---@field last integer
---@field most integer
---@field [integer] any

---@param most integer
---@return world.Record
local function new_record(most)
  return { first = 1, last = 0, most = most }
end

---@param record world.Record
---@param entry any
local function append(record, entry)
  record.last = record.last + 1
  record[record.last] = entry
  if record.last - record.first == record.most then
    record[record.first], record.first = nil, record.first + 1
  end
end

local history = { lines = new_record(MOST_LINES) }

---How many events have been dropped, by the event's name and then the script's.
---@type table<string, table<string, integer>>
history.dropped = {}

---@type table<string, world.Record>
local calls = {}
local recent = new_record(MOST_SHOWN)

---Most entries are never shown, so each is put into words only then.
---@param describe fun(...: any): string
---@param ... any
local function note(describe, ...)
  append(recent, { world.time(), describe, ... })
end

---@param line world.Line
---@return string
local function describe_line(line)
  local verbs = { whisper = "whispers", shout = "shouts", owner = "tells its owner", error = "complains" }
  local channel = line.channel ~= 0 and line.kind ~= "error" and " on " .. line.channel or ""
  return ("%s %s%s: %s"):format(line.name, verbs[line.kind] or "says", channel, values.show(line.text))
end

---@param dialog world.Dialog
---@return string
local function describe_dialog(dialog)
  local buttons = dialog.buttons and values.show_lsl(dialog.buttons) or "(a text box)"
  return ("%s asks %s: %s %s"):format(
    dialog.name, world.find(dialog.avatar) or dialog.avatar, values.show(dialog.message), buttons)
end

---@param script lsl.Script
---@param event string
---@param arguments table
---@return string
local function describe_event(script, event, arguments)
  return script.name .. ": " .. values.show_call(event, arguments)
end

lunatik.on("world.chat", function(line)
  append(history.lines, line)
  note(describe_line, line)
end)

lunatik.on("world.dialog", function(dialog) note(describe_dialog, dialog) end)
lunatik.on("event", function(script, event, ...) note(describe_event, script, event, table.pack(...)) end)
lunatik.on("fault", function(script, message) note(string.format, "%s faults: %s", script.name, message) end)

lunatik.on("world.dropped", function(script, event)
  local counts = history.dropped[event] or {}
  history.dropped[event], counts[script.name] = counts, (counts[script.name] or 0) + 1
end)

lunatik.on("call", function(script, name, result, ...)
  local own = members.functions.place_of(script) or script
  calls[name] = calls[name] or new_record(MOST_CALLS)
  append(calls[name], {
    name = name, script = own.name, prim = own.prim, time = world.time(), result = result, ...
  })
end)

---@param name string
---@return world.Call[]
function history.calls(name)
  local record = calls[name]
  return record and table.move(record, record.first, record.last, 1, {}) or {}
end

---The last events, chat and dialogs, each after its time.
---@return string[]
function history.recent()
  local lines = {}
  for number = recent.first, recent.last do
    local entry = recent[number]
    local text = entry[2](table.unpack(entry, 3))
    text = #text > SHOWN_BYTES and text:sub(1, utf8.offset(text, 0, SHOWN_BYTES + 1) - 1) .. "..." or text
    lines[#lines + 1] = ("%9.3f  %s"):format(entry[1], text)
  end
  return lines
end

return history
