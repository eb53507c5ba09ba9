// kind: compute
// A car's drivetrain, tick by tick: cruise control, a torque curve, an automatic gearbox, drag and fuel.
// Each drive starts afresh and the checksum keeps whole metres, so rounding does not show.
integer ROUNDS = 4000;

float TICK = 0.1;
float IDLE = 850.0;
float REDLINE = 6500.0;

float gSpeed;
float gThrottle;
float gRevs;
float gFuel;
integer gGear;
integer gClutch; // ticks until the clutch closes
integer gShifts;

float clamp(float v, float low, float high)
{
    if (v < low) return low;
    if (v > high) return high;
    return v;
}

float ratio(integer gear)
{
    if (gear == 1) return 13.2;
    if (gear == 2) return 8.1;
    if (gear == 3) return 5.6;
    if (gear == 4) return 4.2;
    return 3.3;
}

float torque(float revs)
{
    float offPeak = revs / REDLINE - 0.6;
    return 240.0 * (1.0 - 1.8 * offPeak * offPeak);
}

shift(integer by)
{
    gGear += by;
    gClutch = 4;
    ++gShifts;
}

drive(float wanted, float slope, float mass)
{
    float pedal = clamp((wanted - gSpeed) * 0.25, -1.0, 1.0);
    gThrottle += (clamp(pedal, 0.0, 1.0) - gThrottle) * 0.3;
    float gearing = ratio(gGear) / 0.31;
    gRevs += (clamp(gSpeed * gearing * 60.0 / TWO_PI, IDLE, REDLINE) - gRevs) * 0.5;
    float force = -0.42 * gSpeed * gSpeed - mass * 9.8 * (0.012 + llSin(slope));
    if (pedal < 0.0) force += pedal * 6000.0;
    if (gClutch) --gClutch;
    else
    {
        force += torque(gRevs) * gThrottle * gearing;
        if (gGear < 5 && gRevs > 2800.0 + 2900.0 * gThrottle) shift(1);
        else if (gGear > 1 && gRevs < 1300.0 + 1200.0 * gThrottle) shift(-1);
    }
    gSpeed = clamp(gSpeed + force / mass * TICK, 0.0, 70.0);
    gFuel += gRevs * (0.1 + gThrottle) * 0.0001;
}

default
{
    state_entry()
    {
        integer sum = 0;
        integer r;
        for (r = 0; r < ROUNDS; ++r)
        {
            integer route = r % 14;
            float mass = 1100.0 + route * 45.0;
            float distance = 0.0;
            gSpeed = gThrottle = gFuel = 0.0;
            gRevs = IDLE;
            gGear = 1;
            gClutch = 0;
            integer tick;
            for (tick = 0; tick < 720; ++tick)
            {
                integer leg = tick / 120;
                drive(6 + (leg * 17 + route * 5) % 33, ((leg * 3 + route) % 7 - 3) * 0.02, mass);
                distance += gSpeed * TICK;
            }
            sum = (sum * 31 + llRound(distance)) * 31 + llRound(gFuel);
        }
        llOwnerSay((string)sum + " " + (string)gShifts);
    }
}
