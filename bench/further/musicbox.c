/* An instrument reads a tune written as note names, transposes it, and writes it out in the new key. */
#include <stdio.h>
#include <string.h>

volatile int ROUNDS = 58000;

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

static const slice NAMES[12] = {S("C"),  S("C#"), S("D"),  S("Eb"), S("E"),  S("F"),
                                S("F#"), S("G"),  S("Ab"), S("A"),  S("Bb"), S("B")};
static const slice TUNE = S(
    "E4:2 G4 A4 B4:3 R | C5 B4 A4:2 F#4:2 D4:2 | G4 Bb4 D5:2 Eb5 D5 C#5:2 | D5:6 R:2 | "
    "B4 C5 D5:2 G5:2 F#5 E5 | Eb5:2 B4:2 Ab4 A4 B4:2 | C5 A4 F4 F#4 G4:2 Eb4:2 | E4:8");

enum { REST = -1, BAR = -2 };
typedef struct { int pitch, beats; } note;

static int read_tune(slice text, note *score)
{
    int count = 0;
    while (text.len > 0) {
        slice rest = cut(&text, ' '), word = cut(&rest, ':');
        int beats = rest.len > 0 ? to_int(rest) : 1;
        if (same(word, L("|"))) score[count++] = (note){BAR, 0};
        else if (same(word, L("R"))) score[count++] = (note){REST, beats};
        else {
            int octave = word.p[--word.len] - '0', step = 0;
            while (step < 12 && !same(NAMES[step], word)) step++;
            score[count++] = (note){octave * 12 + step, beats};
        }
    }
    return count;
}

static slice write_tune(const note *score, int count, int shift, char *buffer)
{
    char *p = buffer;
    for (int i = 0; i < count; i++) {
        int pitch = score[i].pitch;
        if (i) *p++ = ' ';
        if (pitch == REST) *p++ = 'R';
        else if (pitch == BAR) *p++ = '|';
        else p = put_int(put(p, NAMES[(pitch + shift) % 12]), (pitch + shift) / 12);
        if (score[i].beats > 1) *p++ = ':', p = put_int(p, score[i].beats);
    }
    return (slice){buffer, p - buffer};
}

int main(void)
{
    static char buffer[512];
    note score[64];
    slice tune = TUNE;
    int sum = 0, offset = 0;
    for (int r = 0, rounds = ROUNDS; r < rounds; r++) {
        int count = read_tune(tune, score), wanted = r * 7 % 25 - 12, at = r % (count * 2);
        tune = write_tune(score, count, wanted - offset, buffer);
        offset = wanted;
        sum = sum * 31 + tune.len + (at % 2 ? score[at / 2].beats : score[at / 2].pitch);
    }
    printf("%d %.24s\n", sum, tune.p);
    return 0;
}
