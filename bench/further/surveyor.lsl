// kind: data
// A land surveyor collects the reports of its marker stakes, orders them and works out a plot's area and levels.
integer ROUNDS = 69000;

integer STAKES = 8;
list CORNERS = [<-1, -1, 0>, <0, -1, 0>, <1, -1, 0>, <1, 0, 0>, <1, 1, 0>, <0, 1, 0>, <-1, 1, 0>, <-1, 0, 0>];

list stakes; // number, position

integer gSeed = 2718;

integer pick(integer n)
{
    gSeed = gSeed * 214013 + 2531011;
    return ((gSeed >> 12) & 0xFFFF) % n;
}

// What a stake says when asked. Stakes snap to quarter metres.
string stakeReport(integer number)
{
    vector pos = <128.0, 128.0, 20.0> + llList2Vector(CORNERS, number) * (16.0 + pick(64) * 0.25);
    pos.z += pick(40) * 0.25;
    return llList2CSV(["STAKE", number, pos]);
}

hear(string message)
{
    list data = llCSV2List(message);
    if (llList2String(data, 0) != "STAKE") return;
    stakes += [(integer)llList2String(data, 1), (vector)llList2String(data, 2)];
}

string twoPlaces(float value)
{
    string text = (string)value;
    return llGetSubString(text, 0, llSubStringIndex(text, ".") + 2);
}

string summary()
{
    stakes = llListSort(stakes, 2, TRUE);
    list heights;
    float area;
    vector prev = llList2Vector(stakes, -1);
    integer i;
    for (i = 1; i < llGetListLength(stakes); i += 2)
    {
        vector pos = llList2Vector(stakes, i);
        area += (prev.x - pos.x) * (prev.y + pos.y) / 2.0;
        heights += pos.z;
        prev = pos;
    }
    return twoPlaces(area) + " sqm, level at " + twoPlaces(llListStatistics(LIST_STAT_MEAN, heights))
        + " m, fall " + twoPlaces(llListStatistics(LIST_STAT_RANGE, heights)) + " m";
}

default
{
    state_entry()
    {
        integer sum;
        string text;
        integer r;
        for (r = 0; r < ROUNDS; r++)
        {
            stakes = [];
            integer i;
            for (i = 0; i < STAKES; i++) hear(stakeReport((r + i * 3) % STAKES));
            text = summary();
            sum = sum * 31 + (integer)text + llStringLength(text);
        }
        llOwnerSay((string)sum + " " + text);
    }
}
