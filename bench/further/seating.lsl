// kind: data
// A sofa's seat table: guests sit, stand, swap and adjust, and each change goes to the animator as a message.
// Offsets are multiples of 1/32, so they survive as text.
integer ROUNDS = 350000;

integer SEATS = 5;
integer STRIDE = 3;
list GUESTS = ["Ansel Reed", "Briar Holt", "Cleo Resident", "Dov Lark", "Esme Thorn", "Finn Oakes", "Greta Moss"];
list POSES = [
    "sit_upright", <0.0, 0.0, 0.5>,
    "lounge_left", <-0.25, 0.125, 0.375>,
    "cross_legged", <0.0625, 0.0, 0.4375>,
    "nap", <-0.5, -0.1875, 0.25>
];

list gSeats; // [guest or "", pose, adjustment]
integer gSum;
integer gSeed = 61;

integer roll(integer n)
{
    gSeed = gSeed * 69069 + 1;
    return ((gSeed >> 16) & 32767) % n;
}

// The other script's side of the link message.
animate(string message)
{
    list fields = llParseStringKeepNulls(message, ["|"], []);
    vector position = (vector)llList2String(fields, 3);
    gSum = gSum * 31 + (integer)llList2String(fields, 0) + llStringLength(llList2String(fields, 1))
        + llStringLength(llList2String(fields, 2))
        + (integer)((position.x + position.y * 3.0 + position.z * 5.0) * 32.0);
}

announce(integer at)
{
    integer seat = at / STRIDE;
    string pose = llList2String(gSeats, at + 1);
    vector position = llList2Vector(POSES, llListFindList(POSES, [pose]) + 1) + llList2Vector(gSeats, at + 2);
    position.y += seat * 0.75;
    animate(llDumpList2String([seat, llList2String(gSeats, at), pose, (string)position], "|"));
}

act(string guest, integer action)
{
    integer at = llListFindList(gSeats, [guest]);
    if (at < 0)
    {
        at = llListFindList(gSeats, [""]);
        if (at < 0) return;
        gSeats = llListReplaceList(gSeats, [guest, "sit_upright", ZERO_VECTOR], at, at + 2);
    }
    else if (action == 0) gSeats = llListReplaceList(gSeats, [""], at, at);
    else if (action == 1)
    {
        integer other = (at + STRIDE * (1 + roll(SEATS - 1))) % (SEATS * STRIDE);
        list mine = llList2List(gSeats, at, at + 2);
        gSeats = llListReplaceList(gSeats, llList2List(gSeats, other, other + 2), at, at + 2);
        gSeats = llListReplaceList(gSeats, mine, other, other + 2);
        announce(other);
    }
    else if (action < 5) gSeats = llListReplaceList(gSeats, [llList2String(POSES, roll(4) * 2)], at + 1, at + 1);
    else
    {
        vector adjustment = llList2Vector(gSeats, at + 2);
        adjustment.x += (roll(5) - 2) / 32.0;
        adjustment.z += (roll(5) - 2) / 32.0;
        gSeats = llListReplaceList(gSeats, [adjustment], at + 2, at + 2);
    }
    announce(at);
}

default
{
    state_entry()
    {
        integer r;
        for (r = 0; r < SEATS; ++r) gSeats += ["", "sit_upright", ZERO_VECTOR];
        for (r = 0; r < ROUNDS; ++r)
        {
            string guest = llList2String(GUESTS, roll(7));
            act(guest, roll(8));
        }
        llOwnerSay((string)gSum + " " + llList2String(gSeats, 1));
    }
}
