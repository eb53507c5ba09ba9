// kind: data
// A ballot box for a building contest: ranked votes kept as comma-separated text, counted by instant run-off.
integer ROUNDS = 5500;

list ENTRIES = ["Harbour", "Old Town", "Meadow", "Skyport", "Lagoon", "Foundry"];

list gVoters;
list gBallots; // in step with gVoters
integer gSum;
integer gSeed = 17;

integer roll(integer n)
{
    gSeed = gSeed * 69069 + 1;
    return ((gSeed >> 16) & 32767) % n;
}

// Ranks two to four entries. A second vote replaces the first.
vote(string voter)
{
    list unranked = ENTRIES;
    list ranked;
    integer picks = 2 + roll(3);
    while (picks--)
    {
        integer pick = roll(llGetListLength(unranked));
        ranked += llList2String(unranked, pick);
        unranked = llDeleteSubList(unranked, pick, pick);
    }
    integer at = llListFindList(gVoters, [voter]);
    if (~at) gBallots = llListReplaceList(gBallots, [llList2CSV(ranked)], at, at);
    else
    {
        gVoters += voter;
        gBallots += llList2CSV(ranked);
    }
}

// The place in standing of the ballot's first choice that is still there, or -1.
integer preference(string ballot, list standing)
{
    list ranked = llCSV2List(ballot);
    integer i;
    for (i = 0; i < llGetListLength(ranked); ++i)
    {
        integer at = llListFindList(standing, [llList2String(ranked, i)]);
        if (~at) return at;
    }
    return -1;
}

string count()
{
    list standing = ENTRIES;
    integer ballots = llGetListLength(gBallots);
    while (llGetListLength(standing) > 1)
    {
        list tally;
        integer i;
        for (i = llGetListLength(standing); i > 0; --i) tally += 0;
        integer live = 0;
        for (i = 0; i < ballots; ++i)
        {
            integer at = preference(llList2String(gBallots, i), standing);
            if (~at)
            {
                tally = llListReplaceList(tally, [llList2Integer(tally, at) + 1], at, at);
                ++live;
            }
        }
        integer most = (integer)llListStatistics(LIST_STAT_MAX, tally);
        gSum = gSum * 31 + most + live;
        if (most * 2 > live) return llList2String(standing, llListFindList(tally, [most]));
        integer last = llListFindList(tally, [(integer)llListStatistics(LIST_STAT_MIN, tally)]);
        standing = llDeleteSubList(standing, last, last);
    }
    return llList2String(standing, 0);
}

default
{
    state_entry()
    {
        string winner;
        integer r;
        for (r = 0; r < ROUNDS; ++r)
        {
            gVoters = [];
            gBallots = [];
            integer i;
            for (i = 0; i < 36; ++i) vote("Resident " + (string)roll(90));
            winner = count();
            gSum += llStringLength(winner);
        }
        llOwnerSay((string)gSum + " " + winner);
    }
}
