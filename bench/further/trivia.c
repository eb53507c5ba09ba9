/* A trivia host marks guesses: it drops case and articles, then forgives typing slips by edit distance. */
#include <stdio.h>
#include <string.h>

volatile int ROUNDS = 48000;

typedef struct { const char *p; int len; } slice;
#define S(literal) {literal, sizeof literal - 1}
#define L(literal) ((slice)S(literal))

static inline int same(slice a, slice b) { return a.len == b.len && memcmp(a.p, b.p, a.len) == 0; }

/* Takes the text before the next separator off the front of s, whose length is negative after the last field. */
static inline slice cut(slice *s, char separator)
{
    const char *at = memchr(s->p, separator, s->len);
    slice field = {s->p, at ? at - s->p : s->len};
    s->p += field.len + 1, s->len -= field.len + 1;
    return field;
}

static const slice ANSWERS[] = {
    S("The Pacific Ocean"), S("Leonardo da Vinci"), S("Mount Everest"), S("A Leap Year"), S("Jupiter"),
    S("Marie Curie"), S("The Blue Whale"), S("Photosynthesis"), S("Buenos Aires"), S("An Octagon"),
    S("Treasure Island"), S("Nitrogen")};

static int scores[6], seed = 5;

static inline int roll(int n)
{
    seed = seed * 69069 + 1;
    return ((seed >> 16) & 32767) % n;
}

/* What a player types: up to three letters dropped, added or wrong. */
static slice mistype(slice text, char *out)
{
    int len = text.len;
    memcpy(out, text.p, len);
    for (int slips = roll(4); slips; slips--) {
        int at = roll(len), kind = roll(3);
        if (kind == 0) memmove(out + at + 1, out + at, len++ - at);
        if (kind == 1) memmove(out + at, out + at + 1, --len - at);
        else out[at] = 'a' + roll(26);
    }
    return (slice){out, len};
}

static slice simplify(slice text, char *out)
{
    char lower[32];
    for (int i = 0; i < text.len; i++) lower[i] = text.p[i] >= 'A' && text.p[i] <= 'Z' ? text.p[i] + 32 : text.p[i];
    int len = 0, words = 0;
    for (slice rest = {lower, text.len}; rest.len > 0;) {
        slice word = cut(&rest, ' ');
        if (word.len == 0) continue;
        if (words++ == 0 && (same(word, L("the")) || same(word, L("a")) || same(word, L("an")))) continue;
        memcpy(out + len, word.p, word.len);
        len += word.len;
    }
    return (slice){out, len};
}

static int distance(slice a, slice b)
{
    int rows[2][32], *above = rows[0];
    for (int j = 0; j <= b.len; j++) above[j] = j;
    for (int i = 0; i < a.len; i++) {
        int *row = rows[(i + 1) & 1], left = row[0] = i + 1;
        for (int j = 0; j < b.len; j++) {
            int best = above[j] + (a.p[i] != b.p[j]), up = above[j + 1];
            if (up < best) best = up + 1;
            if (left < best) best = left + 1;
            row[j + 1] = left = best;
        }
        above = row;
    }
    return above[b.len];
}

int main(void)
{
    char answer_text[32], typed[32], guess_text[32];
    int sum = 0;
    for (int r = 0, rounds = ROUNDS; r < rounds; r++) {
        slice answer = simplify(ANSWERS[r % 12], answer_text);
        for (int player = 0; player < 6; player++) {
            int belief = roll(3) == 0 ? roll(12) : r % 12;
            slice guess = simplify(mistype(ANSWERS[belief], typed), guess_text);
            int slips = same(guess, answer) ? 0 : distance(guess, answer);
            if (slips <= answer.len / 5) scores[player] += 3 - slips;
            sum = sum * 31 + slips;
        }
    }
    printf("%d", sum);
    for (int player = 0; player < 6; player++) printf(" %d", scores[player]);
    putchar('\n');
    return 0;
}
