/* Decides which of a house's controls a visitor may use, from rules with and, or, not and named macros. */
#include <stdio.h>
#include <string.h>

volatile int ROUNDS = 70000;

typedef struct { const char *p; int len; } slice;
#define S(text) {text, sizeof(text) - 1}
#define L(text) ((slice)S(text))

static inline int same(slice a, slice b) { return a.len == b.len && !memcmp(a.p, b.p, a.len); }

static inline char *put(char *p, slice s) { return (char *)memcpy(p, s.p, s.len) + s.len; }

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

static inline slice skip(slice s, int n) { return (slice){s.p + n, s.len - n}; }

static const struct { slice name, rule; } CONTROLS[9] = {
    {S("Doorbell"), S("")},
    {S("Front door"), S("@household|@invited&!locked")},
    {S("Lights"), S("@household|group&night")},
    {S("Blinds"), S("@household&!party|owner")},
    {S("Radio"), S("party&!@barred|@household")},
    {S("Fireplace"), S("night&@invited|owner")},
    {S("Cellar"), S("owner|is:Wren Alder&!locked")},
    {S("Eject"), S("@household&party")},
    {S("Guest book"), S("!owner&!@barred")},
}, MACROS[3] = {
    {S("household"), S("owner|is:Wren Alder|is:Tobias Finch")},
    {S("invited"), S("group&!@barred|is:Mabel Quill")},
    {S("barred"), S("is:Rex Bramble|is:Odo Resident")},
};
static const slice VISITORS[] = {S("Ida Marsh"),   S("Wren Alder"),   S("Tobias Finch"), S("Mabel Quill"),
                                 S("Rex Bramble"), S("Odo Resident"), S("Juno Vale"),    S("Pip Sorrel")};

static slice visitor, facts[5];
static int fact_count, seed = 23;

static inline int roll(int n)
{
    seed = seed * 69069 + 1;
    return (seed >> 16 & 32767) % n;
}

static inline int is_fact(slice term)
{
    for (int i = 0; i < fact_count; i++)
        if (same(facts[i], term)) return 1;
    return 0;
}

static int allowed(slice rule)
{
    if (rule.len == 0) return 1;
    while (rule.len > 0) {
        slice terms = cut(&rule, '|');
        int holds = 1;
        while (holds && terms.len > 0) {
            slice term = cut(&terms, '&');
            int negated = term.p[0] == '!';
            if (negated) term = skip(term, 1);
            if (term.p[0] == '@') {
                int at = 0;
                while (!same(MACROS[at].name, skip(term, 1))) at++;
                holds = allowed(MACROS[at].rule);
            } else if (term.len >= 3 && memcmp(term.p, "is:", 3) == 0) holds = same(skip(term, 3), visitor);
            else holds = is_fact(term);
            if (negated) holds = !holds;
        }
        if (holds) return 1;
    }
    return 0;
}

int main(void)
{
    static char offer[256];
    int sum = 0;
    for (int r = 0, rounds = ROUNDS; r < rounds; r++) {
        int who = roll(8);
        visitor = VISITORS[who];
        fact_count = 0;
        if (who == 0) facts[fact_count++] = L("owner");
        if (roll(2)) facts[fact_count++] = L("group");
        if (roll(3) == 0) facts[fact_count++] = L("night");
        if (roll(4) == 0) facts[fact_count++] = L("locked");
        if (roll(5) == 0) facts[fact_count++] = L("party");
        char *p = offer;
        for (int i = 0; i < 9; i++)
            if (allowed(CONTROLS[i].rule)) p = put(p == offer ? p : put(p, L(", ")), CONTROLS[i].name);
        *p = 0;
        sum = sum * 31 + (p - offer);
    }
    printf("%d %s\n", sum, offer);
    return 0;
}
