// kind: data
// A teleporter pad keeps a sorted directory of the pads it hears from, and lists a page of it with map links.
integer ROUNDS = 70000;

list PADS = [
    "Beach", "Ballroom", "Cinema", "Dock", "Gallery", "Garden", "Gym", "Library", "Lobby", "Market",
    "Observatory", "Pool", "Roof", "Sandbox", "Sauna", "Stables", "Studio", "Tavern", "Theatre", "Workshop"
];
string REGION = "Heron Bay North";

list gDirectory; // [name, position, when last heard], by name
integer gSeed = 3;

integer roll(integer n)
{
    gSeed = gSeed * 69069 + 1;
    return ((gSeed >> 16) & 32767) % n;
}

string announcement()
{
    string network = "estate";
    if (roll(8) == 0) network = "neighbour";
    string name = llList2String(PADS, roll(20));
    integer x = roll(256);
    integer y = roll(256);
    integer z = roll(4000);
    return llDumpList2String([network, name, "<" + llList2CSV([x, y, z]) + ">"], "|");
}

hear(string message, integer now)
{
    list fields = llParseString2List(message, ["|"], []);
    if (llList2String(fields, 0) != "estate") return;
    string name = llList2String(fields, 1);
    vector pos = (vector)llList2String(fields, 2);
    integer at = llListFindList(gDirectory, [name]);
    if (~at) gDirectory = llListReplaceList(gDirectory, [pos, now], at + 1, at + 2);
    else gDirectory = llListSort(gDirectory + [name, pos, now], 3, TRUE);
}

forget(integer before)
{
    integer at;
    for (at = llGetListLength(gDirectory) - 3; at >= 0; at -= 3)
    {
        if (llList2Integer(gDirectory, at + 2) < before) gDirectory = llDeleteSubList(gDirectory, at, at + 2);
    }
}

string page(integer number)
{
    integer pads = llGetListLength(gDirectory) / 3;
    string text = (string)pads + " places:";
    integer i;
    for (i = number * 6; i < pads && i < number * 6 + 6; ++i)
    {
        vector pos = llList2Vector(gDirectory, i * 3 + 1);
        text += " [secondlife://" + llEscapeURL(REGION) + "/" + (string)llRound(pos.x) + "/" + (string)llRound(pos.y)
            + "/" + (string)llRound(pos.z) + " " + llList2String(gDirectory, i * 3) + "]";
    }
    return text;
}

default
{
    state_entry()
    {
        integer sum = 0;
        integer now;
        for (now = 0; now < ROUNDS; ++now)
        {
            integer i;
            for (i = 0; i < 5; ++i) hear(announcement(), now);
            forget(now - 7);
            string text = page(now % 3);
            integer length = llStringLength(text);
            sum = sum * 31 + length + llOrd(text, now % length);
        }
        llOwnerSay((string)sum + " " + llList2String(gDirectory, 0));
    }
}
