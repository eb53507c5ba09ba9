/* A silent auction board takes proxy bids on its lots, answers each bidder and sells a lot now and then. */
#include <stdio.h>
#include <string.h>

volatile int ROUNDS = 1100000;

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

/* Empty fields are kept. */
static inline int split(slice s, char separator, slice *out)
{
    int n = 0;
    const char *p = s.p, *end = p + s.len;
    for (const char *at; (at = memchr(p, separator, end - p)); p = at + 1) out[n++] = span(p, at);
    out[n++] = span(p, end);
    return n;
}

static int seed = 2718;

static inline int pick(int n)
{
    seed = seed * 214013 + 2531011;
    return ((seed >> 12) & 0xFFFF) % n;
}

static const slice LOTS[] = {S("Oil painting"), S("Beach parcel"), S("Gown"), S("Jetty kit"), S("Dinner date"),
                             S("Piano"), S("Portrait session"), S("Airship")};
static const slice BIDDERS[] = {S("Ada Quill"), S("Bram Oddfellow"), S("cinders88"), S("Dov Marlin"),
                                S("Esme Tamarack"), S("foxglove"), S("Gil Harbour")};

typedef struct { char text[24]; int len; } name;
static struct entry { name lot, leader; int price, limit; } board[8];
static int count;

static inline slice view(const name *n) { return (slice){n->text, n->len}; }
static inline void keep(name *n, slice s) { n->len = put(n->text, s) - n->text; }

static char *bid(slice message, char *out)
{
    slice parts[3];
    split(message, '|', parts);
    slice who = parts[0], lot = parts[1];
    int offer = to_int(parts[2]);
    struct entry *e = board;
    while (e < board + count && !same(view(&e->lot), lot)) e++;
    if (e == board + count) {
        count++;
        keep(&e->lot, lot), keep(&e->leader, who), e->price = 50, e->limit = offer;
        return put(put(out, L("You opened the bidding on ")), lot);
    }
    if (same(who, view(&e->leader))) return put(put(out, L("You already lead on ")), lot);
    int price = e->price + (e->price < 200 ? 10 : e->price < 1000 ? 25 : 100);
    if (offer < price) return put_int(put(out, L("Bid at least L$")), price);
    if (offer <= e->limit) {
        e->price = offer;
        return put_int(put(put(put(put(out, view(&e->leader)), L(" holds ")), lot), L(" at L$")), offer);
    }
    if (e->limit > price) price = e->limit;
    keep(&e->leader, who), e->price = price, e->limit = offer;
    return put_int(put(put(put(put(out, who), L(" takes ")), lot), L(" at L$")), price);
}

int main(void)
{
    static char message[64], reply[128];
    int sum = 0, raised = 0, len = 0;
    for (int i = 0, rounds = ROUNDS; i < rounds; i++) {
        char *p = put(put(message, BIDDERS[pick(7)]), L("|"));
        p = put(put(p, LOTS[pick(8)]), L("|"));
        len = bid(span(message, put_int(p, 50 + pick(2000))), reply) - reply;
        sum = sum * 31 + len;
        if (i % 6 == 5) {
            raised += board[0].price;
            memmove(board, board + 1, --count * sizeof *board);
        }
    }
    printf("%d %d %.*s\n", sum, raised, len, reply);
    return 0;
}
