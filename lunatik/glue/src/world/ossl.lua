-- The module `world.ossl`: the functions of OpenSimulator that its scripts use most. Requiring it declares them.

local lsl, lunatik = require "lsl", require "lunatik"
require "world"
local animations, avatars, chat = require "world.agent.animations", require "world.avatars", require "world.chat"
local inventory, library, model = require "world.inventory", require "world.library", require "world.model"
local notecards, settings = require "world.notecards", require "world.region.settings"
local quota, space, teleports = require "world.quota", require "world.space", require "world.agent.teleports"
require "world.ossl.drawing"
require "world.ossl.npcs"

local C = lsl.constants
local CARD_BYTES, MOST_CARDS, TEXT_BYTES, MOST_REPLACED = 65536, 1000, 1 << 20, 65536
---What a function gives for a notecard that is not there.
local NO_CARD = "ERROR!"

settings.default { grid = "Lunatik" }
lsl.constant("CHANGED_REGION_RESTART", C.CHANGED_REGION_START)

lsl.builtin("osMessageObject(key target, string message)", function(script, key, message)
  local target = model.prim(key)
  if not target then
    return chat.complain(script, ("osMessageObject: there is no prim %s"):format(key))
  end
  model.post_texts(target, "dataserver", model.place(script).key, message)
end)

lsl.builtin("string osGetNotecard(string name)", function(script, name)
  local card = notecards.find(script, name)
  return card and (card.text:find("[^\n]$") and card.text .. "\n" or card.text) or NO_CARD
end)

lsl.builtin("string osGetNotecardLine(string name, integer line)", function(script, name, number)
  local card = notecards.find(script, name)
  return card and (notecards.lines(card)[number + 1] or C.EOF) or NO_CARD
end)

lsl.builtin("integer osGetNumberOfNotecardLines(string name)", function(script, name)
  local card = notecards.find(script, name)
  return card and #notecards.lines(card) or -1
end)

-- The contents are a string, or a list of lines.
lsl.builtin("osMakeNotecard(string name, ...)", function(script, name, contents)
  local prim, lines = model.place(script), {}
  for index, line in ipairs(type(contents) == "table" and not getmetatable(contents) and contents or { contents }) do
    lines[index] = lsl.pure("llList2String", { line }, 0) .. "\n"
  end
  if name == "" or #inventory.of_type(prim, C.INVENTORY_NOTECARD) >= MOST_CARDS then
    return chat.complain(script, "osMakeNotecard: a card needs a name, and a prim holds at most 1000")
  end
  local text = model.cut(table.concat(lines), CARD_BYTES)
  local card = { name = model.cut(name, 63), type = C.INVENTORY_NOTECARD, text = text, is_made = true }
  if not inventory.give(prim, prim, card) then
    return chat.complain(script, "osMakeNotecard: " .. quota.REASON)
  end
  inventory.announce(prim)
end)

lsl.builtin("osAvatarPlayAnimation(key avatar, string animation)", function(script, key, name)
  return model.avatar(key) and animations.start(script, model.avatar(key), name)
end)

lsl.builtin("osAvatarStopAnimation(key avatar, string animation)", function(_, key, name)
  return model.avatar(key) and animations.stop(model.avatar(key), name)
end)

---@param script lsl.Script
---@param key lsl.Key
---@param ... lsl.Value a region's name or its two grid coordinates, if any; then the position and where to look
local function teleport(script, key, ...)
  library.record(script, "osTeleportAgent", key, ...)
  local given, corner = { ... }, settings.vector "corner"
  local position, avatar = given[#given - 1], model.avatar(key)
  local is_here = #given == 2 or given[1] == "" or given[1] == model.data.region.name
    or given[1] == corner.x / settings.METRES and given[2] == corner.y / settings.METRES
  if getmetatable(position) ~= getmetatable(corner) then
    chat.complain(script, "osTeleportAgent: the last two arguments must be vectors")
  elseif avatar and is_here then
    teleports.go(avatar, position)
  end
end
lsl.builtin("osTeleportAgent(key avatar, ...)", teleport)
lsl.builtin("osTeleportOwner(...)", function(script, ...) teleport(script, model.object(script).owner, ...) end)

lsl.builtin("list osGetAvatarList()", function(script)
  local values, owner = {}, model.object(script).owner
  for _, avatar in ipairs(avatars.present()) do
    if avatar.key ~= owner then
      table.move({ avatar.key, space.position(avatar), avatar.name }, 1, 3, #values + 1, values)
    end
  end
  return values
end)

lsl.builtin("string osKey2Name(key avatar)", function(_, key)
  return model.data.avatars[key] and model.data.avatars[key].name or ""
end)

lsl.builtin("key osAvatarName2Key(string first, string last)", function(_, first, last)
  local avatar = #first + #last < 64 and avatars.named(first .. " " .. last)
  return avatar and avatar.key or model.NULL_KEY
end)

lsl.builtin("integer osIsUUID(string text)", function(_, text)
  return text == model.NULL_KEY.text or model.is_valid(lsl.key(text))
end)

lsl.builtin("key osGetRezzingObject()", function(script)
  local rezzer = model.object(script).rezzer
  return model.data.avatars[rezzer] and model.NULL_KEY or rezzer
end)

lsl.builtin("string osGetGridName()", function() return model.data.region.grid end)
lsl.builtin("vector osGetRegionSize()", function() return lsl.vector(settings.METRES, settings.METRES, 0) end)
lsl.builtin("float osMax(float a, float b)", function(_, a, b) return math.max(a, b) end)
lsl.builtin("float osMin(float a, float b)", function(_, a, b) return math.min(a, b) end)

lsl.builtin("string osStringReplace(string text, string old, string new)", function(_, text, old, new)
  if old == "" then
    return text
  end
  local matches = (#text - #lsl.pure("llReplaceSubString", text, old, "", 0)) // #old
  if matches * #new > TEXT_BYTES then
    error("the result could pass 1 MiB", 0)
  end
  return lsl.pure("llReplaceSubString", text, old, new, 0)
end)

---@param text string
---@param pattern string
---@param replacement string in which "$0" and "$&" stand for the match, and "$$" for a dollar sign
---@param count integer negative for all
---@return string? replaced
---@return string? problem
local function replace(text, pattern, replacement, count)
  if replacement:gsub("%$%$", ""):find("%$[1-9{]") then
    return nil, "a replacement cannot name a group"
  end
  local most = count >= 0 and count <= MOST_REPLACED and count or MOST_REPLACED + 1
  local matches, problem = lunatik.search(pattern, { text }, 0, most)
  if matches and #matches > MOST_REPLACED then
    return nil, ("there are more than %d matches"):format(MOST_REPLACED)
  end
  local _, references = replacement:gsub("%$%$", ""):gsub("%$[0&]", "")
  local parts, bytes, at, column = {}, 0, 1, 1
  for _, match in ipairs(matches or {}) do
    local first = utf8.offset(text, match.column - column + 1, at)
    local after = utf8.offset(text, match.length + 1, first)
    local found = text:sub(first, after - 1)
    local meanings = { ["0"] = found, ["&"] = found, ["$"] = "$" }
    bytes = bytes + #replacement + references * #found
    if bytes > TEXT_BYTES then
      error("the replacements would pass 1 MiB", 0)
    end
    parts[#parts + 1] = text:sub(at, first - 1) .. replacement:gsub("%$([0&$])", meanings)
    at, column = after, match.column + match.length
  end
  return matches and table.concat(parts) .. text:sub(at), problem
end

local REPLACE = "string osReplaceString(string text, string pattern, string replacement, integer count, integer start)"
lsl.builtin(REPLACE, function(script, text, pattern, replacement, count, start)
  local length = utf8.len(text)
  start = start < 0 and start + length or start
  if start < 0 or start >= length then
    return text
  end
  local from = utf8.offset(text, start + 1)
  local replaced, problem = replace(text:sub(from), pattern, replacement, count)
  if not replaced then
    chat.complain(script, "osReplaceString: " .. problem)
  end
  return replaced and text:sub(1, from - 1) .. replaced or text
end)

lsl.builtin("integer osRegexIsMatch(string text, string pattern)", function(script, text, pattern)
  local found, problem = lunatik.grep(pattern, { text })
  if not found then
    chat.complain(script, "osRegexIsMatch: " .. problem)
  end
  return found ~= nil and #found > 0
end)
