// kind: data
// An adventure HUD keeps its quest journal in JSON, ticks off objectives and pays out experience.
integer ROUNDS = 190000;

list QUESTS = ["herbs", "letters", "rats", "shells", "wolves"];

string gJournal = "{\"herbs\":{\"have\":0,\"need\":6,\"xp\":40},\"letters\":{\"have\":0,\"need\":3,\"xp\":25},\"rats\":{\"have\":0,\"need\":12,\"xp\":60},\"shells\":{\"have\":0,\"need\":20,\"xp\":75},\"wolves\":{\"have\":0,\"need\":4,\"xp\":120}}";
integer gXP;
integer gLevel = 1;

integer gSeed = 2718;

integer pick(integer n)
{
    gSeed = gSeed * 214013 + 2531011;
    return ((gSeed >> 12) & 0xFFFF) % n;
}

integer getStat(string quest, string stat)
{
    return (integer)llJsonGetValue(gJournal, [quest, stat]);
}

// Returns the notice for the HUD's display script.
string progress(string quest, integer found)
{
    integer have = getStat(quest, "have") + found;
    integer need = getStat(quest, "need");
    if (have < need)
    {
        gJournal = llJsonSetValue(gJournal, [quest, "have"], (string)have);
        return llList2Json(JSON_ARRAY, ["progress", quest, have, need]);
    }
    gXP += getStat(quest, "xp");
    if (gXP >= gLevel * 100)
    {
        gXP -= gLevel * 100;
        gLevel++;
    }
    gJournal = llJsonSetValue(gJournal, [quest, "have"], "0");
    gJournal = llJsonSetValue(gJournal, [quest, "need"], (string)(3 + pick(18)));
    return llList2Json(JSON_ARRAY, ["complete", quest, gLevel, gXP]);
}

integer percentDone()
{
    list journal = llJson2List(gJournal);
    integer have;
    integer need;
    integer i;
    for (i = 1; i < llGetListLength(journal); i += 2)
    {
        string entry = llList2String(journal, i);
        have += (integer)llJsonGetValue(entry, ["have"]);
        need += (integer)llJsonGetValue(entry, ["need"]);
    }
    return have * 100 / need;
}

default
{
    state_entry()
    {
        integer sum;
        string notice;
        integer r;
        for (r = 0; r < ROUNDS; r++)
        {
            string quest = llList2String(QUESTS, pick(5));
            notice = progress(quest, 1 + pick(3));
            sum = sum * 31 + llStringLength(notice);
            if (r % 8 == 0) sum += percentDone();
        }
        llOwnerSay((string)sum + " " + (string)gLevel + " " + notice);
    }
}
