/* A roleplay titler fills the wearer's templates with name, mood, purse and an energy bar. */
#include <stdio.h>
#include <string.h>

volatile int ROUNDS = 360000;

typedef struct { const char *p; int len; } slice;
#define S(literal) {literal, sizeof literal - 1}
#define L(literal) ((slice)S(literal))

static inline int same(slice a, slice b) { return a.len == b.len && memcmp(a.p, b.p, a.len) == 0; }
static inline slice span(const char *from, const char *to) { return (slice){from, to - from}; }

static inline char *put(char *p, slice s)
{
    memcpy(p, s.p, s.len);
    return p + s.len;
}

/* n is never negative. */
static inline char *put_int(char *p, unsigned n)
{
    char *end = p + 1;
    for (unsigned t = n; t >= 10; t /= 10) end++;
    for (char *q = end; q > p; n /= 10) *--q = '0' + n % 10;
    return end;
}

static slice replace(slice s, slice what, slice with, char *out)
{
    char *o = out;
    const char *p = s.p, *end = p + s.len;
    for (const char *at; (at = memchr(p, what.p[0], end - p));) {
        int hit = end - at >= what.len && memcmp(at, what.p, what.len) == 0;
        o = hit ? put(put(o, span(p, at)), with) : put(o, span(p, at + 1));
        p = at + (hit ? what.len : 1);
    }
    return span(out, put(o, span(p, end)));
}

static int seed = 2718;

static inline int pick(int n)
{
    seed = seed * 214013 + 2531011;
    return ((seed >> 12) & 0xFFFF) % n;
}

static const slice TEMPLATES[] = {S("%name%//%mood%//%bar%"), S("~ %name% the %mood% ~//Purse: %coins% crowns"),
    S("(( out of character ))//%name%"), S("%name% is %mood%//Energy %bar%//%coins% crowns, says %name%")};
static const slice NAMES[] = {S("Wren Resident"), S("Tobias Underhill"), S("marrowbone Resident")};
static const slice MOODS[] = {S("exhausted"), S("weary"), S("content"), S("merry"), S("unstoppable")};
static int energy = 60, coins;

static inline int find(slice s, slice what)
{
    for (int i = 0; i + what.len <= s.len; i++)
        if (s.p[i] == what.p[0] && memcmp(s.p + i, what.p, what.len) == 0) return i;
    return -1;
}

static inline int characters(slice s)
{
    int n = 0;
    for (int i = 0; i < s.len; i++) n += (s.p[i] & 0xC0) != 0x80;
    return n;
}

static slice energy_bar(void)
{
    static char bar[48];
    char *p = bar;
    for (int i = 0; i < 10; i++) p = put(p, i * 10 < energy ? L("█") : L("░"));
    return span(bar, put_int(put(p, L(" ")), energy));
}

static slice render(slice text, slice wearer)
{
    static char buffers[5][256], digits[12];
    int at = find(wearer, L(" Resident"));
    if (at >= 0) wearer.len = at;
    text = replace(text, L("%name%"), wearer, buffers[0]);
    text = replace(text, L("%mood%"), MOODS[energy / 21], buffers[1]);
    text = replace(text, L("%coins%"), span(digits, put_int(digits, coins)), buffers[2]);
    if (find(text, L("%bar%")) >= 0) text = replace(text, L("%bar%"), energy_bar(), buffers[3]);
    return replace(text, L("//"), L("\n"), buffers[4]);
}

int main(void)
{
    int sum = 0;
    for (int r = 0, rounds = ROUNDS; r < rounds; r++) {
        energy += pick(21) - 10;
        energy = energy < 0 ? 0 : energy > 100 ? 100 : energy;
        coins = (coins + pick(40)) % 5000;
        sum = sum * 31 + characters(render(TEMPLATES[r % 4], NAMES[r % 3]));
    }
    slice bar = energy_bar();
    printf("%d %.*s\n", sum, bar.len, bar.p);
    return 0;
}
