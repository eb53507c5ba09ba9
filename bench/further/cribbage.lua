-- A pub cribbage table deals a hand and a starter, counts the show and moves the pegs.
local ROUNDS = 390000
local band, bor, lshift, rshift, tobit = bit.band, bit.bor, bit.lshift, bit.rshift, bit.tobit

local seed = 2718

---@param n integer
---@return integer
local function pick(n)
  seed = bit.tobit(seed * 214013 + 2531011)
  return bit.band(bit.rshift(seed, 12), 0xFFFF) % n
end

---@param hand integer
---@param i integer
---@return integer
local function cardAt(hand, i)
  return band(rshift(hand, i * 6), 63)
end

---@return integer
local function deal()
  local hand, dealt = 0, 0
  while dealt < 5 do
    local card, seen = pick(52), false
    for i = 0, dealt - 1 do
      if cardAt(hand, i) == card then seen = true end
    end
    if not seen then hand, dealt = bor(hand, lshift(card, dealt * 6)), dealt + 1 end
  end
  return hand
end

---@param hand integer
---@param from integer
---@param need integer
---@return integer
local function fifteens(hand, from, need)
  local ways = 0
  for i = from, 4 do
    local pips = math.min(rshift(cardAt(hand, i), 2) + 1, 10)
    if pips == need then ways = ways + 1
    elseif pips < need then ways = ways + fifteens(hand, i + 1, need - pips) end
  end
  return ways
end

---@param hand integer
---@return integer
local function pairsAndRuns(hand)
  local points, length, ways = 0, 0, 1
  for rank = 0, 13 do
    local held = 0
    for i = 0, 4 do
      if rshift(cardAt(hand, i), 2) == rank then held = held + 1 end
    end
    if held > 0 then
      points, ways, length = points + held * (held - 1), ways * held, length + 1
    else
      if length >= 3 then points = points + length * ways end
      length, ways = 0, 1
    end
  end
  return points
end

---@param hand integer
---@return integer
local function suitPoints(hand)
  local starter, suit, flush, points = cardAt(hand, 4) % 4, cardAt(hand, 0) % 4, true, 0
  for i = 0, 3 do
    local card = cardAt(hand, i)
    if card % 4 ~= suit then flush = false end
    if card == 40 + starter then points = points + 1 end
  end
  return flush and points + (suit == starter and 5 or 4) or points
end

local sum, peg, games = 0, 0, 0
for _ = 1, ROUNDS do
  local hand = deal()
  peg = peg + 2 * fifteens(hand, 0, 15) + pairsAndRuns(hand) + suitPoints(hand)
  sum = tobit(sum * 31 + peg)
  if peg >= 121 then peg, games = 0, games + 1 end
end
print(sum .. " " .. games)
