/* A colour-cycling chandelier fades its bulbs round the hue wheel and meters the light on a table. */
#include <math.h>
#include <stdio.h>

volatile int ROUNDS = 20000;

typedef struct { float x, y, z; } vec;

static inline vec add(vec a, vec b) { return (vec){a.x + b.x, a.y + b.y, a.z + b.z}; }
static inline vec sub(vec a, vec b) { return (vec){a.x - b.x, a.y - b.y, a.z - b.z}; }
static inline vec scale(vec a, float k) { return (vec){a.x * k, a.y * k, a.z * k}; }
static inline float dot(vec a, vec b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
static inline float mag(vec a) { return sqrtf(dot(a, a)); }
static inline int nearest(float v) { return (int)floorf(v + 0.5f); }

static const vec TABLE = {0.5f, -0.25f, 0.75f}, LUMA = {0.2126f, 0.7152f, 0.0722f};

static inline float clamp(float v, float low, float high) { return v < low ? low : v > high ? high : v; }

static inline vec hsv2rgb(float h, float s, float v)
{
    h = (h - floorf(h)) * 6;
    int sector = (int)h;
    float f = h - sector, p = v * (1 - s), q = v * (1 - s * f), t = v * (1 - s * (1 - f));
    switch (sector) {
    case 0: return (vec){v, t, p};
    case 1: return (vec){q, v, p};
    case 2: return (vec){p, v, t};
    case 3: return (vec){p, q, v};
    case 4: return (vec){t, p, v};
    default: return (vec){v, p, q};
    }
}

static inline float reach(vec bulb)
{
    vec ray = sub(bulb, TABLE);
    float dist = mag(ray);
    return clamp(ray.z / dist, 0, 1) / (1 + 0.25f * dist * dist);
}

int main(void)
{
    int sum = 0;
    for (int r = 0, rounds = ROUNDS; r < rounds; r++) {
        int preset = r % 9;
        vec lit = {0, 0, 0};
        float glow = 0;
        for (int bulb = 0; bulb < 12; bulb++) {
            vec pos = {bulb % 4 * 0.5f - 0.75f, bulb / 4 * 0.5f - 0.5f, 3}, colour = {1, 0.875f, 0.625f};
            for (int step = 0; step < 20; step++) {
                float level = clamp(1.25f - fabsf(step - 10.0f) * 0.1f, 0.3f, 1);
                vec target = hsv2rgb(bulb / 12.0f + step * 0.02f * (preset + 1), 1 - preset * 0.0625f, level);
                colour = add(colour, scale(sub(target, colour), 0.25f));
                pos.z -= 0.03125f;
                lit = add(lit, scale(colour, reach(pos)));
                glow += clamp(dot(colour, LUMA) - 0.5f, 0, 0.2f);
            }
        }
        sum = sum * 31 + nearest(lit.x * 10);
        sum = sum * 31 + nearest(lit.y * 10);
        sum = sum * 31 + nearest(lit.z * 10) + nearest(glow * 10);
    }
    printf("%d\n", sum);
    return 0;
}
