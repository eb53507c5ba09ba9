/* A sofa's seat table: guests sit, stand, swap and adjust, and each change goes to the animator as a message. */
#include <stdio.h>
#include <string.h>

volatile int ROUNDS = 350000;

typedef struct { const char *p; int len; } slice;
#define S(text) {text, sizeof(text) - 1}
#define L(text) ((slice)S(text))
typedef struct { float x, y, z; } vec;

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

/* With five decimal places. */
static inline char *put_float(char *p, float value)
{
    if (value < 0) *p++ = '-', value = -value;
    int scaled = value * 100000.0 + 0.5;
    p = put_int(p, scaled / 100000);
    *p++ = '.';
    for (int i = 4; i >= 0; i--, scaled /= 10) p[i] = '0' + scaled % 10;
    return p + 5;
}

static inline float to_float(slice s)
{
    int i = 0, digits = 0, divisor = 1;
    while (i < s.len && s.p[i] == ' ') i++;
    int negative = i < s.len && s.p[i] == '-';
    for (i += negative; i < s.len && s.p[i] != '.'; i++) digits = digits * 10 + (s.p[i] - '0');
    for (i++; i < s.len; i++, divisor *= 10) digits = digits * 10 + (s.p[i] - '0');
    return (double)(negative ? -digits : digits) / divisor;
}

enum { SEATS = 5 };
static const slice GUESTS[] = {S("Ansel Reed"), S("Briar Holt"), S("Cleo Resident"), S("Dov Lark"),
                               S("Esme Thorn"), S("Finn Oakes"), S("Greta Moss")};
static const struct { slice name; vec offset; } POSES[] = {
    {S("sit_upright"), {0, 0, 0.5f}},
    {S("lounge_left"), {-0.25f, 0.125f, 0.375f}},
    {S("cross_legged"), {0.0625f, 0, 0.4375f}},
    {S("nap"), {-0.5f, -0.1875f, 0.25f}},
};

static struct seat { slice guest, pose; vec adjustment; } seats[SEATS];
static int sum, seed = 61;

static inline int roll(int n)
{
    seed = seed * 69069 + 1;
    return (seed >> 16 & 32767) % n;
}

/* The other script's side of the link message. */
static void animate(slice message)
{
    slice seat = cut(&message, '|'), guest = cut(&message, '|'), pose = cut(&message, '|');
    slice text = {message.p + 1, message.len - 2};
    float x = to_float(cut(&text, ',')), y = to_float(cut(&text, ',')), z = to_float(text);
    sum = sum * 31 + to_int(seat) + guest.len + pose.len + (int)((x + y * 3 + z * 5) * 32);
}

static void announce(int at)
{
    const struct seat *seat = &seats[at];
    int pose = 0;
    while (!same(POSES[pose].name, seat->pose)) pose++;
    vec offset = POSES[pose].offset;
    char message[128], *p = put(put_int(message, at), L("|"));
    p = put(put(put(put(p, seat->guest), L("|")), seat->pose), L("|<"));
    p = put(put_float(p, offset.x + seat->adjustment.x), L(", "));
    p = put(put_float(p, offset.y + seat->adjustment.y + at * 0.75f), L(", "));
    p = put(put_float(p, offset.z + seat->adjustment.z), L(">"));
    animate((slice){message, p - message});
}

static inline int seat_of(slice guest)
{
    for (int at = 0; at < SEATS; at++)
        if (same(seats[at].guest, guest)) return at;
    return -1;
}

static void act(slice guest, int action)
{
    int at = seat_of(guest);
    if (at < 0) {
        if ((at = seat_of(L(""))) < 0) return;
        seats[at] = (struct seat){guest, S("sit_upright"), {0, 0, 0}};
    } else if (action == 0) seats[at].guest = L("");
    else if (action == 1) {
        int other = (at + 1 + roll(SEATS - 1)) % SEATS;
        struct seat mine = seats[at];
        seats[at] = seats[other];
        seats[other] = mine;
        announce(other);
    } else if (action < 5) seats[at].pose = POSES[roll(4)].name;
    else {
        seats[at].adjustment.x += (roll(5) - 2) / 32.0f;
        seats[at].adjustment.z += (roll(5) - 2) / 32.0f;
    }
    announce(at);
}

int main(void)
{
    for (int at = 0; at < SEATS; at++) seats[at] = (struct seat){S(""), S("sit_upright"), {0, 0, 0}};
    for (int r = 0, rounds = ROUNDS; r < rounds; r++) {
        slice guest = GUESTS[roll(7)];
        act(guest, roll(8));
    }
    printf("%d %.*s\n", sum, seats[0].pose.len, seats[0].pose.p);
    return 0;
}
