-- A role-play combat meter fights duels: dice, armour, stamina, status flags and experience levels.
local ROUNDS = 150000
local tobit, band, rshift, floor = bit.tobit, bit.band, bit.rshift, math.floor

local hero, foe, seed = {}, {}, 29

local function dice(count, sides)
  local total = count
  for _ = 1, count do
    seed = tobit(seed * 69069 + 1)
    total = total + band(rshift(seed, 16), 32767) % sides
  end
  return total
end

local function levelOf(experience)
  local level = 1
  while experience >= level * level * 40 do level = level + 1 end
  return level
end

-- The damage of one blow, or 0 for a miss.
local function strike(skill, armour, target)
  local attack = dice(1, 20)
  if target.stunned then attack = attack + 4 end
  if attack + floor(skill / 2) < 9 + floor(armour / 10) then return 0 end
  local damage = dice(2, 6) + skill
  if attack >= 20 then damage = damage * 2 end
  if target.guarding then damage = floor(damage / 2) end
  return 1 + floor(damage * (100 - armour) / 100)
end

local function heroTurn(level, foeArmour)
  if hero.poisoned then
    hero.health = hero.health - 2
    if dice(1, 4) == 1 then hero.poisoned = false end
  end
  hero.guarding = hero.stamina < 12
  if hero.guarding then
    hero.stamina = hero.stamina + 20 + level
    return
  end
  hero.stamina = hero.stamina - 12
  local damage = strike(level, foeArmour, foe)
  foe.health = foe.health - damage
  if damage > 16 then foe.stunned = true end
end

local function foeTurn(level)
  -- LSL evaluates both sides of &&, so the die is always thrown.
  if dice(1, 3) == 1 and foe.stunned then return end
  foe.stunned = false
  local damage = strike(level, 30, hero)
  hero.health = hero.health - damage
  if dice(1, 6) == 6 and damage > 0 then hero.poisoned = true end
end

local sum, wins, experience = 0, 0, 0
for _ = 1, ROUNDS do
  local level = levelOf(experience)
  local foeLevel = level + dice(1, 3) - 1
  local foeArmour = dice(3, 15)
  hero.health, hero.stamina, hero.poisoned, hero.guarding = 80 + level * 10, 60, false, false
  foe.health, foe.stunned = 60 + foeLevel * 8, false
  while hero.health > 0 and foe.health > 0 do
    heroTurn(level, foeArmour)
    if foe.health > 0 then foeTurn(foeLevel) end
  end
  if hero.health > 0 then wins, experience = wins + 1, (experience + foeLevel * 5) % 6000 end
  sum = tobit(sum * 31 + hero.health - foe.health)
end
print(sum .. " " .. wins)
