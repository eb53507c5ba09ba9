/* A paint board of 16 rows of text: strokes splice the rows, and it is saved run-length coded, for undo. */
#include <stdio.h>
#include <string.h>

volatile int ROUNDS = 130000;

enum { SIZE = 16 };
static const char PALETTE[] = ".rgbyk";

typedef struct { int len; char text[2 * SIZE * SIZE]; } code;

static char rows[SIZE][SIZE];
static code history[4]; /* a ring of the last four saves */
static int oldest, saves, seed = 37;

static inline int roll(int n)
{
    seed = seed * 69069 + 1;
    return (seed >> 16 & 32767) % n;
}

static void paint(int left, int top, int width, int height, char tile)
{
    for (int y = top; y < top + height; y++) memset(rows[y] + left, tile, width);
}

/* Each run is its tile, and then its length as a letter from A. */
static void save(code *to)
{
    char *p = to->text;
    for (int y = 0; y < SIZE; y++)
        for (int x = 0; x < SIZE;) {
            char tile = rows[y][x];
            int start = x;
            do x++;
            while (x < SIZE && rows[y][x] == tile);
            *p++ = tile;
            *p++ = 64 + x - start;
        }
    to->len = p - to->text;
}

static void load(const code *from)
{
    for (int i = 0, x = 0, y = 0; i < from->len; i += 2) {
        int run = from->text[i + 1] - 64;
        memset(rows[y] + x, from->text[i], run);
        if ((x += run) == SIZE) x = 0, y++;
    }
}

int main(void)
{
    int sum = 0;
    memset(rows, '.', sizeof rows);
    for (int r = 0, rounds = ROUNDS; r < rounds; r++) {
        if (roll(4) == 0 && saves) load(&history[(oldest + --saves) % 4]);
        else {
            if (saves == 4) oldest = (oldest + 1) % 4, saves--;
            code *latest = &history[(oldest + saves++) % 4];
            save(latest);
            sum = sum * 31 + latest->len;
            int width = 1 + roll(8), height = 1 + roll(6);
            int left = roll(SIZE + 1 - width), top = roll(SIZE + 1 - height);
            paint(left, top, width, height, PALETTE[roll(6)]);
        }
    }
    printf("%d %.16s\n", sum, rows[7]);
    return 0;
}
