/* A role-play combat meter fights duels: dice, armour, stamina, status flags and experience levels. */
#include <stdio.h>

volatile int ROUNDS = 150000;

enum { POISONED = 1, STUNNED = 2, GUARDING = 4 };

static int health, stamina, status, foe_health, foe_status, seed = 29;

static inline int dice(int count, int sides)
{
    int total = count;
    while (count--) {
        seed = seed * 69069 + 1;
        total += (seed >> 16 & 32767) % sides;
    }
    return total;
}

static int level_of(int experience)
{
    int level = 1;
    while (experience >= level * level * 40) level++;
    return level;
}

/* The damage of one blow, or 0 for a miss. */
static inline int strike(int skill, int armour, int target_status)
{
    int attack = dice(1, 20);
    if (target_status & STUNNED) attack += 4;
    if (attack + skill / 2 < 9 + armour / 10) return 0;
    int damage = dice(2, 6) + skill;
    if (attack >= 20) damage *= 2;
    if (target_status & GUARDING) damage /= 2;
    return 1 + damage * (100 - armour) / 100;
}

static void hero_turn(int level, int foe_armour)
{
    if (status & POISONED) {
        health -= 2;
        if (dice(1, 4) == 1) status &= ~POISONED;
    }
    status &= ~GUARDING;
    if (stamina < 12) {
        stamina += 20 + level;
        status |= GUARDING;
        return;
    }
    stamina -= 12;
    int damage = strike(level, foe_armour, foe_status);
    foe_health -= damage;
    if (damage > 16) foe_status |= STUNNED;
}

static void foe_turn(int level)
{
    /* LSL evaluates both sides of &&, so the die is always thrown. */
    if (dice(1, 3) == 1 && (foe_status & STUNNED)) return;
    foe_status &= ~STUNNED;
    int damage = strike(level, 30, status);
    health -= damage;
    if (dice(1, 6) == 6 && damage) status |= POISONED;
}

int main(void)
{
    int sum = 0, wins = 0, experience = 0;
    for (int r = 0, rounds = ROUNDS; r < rounds; r++) {
        int level = level_of(experience), foe_level = level + dice(1, 3) - 1, foe_armour = dice(3, 15);
        health = 80 + level * 10;
        stamina = 60;
        foe_health = 60 + foe_level * 8;
        status = foe_status = 0;
        while (health > 0 && foe_health > 0) {
            hero_turn(level, foe_armour);
            if (foe_health > 0) foe_turn(foe_level);
        }
        if (health > 0) {
            wins++;
            experience = (experience + foe_level * 5) % 6000;
        }
        sum = sum * 31 + health - foe_health;
    }
    printf("%d %d\n", sum, wins);
    return 0;
}
