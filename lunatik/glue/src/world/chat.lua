-- What scripts and avatars say, and how a script is told of its mistakes.

local lsl, lunatik = require "lsl", require "lunatik"
local agenda, library, listens = require "world.agenda", require "world.library", require "world.listens"
local model, quota, space = require "world.model", require "world.quota", require "world.space"

local DEBUG_CHANNEL = lsl.constants.DEBUG_CHANNEL
local TEXT_BYTES, MOST_LACKING = 1024, 1000
---What the note of a lacking asset takes.
local LACK_BYTES = 200
local NONE = {}

local chat = {}

chat.RANGES = { whisper = 10, say = 20, shout = 100, region = math.huge, error = 20 }

---What the signal "world.chat" carries.
---@class world.Line
---@field kind "whisper"|"say"|"shout"|"region"|"to"|"owner"|"im"|"error"
---@field channel integer
---@field name string the speaker's
---@field key lsl.Key the speaker's
---@field text string
---@field to lsl.Key? whom it is for, if not for all
---@field script lsl.Script? none if an avatar spoke
---@field time number

---Signals a line, and prints it if a person would see it.
---@param script lsl.Script?
---@param speaker world.Thing
---@param kind string
---@param channel integer
---@param text string
---@param to world.Thing?
local function publish(script, speaker, kind, channel, text, to)
  local name = speaker.name
  local line = { kind = kind, channel = channel, name = name, key = speaker.key, text = text, script = script }
  line.to, line.time = to and to.key, agenda.now()
  lunatik.emit("world.chat", line)
  if not script or model.is_quiet then
    return
  elseif channel == DEBUG_CHANNEL then
    script:warn(text)
  elseif kind == "owner" then
    script:print(text)
  elseif channel == 0 and (not to or to.is_avatar) then
    script:print(to and ("%s (to %s): %s"):format(name, to.name, text) or name .. ": " .. text)
  end
end

---@param script lsl.Script? none for an avatar
---@param speaker world.Thing
---@param kind "whisper"|"say"|"shout"|"region"|"error"
---@param channel integer
---@param text string
function chat.speak(script, speaker, kind, channel, text)
  text = model.cut(text, script and TEXT_BYTES or channel < 0 and 254 or TEXT_BYTES - 1)
  publish(script, speaker, kind, channel, text)
  listens.carry(speaker, channel, text, space.position(speaker), chat.RANGES[kind])
end

---Reports a script's mistake on the debug channel. The script goes on.
---@param script lsl.Script
---@param text string
function chat.complain(script, text)
  chat.speak(script, model.place(script), "error", DEBUG_CHANNEL, text)
end

---Reports an asset that the prim lacks, but only once, as an author offline often has no such files.
---@param script lsl.Script
---@param word string such as "texture"
---@param name string
function chat.complain_of_lack(script, word, name)
  local prim, text = model.place(script), ("Could not find %s '%s'."):format(word, model.cut(name, 63))
  local lacking = prim.lacking or { count = 0 }
  if not lacking[text] and lacking.count < MOST_LACKING and not quota.is_spent(prim) then
    quota.charge(prim, prim, LACK_BYTES)
    prim.lacking, lacking[text], lacking.count = lacking, true, lacking.count + 1
    chat.complain(script, text)
  end
end

lunatik.on("fault", function(script, message)
  local prim, own = model.place(script)
  local text = model.cut(("%s [script:%s] Script run-time error\n%s"):format(prim.name, own.name, message), TEXT_BYTES)
  listens.carry(prim, DEBUG_CHANNEL, text, space.position(prim), chat.RANGES.say)
end)

---@param kind "whisper"|"say"|"shout"
---@return function
local function speaking(kind)
  return function(script, channel, text)
    chat.speak(script, model.place(script), kind, channel, text)
  end
end

local ll = library.define "modelled"

ll.llWhisper, ll.llSay, ll.llShout = speaking "whisper", speaking "say", speaking "shout"

function ll.llRegionSay(script, channel, text)
  if channel == 0 then
    return chat.complain(script, "llRegionSay cannot use channel 0")
  end
  chat.speak(script, model.place(script), "region", channel, text)
end

function ll.llRegionSayTo(script, key, channel, text)
  local prim, target = model.place(script), model.thing(key)
  if channel == DEBUG_CHANNEL then
    return chat.complain(script, "llRegionSayTo cannot use the debug channel")
  elseif not target then
    return
  end
  text = model.cut(text, TEXT_BYTES)
  publish(script, prim, "to", channel, text, target)
  if not target.is_avatar then
    return listens.carry_to(prim, channel, text, target --[[@as world.PrimData]])
  end
  for _, object in ipairs(channel ~= 0 and target.attachments or NONE) do
    for _, worn in ipairs(object.prims) do
      listens.carry_to(prim, channel, text, worn)
    end
  end
end

function ll.llOwnerSay(script, text)
  local prim = model.place(script)
  local owner = model.avatar(prim.object.owner)
  if owner then
    publish(script, prim, "owner", 0, text, owner)
  end
end

function ll.llInstantMessage(script, key, text)
  if model.is_valid(key) then
    local to = model.data.avatars[key] or { is_avatar = true, key = key, name = key.text }
    publish(script, model.place(script), "im", 0, model.cut(text, TEXT_BYTES - 1), to)
  end
end

return chat
