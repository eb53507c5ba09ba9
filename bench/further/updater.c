/* A product updater compares a bundle's versioned item names with a customer's, and plans what to send and remove. */
#include <stdio.h>
#include <string.h>

volatile int ROUNDS = 80000;

typedef struct { const char *p; int len; } slice;
#define S(text) {text, sizeof(text) - 1}
#define L(text) ((slice)S(text))

static inline int same(slice a, slice b) { return a.len == b.len && !memcmp(a.p, b.p, a.len); }

static inline char *put(char *p, slice s) { return (char *)memcpy(p, s.p, s.len) + s.len; }

static inline char *put_int(char *p, unsigned n)
{
    int width = 1;
    for (unsigned rest = n / 10; rest; rest /= 10) width++;
    for (int i = width; i--; n /= 10) p[i] = '0' + n % 10;
    return p + width;
}

static inline int to_int(slice s)
{
    int n = 0;
    for (int i = 0; i < s.len && s.p[i] >= '0' && s.p[i] <= '9'; i++) n = n * 10 + (s.p[i] - '0');
    return n;
}

/* Takes the first field, and its separator, off the front of the text. */
static inline slice cut(slice *text, char separator)
{
    slice field = {text->p, 0};
    while (field.len < text->len && field.p[field.len] != separator) field.len++;
    int taken = field.len + (field.len < text->len);
    text->p += taken;
    text->len -= taken;
    return field;
}

enum { PART_COUNT = 12 };
static const slice PARTS[PART_COUNT] = {
    S("core"), S("menu system"), S("access list"), S("animator"), S("texture changer"), S("sound pack"),
    S("leash holder"), S("settings store"), S("titler"), S("particle chain"), S("help card"), S("legacy bridge")};

typedef struct { int count; slice items[PART_COUNT]; char text[512]; } inventory;
typedef struct { slice name, version; } part;

static int seed = 53;

static inline int roll(int n)
{
    seed = seed * 69069 + 1;
    return (seed >> 16 & 32767) % n;
}

/* Most of the parts, with names such as "animator v2.10.3". */
static void stock(inventory *to)
{
    char *p = to->text;
    to->count = 0;
    for (int i = 0; i < PART_COUNT; i++) {
        if (!roll(6)) continue;
        char *start = p;
        p = put_int(put(put(p, PARTS[i]), L(" v")), 1 + roll(2));
        *p++ = '.', p = put_int(p, roll(12));
        if (roll(2)) *p++ = '.', p = put_int(p, roll(4));
        to->items[to->count++] = (slice){start, p - start};
    }
}

static inline part parse(slice item)
{
    int at = 0;
    while (item.p[at] != ' ' || item.p[at + 1] != 'v') at++;
    return (part){{item.p, at}, {item.p + at + 2, item.len - at - 2}};
}

/* Positive if version a is the newer. A missing field counts as 0. */
static int compare(slice a, slice b)
{
    for (int i = 0; i < 3; i++) {
        int difference = to_int(cut(&a, '.')) - to_int(cut(&b, '.'));
        if (difference) return difference;
    }
    return 0;
}

static inline char *put_step(char *p, slice verb, slice item) { return put(put(put(p, verb), item), L("|")); }

static int plan(const inventory *bundle, const inventory *installed, char *message)
{
    part parts[PART_COUNT];
    int count = installed->count;
    char *p = message;
    for (int i = 0; i < count; i++) parts[i] = parse(installed->items[i]);
    for (int i = 0; i < bundle->count; i++) {
        slice item = bundle->items[i];
        part offered = parse(item);
        int at = 0;
        while (at < count && !same(parts[at].name, offered.name)) at++;
        if (at == count) p = put_step(p, L("ADD "), item);
        else {
            if (compare(offered.version, parts[at].version) > 0) p = put_step(p, L("REPLACE "), item);
            memmove(parts + at, parts + at + 1, (--count - at) * sizeof *parts);
        }
    }
    for (int i = 0; i < count; i++) p = put_step(p, L("REMOVE "), parts[i].name);
    if (p > message) p--;
    *p = 0;
    return p - message;
}

int main(void)
{
    static inventory bundle, installed;
    static char message[1024];
    int sum = 0;
    for (int r = 0, rounds = ROUNDS; r < rounds; r++) {
        if (r % 16 == 0) stock(&bundle);
        stock(&installed);
        sum = sum * 31 + plan(&bundle, &installed, message);
    }
    printf("%d %s\n", sum, message);
    return 0;
}
