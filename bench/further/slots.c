/* A five-reel slot machine audits its payout: weighted symbols packed into integers, paylines, wilds, free spins. */
#include <stdio.h>

volatile int ROUNDS = 400000;

enum { WILD = 6, SCATTER = 7 };

/* The window. Each row holds five symbols of three bits, the leftmost reel lowest. */
static int top, middle, bottom, seed = 21;

static inline int roll(int n)
{
    seed = seed * 69069 + 1;
    return ((seed >> 16) & 32767) % n;
}

static inline int draw(void)
{
    int stop = roll(64);
    return stop < 44 ? stop / 15 : stop < 58 ? 3 + (stop - 44) / 5 : stop < 62 ? WILD : SCATTER;
}

static inline int spin_row(void)
{
    int row = 0;
    for (int reel = 0; reel < 5; reel++) row = row << 3 | draw();
    return row;
}

static inline int symbol_at(int reel, int row) { return (row == 0 ? top : row == 1 ? middle : bottom) >> reel * 3 & 7; }

/* A path gives the row on each reel as a hexadecimal digit, the leftmost reel lowest. */
static inline int payline(int path)
{
    int wanted = WILD, run = 0;
    for (; run < 5; run++) {
        int symbol = symbol_at(run, path >> run * 4 & 3);
        if (wanted == WILD) wanted = symbol;
        if (symbol == SCATTER || (symbol != wanted && symbol != WILD)) break;
    }
    return run < 3 ? 0 : (2 + wanted * wanted) << (run - 3) * 2;
}

static inline int scatters(int row)
{
    int found = 0;
    for (; row; row >>= 3) found += (row & 7) == SCATTER;
    return found;
}

int main(void)
{
    int sum = 0, balance = 0, free_spins = 0, best = 0;
    for (int r = 0, rounds = ROUNDS; r < rounds; r++) {
        top = spin_row(), middle = spin_row(), bottom = spin_row();
        int win = payline(0x00000) + payline(0x11111) + payline(0x22222) + payline(0x01210) + payline(0x21012)
            + payline(0x00122) + payline(0x22100) + payline(0x10001) + payline(0x12221);
        if (free_spins) free_spins--, win *= 2;
        else balance -= 18;
        if (scatters(top) + scatters(middle) + scatters(bottom) >= 3) free_spins += 8;
        balance += win;
        if (win > best) best = win;
        sum = sum * 31 + win;
    }
    printf("%d %d %d\n", sum, balance, best);
    return 0;
}
