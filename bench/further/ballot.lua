-- A ballot box for a building contest: ranked votes kept as comma-separated text, counted by instant run-off.
local ROUNDS = 5500
local tobit, remove = bit.tobit, table.remove

local ENTRIES = { "Harbour", "Old Town", "Meadow", "Skyport", "Lagoon", "Foundry" }
local voters, ballots
local sum, seed = 0, 17

local function roll(n)
  seed = tobit(seed * 69069 + 1)
  return bit.band(bit.rshift(seed, 16), 32767) % n
end

local function indexOf(list, value)
  for i = 1, #list do
    if list[i] == value then return i end
  end
end

local function split(text, separator)
  local fields, from = {}, 1
  repeat
    local at = text:find(separator, from, true)
    fields[#fields + 1] = text:sub(from, (at or 0) - 1)
    from = at and at + #separator
  until not at
  return fields
end

-- Ranks two to four entries. A second vote replaces the first.
local function vote(voter)
  local unranked, ranked = { unpack(ENTRIES) }, {}
  for i = 1, 2 + roll(3) do ranked[i] = remove(unranked, roll(#unranked) + 1) end
  local at = indexOf(voters, voter) or #voters + 1
  voters[at], ballots[at] = voter, table.concat(ranked, ", ")
end

-- The place in standing of the ballot's first choice that is still there, or nil.
local function preference(ballot, standing)
  for _, entry in ipairs(split(ballot, ", ")) do
    local at = indexOf(standing, entry)
    if at then return at end
  end
end

local function count()
  local standing = { unpack(ENTRIES) }
  while #standing > 1 do
    local tally, live, first, last = {}, 0, 1, 1
    for i = 1, #standing do tally[i] = 0 end
    for i = 1, #ballots do
      local at = preference(ballots[i], standing)
      if at then tally[at], live = tally[at] + 1, live + 1 end
    end
    for i = 2, #tally do
      if tally[i] > tally[first] then first = i end
      if tally[i] < tally[last] then last = i end
    end
    sum = tobit(sum * 31 + tally[first] + live)
    if tally[first] * 2 > live then return standing[first] end
    remove(standing, last)
  end
  return standing[1]
end

local winner
for _ = 1, ROUNDS do
  voters, ballots = {}, {}
  for _ = 1, 36 do vote("Resident " .. roll(90)) end
  winner = count()
  sum = tobit(sum + #winner)
end
print(sum .. " " .. winner)
