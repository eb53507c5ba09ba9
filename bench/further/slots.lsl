// kind: compute
// A five-reel slot machine audits its payout: weighted symbols packed into integers, nine paylines, wilds, free spins.
integer ROUNDS = 400000;

integer WILD = 6;
integer SCATTER = 7;

// The window. Each row holds five symbols of three bits, the leftmost reel lowest.
integer gTop;
integer gMiddle;
integer gBottom;
integer gSeed = 21;

integer roll(integer n)
{
    gSeed = gSeed * 69069 + 1;
    return ((gSeed >> 16) & 32767) % n;
}

integer draw()
{
    integer stop = roll(64);
    if (stop < 44) return stop / 15;
    if (stop < 58) return 3 + (stop - 44) / 5;
    if (stop < 62) return WILD;
    return SCATTER;
}

integer spinRow()
{
    integer row = 0;
    integer reel;
    for (reel = 0; reel < 5; ++reel) row = (row << 3) | draw();
    return row;
}

integer symbolAt(integer reel, integer row)
{
    if (row == 0) return (gTop >> (reel * 3)) & 7;
    if (row == 1) return (gMiddle >> (reel * 3)) & 7;
    return (gBottom >> (reel * 3)) & 7;
}

// A path gives the row on each reel as a hexadecimal digit, the leftmost reel lowest.
integer payline(integer path)
{
    integer wanted = WILD;
    integer run = 0;
    integer going = TRUE;
    while (going && run < 5)
    {
        integer symbol = symbolAt(run, (path >> (run * 4)) & 3);
        if (wanted == WILD) wanted = symbol;
        if (symbol != SCATTER && (symbol == wanted || symbol == WILD)) ++run;
        else going = FALSE;
    }
    if (run < 3) return 0;
    return (2 + wanted * wanted) << ((run - 3) * 2);
}

integer scatters(integer row)
{
    integer found = 0;
    for (; row; row = row >> 3) found += (row & 7) == SCATTER;
    return found;
}

default
{
    state_entry()
    {
        integer sum = 0;
        integer balance = 0;
        integer free = 0;
        integer best = 0;
        integer r;
        for (r = 0; r < ROUNDS; ++r)
        {
            gTop = spinRow();
            gMiddle = spinRow();
            gBottom = spinRow();
            integer win = payline(0x00000) + payline(0x11111) + payline(0x22222)
                + payline(0x01210) + payline(0x21012) + payline(0x00122)
                + payline(0x22100) + payline(0x10001) + payline(0x12221);
            if (free)
            {
                --free;
                win *= 2;
            }
            else balance -= 18;
            if (scatters(gTop) + scatters(gMiddle) + scatters(gBottom) >= 3) free += 8;
            balance += win;
            if (win > best) best = win;
            sum = sum * 31 + win;
        }
        llOwnerSay((string)sum + " " + (string)balance + " " + (string)best);
    }
}
