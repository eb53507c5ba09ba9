/* A teleporter pad keeps a sorted directory of the pads it hears from, and lists a page of it with map links. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

volatile int ROUNDS = 70000;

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

static inline int to_int(slice s)
{
    int n = 0;
    for (int i = 0; i < s.len && s.p[i] >= '0' && s.p[i] <= '9'; i++) n = n * 10 + (s.p[i] - '0');
    return n;
}

static inline char *put_escaped(char *p, slice s)
{
    for (int i = 0; i < s.len; i++) {
        unsigned char c = s.p[i];
        if (isalnum(c)) *p++ = c;
        else *p++ = '%', *p++ = "0123456789ABCDEF"[c >> 4], *p++ = "0123456789ABCDEF"[c & 15];
    }
    return p;
}

static const slice PADS[] = {
    S("Beach"), S("Ballroom"), S("Cinema"), S("Dock"), S("Gallery"), S("Garden"), S("Gym"),
    S("Library"), S("Lobby"), S("Market"), S("Observatory"), S("Pool"), S("Roof"), S("Sandbox"),
    S("Sauna"), S("Stables"), S("Studio"), S("Tavern"), S("Theatre"), S("Workshop")};
static const slice REGION = S("Heron Bay North");

static struct pad { char name[16]; int len; float pos[3]; int heard; } directory[20]; /* by name */
static int pads, seed = 3;

static inline int roll(int n)
{
    seed = seed * 69069 + 1;
    return ((seed >> 16) & 32767) % n;
}

static slice announcement(char *buffer)
{
    char *p = put(buffer, roll(8) == 0 ? L("neighbour|") : L("estate|"));
    p = put(put(p, PADS[roll(20)]), L("|<"));
    p = put(put_int(p, roll(256)), L(", "));
    p = put(put_int(p, roll(256)), L(", "));
    p = put(put_int(p, roll(4000)), L(">"));
    return (slice){buffer, p - buffer};
}

static void hear(slice message, int now)
{
    if (!same(cut(&message, '|'), L("estate"))) return;
    slice name = cut(&message, '|');
    struct pad pad = {.len = name.len, .heard = now};
    put(pad.name, name);
    for (int axis = 0; axis < 3; axis++) {
        message.p++, message.len--; /* the bracket or the space */
        pad.pos[axis] = to_int(cut(&message, ','));
    }
    int at = 0;
    while (at < pads && !same((slice){directory[at].name, directory[at].len}, name)) at++;
    if (at == pads)
        for (pads++; at > 0 && strcmp(directory[at - 1].name, pad.name) > 0; at--) directory[at] = directory[at - 1];
    directory[at] = pad;
}

static void forget(int before)
{
    for (int at = pads - 1; at >= 0; at--)
        if (directory[at].heard < before)
            memmove(directory + at, directory + at + 1, (--pads - at) * sizeof *directory);
}

static char *page(char *p, int number)
{
    p = put(put_int(p, pads), L(" places:"));
    for (int i = number * 6; i < pads && i < number * 6 + 6; i++) {
        const struct pad *pad = directory + i;
        p = put_escaped(put(p, L(" [secondlife://")), REGION);
        for (int axis = 0; axis < 3; axis++) p = put_int(put(p, L("/")), pad->pos[axis] + 0.5f);
        p = put(put(put(p, L(" ")), (slice){pad->name, pad->len}), L("]"));
    }
    return p;
}

int main(void)
{
    char message[64], text[512];
    int sum = 0;
    for (int now = 0, rounds = ROUNDS; now < rounds; now++) {
        for (int i = 0; i < 5; i++) hear(announcement(message), now);
        forget(now - 7);
        int length = page(text, now % 3) - text;
        sum = sum * 31 + length + text[now % length];
    }
    printf("%d %s\n", sum, directory[0].name);
    return 0;
}
