-- A steampunk telegraph keys telegrams into Morse, and the far office reads them back and charges by the word.
local ROUNDS = 87000
local ALPHABET = "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789 "
local MORSE = {
  ".-", "-...", "-.-.", "-..", ".", "..-.", "--.", "....", "..", ".---", "-.-", ".-..", "--",
  "-.", "---", ".--.", "--.-", ".-.", "...", "-", "..-", "...-", ".--", "-..-", "-.--", "--..",
  "-----", ".----", "..---", "...--", "....-", ".....", "-....", "--...", "---..", "----.", "/",
}
local TELEGRAMS = {
  "Airship delayed by fog, wait at mast", "Send coal and brass rivets! Crate",
  "Aunt Jemima arrives Tuesday on coach", "Boiler quite fixed; invoice", "Prize marrow won. Ticket",
}

local codeOf, letterOf = {}, {}
for i, code in ipairs(MORSE) do codeOf[ALPHABET:byte(i)], letterOf[code] = code, ALPHABET:sub(i, i) end

---@param text string
---@return string
local function encode(text)
  text = text:upper()
  local groups = {}
  for i = 1, #text do groups[#groups + 1] = codeOf[text:byte(i)] end
  return table.concat(groups, " ")
end

---@param wire string
---@return string
local function decode(wire)
  return (wire:gsub("(%S+) ?", letterOf))
end

---@param text string
---@return integer
local function charge(text)
  local pence = 0
  for word in text:gmatch("%S+") do pence = pence + 1 + math.floor(#word / 5) end
  return pence
end

local sum, received = 0, ""
for r = 0, ROUNDS - 1 do
  local wire = encode(TELEGRAMS[r % 5 + 1] .. " " .. r)
  received = decode(wire)
  sum = bit.tobit(sum * 31 + #wire + 256 * charge(received))
end
print(sum .. " " .. received)
