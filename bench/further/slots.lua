-- A five-reel slot machine audits its payout: weighted symbols packed into integers, paylines, wilds, free spins.
local ROUNDS = 400000
local tobit, band, bor, lshift, rshift = bit.tobit, bit.band, bit.bor, bit.lshift, bit.rshift
local floor, max = math.floor, math.max

local WILD, SCATTER = 6, 7

-- Each row holds five symbols of three bits, the leftmost reel lowest.
local window = { [0] = 0, 0, 0 }
local seed = 21

local function roll(n)
  seed = tobit(seed * 69069 + 1)
  return bit.band(bit.rshift(seed, 16), 32767) % n
end

local function draw()
  local stop = roll(64)
  if stop < 44 then return floor(stop / 15) end
  if stop < 58 then return 3 + floor((stop - 44) / 5) end
  return stop < 62 and WILD or SCATTER
end

local function spinRow()
  local row = 0
  for _ = 1, 5 do row = bor(lshift(row, 3), draw()) end
  return row
end

local function symbolAt(reel, row) return band(rshift(window[row], reel * 3), 7) end

-- A path gives the row on each reel as a hexadecimal digit, the leftmost reel lowest.
local function payline(path)
  local wanted, run = WILD, 0
  while run < 5 do
    local symbol = symbolAt(run, band(rshift(path, run * 4), 3))
    if wanted == WILD then wanted = symbol end
    if symbol == SCATTER or (symbol ~= wanted and symbol ~= WILD) then break end
    run = run + 1
  end
  return run < 3 and 0 or lshift(2 + wanted * wanted, (run - 3) * 2)
end

local function scatters(row)
  local found = 0
  while row ~= 0 do
    if band(row, 7) == SCATTER then found = found + 1 end
    row = rshift(row, 3)
  end
  return found
end

local sum, balance, free, best = 0, 0, 0, 0
for _ = 1, ROUNDS do
  for row = 0, 2 do window[row] = spinRow() end
  local win = payline(0x00000) + payline(0x11111) + payline(0x22222) + payline(0x01210) + payline(0x21012)
    + payline(0x00122) + payline(0x22100) + payline(0x10001) + payline(0x12221)
  if free > 0 then free, win = free - 1, win * 2 else balance = balance - 18 end
  if scatters(window[0]) + scatters(window[1]) + scatters(window[2]) >= 3 then free = free + 8 end
  balance, best, sum = balance + win, max(best, win), tobit(sum * 31 + win)
end
print(sum .. " " .. balance .. " " .. best)
