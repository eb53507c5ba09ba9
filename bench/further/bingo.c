/* A bingo hall: deals cards from shrinking pools, calls balls, daubs the cards and looks for a full line. */
#include <stdio.h>
#include <string.h>

volatile int ROUNDS = 13000;

enum { PLAYERS = 6, FREE_SQUARE = 0x1000 };
static const int LINES[12] = {0x1F,     0x3E0,    0x7C00,   0xF8000,   0x1F00000, 0x108421,
                              0x210842, 0x421084, 0x842108, 0x1084210, 0x1041041, 0x111110};

static int cards[PLAYERS][25], marks[PLAYERS], seed = 17;

static inline int roll(int n)
{
    seed = seed * 69069 + 1;
    return (seed >> 16 & 32767) % n;
}

static inline char *put_int(char *p, unsigned n)
{
    int width = 1;
    for (unsigned rest = n / 10; rest; rest /= 10) width++;
    for (int i = width; i--; n /= 10) p[i] = '0' + n % 10;
    return p + width;
}

static inline void numbers(int *pool, int first, int count)
{
    for (int i = 0; i < count; i++) pool[i] = first + i;
}

static inline int draw(int *pool, int count)
{
    int pick = roll(count), number = pool[pick];
    memmove(pool + pick, pool + pick + 1, (count - pick - 1) * sizeof *pool);
    return number;
}

static void deal_card(int *card)
{
    for (int column = 0; column < 5; column++) {
        int pool[15];
        numbers(pool, column * 15 + 1, 15);
        for (int row = 0; row < 5; row++) *card++ = draw(pool, 15 - row);
    }
}

/* Whether the ball completes a line for the player. */
static int daub(int player, int ball)
{
    int square = 0;
    while (square < 25 && cards[player][square] != ball) square++;
    if (square == 25) return 0;
    marks[player] |= 1 << square;
    for (int i = 12; i--;)
        if ((marks[player] & LINES[i]) == LINES[i]) return 1;
    return 0;
}

int main(void)
{
    int sum = 0;
    char board[20] = "";
    for (int r = 0, rounds = ROUNDS; r < rounds; r++) {
        for (int player = 0; player < PLAYERS; player++) {
            deal_card(cards[player]);
            marks[player] = FREE_SQUARE;
        }
        int cage[75], calls = 0, winners = 0;
        char called[75][4];
        numbers(cage, 1, 75);
        for (; !winners; calls++) {
            int ball = draw(cage, 75 - calls);
            called[calls][0] = "BINGO"[(ball - 1) / 15];
            *put_int(called[calls] + 1, ball) = 0;
            for (int player = 0; player < PLAYERS; player++)
                if (daub(player, ball)) winners += 1 << player;
        }
        char *p = board;
        for (int i = calls - 4; i < calls; i++) p = stpcpy(p, called[i]), *p++ = ' ';
        *--p = 0;
        sum = sum * 31 + winners + calls * 64 + (p - board);
    }
    printf("%d %s\n", sum, board);
    return 0;
}
