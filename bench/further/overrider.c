/* An animation overrider keeps each state's animations as one delimited string. It cycles through them as the
   wearer moves, and edits them when the wearer adds or drops one. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

volatile int ROUNDS = 950000;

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

static const slice STATES[] = {
    S("Standing"), S("Walking"), S("Running"), S("Sitting"), S("Flying"), S("Hovering"), S("Crouching"), S("Jumping")};
static const slice STYLES[] = {S("Casual"), S("Elegant"), S("Sporty"), S("Shy")};

static struct set { char text[128]; int len, turn; } sets[8]; /* in step with STATES */
static char playing_text[32];
static slice playing = {playing_text, 0};
static int changes, seed = 41;

static inline int roll(int n)
{
    seed = seed * 69069 + 1;
    return ((seed >> 16) & 32767) % n;
}

static inline int find(const slice *list, int count, slice wanted)
{
    for (int i = 0; i < count; i++)
        if (same(list[i], wanted)) return i;
    return -1;
}

static inline int split(const struct set *set, slice *names)
{
    int count = 0;
    for (slice rest = {set->text, set->len}; rest.len > 0;) names[count++] = cut(&rest, '|');
    return count;
}

/* Drops the animation if the state has it, and otherwise adds it. A state keeps its newest six. */
static void toggle(slice name, slice animation)
{
    struct set *set = sets + find(STATES, 8, name);
    slice names[7];
    int count = split(set, names), at = find(names, count, animation);
    if (at >= 0) memmove(names + at, names + at + 1, (--count - at) * sizeof *names);
    else names[count++] = animation;
    char joined[128], *p = joined;
    for (int i = count > 6; i < count; i++) {
        if (p > joined) *p++ = '|';
        p = put(p, names[i]);
    }
    set->len = p - joined;
    memcpy(set->text, joined, set->len);
}

/* Plays the state's next animation. One with none borrows from Standing. */
static void enter(slice name)
{
    struct set *set = sets + find(STATES, 8, name);
    if (set->len == 0) set = sets;
    slice names[6];
    int count = split(set, names);
    if (count == 0) return;
    set->turn = (set->turn + 1) % count;
    slice animation = names[set->turn];
    if (!same(animation, playing)) put(playing_text, animation), playing.len = animation.len, changes++;
}

int main(void)
{
    int sum = 0;
    slice last = S("");
    for (int r = 0, rounds = ROUNDS; r < rounds; r++) {
        int slot = roll(12);
        slice name = STATES[slot >= 8 ? slot & 1 : slot];
        if (r % 6 == 0) {
            char text[32], *p = put(put(text, STYLES[roll(4)]), L(" "));
            for (int i = 0; i < name.len - 3; i++) *p++ = tolower(name.p[i]);
            p = put_int(put(p, L(" ")), 1 + roll(3));
            toggle(name, (slice){text, p - text});
        }
        if (!same(name, last) || r % 4 == 0) enter(name);
        last = name;
        sum = sum * 31 + playing.len;
    }
    printf("%d %d %.*s\n", sum, changes, playing.len, playing.p);
    return 0;
}
