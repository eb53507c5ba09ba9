-- A rental box speaks its tenant's language: it looks a phrase up, falling back to English, and fills in the blanks.
local ROUNDS = 600000
local tobit = bit.tobit

local PHRASES = {
  ["en.welcome"] = "Welcome to {place}, {name}! You are guest number {count}.",
  ["en.due"] = "{name}, your rent for {place} runs out in {count} {day/days}.",
  ["en.prims"] = "{place} is {count} {prim/prims} over its allowance.",
  ["en.paid"] = "Thank you, {name}. L$ {count} received for {place}.",
  ["en.locked"] = "Sorry, {name}: the door is locked.",
  ["de.welcome"] = "Willkommen in {place}, {name}! Du bist Gast Nummer {count}.",
  ["de.due"] = "{name}, deine Miete endet in {count} {Tag/Tagen}.",
  ["de.paid"] = "Danke, {name}. L$ {count} erhalten.",
  ["it.welcome"] = "Benvenuto a {place}, {name}! Sei il visitatore numero {count}.",
  ["it.due"] = "{name}, il tuo affitto per {place} scade tra {count} {giorno/giorni}.",
  ["it.locked"] = "Spiacente, {name}: la porta non si apre.",
}
local TOPICS = { "welcome", "due", "prims", "paid", "locked" }
local LOCALES = { "en-us", "en-gb", "de", "de-at", "it", "ja" }
local TENANTS = { "Ada Resident", "Bram Oakleaf", "Cleo Resident", "Dorian Voss", "Elke Sandalwood" }
local PLACES = { "Gull Cottage", "The Boathouse", "Skybox 12", "Lantern Row" }
local seed = 29

local function roll(n)
  seed = tobit(seed * 69069 + 1)
  return bit.band(bit.rshift(seed, 16), 32767) % n
end

local function pick(choices) return choices[roll(#choices) + 1] end

local function phrase(locale, topic) return PHRASES[locale:sub(1, 2) .. "." .. topic] or PHRASES["en." .. topic] end

local function shortName(name)
  local at = name:find(" Resident", 1, true)
  return at and name:sub(1, at - 1) or name
end

-- A blank is {name}, {place}, {count} or {singular/plural}.
local function fill(text, name, place, count)
  return (text:gsub("{(.-)}", function(blank)
    if blank == "name" then return shortName(name) end
    if blank == "place" then return place end
    if blank == "count" then return count end
    local slash = blank:find("/", 1, true)
    return count == 1 and blank:sub(1, slash - 1) or blank:sub(slash + 1)
  end))
end

local sum, message = 0, ""
for r = 0, ROUNDS - 1 do
  local locale, topic, tenant, place = pick(LOCALES), pick(TOPICS), pick(TENANTS), pick(PLACES)
  local count = 1 + roll(3)
  if topic == "paid" or topic == "welcome" then count = count + roll(2000) end
  message = fill(phrase(locale, topic), tenant, place, count)
  sum = tobit(sum * 31 + #message + message:byte(r % #message + 1))
end
print(sum .. " " .. message)
