/* Lays a siege mortar: flies trial shells through drag and wind, correcting the aim by each miss. */
#include <math.h>
#include <stdio.h>

volatile int ROUNDS = 15000;

typedef struct { float x, y, z; } vec;

static inline vec add(vec a, vec b) { return (vec){a.x + b.x, a.y + b.y, a.z + b.z}; }
static inline vec sub(vec a, vec b) { return (vec){a.x - b.x, a.y - b.y, a.z - b.z}; }
static inline vec scale(vec v, float k) { return (vec){v.x * k, v.y * k, v.z * k}; }
static inline float length(vec v) { return sqrtf(v.x * v.x + v.y * v.y + v.z * v.z); }

static const float STEP = 0.1f, DRAG = 0.002f;
static const vec GRAVITY = {0, 0, -9.8f}, MUZZLE = {0, 0, 1.5f};

static vec wind;
static float flight_time;
static int seed = 41;

static inline float between(float low, float high)
{
    seed = seed * 69069 + 1;
    return low + (high - low) * (seed >> 16 & 32767) / 32768;
}

/* The velocity that would carry a shell to the point in a vacuum, at a slope of four in three. */
static vec launch(vec aim)
{
    float range = length(aim), speed = sqrtf(range * 9.8f / 0.96f);
    return scale(add(scale(aim, 0.6f / range), (vec){0, 0, 0.8f}), speed);
}

/* Where the shell lands. */
static vec fly(vec velocity)
{
    vec position = MUZZLE;
    flight_time = 0;
    while (position.z > 0) {
        vec air = sub(velocity, scale(wind, 1 + position.z * 0.02f));
        velocity = add(velocity, scale(sub(GRAVITY, scale(air, DRAG * length(air))), STEP));
        position = add(position, scale(velocity, STEP));
        flight_time += STEP;
    }
    float overshoot = position.z / velocity.z;
    flight_time -= overshoot;
    return sub(position, scale(velocity, overshoot));
}

int main(void)
{
    int missed = 0, fuse = 0, rounds = ROUNDS;
    for (int r = 0; r < rounds; r++) {
        vec target = {0};
        target.x = between(40, 140);
        target.y = between(-60, 60);
        wind.x = between(-5, 5);
        wind.y = between(-5, 5);
        vec aim = target, miss;
        for (int trial = 0; trial < 4; trial++) {
            miss = sub(fly(launch(aim)), target);
            aim = sub(aim, miss);
        }
        missed += (int)(length(miss) * 1000);
        fuse += (int)(flight_time * 1000);
    }
    printf("%d %d\n", missed / rounds, fuse / rounds);
    return 0;
}
