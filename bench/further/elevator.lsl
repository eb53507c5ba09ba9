// kind: compute
// A hotel's two lift cars answer calls from sixteen floors; the cheaper car is sent to each.
integer ROUNDS = 4300000;

integer FLOORS = 16;
integer DOOR_TICKS = 2;

integer gFloorA; integer gDirA; integer gStopsA; integer gDoorA;
integer gFloorB = 15; integer gDirB; integer gStopsB; integer gDoorB;
integer gServed;

integer gSeed = 2718;

integer pick(integer n)
{
    gSeed = gSeed * 214013 + 2531011;
    return ((gSeed >> 12) & 0xFFFF) % n;
}

integer countStops(integer stops)
{
    integer n;
    while (stops)
    {
        stops = stops & (stops - 1);
        n++;
    }
    return n;
}

integer cost(integer at, integer dir, integer stops, integer call)
{
    if (stops & (1 << call)) return 0;
    integer ticks = llAbs(call - at) + countStops(stops) * DOOR_TICKS;
    if ((call - at) * dir < 0) ticks += FLOORS / 2;
    return ticks;
}

// Keeps going the same way while there is a stop ahead.
integer heading(integer at, integer dir, integer stops)
{
    integer above = stops >> (at + 1);
    integer below = stops & ((1 << at) - 1);
    if (above && (dir >= 0 || !below)) return 1;
    else if (below) return -1;
    return 0;
}

// Lets people out, and perhaps takes a passenger who presses a button.
integer arrive(integer at, integer stops)
{
    gServed++;
    if (pick(3) == 0)
    {
        if (at == 0) stops = stops | (1 << pick(FLOORS));
        else stops = stops | 1;
    }
    return stops & ~(1 << at);
}

default
{
    state_entry()
    {
        integer sum;
        integer tick;
        for (tick = 0; tick < ROUNDS; tick++)
        {
            if (pick(4) == 0)
            {
                integer call = pick(FLOORS);
                if (cost(gFloorA, gDirA, gStopsA, call) <= cost(gFloorB, gDirB, gStopsB, call))
                    gStopsA = gStopsA | (1 << call);
                else
                    gStopsB = gStopsB | (1 << call);
            }
            if (gDoorA > 0) gDoorA--;
            else if (gStopsA & (1 << gFloorA))
            {
                gStopsA = arrive(gFloorA, gStopsA);
                gDoorA = DOOR_TICKS;
            }
            else
            {
                gDirA = heading(gFloorA, gDirA, gStopsA);
                gFloorA += gDirA;
            }
            if (gDoorB > 0) gDoorB--;
            else if (gStopsB & (1 << gFloorB))
            {
                gStopsB = arrive(gFloorB, gStopsB);
                gDoorB = DOOR_TICKS;
            }
            else
            {
                gDirB = heading(gFloorB, gDirB, gStopsB);
                gFloorB += gDirB;
            }
            sum = sum * 31 + gFloorA * FLOORS + gFloorB;
        }
        llOwnerSay((string)sum + " " + (string)gServed);
    }
}
