// kind: data
// Decides which of a house's controls a visitor may use, from rules with and, or, not and named macros.
integer ROUNDS = 70000;

list CONTROLS = [
    "Doorbell", "",
    "Front door", "@household|@invited&!locked",
    "Lights", "@household|group&night",
    "Blinds", "@household&!party|owner",
    "Radio", "party&!@barred|@household",
    "Fireplace", "night&@invited|owner",
    "Cellar", "owner|is:Wren Alder&!locked",
    "Eject", "@household&party",
    "Guest book", "!owner&!@barred"
];
list MACROS = [
    "household", "owner|is:Wren Alder|is:Tobias Finch",
    "invited", "group&!@barred|is:Mabel Quill",
    "barred", "is:Rex Bramble|is:Odo Resident"
];
list VISITORS = [
    "Ida Marsh", "Wren Alder", "Tobias Finch", "Mabel Quill", "Rex Bramble", "Odo Resident", "Juno Vale", "Pip Sorrel"
];

string gVisitor;
list gFacts;
integer gSeed = 23;

integer roll(integer n)
{
    gSeed = gSeed * 69069 + 1;
    return ((gSeed >> 16) & 32767) % n;
}

integer allowed(string rule)
{
    if (rule == "") return TRUE;
    list options = llParseString2List(rule, ["|"], []);
    integer i;
    for (i = 0; i < llGetListLength(options); ++i)
    {
        list terms = llParseString2List(llList2String(options, i), ["&"], []);
        integer count = llGetListLength(terms);
        integer holds = TRUE;
        integer j;
        for (j = 0; holds && j < count; ++j)
        {
            string term = llList2String(terms, j);
            integer negated = llGetSubString(term, 0, 0) == "!";
            if (negated) term = llDeleteSubString(term, 0, 0);
            if (llGetSubString(term, 0, 0) == "@")
            {
                integer at = llListFindList(MACROS, [llGetSubString(term, 1, -1)]);
                holds = allowed(llList2String(MACROS, at + 1));
            }
            else if (llSubStringIndex(term, "is:") == 0) holds = llGetSubString(term, 3, -1) == gVisitor;
            else holds = llListFindList(gFacts, [term]) != -1;
            if (negated) holds = !holds;
        }
        if (holds) return TRUE;
    }
    return FALSE;
}

default
{
    state_entry()
    {
        integer sum = 0;
        string offer;
        integer r;
        for (r = 0; r < ROUNDS; ++r)
        {
            integer who = roll(8);
            gVisitor = llList2String(VISITORS, who);
            gFacts = [];
            if (who == 0) gFacts += "owner";
            if (roll(2)) gFacts += "group";
            if (roll(3) == 0) gFacts += "night";
            if (roll(4) == 0) gFacts += "locked";
            if (roll(5) == 0) gFacts += "party";
            list labels;
            integer i;
            for (i = 0; i < llGetListLength(CONTROLS); i += 2)
            {
                if (allowed(llList2String(CONTROLS, i + 1))) labels += llList2String(CONTROLS, i);
            }
            offer = llList2CSV(labels);
            sum = sum * 31 + llStringLength(offer);
        }
        llOwnerSay((string)sum + " " + offer);
    }
}
