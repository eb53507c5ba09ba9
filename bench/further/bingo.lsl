// kind: data
// A bingo hall: deals cards from shrinking pools, calls balls, daubs the cards and looks for a full line.
integer ROUNDS = 13000;

integer PLAYERS = 6;
integer FREE_SQUARE = 0x1000;
list LINES = [
    0x1F, 0x3E0, 0x7C00, 0xF8000, 0x1F00000,
    0x108421, 0x210842, 0x421084, 0x842108, 0x1084210,
    0x1041041, 0x111110
];

list gCards; // 25 numbers for each player, column by column
list gMarks; // a mask of daubed squares for each player
integer gSeed = 17;

integer roll(integer n)
{
    gSeed = gSeed * 69069 + 1;
    return ((gSeed >> 16) & 32767) % n;
}

list numbers(integer first, integer count)
{
    list result;
    while (count--) result += first++;
    return result;
}

list dealCard()
{
    list card;
    integer column;
    for (column = 0; column < 5; ++column)
    {
        list pool = numbers(column * 15 + 1, 15);
        integer row;
        for (row = 0; row < 5; ++row)
        {
            integer pick = roll(llGetListLength(pool));
            card += llList2List(pool, pick, pick);
            pool = llDeleteSubList(pool, pick, pick);
        }
    }
    return card;
}

// Whether the ball completes a line for the player.
integer daub(integer player, integer ball)
{
    integer square = llListFindList(llList2List(gCards, player * 25, player * 25 + 24), [ball]);
    if (square < 0) return FALSE;
    integer marks = llList2Integer(gMarks, player) | (1 << square);
    gMarks = llListReplaceList(gMarks, [marks], player, player);
    integer i = llGetListLength(LINES);
    while (i--)
    {
        integer line = llList2Integer(LINES, i);
        if ((marks & line) == line) return TRUE;
    }
    return FALSE;
}

default
{
    state_entry()
    {
        integer sum = 0;
        string board;
        integer r;
        for (r = 0; r < ROUNDS; ++r)
        {
            gCards = [];
            gMarks = [];
            integer player;
            for (player = 0; player < PLAYERS; ++player)
            {
                gCards += dealCard();
                gMarks += FREE_SQUARE;
            }
            list cage = numbers(1, 75);
            list called;
            integer winners = 0;
            while (!winners)
            {
                integer pick = roll(llGetListLength(cage));
                integer ball = llList2Integer(cage, pick);
                cage = llDeleteSubList(cage, pick, pick);
                integer column = (ball - 1) / 15;
                called += llGetSubString("BINGO", column, column) + (string)ball;
                for (player = 0; player < PLAYERS; ++player)
                {
                    if (daub(player, ball)) winners += 1 << player;
                }
            }
            board = llDumpList2String(llList2List(called, -4, -1), " ");
            sum = sum * 31 + winners + llGetListLength(called) * 64 + llStringLength(board);
        }
        llOwnerSay((string)sum + " " + board);
    }
}
