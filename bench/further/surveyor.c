/* A land surveyor collects the reports of its marker stakes, orders them and works out a plot's area and levels. */
#include <stdio.h>
#include <string.h>

volatile int ROUNDS = 69000;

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

typedef struct { float x, y, z; } vec;
enum { STAKES = 8 };
static const float CORNERS[][2] = {{-1, -1}, {0, -1}, {1, -1}, {1, 0}, {1, 1}, {0, 1}, {-1, 1}, {-1, 0}};
static struct stake { int number; vec pos; } stakes[STAKES];
static int count;

/* Six decimal places; v is never negative. */
static char *put_float(char *p, float v)
{
    long long n = (long long)(v * 1e6 + 0.5);
    p = put_int(p, n / 1000000);
    *p = '.';
    for (int i = 6, rest = n % 1000000; i > 0; i--, rest /= 10) p[i] = '0' + rest % 10;
    return p + 7;
}

static float read_float(const char **at)
{
    const char *p = *at;
    long long n = 0, unit = 1;
    while (*p == ' ' || *p == '<' || *p == ',') p++;
    for (; *p >= '0' && *p <= '9'; p++) n = n * 10 + (*p - '0');
    if (*p == '.')
        for (p++; *p >= '0' && *p <= '9'; p++) n = n * 10 + (*p - '0'), unit *= 10;
    *at = p;
    return (double)n / unit;
}

static slice stake_report(int number, char *out)
{
    float reach = 16 + pick(64) * 0.25f;
    vec pos = {128 + CORNERS[number][0] * reach, 128 + CORNERS[number][1] * reach, 20 + pick(40) * 0.25f};
    char *p = put_float(put(put_int(put(out, L("STAKE, ")), number), L(", <")), pos.x);
    p = put_float(put(put_float(put(p, L(", ")), pos.y), L(", ")), pos.z);
    return span(out, put(p, L(">")));
}

static void hear(slice message)
{
    slice data[3] = {{0}};
    int n = 0, from = 0, depth = 0;
    for (int i = 0; i < message.len; i++) {
        depth += (message.p[i] == '<') - (message.p[i] == '>');
        if (message.p[i] == ',' && !depth) data[n++] = span(message.p + from, message.p + i), from = i + 2;
    }
    data[n] = span(message.p + from, message.p + message.len);
    if (!same(data[0], L("STAKE"))) return;
    struct stake *s = &stakes[count++];
    const char *p = data[2].p;
    s->number = to_int(data[1]);
    s->pos.x = read_float(&p), s->pos.y = read_float(&p), s->pos.z = read_float(&p);
}

static inline char *two_places(char *p, float v) { return put_float(p, v) - 4; }

static slice summary(char *out)
{
    for (int i = 1; i < count; i++) {
        struct stake s = stakes[i];
        int j = i;
        for (; j > 0 && stakes[j - 1].number > s.number; j--) stakes[j] = stakes[j - 1];
        stakes[j] = s;
    }
    vec prev = stakes[count - 1].pos;
    float area = 0, total = 0, low = prev.z, high = prev.z;
    for (int i = 0; i < count; i++) {
        vec pos = stakes[i].pos;
        area += (prev.x - pos.x) * (prev.y + pos.y) / 2;
        total += pos.z;
        if (pos.z < low) low = pos.z;
        if (pos.z > high) high = pos.z;
        prev = pos;
    }
    char *p = two_places(put(two_places(out, area), L(" sqm, level at ")), total / count);
    return span(out, put(two_places(put(p, L(" m, fall ")), high - low), L(" m")));
}

int main(void)
{
    static char message[96], line[96];
    slice text = L("");
    int sum = 0;
    for (int r = 0, rounds = ROUNDS; r < rounds; r++) {
        count = 0;
        for (int i = 0; i < STAKES; i++) hear(stake_report((r + i * 3) % STAKES, message));
        text = summary(line);
        sum = sum * 31 + to_int(text) + text.len;
    }
    printf("%d %.*s\n", sum, text.len, text.p);
    return 0;
}
