// kind: compute
// A pub cribbage table deals a hand and a starter, counts the show and moves the pegs.
integer ROUNDS = 390000;

integer gSeed = 2718;

integer pick(integer n)
{
    gSeed = gSeed * 214013 + 2531011;
    return ((gSeed >> 12) & 0xFFFF) % n;
}

// A hand is five cards of six bits, the starter last. A card is rank * 4 + suit.
integer cardAt(integer hand, integer i)
{
    return (hand >> (i * 6)) & 63;
}

integer deal()
{
    integer hand;
    integer dealt;
    while (dealt < 5)
    {
        integer card = pick(52);
        integer seen = FALSE;
        integer i;
        for (i = 0; i < dealt; i++)
            if (cardAt(hand, i) == card) seen = TRUE;
        if (!seen)
        {
            hand = hand | (card << (dealt * 6));
            dealt++;
        }
    }
    return hand;
}

integer fifteens(integer hand, integer from, integer need)
{
    integer ways;
    for (; from < 5; from++)
    {
        integer pips = cardAt(hand, from) / 4 + 1;
        if (pips > 10) pips = 10;
        if (pips == need) ways++;
        else if (pips < need) ways += fifteens(hand, from + 1, need - pips);
    }
    return ways;
}

integer pairsAndRuns(integer hand)
{
    integer points;
    integer length;
    integer ways = 1;
    integer rank;
    for (rank = 0; rank <= 13; rank++)
    {
        integer held = 0;
        integer i;
        for (i = 0; i < 5; i++) held += (cardAt(hand, i) / 4 == rank);
        if (held)
        {
            points += held * (held - 1);
            ways *= held;
            length++;
        }
        else
        {
            if (length >= 3) points += length * ways;
            length = 0;
            ways = 1;
        }
    }
    return points;
}

integer suitPoints(integer hand)
{
    integer starter = cardAt(hand, 4) % 4;
    integer suit = cardAt(hand, 0) % 4;
    integer flush = TRUE;
    integer points;
    integer i;
    for (i = 0; i < 4; i++)
    {
        integer card = cardAt(hand, i);
        if (card % 4 != suit) flush = FALSE;
        if (card == 40 + starter) points++; // one for his nob
    }
    if (flush) points += 4 + (suit == starter);
    return points;
}

default
{
    state_entry()
    {
        integer sum;
        integer peg;
        integer games;
        integer r;
        for (r = 0; r < ROUNDS; r++)
        {
            integer hand = deal();
            peg += 2 * fifteens(hand, 0, 15) + pairsAndRuns(hand) + suitPoints(hand);
            sum = sum * 31 + peg;
            if (peg >= 121)
            {
                peg = 0;
                games++;
            }
        }
        llOwnerSay((string)sum + " " + (string)games);
    }
}
