/* A bartender's arm of three hinged prims reaches for glasses, turning one joint at a time towards the goal. */
#include <math.h>
#include <stdio.h>

volatile int ROUNDS = 4000;

typedef struct { float x, y, z; } vec;

static inline vec add(vec a, vec b) { return (vec){a.x + b.x, a.y + b.y, a.z + b.z}; }
static inline vec sub(vec a, vec b) { return (vec){a.x - b.x, a.y - b.y, a.z - b.z}; }
static inline vec scale(vec a, float k) { return (vec){a.x * k, a.y * k, a.z * k}; }
static inline float dot(vec a, vec b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
static inline float mag(vec a) { return sqrtf(dot(a, a)); }

static inline vec cross(vec a, vec b)
{
    return (vec){a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

typedef struct { vec u; float s; } rot;

static inline rot inverse(rot q) { return (rot){scale(q.u, -1), q.s}; }
static inline rot about(vec axis, float angle) { return (rot){scale(axis, sinf(angle / 2)), cosf(angle / 2)}; }

/* First a, then b. */
static inline rot then(rot a, rot b)
{
    return (rot){add(add(scale(a.u, b.s), scale(b.u, a.s)), cross(b.u, a.u)), a.s * b.s - dot(a.u, b.u)};
}

static inline vec turn(vec v, rot q)
{
    vec t = scale(cross(q.u, v), 2);
    return add(add(v, scale(t, q.s)), cross(q.u, t));
}

static const vec SHOULDER = {0, 0, 0.5f}, UPPER_ARM = {1.2f, 0, 0}, FOREARM = {1, 0, 0};
static const vec ORIGIN = {0, 0, 0}, UP = {0, 0, 1}, SIDE = {0, 1, 0};
static const rot UNTURNED = {{0, 0, 0}, 1};

/* Each joint's rotation is relative to the one before. */
static rot waist, shoulder, elbow;

static inline vec elbow_pos(void) { return add(SHOULDER, turn(turn(UPPER_ARM, shoulder), waist)); }
static inline vec hand_pos(void) { return add(elbow_pos(), turn(FOREARM, then(then(elbow, shoulder), waist))); }

/* The turn about a hinge, no faster than its motor, that brings the hand nearest the goal. */
static inline rot hinge(vec pivot, rot parent, vec axis, vec goal)
{
    vec have = turn(sub(hand_pos(), pivot), inverse(parent)), want = turn(sub(goal, pivot), inverse(parent));
    have = sub(have, scale(axis, dot(have, axis)));
    want = sub(want, scale(axis, dot(want, axis)));
    float angle = atan2f(dot(cross(have, want), axis), dot(have, want));
    return about(axis, angle > 0.15f ? 0.15f : angle < -0.15f ? -0.15f : angle);
}

static int fold(int sum, float v) { return sum * 31 + (int)floorf(v * 10 + 0.5f); }

int main(void)
{
    int sum = 0;
    for (int r = 0, rounds = ROUNDS; r < rounds; r++) {
        int order = r % 12;
        waist = UNTURNED, shoulder = about(SIDE, -0.9f), elbow = about(SIDE, 1.5f);
        float miss = 0;
        for (int glass = 0; glass < 6; glass++) {
            vec shelf = {9 + (glass * 5 + order) % 7, (glass * 13 + order * 3) % 21 - 10, 4 + glass % 3 * 4};
            vec goal = scale(shelf, 0.1f);
            for (int frame = 0; frame < 10; frame++) {
                waist = then(waist, hinge(ORIGIN, UNTURNED, UP, goal));
                elbow = then(elbow, hinge(elbow_pos(), then(shoulder, waist), SIDE, goal));
                shoulder = then(shoulder, hinge(SHOULDER, waist, SIDE, goal));
                miss += mag(sub(hand_pos(), goal));
            }
        }
        vec at = elbow_pos();
        sum = fold(fold(fold(fold(sum, miss), at.x), at.y), at.z);
    }
    printf("%d\n", sum);
    return 0;
}
