// kind: data
// A product updater compares a bundle's versioned item names with a customer's, and plans what to send and remove.
integer ROUNDS = 80000;

list PARTS = [
    "core", "menu system", "access list", "animator", "texture changer", "sound pack",
    "leash holder", "settings store", "titler", "particle chain", "help card", "legacy bridge"
];

integer gSeed = 53;

integer roll(integer n)
{
    gSeed = gSeed * 69069 + 1;
    return ((gSeed >> 16) & 32767) % n;
}

// Most of the parts, with names such as "animator v2.10.3".
list stock()
{
    list items;
    integer i;
    for (i = 0; i < llGetListLength(PARTS); ++i)
    {
        if (roll(6))
        {
            string item = llList2String(PARTS, i) + " v" + (string)(1 + roll(2));
            item += "." + (string)roll(12);
            if (roll(2)) item += "." + (string)roll(4);
            items += item;
        }
    }
    return items;
}

// Positive if version a is the newer. A missing field counts as 0.
integer compare(string a, string b)
{
    list first = llParseString2List(a, ["."], []);
    list second = llParseString2List(b, ["."], []);
    integer i;
    for (i = 0; i < 3; ++i)
    {
        integer difference = (integer)llList2String(first, i) - (integer)llList2String(second, i);
        if (difference) return difference;
    }
    return 0;
}

string plan(list bundle, list installed)
{
    list names;
    list versions;
    list steps;
    list fields;
    integer i;
    for (i = 0; i < llGetListLength(installed); ++i)
    {
        fields = llParseStringKeepNulls(llList2String(installed, i), [" v"], []);
        names += llList2String(fields, 0);
        versions += llList2String(fields, 1);
    }
    for (i = 0; i < llGetListLength(bundle); ++i)
    {
        string item = llList2String(bundle, i);
        fields = llParseStringKeepNulls(item, [" v"], []);
        integer at = llListFindList(names, llList2List(fields, 0, 0));
        if (at < 0) steps += "ADD " + item;
        else
        {
            if (compare(llList2String(fields, 1), llList2String(versions, at)) > 0) steps += "REPLACE " + item;
            names = llDeleteSubList(names, at, at);
            versions = llDeleteSubList(versions, at, at);
        }
    }
    for (i = 0; i < llGetListLength(names); ++i) steps += "REMOVE " + llList2String(names, i);
    return llDumpList2String(steps, "|");
}

default
{
    state_entry()
    {
        integer sum = 0;
        list bundle;
        string message;
        integer r;
        for (r = 0; r < ROUNDS; ++r)
        {
            if (r % 16 == 0) bundle = stock();
            message = plan(bundle, stock());
            sum = sum * 31 + llStringLength(message);
        }
        llOwnerSay((string)sum + " " + message);
    }
}
