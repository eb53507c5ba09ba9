// kind: data
// A paint board of 16 rows of text: strokes splice the rows, and it is saved run-length coded, for undo.
integer ROUNDS = 130000;

integer SIZE = 16;
string PALETTE = ".rgbyk";

list gRows;
list gHistory; // the last four saves, the oldest first
integer gSeed = 37;

integer roll(integer n)
{
    gSeed = gSeed * 69069 + 1;
    return ((gSeed >> 16) & 32767) % n;
}

string repeat(string tile, integer count)
{
    string text;
    while (count--) text += tile;
    return text;
}

paint(integer left, integer top, integer width, integer height, string tile)
{
    string stroke = repeat(tile, width);
    integer y;
    for (y = top; y < top + height; ++y)
    {
        string row = llDeleteSubString(llList2String(gRows, y), left, left + width - 1);
        gRows = llListReplaceList(gRows, [llInsertString(row, left, stroke)], y, y);
    }
}

// Each run is its tile, and then its length as a letter from A.
string save()
{
    string code;
    integer y;
    for (y = 0; y < SIZE; ++y)
    {
        string row = llList2String(gRows, y);
        integer x = 0;
        while (x < SIZE)
        {
            string tile = llGetSubString(row, x, x);
            integer start = x;
            do ++x;
            while (llGetSubString(row, x, x) == tile);
            code += tile + llChar(64 + x - start);
        }
    }
    return code;
}

load(string code)
{
    gRows = [];
    string row;
    integer length = llStringLength(code);
    integer i;
    for (i = 0; i < length; i += 2)
    {
        row += repeat(llGetSubString(code, i, i), llOrd(code, i + 1) - 64);
        if (llStringLength(row) == SIZE)
        {
            gRows += row;
            row = "";
        }
    }
}

default
{
    state_entry()
    {
        load(repeat(".P", SIZE));
        integer sum = 0;
        integer r;
        for (r = 0; r < ROUNDS; ++r)
        {
            if (roll(4) == 0 && gHistory != [])
            {
                load(llList2String(gHistory, -1));
                gHistory = llDeleteSubList(gHistory, -1, -1);
            }
            else
            {
                string code = save();
                if (llGetListLength(gHistory) == 4) gHistory = llDeleteSubList(gHistory, 0, 0);
                gHistory += code;
                sum = sum * 31 + llStringLength(code);
                integer width = 1 + roll(8);
                integer height = 1 + roll(6);
                integer left = roll(SIZE + 1 - width);
                integer top = roll(SIZE + 1 - height);
                integer colour = roll(6);
                paint(left, top, width, height, llGetSubString(PALETTE, colour, colour));
            }
        }
        llOwnerSay((string)sum + " " + llList2String(gRows, 7));
    }
}
