/* A sofa's texture changer reads which faces are which material from its prims' descriptions, and batches
   the changes into lists of primitive parameters. A checksum stands in for the call that would apply them. */
#include <stdio.h>
#include <string.h>

volatile int ROUNDS = 140000;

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

static inline int to_int(slice s)
{
    int n = 0;
    for (int i = 0; i < s.len && s.p[i] >= '0' && s.p[i] <= '9'; i++) n = n * 10 + (s.p[i] - '0');
    return n;
}

enum { PRIM_TEXTURE = 17, PRIM_COLOR = 18, PRIM_GLOW = 25, PRIM_LINK_TARGET = 34 };

typedef struct { float x, y, z; } vec;
typedef union { int i; float f; vec v; slice s; } value;

static const slice DESCRIPTIONS[12] = {
    S("wood:0,1,2~metal:3"), S("fabric:0,1~trim:2"), S("fabric:0,1~trim:2"), S("(No Description)"),
    S("wood:0,2,4,5"), S("metal:0"), S("cushion:1,2~trim:0,3"), S("shadow:0"),
    S("cushion:1,2~trim:0,3"), S("glass:0,1~metal:2,3~wood:4"), S(""), S("fabric:3~wood:0,1")};

static const struct material { slice name, texture; vec tint; float glow; } MATERIALS[6] = {
    {S("wood"), S("oak_planks"), {1.0, 0.875, 0.75}, 0.0},
    {S("metal"), S("brushed_brass"), {1.0, 0.75, 0.25}, 0.125},
    {S("fabric"), S("linen_weave"), {0.5, 0.625, 0.75}, 0.0},
    {S("cushion"), S("velvet"), {0.75, 0.125, 0.25}, 0.0},
    {S("trim"), S("gold_braid"), {1.0, 1.0, 0.5}, 0.0},
    {S("glass"), S("frosted"), {0.875, 1.0, 1.0}, 0.25},
};

static value rules[160];
static int length, sum, batches;

static void apply(void)
{
    for (const value *r = rules; r < rules + length;) {
        sum = sum * 31 + r[0].i + r[1].i;
        if (r->i == PRIM_TEXTURE) sum += r[2].s.len, r += 6;
        else if (r->i == PRIM_COLOR) sum += (int)((r[2].v.x + r[2].v.y + r[2].v.z) * 64), r += 4;
        else if (r->i == PRIM_GLOW) sum += (int)(r[2].f * 64), r += 3;
        else r += 2;
    }
    length = 0, batches++;
}

static void face_rules(const struct material *m, slice faces, float shade)
{
    vec tint = {m->tint.x * shade, m->tint.y * shade, m->tint.z * shade};
    while (faces.len > 0) {
        int face = to_int(cut(&faces, ','));
        value *r = rules + length;
        r[0].i = PRIM_TEXTURE, r[1].i = face, r[2].s = m->texture;
        r[3].v = (vec){1, 1, 0}, r[4].v = (vec){0, 0, 0}, r[5].f = 0;
        r[6].i = PRIM_COLOR, r[7].i = face, r[8].v = tint, r[9].f = 1;
        length += 10;
        if (m->glow > 0) r[10].i = PRIM_GLOW, r[11].i = face, r[12].f = m->glow, length += 3;
    }
}

/* Changes the materials whose bits are set in chosen. */
static void change(int chosen, float shade)
{
    for (int link = 1; link <= 12; link++) {
        for (slice tags = DESCRIPTIONS[link - 1]; tags.len > 0;) {
            slice faces = cut(&tags, '~'), name = cut(&faces, ':');
            int at = 0;
            while (at < 6 && !same(MATERIALS[at].name, name)) at++;
            if (at == 6 || !(chosen & 1 << at)) continue;
            rules[length++].i = PRIM_LINK_TARGET;
            rules[length++].i = link;
            face_rules(MATERIALS + at, faces, shade);
        }
        if (length > 60) apply();
    }
    if (length) apply();
}

int main(void)
{
    for (int r = 0, rounds = ROUNDS; r < rounds; r++) change(1 + r * 11 % 63, (4 + r % 5) / 8.0f);
    printf("%d %d\n", sum, batches);
    return 0;
}
