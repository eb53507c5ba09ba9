-- A gallery's web guestbook decodes posted forms, keeps the latest entries and serves them as a page.
local ROUNDS = 340000
local GUESTS = { "Ines Larkspur", "otto_b", "Pia & Sol", "Quentin Vale", "rook" }
local NOTES = {
  "Lovely prints, thank you!", "I <3 the blue room", "", "Prices are fair & the tea is free",
  "Is no. 12 for sale?", "Back again with friends", "Too dark upstairs :(",
}
local KEEP = 6
local entries, escapeOf, charOf = {}, {}, {}
for code = 0, 255 do
  local char, escape = string.char(code), ("%%%02X"):format(code)
  escapeOf[char], charOf[escape] = escape, char
end

local seed = 2718

---@param n integer
---@return integer
local function pick(n)
  seed = bit.tobit(seed * 214013 + 2531011)
  return bit.band(bit.rshift(seed, 12), 0xFFFF) % n
end

---@param fields table<string, string>
---@param name string
---@return string
local function formValue(fields, name)
  return ((fields[name] or ""):gsub("%%%x%x", charOf))
end

---@param text string
---@return string
local function htmlSafe(text)
  return (text:gsub("&", "&amp;"):gsub("<", "&lt;"))
end

---@param body string
---@return string
local function post(body)
  local fields = {}
  for name, value in body:gmatch("([^&=]+)=([^&]*)") do fields[name] = value end
  local note = formValue(fields, "note")
  if note == "" then return "<p>Please write something.</p>" end
  local stars = ("*"):rep(tonumber(formValue(fields, "stars")) or 0)
  local name = htmlSafe(formValue(fields, "name"))
  table.insert(entries, 1, "<li><b>" .. name .. "</b> " .. stars .. " " .. htmlSafe(note) .. "</li>")
  entries[KEEP + 1] = nil
  return "<h1>Guestbook</h1><ul>" .. table.concat(entries) .. "</ul>"
end

local sum = 0
for _ = 1, ROUNDS do
  local body = "name=" .. GUESTS[pick(5) + 1]:gsub("%W", escapeOf)
  body = body .. "&stars=" .. 1 + pick(5)
  body = body .. "&note=" .. NOTES[pick(7) + 1]:gsub("%W", escapeOf)
  sum = bit.tobit(sum * 31 + #body + #post(body))
end
print(sum .. " " .. entries[1])
