-- A bingo hall: deals cards from shrinking pools, calls balls, daubs the cards and looks for a full line.
local ROUNDS = 13000
local tobit, band, lshift = bit.tobit, bit.band, bit.lshift

local PLAYERS, FREE_SQUARE = 6, 0x1000
local LINES = {
  0x1F, 0x3E0, 0x7C00, 0xF8000, 0x1F00000, 0x108421, 0x210842, 0x421084, 0x842108, 0x1084210, 0x1041041, 0x111110,
}
local cards, marks, seed = {}, {}, 17

local function roll(n)
  seed = tobit(seed * 69069 + 1)
  return bit.band(bit.rshift(seed, 16), 32767) % n
end

local function indexOf(items, wanted)
  for i = 1, #items do
    if items[i] == wanted then return i end
  end
end

local function numbers(first, count)
  local result = {}
  for i = 1, count do result[i] = first + i - 1 end
  return result
end

local function draw(pool) return table.remove(pool, roll(#pool) + 1) end

local function dealCard()
  local card = {}
  for column = 0, 4 do
    local pool = numbers(column * 15 + 1, 15)
    for row = 1, 5 do card[column * 5 + row] = draw(pool) end
  end
  return card
end

-- Whether the ball completes a line for the player.
local function daub(player, ball)
  local square = indexOf(cards[player], ball)
  if not square then return false end
  marks[player] = bit.bor(marks[player], lshift(1, square - 1))
  for i = #LINES, 1, -1 do
    if band(marks[player], LINES[i]) == LINES[i] then return true end
  end
  return false
end

local sum, board = 0, ""
for _ = 1, ROUNDS do
  for player = 1, PLAYERS do cards[player], marks[player] = dealCard(), FREE_SQUARE end
  local cage, called, winners = numbers(1, 75), {}, 0
  while winners == 0 do
    local ball = draw(cage)
    local column = math.ceil(ball / 15)
    called[#called + 1] = string.sub("BINGO", column, column) .. ball
    for player = 1, PLAYERS do
      if daub(player, ball) then winners = winners + lshift(1, player - 1) end
    end
  end
  board = table.concat(called, " ", #called - 3)
  sum = tobit(sum * 31 + winners + #called * 64 + #board)
end
print(sum .. " " .. board)
