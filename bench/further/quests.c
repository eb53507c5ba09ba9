/* An adventure HUD keeps its quest journal in JSON, ticks off objectives and pays out experience. */
#include <stdio.h>
#include <string.h>

volatile int ROUNDS = 190000;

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

static inline int to_int(slice s)
{
    int n = 0;
    for (int i = 0; i < s.len && s.p[i] >= '0' && s.p[i] <= '9'; i++) n = n * 10 + (s.p[i] - '0');
    return n;
}

static int seed = 2718;

static inline int pick(int n)
{
    seed = seed * 214013 + 2531011;
    return ((seed >> 12) & 0xFFFF) % n;
}

static const slice QUESTS[] = {S("herbs"), S("letters"), S("rats"), S("shells"), S("wolves")};
static char journal[512] =
    "{\"herbs\":{\"have\":0,\"need\":6,\"xp\":40},\"letters\":{\"have\":0,\"need\":3,\"xp\":25},"
    "\"rats\":{\"have\":0,\"need\":12,\"xp\":60},\"shells\":{\"have\":0,\"need\":20,\"xp\":75},"
    "\"wolves\":{\"have\":0,\"need\":4,\"xp\":120}}";
static int length, xp, level = 1;

/* The scanner takes well-formed JSON with no white space between tokens. */
static inline const char *skip_string(const char *p)
{
    for (p++; *p != '"'; p++) p += *p == '\\';
    return p + 1;
}

static const char *skip_value(const char *p)
{
    for (int depth = 0; depth || (*p != ',' && *p != '}');) {
        depth += (*p == '{') - (*p == '}');
        p = *p == '"' ? skip_string(p) : p + 1;
    }
    return p;
}

/* Where the named value of the object at p starts; it is always there. */
static const char *member(const char *p, slice name)
{
    for (;;) {
        const char *colon = skip_string(p + 1);
        if (same(span(p + 2, colon - 1), name)) return colon + 1;
        p = skip_value(colon + 1);
    }
}

static inline int number(const char *p) { return to_int(span(p, skip_value(p))); }
static inline int get_stat(slice quest, slice stat) { return number(member(member(journal, quest), stat)); }

static void set_stat(slice quest, slice stat, int value)
{
    char digits[12], *at = journal + (member(member(journal, quest), stat) - journal);
    const char *end = skip_value(at);
    slice with = span(digits, put_int(digits, value));
    memmove(at + with.len, end, journal + length - end);
    put(at, with);
    length += with.len - (end - at);
}

static char *put_notice(char *p, slice kind, slice quest, int a, int b)
{
    p = put(put(put(put(put(p, L("[\"")), kind), L("\",\"")), quest), L("\","));
    return put(put_int(put(put_int(p, a), L(",")), b), L("]"));
}

static char *progress(slice quest, int found, char *out)
{
    int have = get_stat(quest, L("have")) + found, need = get_stat(quest, L("need"));
    if (have < need) {
        set_stat(quest, L("have"), have);
        return put_notice(out, L("progress"), quest, have, need);
    }
    xp += get_stat(quest, L("xp"));
    if (xp >= level * 100) xp -= level++ * 100;
    set_stat(quest, L("have"), 0);
    set_stat(quest, L("need"), 3 + pick(18));
    return put_notice(out, L("complete"), quest, level, xp);
}

static int percent_done(void)
{
    int have = 0, need = 0;
    for (const char *p = journal; *p != '}'; p = skip_value(p)) {
        p = skip_string(p + 1) + 1;
        have += number(member(p, L("have")));
        need += number(member(p, L("need")));
    }
    return have * 100 / need;
}

int main(void)
{
    static char notice[64];
    int sum = 0, len = 0;
    length = strlen(journal);
    for (int r = 0, rounds = ROUNDS; r < rounds; r++) {
        slice quest = QUESTS[pick(5)];
        len = progress(quest, 1 + pick(3), notice) - notice;
        sum = sum * 31 + len;
        if (r % 8 == 0) sum += percent_done();
    }
    printf("%d %d %.*s\n", sum, level, len, notice);
    return 0;
}
