// kind: compute
// Three koi steer round a pond: each seeks the food, gives the others room and turns away from the bank.
// Each feeding starts afresh and the checksum keeps one decimal place, so rounding does not show.
integer ROUNDS = 5500;

float TICK = 0.2;
float RADIUS = 3.0;

vector limit(vector v, float most)
{
    float size = llVecMag(v);
    if (size > most) return v * (most / size);
    return v;
}

vector giveRoom(vector pos, vector other)
{
    vector away = pos - other;
    float gap = llVecMag(away);
    if (gap > 0.9) return ZERO_VECTOR;
    return away * (0.9 - gap);
}

vector avoidBank(vector pos)
{
    vector outward = <pos.x, pos.y, 0.0>;
    vector push = ZERO_VECTOR;
    float over = llVecMag(outward) - RADIUS * 0.7;
    if (over > 0.0) push = llVecNorm(outward) * -over;
    if (pos.z > -0.25) push.z -= (pos.z + 0.25) * 3.0;
    return push;
}

// The new velocity of a fish.
vector swim(vector pos, vector vel, vector food, vector one, vector two, float pace)
{
    vector force = limit(food - pos, pace) - vel;
    force += (giveRoom(pos, one) + giveRoom(pos, two)) * 2.0 + avoidBank(pos);
    return limit(vel + limit(force, 0.8) * TICK, pace);
}

integer fold(integer sum, vector v)
{
    return ((sum * 31 + llRound(v.x * 10.0)) * 31 + llRound(v.y * 10.0)) * 31 + llRound(v.z * 10.0);
}

default
{
    state_entry()
    {
        integer sum = 0;
        integer r;
        for (r = 0; r < ROUNDS; ++r)
        {
            integer feeding = r % 10;
            vector red = <1.5, 0.0, -0.6>;
            vector gold = <-1.0, 1.2, -0.9>;
            vector white = <-0.5, -1.6, -0.4>;
            vector redVel;
            vector goldVel;
            vector whiteVel;
            integer pellet;
            for (pellet = 0; pellet < 5; ++pellet)
            {
                float angle = feeding * 0.7 + pellet * 2.4;
                vector food = <llCos(angle), llSin(angle), 0.0> * (1.2 + pellet * 0.4);
                integer tick;
                for (tick = 0; tick < 24; ++tick)
                {
                    food.z -= 0.02;
                    redVel = swim(red, redVel, food, gold, white, 0.9);
                    goldVel = swim(gold, goldVel, food, red, white, 0.7);
                    whiteVel = swim(white, whiteVel, food, red, gold, 0.5);
                    red += redVel * TICK;
                    gold += goldVel * TICK;
                    white += whiteVel * TICK;
                }
            }
            sum = fold(fold(fold(sum, red), gold), white);
        }
        llOwnerSay((string)sum);
    }
}
