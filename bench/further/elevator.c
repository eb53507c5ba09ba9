/* A hotel's two lift cars answer calls from sixteen floors; the cheaper car is sent to each. */
#include <stdio.h>

volatile int ROUNDS = 4300000;

enum { FLOORS = 16, DOOR_TICKS = 2 };
typedef struct { int at, dir, stops, door; } car;
static int served;

static int seed = 2718;

static inline int pick(int n)
{
    seed = seed * 214013 + 2531011;
    return ((seed >> 12) & 0xFFFF) % n;
}

static inline int count_stops(int stops)
{
    int n = 0;
    for (; stops; n++) stops &= stops - 1;
    return n;
}

static inline int cost(const car *c, int call)
{
    if (c->stops & 1 << call) return 0;
    int gap = call - c->at, ticks = (gap < 0 ? -gap : gap) + count_stops(c->stops) * DOOR_TICKS;
    return gap * c->dir < 0 ? ticks + FLOORS / 2 : ticks;
}

static inline int heading(const car *c)
{
    int above = c->stops >> (c->at + 1), below = c->stops & ((1 << c->at) - 1);
    return above && (c->dir >= 0 || !below) ? 1 : below ? -1 : 0;
}

static inline void step(car *c)
{
    if (c->door > 0) {
        c->door--;
    } else if (c->stops & 1 << c->at) {
        served++;
        if (pick(3) == 0) c->stops |= c->at == 0 ? 1 << pick(FLOORS) : 1;
        c->stops &= ~(1 << c->at);
        c->door = DOOR_TICKS;
    } else {
        c->dir = heading(c);
        c->at += c->dir;
    }
}

int main(void)
{
    car a = {0, 0, 0, 0}, b = {15, 0, 0, 0};
    int sum = 0;
    for (int tick = 0, rounds = ROUNDS; tick < rounds; tick++) {
        if (pick(4) == 0) {
            int call = pick(FLOORS);
            if (cost(&a, call) <= cost(&b, call)) a.stops |= 1 << call;
            else b.stops |= 1 << call;
        }
        step(&a);
        step(&b);
        sum = sum * 31 + a.at * FLOORS + b.at;
    }
    printf("%d %d\n", sum, served);
    return 0;
}
