// kind: compute
// Seals a HUD's messages with XTEA in CBC mode under a changing session key, and opens them again.
integer ROUNDS = 20000;

integer DELTA = 0x9E3779B9;
integer CYCLES = 32;

integer gKey0 = 0x1F2E3D4C;
integer gKey1 = 0x5B6A7988;
integer gKey2 = 0x0BADCAFE;
integer gKey3 = 0x600DF00D;
integer gLeft;
integer gRight;

integer keyWord(integer index)
{
    if (index == 0) return gKey0;
    if (index == 1) return gKey1;
    if (index == 2) return gKey2;
    return gKey3;
}

integer mix(integer word)
{
    return ((word << 4) ^ ((word >> 5) & 0x07FFFFFF)) + word;
}

encipher(integer left, integer right)
{
    integer total = 0;
    integer i;
    for (i = 0; i < CYCLES; ++i)
    {
        left += mix(right) ^ (total + keyWord(total & 3));
        total += DELTA;
        right += mix(left) ^ (total + keyWord((total >> 11) & 3));
    }
    gLeft = left;
    gRight = right;
}

decipher(integer left, integer right)
{
    integer total = DELTA * CYCLES;
    integer i;
    for (i = 0; i < CYCLES; ++i)
    {
        right -= mix(left) ^ (total + keyWord((total >> 11) & 3));
        total -= DELTA;
        left -= mix(right) ^ (total + keyWord(total & 3));
    }
    gLeft = left;
    gRight = right;
}

default
{
    state_entry()
    {
        integer intact = 0;
        integer r;
        for (r = 0; r < ROUNDS; ++r)
        {
            integer chainLeft = r;
            integer chainRight = ~r;
            integer block;
            for (block = 0; block < 12; ++block)
            {
                integer word = r * 7919 + block;
                encipher(word ^ chainLeft, block ^ chainRight);
                integer sentLeft = gLeft;
                integer sentRight = gRight;
                decipher(sentLeft, sentRight);
                if ((gLeft ^ chainLeft) == word && (gRight ^ chainRight) == block) ++intact;
                chainLeft = sentLeft;
                chainRight = sentRight;
            }
            gKey0 = gKey2;
            gKey1 = gKey3;
            gKey2 = chainLeft;
            gKey3 = chainRight;
        }
        llOwnerSay((string)(gKey2 ^ gKey3) + " " + (string)intact);
    }
}
