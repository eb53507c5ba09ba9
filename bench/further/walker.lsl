// kind: compute
// Poses the legs of a six-legged mount by two-bone inverse kinematics as its body sways.
// The checksum is of means, so rounding does not show.
integer ROUNDS = 80000;

float THIGH = 0.9;
float SHIN = 1.2;

integer gKneeHeight;
integer gToeReach;

// The angle opposite side c of a triangle.
float corner(float a, float b, float c)
{
    float cosine = (a * a + b * b - c * c) / (2.0 * a * b);
    if (cosine > 1.0) cosine = 1.0;
    else if (cosine < -1.0) cosine = -1.0;
    return llAcos(cosine);
}

// A foot swings forward through the air for half of the stride, and then pushes back.
vector gait(float phase)
{
    if (phase < 0.5) return <phase * 1.6 - 0.4, 0.0, 0.3 * llSin(phase * TWO_PI)>;
    return <1.2 - phase * 1.6, 0.0, 0.0>;
}

poseLeg(vector hip, vector foot, rotation body)
{
    vector reach = (foot - hip) / body;
    float span = llVecMag(reach);
    float pitch = -llAsin(reach.z / span) - corner(THIGH, span, SHIN);
    rotation thigh = llAxisAngle2Rot(<0.0, 1.0, 0.0>, pitch)
        * llAxisAngle2Rot(<0.0, 0.0, 1.0>, llAtan2(reach.y, reach.x)) * body;
    rotation shin = llAxisAngle2Rot(<0.0, 1.0, 0.0>, PI - corner(THIGH, SHIN, span)) * thigh;
    vector knee = hip + <THIGH, 0.0, 0.0> * thigh;
    vector toe = knee + <SHIN, 0.0, 0.0> * shin;
    gKneeHeight += (integer)(knee.z * 1000.0);
    gToeReach += (integer)(llVecMag(toe) * 1000.0);
}

default
{
    state_entry()
    {
        integer r;
        for (r = 0; r < ROUNDS; ++r)
        {
            float sway = llSin((r % 157) * 0.04);
            rotation body = llAxisAngle2Rot(<0.6, 0.8, 0.0>, sway * 0.2);
            vector centre = <0.0, sway * 0.1, 0.8 + (r % 23) * 0.01>;
            integer leg;
            for (leg = 0; leg < 6; ++leg)
            {
                float along = (leg / 2 - 1) * 0.7;
                float side = (leg % 2) * 2 - 1;
                vector hip = centre + <along, side * 0.4, 0.0> * body;
                vector foot = <along * 1.5, side * 1.5, 0.0> + gait(((r + leg * 20) % 48) / 48.0);
                poseLeg(hip, foot, body);
            }
        }
        llOwnerSay((string)(gKneeHeight / ROUNDS) + " " + (string)(gToeReach / ROUNDS));
    }
}
