-- A sofa's seat table: guests sit, stand, swap and adjust, and each change goes to the animator as a message.
local ROUNDS = 350000
local tobit, sub, find = bit.tobit, string.sub, string.find

local SEATS = 5
local GUESTS = { "Ansel Reed", "Briar Holt", "Cleo Resident", "Dov Lark", "Esme Thorn", "Finn Oakes", "Greta Moss" }
local POSES = { "sit_upright", "lounge_left", "cross_legged", "nap" }
local OFFSETS = {
  sit_upright = { x = 0, y = 0, z = 0.5 },
  lounge_left = { x = -0.25, y = 0.125, z = 0.375 },
  cross_legged = { x = 0.0625, y = 0, z = 0.4375 },
  nap = { x = -0.5, y = -0.1875, z = 0.25 },
}
local seats, sum, seed = {}, 0, 61

local function roll(n)
  seed = tobit(seed * 69069 + 1)
  return bit.band(bit.rshift(seed, 16), 32767) % n
end

local function split(text, separator)
  local fields, from = {}, 1
  repeat
    local stop = find(text, separator, from, true) or #text + 1
    fields[#fields + 1], from = sub(text, from, stop - 1), stop + 1
  until stop > #text
  return fields
end

-- The other script's side of the link message.
local function animate(message)
  local fields = split(message, "|")
  local position = split(sub(fields[4], 2, -2), ",")
  local x, y, z = tonumber(position[1]), tonumber(position[2]), tonumber(position[3])
  sum = tobit(sum * 31 + tonumber(fields[1]) + #fields[2] + #fields[3] + (x + y * 3 + z * 5) * 32)
end

local function announce(at)
  local seat = seats[at]
  local offset = OFFSETS[seat.pose]
  animate(string.format("%d|%s|%s|<%.5f, %.5f, %.5f>", at, seat.guest, seat.pose,
    offset.x + seat.x, offset.y + seat.y + at * 0.75, offset.z + seat.z))
end

local function newSeat(guest) return { guest = guest, pose = "sit_upright", x = 0, y = 0, z = 0 } end

local function seatOf(guest)
  for at = 0, SEATS - 1 do
    if seats[at].guest == guest then return at end
  end
end

local function act(guest, action)
  local at = seatOf(guest)
  if not at then
    at = seatOf("")
    if not at then return end
    seats[at] = newSeat(guest)
  elseif action == 0 then
    seats[at].guest = ""
  elseif action == 1 then
    local other = (at + 1 + roll(SEATS - 1)) % SEATS
    seats[at], seats[other] = seats[other], seats[at]
    announce(other)
  elseif action < 5 then
    seats[at].pose = POSES[roll(4) + 1]
  else
    seats[at].x = seats[at].x + (roll(5) - 2) / 32
    seats[at].z = seats[at].z + (roll(5) - 2) / 32
  end
  announce(at)
end

for at = 0, SEATS - 1 do seats[at] = newSeat("") end
for _ = 1, ROUNDS do
  local guest = GUESTS[roll(7) + 1]
  act(guest, roll(8))
end
print(sum .. " " .. seats[0].pose)
