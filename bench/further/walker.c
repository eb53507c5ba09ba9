/* Poses the legs of a six-legged mount by two-bone inverse kinematics as its body sways. */
#include <math.h>
#include <stdio.h>

volatile int ROUNDS = 80000;

#define PI 3.14159265f
#define THIGH 0.9f
#define SHIN 1.2f

typedef struct { float x, y, z; } vec;

static inline vec add(vec a, vec b) { return (vec){a.x + b.x, a.y + b.y, a.z + b.z}; }
static inline vec sub(vec a, vec b) { return (vec){a.x - b.x, a.y - b.y, a.z - b.z}; }
static inline vec scale(vec v, float k) { return (vec){v.x * k, v.y * k, v.z * k}; }
static inline float length(vec v) { return sqrtf(v.x * v.x + v.y * v.y + v.z * v.z); }

typedef struct { float x, y, z, s; } rot;

static inline vec cross(vec a, vec b)
{
    return (vec){a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

static inline vec rotate(vec v, rot q)
{
    vec axis = {q.x, q.y, q.z}, t = scale(cross(axis, v), 2);
    return add(add(v, scale(t, q.s)), cross(axis, t));
}

/* a, and then b. */
static inline rot compose(rot a, rot b)
{
    return (rot){b.s * a.x + b.x * a.s + b.y * a.z - b.z * a.y, b.s * a.y + b.y * a.s + b.z * a.x - b.x * a.z,
                 b.s * a.z + b.z * a.s + b.x * a.y - b.y * a.x, b.s * a.s - b.x * a.x - b.y * a.y - b.z * a.z};
}

static inline rot axis_angle(vec axis, float angle)
{
    vec v = scale(axis, sinf(angle / 2) / length(axis));
    return (rot){v.x, v.y, v.z, cosf(angle / 2)};
}

static int knee_height, toe_reach;

/* The angle opposite side c of a triangle. */
static inline float corner(float a, float b, float c)
{
    float cosine = (a * a + b * b - c * c) / (2 * a * b);
    return acosf(cosine > 1 ? 1 : cosine < -1 ? -1 : cosine);
}

/* A foot swings forward through the air for half of the stride, and then pushes back. */
static inline vec gait(float phase)
{
    if (phase < 0.5f) return (vec){phase * 1.6f - 0.4f, 0, 0.3f * sinf(phase * (2 * PI))};
    return (vec){1.2f - phase * 1.6f, 0, 0};
}

static void pose_leg(vec hip, vec foot, rot body)
{
    vec reach = rotate(sub(foot, hip), (rot){-body.x, -body.y, -body.z, body.s});
    float span = length(reach), pitch = -asinf(reach.z / span) - corner(THIGH, span, SHIN);
    rot heading = axis_angle((vec){0, 0, 1}, atan2f(reach.y, reach.x));
    rot thigh = compose(compose(axis_angle((vec){0, 1, 0}, pitch), heading), body);
    rot shin = compose(axis_angle((vec){0, 1, 0}, PI - corner(THIGH, SHIN, span)), thigh);
    vec knee = add(hip, rotate((vec){THIGH, 0, 0}, thigh)), toe = add(knee, rotate((vec){SHIN, 0, 0}, shin));
    knee_height += (int)(knee.z * 1000);
    toe_reach += (int)(length(toe) * 1000);
}

int main(void)
{
    int rounds = ROUNDS;
    for (int r = 0; r < rounds; r++) {
        float sway = sinf(r % 157 * 0.04f);
        rot body = axis_angle((vec){0.6f, 0.8f, 0}, sway * 0.2f);
        vec centre = {0, sway * 0.1f, 0.8f + r % 23 * 0.01f};
        for (int leg = 0; leg < 6; leg++) {
            float along = (leg / 2 - 1) * 0.7f, side = leg % 2 * 2 - 1;
            vec hip = add(centre, rotate((vec){along, side * 0.4f, 0}, body));
            pose_leg(hip, add((vec){along * 1.5f, side * 1.5f, 0}, gait((r + leg * 20) % 48 / 48.0f)), body);
        }
    }
    printf("%d %d\n", knee_height / rounds, toe_reach / rounds);
    return 0;
}
