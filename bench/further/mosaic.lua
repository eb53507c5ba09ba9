-- A paint board of 16 rows of text: strokes splice the rows, and it is saved run-length coded, for undo.
local ROUNDS = 130000
local tobit, byte, char, sub, rep = bit.tobit, string.byte, string.char, string.sub, string.rep

local SIZE, PALETTE = 16, ".rgbyk"
local rows, history, seed = {}, {}, 37

local function roll(n)
  seed = tobit(seed * 69069 + 1)
  return bit.band(bit.rshift(seed, 16), 32767) % n
end

local function paint(left, top, width, height, tile)
  local stroke = rep(tile, width)
  for y = top + 1, top + height do rows[y] = sub(rows[y], 1, left) .. stroke .. sub(rows[y], left + width + 1) end
end

-- Each run is its tile, and then its length as a letter from A.
local function save()
  local runs = {}
  for _, row in ipairs(rows) do
    local x = 1
    while x <= SIZE do
      local tile, start = byte(row, x), x
      repeat x = x + 1 until x > SIZE or byte(row, x) ~= tile
      runs[#runs + 1] = char(tile, 64 + x - start)
    end
  end
  return table.concat(runs)
end

local function restore(code)
  local row = ""
  rows = {}
  for i = 1, #code, 2 do
    row = row .. rep(sub(code, i, i), byte(code, i + 1) - 64)
    if #row == SIZE then rows[#rows + 1], row = row, "" end
  end
end

restore(rep(".P", SIZE))
local sum = 0
for _ = 1, ROUNDS do
  if roll(4) == 0 and #history > 0 then
    restore(table.remove(history))
  else
    local code = save()
    if #history == 4 then table.remove(history, 1) end
    history[#history + 1] = code
    sum = tobit(sum * 31 + #code)
    local width = 1 + roll(8)
    local height = 1 + roll(6)
    local left = roll(SIZE + 1 - width)
    local top = roll(SIZE + 1 - height)
    local colour = roll(6) + 1
    paint(left, top, width, height, sub(PALETTE, colour, colour))
  end
end
print(sum .. " " .. rows[8])
