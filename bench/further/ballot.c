/* A ballot box for a building contest: ranked votes kept as comma-separated text, counted by instant run-off. */
#include <stdio.h>
#include <string.h>

volatile int ROUNDS = 5500;

typedef struct { const char *p; int len; } slice;
#define S(literal) {literal, sizeof literal - 1}
#define L(literal) ((slice)S(literal))

static inline int same(slice a, slice b) { return a.len == b.len && memcmp(a.p, b.p, a.len) == 0; }

static inline char *put(char *p, slice s)
{
    memcpy(p, s.p, s.len);
    return p + s.len;
}

static inline char *put_int(char *p, unsigned n)
{
    char *end = p + 1;
    for (unsigned t = n; t >= 10; t /= 10) end++;
    for (char *q = end; q > p; n /= 10) *--q = '0' + n % 10;
    return end;
}

/* Takes the text before the next separator off the front of s, whose length is negative after the last field. */
static inline slice cut(slice *s, char separator)
{
    const char *at = memchr(s->p, separator, s->len);
    slice field = {s->p, at ? at - s->p : s->len};
    s->p += field.len + 1, s->len -= field.len + 1;
    return field;
}

static const slice ENTRIES[6] = {S("Harbour"), S("Old Town"), S("Meadow"), S("Skyport"), S("Lagoon"), S("Foundry")};

static struct ballot { char voter[16], text[48]; int voter_len, len; } ballots[36];
static int voters, sum, seed = 17;

static inline int roll(int n)
{
    seed = seed * 69069 + 1;
    return ((seed >> 16) & 32767) % n;
}

/* Ranks two to four entries. A second vote replaces the first. */
static void vote(slice voter)
{
    struct ballot *b = ballots;
    while (b < ballots + voters && !same((slice){b->voter, b->voter_len}, voter)) b++;
    if (b == ballots + voters) put(b->voter, voter), b->voter_len = voter.len, voters++;
    slice unranked[6];
    memcpy(unranked, ENTRIES, sizeof ENTRIES);
    char *p = b->text;
    for (int picks = 2 + roll(3), left = 6; picks; picks--) {
        int pick = roll(left);
        p = put(p, unranked[pick]);
        if (picks > 1) p = put(p, L(", "));
        memmove(unranked + pick, unranked + pick + 1, (--left - pick) * sizeof *unranked);
    }
    b->len = p - b->text;
}

/* The place in standing of the ballot's first choice that is still there, or -1. */
static int preference(slice ballot, const slice *standing, int left)
{
    slice ranked[6];
    int picks = 0;
    for (; ballot.len > 0; ballot.p++, ballot.len--) ranked[picks++] = cut(&ballot, ',');
    for (int i = 0; i < picks; i++)
        for (int at = 0; at < left; at++)
            if (same(standing[at], ranked[i])) return at;
    return -1;
}

static slice count(void)
{
    slice standing[6];
    memcpy(standing, ENTRIES, sizeof ENTRIES);
    for (int left = 6; left > 1; left--) {
        int tally[6] = {0}, live = 0, first = 0, last = 0;
        for (int i = 0; i < voters; i++) {
            int at = preference((slice){ballots[i].text, ballots[i].len}, standing, left);
            if (at >= 0) tally[at]++, live++;
        }
        for (int i = 1; i < left; i++) {
            if (tally[i] > tally[first]) first = i;
            if (tally[i] < tally[last]) last = i;
        }
        sum = sum * 31 + tally[first] + live;
        if (tally[first] * 2 > live) return standing[first];
        memmove(standing + last, standing + last + 1, (left - 1 - last) * sizeof *standing);
    }
    return standing[0];
}

int main(void)
{
    char name[16];
    slice winner = S("");
    for (int r = 0, rounds = ROUNDS; r < rounds; r++) {
        voters = 0;
        for (int i = 0; i < 36; i++) vote((slice){name, put_int(put(name, L("Resident ")), roll(90)) - name});
        winner = count();
        sum += winner.len;
    }
    printf("%d %.*s\n", sum, winner.len, winner.p);
    return 0;
}
