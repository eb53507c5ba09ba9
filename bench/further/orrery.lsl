// kind: compute
// A brass orrery places six planets on tilted elliptical orbits, each with a moon.
integer ROUNDS = 4400;

vector SUN = <0.0, 0.0, 1.25>;

float eccentricAnomaly(float mean, float e)
{
    float angle = mean;
    integer i;
    for (i = 0; i < 3; i++) angle -= (angle - e * llSin(angle) - mean) / (1.0 - e * llCos(angle));
    return angle;
}

vector orbitPos(float radius, float e, float mean)
{
    float angle = eccentricAnomaly(mean, e);
    return <radius * (llCos(angle) - e), radius * llSqrt(1.0 - e * e) * llSin(angle), 0.0>;
}

default
{
    state_entry()
    {
        integer sum;
        integer r;
        for (r = 0; r < ROUNDS; r++)
        {
            integer setting = r % 7;
            rotation stand = llAxisAngle2Rot(<0.0, 1.0, 0.0>, setting * 4 * DEG_TO_RAD);
            integer planet;
            for (planet = 1; planet <= 6; planet++)
            {
                float radius = 0.25 + 0.375 * planet;
                float e = 0.03125 * (1 + (planet + setting) % 5);
                float speed = 0.25 / llPow(radius, 1.5);
                rotation plane = llAxisAngle2Rot(<1.0, 0.0, 0.0>, planet * 3 * DEG_TO_RAD) * stand;
                rotation month = llAxisAngle2Rot(<0.0, 0.0, 1.0>, 0.75 / planet);
                vector arm = <0.125, 0.0, 0.0>;
                vector last = SUN;
                float path = 0.0;
                float height = 0.0;
                integer day;
                for (day = 0; day < 32; day++)
                {
                    arm *= month;
                    vector moon = SUN + (orbitPos(radius, e, day * speed) + arm) * plane;
                    path += llVecDist(moon, last);
                    height += moon.z;
                    last = moon;
                }
                sum = (sum * 31 + llRound(path * 10.0)) * 31 + llRound(height * 10.0);
            }
        }
        llOwnerSay((string)sum);
    }
}
