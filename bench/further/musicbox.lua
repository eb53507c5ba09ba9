-- An instrument reads a tune written as note names, transposes it, and writes it out in the new key.
local ROUNDS = 58000
local sub, find = string.sub, string.find

local NAMES = { "C", "C#", "D", "Eb", "E", "F", "F#", "G", "Ab", "A", "Bb", "B" }
local TUNE = "E4:2 G4 A4 B4:3 R | C5 B4 A4:2 F#4:2 D4:2 | G4 Bb4 D5:2 Eb5 D5 C#5:2 | D5:6 R:2 | "
  .. "B4 C5 D5:2 G5:2 F#5 E5 | Eb5:2 B4:2 Ab4 A4 B4:2 | C5 A4 F4 F#4 G4:2 Eb4:2 | E4:8"
local REST, BAR = -1, -2

local function split(text, separator)
  local fields, from = {}, 1
  repeat
    local stop = find(text, separator, from, true) or #text + 1
    fields[#fields + 1], from = sub(text, from, stop - 1), stop + 1
  until stop > #text
  return fields
end

local function indexOf(items, wanted)
  for i = 1, #items do
    if items[i] == wanted then return i end
  end
end

-- Gives pitch and beats, in turn, for each note, rest and bar line.
local function readTune(text)
  local score = {}
  for i, word in ipairs(split(text, " ")) do
    local pitch
    local beats, colon = 1, find(word, ":", 1, true)
    if colon then beats, word = tonumber(sub(word, colon + 1)), sub(word, 1, colon - 1) end
    if word == "|" then pitch, beats = BAR, 0
    elseif word == "R" then pitch = REST
    else pitch = tonumber(sub(word, -1)) * 12 + indexOf(NAMES, sub(word, 1, -2)) - 1 end
    score[i * 2 - 1], score[i * 2] = pitch, beats
  end
  return score
end

local function writeTune(score, shift)
  local words = {}
  for i = 1, #score, 2 do
    local pitch, beats, word = score[i], score[i + 1], "|"
    if pitch == REST then word = "R"
    elseif pitch ~= BAR then word = NAMES[(pitch + shift) % 12 + 1] .. math.floor((pitch + shift) / 12) end
    words[#words + 1] = beats > 1 and word .. ":" .. beats or word
  end
  return table.concat(words, " ")
end

local tune, sum, offset = TUNE, 0, 0
for r = 0, ROUNDS - 1 do
  local score, wanted = readTune(tune), r * 7 % 25 - 12
  tune, offset = writeTune(score, wanted - offset), wanted
  sum = bit.tobit(sum * 31 + #tune + score[r % #score + 1])
end
print(sum .. " " .. sub(tune, 1, 24))
