/* A rental box speaks its tenant's language: it looks a phrase up, falling back to English, and fills in the blanks. */
#define _GNU_SOURCE
#include <stdio.h>
#include <string.h>

volatile int ROUNDS = 600000;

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

#define COUNT(array) (int)(sizeof array / sizeof *array)
#define PICK(array) array[roll(COUNT(array))]

static const struct { slice id, text; } PHRASES[] = {
    {S("en.welcome"), S("Welcome to {place}, {name}! You are guest number {count}.")},
    {S("en.due"), S("{name}, your rent for {place} runs out in {count} {day/days}.")},
    {S("en.prims"), S("{place} is {count} {prim/prims} over its allowance.")},
    {S("en.paid"), S("Thank you, {name}. L$ {count} received for {place}.")},
    {S("en.locked"), S("Sorry, {name}: the door is locked.")},
    {S("de.welcome"), S("Willkommen in {place}, {name}! Du bist Gast Nummer {count}.")},
    {S("de.due"), S("{name}, deine Miete endet in {count} {Tag/Tagen}.")},
    {S("de.paid"), S("Danke, {name}. L$ {count} erhalten.")},
    {S("it.welcome"), S("Benvenuto a {place}, {name}! Sei il visitatore numero {count}.")},
    {S("it.due"), S("{name}, il tuo affitto per {place} scade tra {count} {giorno/giorni}.")},
    {S("it.locked"), S("Spiacente, {name}: la porta non si apre.")},
};
static const slice TOPICS[] = {S("welcome"), S("due"), S("prims"), S("paid"), S("locked")};
static const slice LOCALES[] = {S("en-us"), S("en-gb"), S("de"), S("de-at"), S("it"), S("ja")};
static const slice TENANTS[] = {
    S("Ada Resident"), S("Bram Oakleaf"), S("Cleo Resident"), S("Dorian Voss"), S("Elke Sandalwood")};
static const slice PLACES[] = {S("Gull Cottage"), S("The Boathouse"), S("Skybox 12"), S("Lantern Row")};

static int seed = 29;

static inline int roll(int n)
{
    seed = seed * 69069 + 1;
    return ((seed >> 16) & 32767) % n;
}

static int find(slice language, slice topic)
{
    char buffer[32];
    slice id = {buffer, put(put(put(buffer, language), L(".")), topic) - buffer};
    for (int i = 0; i < COUNT(PHRASES); i++)
        if (same(PHRASES[i].id, id)) return i;
    return -1;
}

static slice phrase(slice locale, slice topic)
{
    int at = find((slice){locale.p, 2}, topic);
    return PHRASES[at < 0 ? find(L("en"), topic) : at].text;
}

static slice short_name(slice name)
{
    const char *at = memmem(name.p, name.len, " Resident", 9);
    return at ? (slice){name.p, at - name.p} : name;
}

/* A blank is {name}, {place}, {count} or {singular/plural}. Returns the end of the message. */
static char *fill(char *p, slice text, slice name, slice place, int count)
{
    p = put(p, cut(&text, '{'));
    while (text.len > 0) {
        slice blank = cut(&text, '}');
        if (same(blank, L("name"))) p = put(p, short_name(name));
        else if (same(blank, L("place"))) p = put(p, place);
        else if (same(blank, L("count"))) p = put_int(p, count);
        else {
            slice singular = cut(&blank, '/');
            p = put(p, count == 1 ? singular : blank);
        }
        p = put(p, cut(&text, '{'));
    }
    return p;
}

int main(void)
{
    static char message[256];
    int sum = 0, length = 0;
    for (int r = 0, rounds = ROUNDS; r < rounds; r++) {
        slice locale = PICK(LOCALES), topic = PICK(TOPICS), tenant = PICK(TENANTS), place = PICK(PLACES);
        int count = 1 + roll(3);
        if (same(topic, L("paid")) || same(topic, L("welcome"))) count += roll(2000);
        length = fill(message, phrase(locale, topic), tenant, place, count) - message;
        sum = sum * 31 + length + message[r % length];
    }
    printf("%d %.*s\n", sum, length, message);
    return 0;
}
