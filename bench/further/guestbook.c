/* A gallery's web guestbook decodes posted forms, keeps the latest entries and serves them as a page. */
#include <stdio.h>
#include <string.h>

volatile int ROUNDS = 340000;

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

static slice replace(slice s, slice what, slice with, char *out)
{
    char *o = out;
    const char *p = s.p, *end = p + s.len;
    for (const char *at; (at = memchr(p, what.p[0], end - p));) {
        int hit = end - at >= what.len && memcmp(at, what.p, what.len) == 0;
        o = hit ? put(put(o, span(p, at)), with) : put(o, span(p, at + 1));
        p = at + (hit ? what.len : 1);
    }
    return span(out, put(o, span(p, end)));
}

static int seed = 2718;

static inline int pick(int n)
{
    seed = seed * 214013 + 2531011;
    return ((seed >> 12) & 0xFFFF) % n;
}

static const slice GUESTS[] = {S("Ines Larkspur"), S("otto_b"), S("Pia & Sol"), S("Quentin Vale"), S("rook")};
static const slice NOTES[] = {S("Lovely prints, thank you!"), S("I <3 the blue room"), S(""),
    S("Prices are fair & the tea is free"), S("Is no. 12 for sale?"), S("Back again with friends"),
    S("Too dark upstairs :(")};
enum { KEEP = 6 };
static struct { char text[96]; int len; } entries[KEEP];
static int count;
char page[1024];

static char *put_escaped(char *p, slice s)
{
    for (int i = 0; i < s.len; i++) {
        int c = s.p[i];
        if ((c >= '0' && c <= '9') || ((c | 32) >= 'a' && (c | 32) <= 'z')) *p++ = c;
        else *p++ = '%', *p++ = "0123456789ABCDEF"[c >> 4], *p++ = "0123456789ABCDEF"[c & 15];
    }
    return p;
}

static inline int hex(char c) { return c <= '9' ? c - '0' : c - 'A' + 10; }

static slice form_value(const slice *fields, int n, slice name, char *out)
{
    for (int i = 0; i < n; i += 2) {
        if (!same(fields[i], name)) continue;
        char *o = out;
        for (const char *p = fields[i + 1].p, *end = p + fields[i + 1].len; p < end; p++) {
            if (*p == '%') *o++ = hex(p[1]) * 16 + hex(p[2]), p += 2;
            else *o++ = *p;
        }
        return span(out, o);
    }
    return L("");
}

static char *put_safe(char *p, slice s)
{
    char buffer[96];
    return p + replace(replace(s, L("&"), L("&amp;"), buffer), L("<"), L("&lt;"), p).len;
}

static char *post(slice body)
{
    slice fields[8];
    char note_text[64], scratch[64];
    int n = 0, from = 0;
    for (int i = 0; i <= body.len; i++)
        if (i == body.len || body.p[i] == '&' || body.p[i] == '=')
            fields[n++] = span(body.p + from, body.p + i), from = i + 1;
    slice note = form_value(fields, n, L("note"), note_text);
    if (note.len == 0) return put(page, L("<p>Please write something.</p>"));
    int stars = to_int(form_value(fields, n, L("stars"), scratch));
    if (count < KEEP) count++;
    memmove(entries + 1, entries, (count - 1) * sizeof *entries);
    char *p = put_safe(put(entries[0].text, L("<li><b>")), form_value(fields, n, L("name"), scratch));
    p = put(put(put(p, L("</b> ")), (slice){"*****", stars}), L(" "));
    entries[0].len = put(put_safe(p, note), L("</li>")) - entries[0].text;
    p = put(page, L("<h1>Guestbook</h1><ul>"));
    for (int i = 0; i < count; i++) p = put(p, (slice){entries[i].text, entries[i].len});
    return put(p, L("</ul>"));
}

int main(void)
{
    static char body[256];
    int sum = 0;
    for (int r = 0, rounds = ROUNDS; r < rounds; r++) {
        char *p = put_escaped(put(body, L("name=")), GUESTS[pick(5)]);
        p = put_int(put(p, L("&stars=")), 1 + pick(5));
        p = put_escaped(put(p, L("&note=")), NOTES[pick(7)]);
        sum = sum * 31 + (int)(p - body) + (int)(post(span(body, p)) - page);
    }
    printf("%d %.*s\n", sum, entries[0].len, entries[0].text);
    return 0;
}
