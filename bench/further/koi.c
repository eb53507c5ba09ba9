/* Three koi steer round a pond: each seeks the food, gives the others room and turns away from the bank. */
#include <math.h>
#include <stdio.h>

volatile int ROUNDS = 5500;

static const float TICK = 0.2f, RADIUS = 3;

typedef struct { float x, y, z; } vec;

static inline vec add(vec a, vec b) { return (vec){a.x + b.x, a.y + b.y, a.z + b.z}; }
static inline vec sub(vec a, vec b) { return (vec){a.x - b.x, a.y - b.y, a.z - b.z}; }
static inline vec scale(vec a, float k) { return (vec){a.x * k, a.y * k, a.z * k}; }
static inline float dot(vec a, vec b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
static inline float mag(vec a) { return sqrtf(dot(a, a)); }
static inline vec norm(vec a) { return scale(a, 1 / mag(a)); }

static inline vec limit(vec v, float most)
{
    float size = mag(v);
    return size > most ? scale(v, most / size) : v;
}

static inline vec give_room(vec pos, vec other)
{
    vec away = sub(pos, other);
    float gap = mag(away);
    return gap > 0.9f ? (vec){0, 0, 0} : scale(away, 0.9f - gap);
}

static inline vec avoid_bank(vec pos)
{
    vec outward = {pos.x, pos.y, 0}, push = {0, 0, 0};
    float over = mag(outward) - RADIUS * 0.7f;
    if (over > 0) push = scale(norm(outward), -over);
    if (pos.z > -0.25f) push.z -= (pos.z + 0.25f) * 3;
    return push;
}

/* The new velocity of a fish. */
static inline vec swim(vec pos, vec vel, vec food, vec one, vec two, float pace)
{
    vec force = sub(limit(sub(food, pos), pace), vel);
    force = add(force, add(scale(add(give_room(pos, one), give_room(pos, two)), 2), avoid_bank(pos)));
    return limit(add(vel, scale(limit(force, 0.8f), TICK)), pace);
}

static int tenths(float v) { return (int)floorf(v * 10 + 0.5f); }
static int fold(int sum, vec v) { return ((sum * 31 + tenths(v.x)) * 31 + tenths(v.y)) * 31 + tenths(v.z); }

int main(void)
{
    int sum = 0;
    for (int r = 0, rounds = ROUNDS; r < rounds; r++) {
        int feeding = r % 10;
        vec red = {1.5f, 0, -0.6f}, gold = {-1, 1.2f, -0.9f}, white = {-0.5f, -1.6f, -0.4f};
        vec red_vel = {0, 0, 0}, gold_vel = red_vel, white_vel = red_vel;
        for (int pellet = 0; pellet < 5; pellet++) {
            float angle = feeding * 0.7f + pellet * 2.4f;
            vec food = scale((vec){cosf(angle), sinf(angle), 0}, 1.2f + pellet * 0.4f);
            for (int tick = 0; tick < 24; tick++) {
                food.z -= 0.02f;
                red_vel = swim(red, red_vel, food, gold, white, 0.9f);
                gold_vel = swim(gold, gold_vel, food, red, white, 0.7f);
                white_vel = swim(white, white_vel, food, red, gold, 0.5f);
                red = add(red, scale(red_vel, TICK));
                gold = add(gold, scale(gold_vel, TICK));
                white = add(white, scale(white_vel, TICK));
            }
        }
        sum = fold(fold(fold(sum, red), gold), white);
    }
    printf("%d\n", sum);
    return 0;
}
