// kind: data
// A trivia host marks guesses: it drops case and articles, then forgives typing slips by edit distance.
integer ROUNDS = 48000;

list ANSWERS = [
    "The Pacific Ocean", "Leonardo da Vinci", "Mount Everest", "A Leap Year", "Jupiter", "Marie Curie",
    "The Blue Whale", "Photosynthesis", "Buenos Aires", "An Octagon", "Treasure Island", "Nitrogen"
];
list ARTICLES = ["the", "a", "an"];

list gScores = [0, 0, 0, 0, 0, 0];
integer gSeed = 5;

integer roll(integer n)
{
    gSeed = gSeed * 69069 + 1;
    return ((gSeed >> 16) & 32767) % n;
}

// What a player types: up to three letters dropped, added or wrong.
string mistype(string text)
{
    integer slips = roll(4);
    while (slips--)
    {
        integer at = roll(llStringLength(text));
        integer kind = roll(3);
        if (kind != 0) text = llDeleteSubString(text, at, at);
        if (kind != 1) text = llInsertString(text, at, llChar(97 + roll(26)));
    }
    return text;
}

string simplify(string text)
{
    list words = llParseString2List(llToLower(text), [" "], []);
    if (~llListFindList(ARTICLES, llList2List(words, 0, 0))) words = llDeleteSubList(words, 0, 0);
    return (string)words;
}

integer distance(string a, string b)
{
    integer height = llStringLength(a);
    integer width = llStringLength(b);
    list above;
    integer i;
    integer j;
    for (j = 0; j <= width; ++j) above += j;
    for (i = 0; i < height; ++i)
    {
        string letter = llGetSubString(a, i, i);
        integer left = i + 1;
        list row = [left];
        for (j = 0; j < width; ++j)
        {
            integer best = llList2Integer(above, j) + (letter != llGetSubString(b, j, j));
            integer up = llList2Integer(above, j + 1);
            if (up < best) best = up + 1;
            if (left < best) best = left + 1;
            row += best;
            left = best;
        }
        above = row;
    }
    return llList2Integer(above, -1);
}

default
{
    state_entry()
    {
        integer sum = 0;
        integer r;
        for (r = 0; r < ROUNDS; ++r)
        {
            string answer = simplify(llList2String(ANSWERS, r % 12));
            integer player;
            for (player = 0; player < 6; ++player)
            {
                integer belief = r % 12;
                if (roll(3) == 0) belief = roll(12);
                string guess = simplify(mistype(llList2String(ANSWERS, belief)));
                integer slips = 0;
                if (guess != answer) slips = distance(guess, answer);
                if (slips <= llStringLength(answer) / 5)
                    gScores = llListReplaceList(gScores, [llList2Integer(gScores, player) + 3 - slips], player, player);
                sum = sum * 31 + slips;
            }
        }
        llOwnerSay((string)sum + " " + llDumpList2String(gScores, " "));
    }
}
