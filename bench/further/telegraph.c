/* A steampunk telegraph keys telegrams into Morse, and the far office reads them back and charges by the word. */
#include <stdio.h>
#include <string.h>

volatile int ROUNDS = 87000;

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

/* Empty fields are kept. */
static inline int split(slice s, char separator, slice *out)
{
    int n = 0;
    const char *p = s.p, *end = p + s.len;
    for (const char *at; (at = memchr(p, separator, end - p)); p = at + 1) out[n++] = span(p, at);
    out[n++] = span(p, end);
    return n;
}

static const char ALPHABET[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789 ";
static const slice MORSE[] = {
    S(".-"), S("-..."), S("-.-."), S("-.."), S("."), S("..-."), S("--."), S("...."), S(".."), S(".---"), S("-.-"),
    S(".-.."), S("--"), S("-."), S("---"), S(".--."), S("--.-"), S(".-."), S("..."), S("-"), S("..-"), S("...-"),
    S(".--"), S("-..-"), S("-.--"), S("--.."), S("-----"), S(".----"), S("..---"), S("...--"), S("....-"),
    S("....."), S("-...."), S("--..."), S("---.."), S("----."), S("/")};
static const slice TELEGRAMS[] = {S("Airship delayed by fog, wait at mast"), S("Send coal and brass rivets! Crate"),
    S("Aunt Jemima arrives Tuesday on coach"), S("Boiler quite fixed; invoice"), S("Prize marrow won. Ticket")};

static slice encode(slice text, char *out)
{
    char *p = out;
    for (int i = 0; i < text.len; i++) {
        char c = text.p[i];
        const char *at = memchr(ALPHABET, c >= 'a' && c <= 'z' ? c - 32 : c, 37);
        if (at) p = put(put(p, MORSE[at - ALPHABET]), L(" "));
    }
    return span(out, p - 1);
}

static slice decode(slice wire, char *out)
{
    slice groups[64];
    int n = split(wire, ' ', groups);
    for (int i = 0; i < n; i++) {
        int index = 0;
        while (!same(MORSE[index], groups[i])) index++;
        out[i] = ALPHABET[index];
    }
    return (slice){out, n};
}

static int charge(slice text)
{
    slice words[16];
    int pence = 0;
    for (int n = split(text, ' ', words); n--;) pence += 1 + words[n].len / 5;
    return pence;
}

int main(void)
{
    static char text[64], keyed[384], read[64];
    slice received = L("");
    int sum = 0;
    for (int r = 0, rounds = ROUNDS; r < rounds; r++) {
        slice wire = encode(span(text, put_int(put(put(text, TELEGRAMS[r % 5]), L(" ")), r)), keyed);
        received = decode(wire, read);
        sum = sum * 31 + wire.len + 256 * charge(received);
    }
    printf("%d %.*s\n", sum, received.len, received.p);
    return 0;
}
