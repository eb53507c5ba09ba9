-- Searching notecards by regular expression.

local lsl, lunatik = require "lsl", require "lunatik"
local chat, library, notecards = require "world.chat", require "world.library", require "world.notecards"
local requests = require "world.data.requests"

local MOST_AT_ONCE = 64

---@param script lsl.Script
---@param builtin string
---@param card world.Item
---@param pattern string
---@param skip integer
---@param most integer
---@return lunatik.Matches
local function search(script, builtin, card, pattern, skip, most)
  local matches, problem = lunatik.search(lunatik.script_pattern(pattern), notecards.lines(card), skip, most)
  if not matches then
    chat.complain(script, builtin .. ": " .. problem)
  end
  return matches or { total = 0 }
end

local ll = library.define "modelled"

ll.llFindNotecardTextCount = requests.builtin("llFindNotecardTextCount", function(script, name, pattern)
  local card = notecards.find(script, name)
  return card and tostring(search(script, "llFindNotecardTextCount", card, pattern, 0, 0).total)
end)

-- Each match is its line, column and length. The last two count characters.
function ll.llFindNotecardTextSync(script, name, pattern, start, count)
  local card, found = notecards.find(script, name), {}
  if not card then
    return { lsl.constants.NAK }
  end
  count = count > 0 and math.min(count, MOST_AT_ONCE) or MOST_AT_ONCE
  for _, match in ipairs(search(script, "llFindNotecardTextSync", card, pattern, math.max(start, 0), count)) do
    table.move({ match.index - 1, match.column - 1, match.length }, 1, 3, #found + 1, found)
  end
  return found
end
