// kind: data
// An animation overrider keeps each state's animations as one delimited string. It cycles through them as the
// wearer moves, and edits them when the wearer adds or drops one.
integer ROUNDS = 950000;

list STATES = ["Standing", "Walking", "Running", "Sitting", "Flying", "Hovering", "Crouching", "Jumping"];
list STYLES = ["Casual", "Elegant", "Sporty", "Shy"];

list gSets = ["", "", "", "", "", "", "", ""]; // in step with STATES, as is gTurns
list gTurns = [0, 0, 0, 0, 0, 0, 0, 0];
string gPlaying;
integer gChanges;
integer gSeed = 41;

integer roll(integer n)
{
    gSeed = gSeed * 69069 + 1;
    return ((gSeed >> 16) & 32767) % n;
}

// Drops the animation if the state has it, and otherwise adds it. A state keeps its newest six.
toggle(string name, string animation)
{
    integer slot = llListFindList(STATES, [name]);
    list set = llParseString2List(llList2String(gSets, slot), ["|"], []);
    integer at = llListFindList(set, [animation]);
    if (~at) set = llDeleteSubList(set, at, at);
    else set += animation;
    if (llGetListLength(set) > 6) set = llList2List(set, 1, -1);
    gSets = llListReplaceList(gSets, [llDumpList2String(set, "|")], slot, slot);
}

// Plays the state's next animation. One with none borrows from Standing.
enter(string name)
{
    integer slot = llListFindList(STATES, [name]);
    if (llList2String(gSets, slot) == "") slot = 0;
    list set = llParseString2List(llList2String(gSets, slot), ["|"], []);
    if (set == []) return;
    integer turn = (llList2Integer(gTurns, slot) + 1) % llGetListLength(set);
    gTurns = llListReplaceList(gTurns, [turn], slot, slot);
    string animation = llList2String(set, turn);
    if (animation != gPlaying)
    {
        gPlaying = animation;
        ++gChanges;
    }
}

default
{
    state_entry()
    {
        integer sum = 0;
        string last;
        integer r;
        for (r = 0; r < ROUNDS; ++r)
        {
            integer slot = roll(12);
            if (slot >= 8) slot = slot & 1;
            string name = llList2String(STATES, slot);
            if (r % 6 == 0)
            {
                string style = llList2String(STYLES, roll(4));
                toggle(name, style + " " + llToLower(llGetSubString(name, 0, -4)) + " " + (string)(1 + roll(3)));
            }
            if (name != last || r % 4 == 0) enter(name);
            last = name;
            sum = sum * 31 + llStringLength(gPlaying);
        }
        llOwnerSay((string)sum + " " + (string)gChanges + " " + gPlaying);
    }
}
