// kind: compute
// A role-play combat meter fights duels: dice, armour, stamina, status flags and experience levels.
integer ROUNDS = 150000;

integer POISONED = 1;
integer STUNNED = 2;
integer GUARDING = 4;

integer gHealth;
integer gStamina;
integer gStatus;
integer gFoeHealth;
integer gFoeStatus;
integer gSeed = 29;

integer dice(integer count, integer sides)
{
    integer total = count;
    while (count--)
    {
        gSeed = gSeed * 69069 + 1;
        total += ((gSeed >> 16) & 32767) % sides;
    }
    return total;
}

integer levelOf(integer experience)
{
    integer level = 1;
    while (experience >= level * level * 40) ++level;
    return level;
}

// The damage of one blow, or 0 for a miss.
integer strike(integer skill, integer armour, integer targetStatus)
{
    integer attack = dice(1, 20);
    if (targetStatus & STUNNED) attack += 4;
    if (attack + skill / 2 < 9 + armour / 10) return 0;
    integer damage = dice(2, 6) + skill;
    if (attack >= 20) damage *= 2;
    if (targetStatus & GUARDING) damage /= 2;
    return 1 + damage * (100 - armour) / 100;
}

heroTurn(integer level, integer foeArmour)
{
    if (gStatus & POISONED)
    {
        gHealth -= 2;
        if (dice(1, 4) == 1) gStatus = gStatus & ~POISONED;
    }
    gStatus = gStatus & ~GUARDING;
    if (gStamina < 12)
    {
        gStamina += 20 + level;
        gStatus = gStatus | GUARDING;
        return;
    }
    gStamina -= 12;
    integer damage = strike(level, foeArmour, gFoeStatus);
    gFoeHealth -= damage;
    if (damage > 16) gFoeStatus = gFoeStatus | STUNNED;
}

foeTurn(integer level)
{
    if ((gFoeStatus & STUNNED) && dice(1, 3) == 1) return;
    gFoeStatus = gFoeStatus & ~STUNNED;
    integer damage = strike(level, 30, gStatus);
    gHealth -= damage;
    if (damage && dice(1, 6) == 6) gStatus = gStatus | POISONED;
}

default
{
    state_entry()
    {
        integer sum = 0;
        integer wins = 0;
        integer experience = 0;
        integer r;
        for (r = 0; r < ROUNDS; ++r)
        {
            integer level = levelOf(experience);
            integer foeLevel = level + dice(1, 3) - 1;
            integer foeArmour = dice(3, 15);
            gHealth = 80 + level * 10;
            gStamina = 60;
            gFoeHealth = 60 + foeLevel * 8;
            gStatus = gFoeStatus = 0;
            while (gHealth > 0 && gFoeHealth > 0)
            {
                heroTurn(level, foeArmour);
                if (gFoeHealth > 0) foeTurn(foeLevel);
            }
            if (gHealth > 0)
            {
                ++wins;
                experience = (experience + foeLevel * 5) % 6000;
            }
            sum = sum * 31 + gHealth - gFoeHealth;
        }
        llOwnerSay((string)sum + " " + (string)wins);
    }
}
