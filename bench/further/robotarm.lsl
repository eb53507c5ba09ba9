// kind: compute
// A bartender's arm of three hinged prims reaches for glasses, turning one joint at a time towards the goal.
// Each order starts from rest and the checksum keeps one decimal place, so rounding does not show.
integer ROUNDS = 4000;

vector SHOULDER = <0.0, 0.0, 0.5>;
vector UPPER_ARM = <1.2, 0.0, 0.0>;
vector FOREARM = <1.0, 0.0, 0.0>;
vector UP = <0.0, 0.0, 1.0>;
vector SIDE = <0.0, 1.0, 0.0>;

// Each joint's rotation is relative to the one before.
rotation gWaist;
rotation gShoulder;
rotation gElbow;

vector elbowPos()
{
    return SHOULDER + UPPER_ARM * gShoulder * gWaist;
}

vector handPos()
{
    return elbowPos() + FOREARM * (gElbow * gShoulder * gWaist);
}

// The turn about a hinge, no faster than its motor, that brings the hand nearest the goal.
rotation hinge(vector pivot, rotation parent, vector axis, vector goal)
{
    vector have = (handPos() - pivot) / parent;
    vector want = (goal - pivot) / parent;
    have -= axis * (have * axis);
    want -= axis * (want * axis);
    float angle = llAtan2((have % want) * axis, have * want);
    if (angle > 0.15) angle = 0.15;
    else if (angle < -0.15) angle = -0.15;
    return llAxisAngle2Rot(axis, angle);
}

integer fold(integer sum, float v)
{
    return sum * 31 + llRound(v * 10.0);
}

default
{
    state_entry()
    {
        integer sum = 0;
        integer r;
        for (r = 0; r < ROUNDS; ++r)
        {
            integer order = r % 12;
            gWaist = ZERO_ROTATION;
            gShoulder = llAxisAngle2Rot(SIDE, -0.9);
            gElbow = llAxisAngle2Rot(SIDE, 1.5);
            float miss = 0.0;
            integer glass;
            for (glass = 0; glass < 6; ++glass)
            {
                vector shelf = <9 + (glass * 5 + order) % 7, (glass * 13 + order * 3) % 21 - 10, 4 + glass % 3 * 4>;
                vector goal = shelf * 0.1;
                integer frame;
                for (frame = 0; frame < 10; ++frame)
                {
                    gWaist *= hinge(ZERO_VECTOR, ZERO_ROTATION, UP, goal);
                    gElbow *= hinge(elbowPos(), gShoulder * gWaist, SIDE, goal);
                    gShoulder *= hinge(SHOULDER, gWaist, SIDE, goal);
                    miss += llVecDist(handPos(), goal);
                }
            }
            vector elbow = elbowPos();
            sum = fold(fold(fold(fold(sum, miss), elbow.x), elbow.y), elbow.z);
        }
        llOwnerSay((string)sum);
    }
}
