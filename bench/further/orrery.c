/* A brass orrery places six planets on tilted elliptical orbits, each with a moon. */
#include <math.h>
#include <stdio.h>

volatile int ROUNDS = 4400;

typedef struct { float x, y, z; } vec;

static inline vec add(vec a, vec b) { return (vec){a.x + b.x, a.y + b.y, a.z + b.z}; }
static inline vec sub(vec a, vec b) { return (vec){a.x - b.x, a.y - b.y, a.z - b.z}; }
static inline vec scale(vec a, float k) { return (vec){a.x * k, a.y * k, a.z * k}; }
static inline float dot(vec a, vec b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
static inline float mag(vec a) { return sqrtf(dot(a, a)); }
static inline int nearest(float v) { return (int)floorf(v + 0.5f); }

typedef struct { vec u; float s; } rot;

static inline vec cross(vec a, vec b)
{
    return (vec){a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

static inline rot about(vec axis, float angle) { return (rot){scale(axis, sinf(angle / 2)), cosf(angle / 2)}; }

/* a, then b. */
static inline rot compose(rot a, rot b)
{
    return (rot){add(add(scale(a.u, b.s), scale(b.u, a.s)), cross(b.u, a.u)), a.s * b.s - dot(a.u, b.u)};
}

static inline vec turn(vec v, rot q)
{
    vec t = scale(cross(q.u, v), 2);
    return add(add(v, scale(t, q.s)), cross(q.u, t));
}

static inline vec orbit_pos(float radius, float e, float mean)
{
    float angle = mean;
    for (int i = 0; i < 3; i++) angle -= (angle - e * sinf(angle) - mean) / (1 - e * cosf(angle));
    return (vec){radius * (cosf(angle) - e), radius * sqrtf(1 - e * e) * sinf(angle), 0};
}

int main(void)
{
    const float DEG = 0.017453293f;
    const vec sun = {0, 0, 1.25f};
    int sum = 0;
    for (int r = 0, rounds = ROUNDS; r < rounds; r++) {
        int setting = r % 7;
        rot stand = about((vec){0, 1, 0}, setting * 4 * DEG);
        for (int planet = 1; planet <= 6; planet++) {
            float radius = 0.25f + 0.375f * planet, e = 0.03125f * (1 + (planet + setting) % 5);
            float speed = 0.25f / powf(radius, 1.5f), path = 0, height = 0;
            rot plane = compose(about((vec){1, 0, 0}, planet * 3 * DEG), stand);
            rot month = about((vec){0, 0, 1}, 0.75f / planet);
            vec arm = {0.125f, 0, 0}, last = sun;
            for (int day = 0; day < 32; day++) {
                arm = turn(arm, month);
                vec moon = add(sun, turn(add(orbit_pos(radius, e, day * speed), arm), plane));
                path += mag(sub(moon, last));
                height += moon.z;
                last = moon;
            }
            sum = (sum * 31 + nearest(path * 10)) * 31 + nearest(height * 10);
        }
    }
    printf("%d\n", sum);
    return 0;
}
