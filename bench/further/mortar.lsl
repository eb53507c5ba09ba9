// kind: compute
// Lays a siege mortar: flies trial shells through drag and wind, correcting the aim by each miss.
// The checksum is of means, so rounding does not show.
integer ROUNDS = 15000;

float STEP = 0.1;
float DRAG = 0.002;
vector GRAVITY = <0.0, 0.0, -9.8>;
vector MUZZLE = <0.0, 0.0, 1.5>;

vector gWind;
float gFlightTime;
integer gSeed = 41;

float between(float low, float high)
{
    gSeed = gSeed * 69069 + 1;
    return low + (high - low) * ((gSeed >> 16) & 32767) / 32768.0;
}

// The velocity that would carry a shell to the point in a vacuum, at a slope of four in three.
vector launch(vector aim)
{
    float speed = llSqrt(llVecMag(aim) * 9.8 / 0.96);
    return (llVecNorm(aim) * 0.6 + <0.0, 0.0, 0.8>) * speed;
}

// Where the shell lands.
vector fly(vector velocity)
{
    vector position = MUZZLE;
    gFlightTime = 0.0;
    while (position.z > 0.0)
    {
        vector air = velocity - gWind * (1.0 + position.z * 0.02);
        velocity += (GRAVITY - air * (DRAG * llVecMag(air))) * STEP;
        position += velocity * STEP;
        gFlightTime += STEP;
    }
    float overshoot = position.z / velocity.z;
    gFlightTime -= overshoot;
    return position - velocity * overshoot;
}

default
{
    state_entry()
    {
        integer missed = 0;
        integer fuse = 0;
        integer r;
        for (r = 0; r < ROUNDS; ++r)
        {
            vector target;
            target.x = between(40.0, 140.0);
            target.y = between(-60.0, 60.0);
            gWind.x = between(-5.0, 5.0);
            gWind.y = between(-5.0, 5.0);
            vector aim = target;
            vector miss;
            integer trial;
            for (trial = 0; trial < 4; ++trial)
            {
                miss = fly(launch(aim)) - target;
                aim -= miss;
            }
            missed += (integer)(llVecMag(miss) * 1000.0);
            fuse += (integer)(gFlightTime * 1000.0);
        }
        llOwnerSay((string)(missed / ROUNDS) + " " + (string)(fuse / ROUNDS));
    }
}
