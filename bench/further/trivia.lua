-- A trivia host marks guesses: it drops case and articles, then forgives typing slips by edit distance.
local ROUNDS = 48000
local tobit, min = bit.tobit, math.min

local ANSWERS = {
  "The Pacific Ocean", "Leonardo da Vinci", "Mount Everest", "A Leap Year", "Jupiter", "Marie Curie",
  "The Blue Whale", "Photosynthesis", "Buenos Aires", "An Octagon", "Treasure Island", "Nitrogen",
}
local ARTICLES = { the = true, a = true, an = true }
local scores, seed = { 0, 0, 0, 0, 0, 0 }, 5

local function roll(n)
  seed = tobit(seed * 69069 + 1)
  return bit.band(bit.rshift(seed, 16), 32767) % n
end

-- What a player types: up to three letters dropped, added or wrong.
local function mistype(text)
  for _ = 1, roll(4) do
    local at = roll(#text)
    local kind = roll(3)
    local letter = kind == 1 and "" or string.char(97 + roll(26))
    text = text:sub(1, at) .. letter .. text:sub(kind == 0 and at + 1 or at + 2)
  end
  return text
end

local function simplify(text)
  local words = {}
  for word in text:lower():gmatch("[^ ]+") do words[#words + 1] = word end
  return table.concat(words, "", ARTICLES[words[1]] and 2 or 1)
end

local above, row = {}, {}

local function distance(a, b)
  for j = 0, #b do above[j] = j end
  for i = 1, #a do
    local letter, left = a:byte(i), i
    row[0] = left
    for j = 1, #b do
      left = min(above[j - 1] + (letter == b:byte(j) and 0 or 1), above[j] + 1, left + 1)
      row[j] = left
    end
    above, row = row, above
  end
  return above[#b]
end

local sum = 0
for r = 0, ROUNDS - 1 do
  local answer = simplify(ANSWERS[r % 12 + 1])
  for player = 1, 6 do
    local belief = roll(3) == 0 and roll(12) or r % 12
    local guess = simplify(mistype(ANSWERS[belief + 1]))
    local slips = guess == answer and 0 or distance(guess, answer)
    if slips <= #answer / 5 then scores[player] = scores[player] + 3 - slips end
    sum = tobit(sum * 31 + slips)
  end
end
print(sum .. " " .. table.concat(scores, " "))
