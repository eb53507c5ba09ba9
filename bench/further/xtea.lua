-- Seals a HUD's messages with XTEA in CBC mode under a changing session key, and opens them again.
local ROUNDS = 20000
local tobit, band, bxor, lshift, rshift = bit.tobit, bit.band, bit.bxor, bit.lshift, bit.rshift

local DELTA, CYCLES = tobit(0x9E3779B9), 32
local key = { [0] = 0x1F2E3D4C, 0x5B6A7988, 0x0BADCAFE, 0x600DF00D }

local function mix(word) return bxor(lshift(word, 4), rshift(word, 5)) + word end

local function encipher(left, right)
  local total = 0
  for _ = 1, CYCLES do
    left = tobit(left + bxor(mix(right), total + key[band(total, 3)]))
    total = tobit(total + DELTA)
    right = tobit(right + bxor(mix(left), total + key[band(rshift(total, 11), 3)]))
  end
  return left, right
end

local function decipher(left, right)
  local total = tobit(DELTA * CYCLES)
  for _ = 1, CYCLES do
    right = tobit(right - bxor(mix(left), total + key[band(rshift(total, 11), 3)]))
    total = tobit(total - DELTA)
    left = tobit(left - bxor(mix(right), total + key[band(total, 3)]))
  end
  return left, right
end

local intact = 0
for r = 0, ROUNDS - 1 do
  local chainLeft, chainRight = r, bit.bnot(r)
  for block = 0, 11 do
    local word = tobit(r * 7919 + block)
    local sentLeft, sentRight = encipher(bxor(word, chainLeft), bxor(block, chainRight))
    local left, right = decipher(sentLeft, sentRight)
    if bxor(left, chainLeft) == word and bxor(right, chainRight) == block then intact = intact + 1 end
    chainLeft, chainRight = sentLeft, sentRight
  end
  key[0], key[1], key[2], key[3] = key[2], key[3], chainLeft, chainRight
end
print(bxor(key[2], key[3]) .. " " .. intact)
