// kind: data
// A roleplay titler fills the wearer's templates with name, mood, purse and an energy bar.
integer ROUNDS = 360000;

list TEMPLATES = ["%name%//%mood%//%bar%", "~ %name% the %mood% ~//Purse: %coins% crowns",
    "(( out of character ))//%name%", "%name% is %mood%//Energy %bar%//%coins% crowns, says %name%"];
list NAMES = ["Wren Resident", "Tobias Underhill", "marrowbone Resident"];
list MOODS = ["exhausted", "weary", "content", "merry", "unstoppable"];

integer energy = 60;
integer coins;

integer gSeed = 2718;

integer pick(integer n)
{
    gSeed = gSeed * 214013 + 2531011;
    return ((gSeed >> 12) & 0xFFFF) % n;
}

string swap(string text, string token, string value)
{
    return llDumpList2String(llParseStringKeepNulls(text, [token], []), value);
}

string short_name(string name)
{
    integer at = llSubStringIndex(name, " Resident");
    if (~at) return llGetSubString(name, 0, at - 1);
    return name;
}

string energy_bar()
{
    string bar;
    integer i;
    for (i = 0; i < 10; i++)
    {
        if (i * 10 < energy) bar += "█";
        else bar += "░";
    }
    return bar + " " + (string)energy;
}

string render(string text, string wearer)
{
    text = swap(text, "%name%", short_name(wearer));
    text = swap(text, "%mood%", llList2String(MOODS, energy / 21));
    text = swap(text, "%coins%", (string)coins);
    if (~llSubStringIndex(text, "%bar%")) text = swap(text, "%bar%", energy_bar());
    return swap(text, "//", "\n");
}

default
{
    state_entry()
    {
        integer sum;
        integer r;
        for (r = 0; r < ROUNDS; r++)
        {
            energy += pick(21) - 10;
            if (energy < 0) energy = 0;
            else if (energy > 100) energy = 100;
            coins = (coins + pick(40)) % 5000;
            string title = render(llList2String(TEMPLATES, r % 4), llList2String(NAMES, r % 3));
            sum = sum * 31 + llStringLength(title);
        }
        llOwnerSay((string)sum + " " + energy_bar());
    }
}
