/* A car's drivetrain, tick by tick: cruise control, a torque curve, an automatic gearbox, drag and fuel. */
#include <math.h>
#include <stdio.h>

volatile int ROUNDS = 4000;

static const float TICK = 0.1f, IDLE = 850, REDLINE = 6500, TWO_PI = 6.2831853f;

static float speed, throttle, revs, fuel;
static int gear, clutch, shifts;

static inline float clamp(float v, float low, float high) { return v < low ? low : v > high ? high : v; }

static inline float ratio(int g) { return g == 1 ? 13.2f : g == 2 ? 8.1f : g == 3 ? 5.6f : g == 4 ? 4.2f : 3.3f; }

static inline float torque(float at)
{
    float off_peak = at / REDLINE - 0.6f;
    return 240 * (1 - 1.8f * off_peak * off_peak);
}

static inline void shift(int by) { gear += by, clutch = 4, shifts++; }

static inline void drive(float wanted, float slope, float mass)
{
    float pedal = clamp((wanted - speed) * 0.25f, -1, 1);
    throttle += (clamp(pedal, 0, 1) - throttle) * 0.3f;
    float gearing = ratio(gear) / 0.31f;
    revs += (clamp(speed * gearing * 60 / TWO_PI, IDLE, REDLINE) - revs) * 0.5f;
    float force = -0.42f * speed * speed - mass * 9.8f * (0.012f + sinf(slope));
    if (pedal < 0) force += pedal * 6000;
    if (clutch) clutch--;
    else {
        force += torque(revs) * throttle * gearing;
        if (gear < 5 && revs > 2800 + 2900 * throttle) shift(1);
        else if (gear > 1 && revs < 1300 + 1200 * throttle) shift(-1);
    }
    speed = clamp(speed + force / mass * TICK, 0, 70);
    fuel += revs * (0.1f + throttle) * 0.0001f;
}

int main(void)
{
    int sum = 0;
    for (int r = 0, rounds = ROUNDS; r < rounds; r++) {
        int route = r % 14;
        float mass = 1100 + route * 45, distance = 0;
        speed = throttle = fuel = 0, revs = IDLE, gear = 1, clutch = 0;
        for (int tick = 0; tick < 720; tick++) {
            int leg = tick / 120;
            drive(6 + (leg * 17 + route * 5) % 33, ((leg * 3 + route) % 7 - 3) * 0.02f, mass);
            distance += speed * TICK;
        }
        sum = (sum * 31 + (int)floorf(distance + 0.5f)) * 31 + (int)floorf(fuel + 0.5f);
    }
    printf("%d %d\n", sum, shifts);
    return 0;
}
