// kind: data
// A rental box speaks its tenant's language: it looks a phrase up, falling back to English, and fills in the blanks.
integer ROUNDS = 600000;

list PHRASES = [
    "en.welcome", "Welcome to {place}, {name}! You are guest number {count}.",
    "en.due", "{name}, your rent for {place} runs out in {count} {day/days}.",
    "en.prims", "{place} is {count} {prim/prims} over its allowance.",
    "en.paid", "Thank you, {name}. L$ {count} received for {place}.",
    "en.locked", "Sorry, {name}: the door is locked.",
    "de.welcome", "Willkommen in {place}, {name}! Du bist Gast Nummer {count}.",
    "de.due", "{name}, deine Miete endet in {count} {Tag/Tagen}.",
    "de.paid", "Danke, {name}. L$ {count} erhalten.",
    "it.welcome", "Benvenuto a {place}, {name}! Sei il visitatore numero {count}.",
    "it.due", "{name}, il tuo affitto per {place} scade tra {count} {giorno/giorni}.",
    "it.locked", "Spiacente, {name}: la porta non si apre."
];
list TOPICS = ["welcome", "due", "prims", "paid", "locked"];
list LOCALES = ["en-us", "en-gb", "de", "de-at", "it", "ja"];
list TENANTS = ["Ada Resident", "Bram Oakleaf", "Cleo Resident", "Dorian Voss", "Elke Sandalwood"];
list PLACES = ["Gull Cottage", "The Boathouse", "Skybox 12", "Lantern Row"];

integer gSeed = 29;

integer roll(integer n)
{
    gSeed = gSeed * 69069 + 1;
    return ((gSeed >> 16) & 32767) % n;
}

string pick(list choices)
{
    return llList2String(choices, roll(llGetListLength(choices)));
}

string phrase(string locale, string topic)
{
    integer at = llListFindList(PHRASES, [llGetSubString(locale, 0, 1) + "." + topic]);
    if (at < 0) at = llListFindList(PHRASES, ["en." + topic]);
    return llList2String(PHRASES, at + 1);
}

string shortName(string name)
{
    integer at = llSubStringIndex(name, " Resident");
    if (~at) return llGetSubString(name, 0, at - 1);
    return name;
}

// A blank is {name}, {place}, {count} or {singular/plural}.
string fill(string text, string name, string place, integer count)
{
    list parts = llParseStringKeepNulls(text, ["{", "}"], []);
    integer length = llGetListLength(parts);
    string message = llList2String(parts, 0);
    integer i;
    for (i = 1; i < length; i += 2)
    {
        string blank = llList2String(parts, i);
        if (blank == "name") message += shortName(name);
        else if (blank == "place") message += place;
        else if (blank == "count") message += (string)count;
        else message += llList2String(llParseString2List(blank, ["/"], []), count != 1);
        message += llList2String(parts, i + 1);
    }
    return message;
}

default
{
    state_entry()
    {
        integer sum = 0;
        string message;
        integer r;
        for (r = 0; r < ROUNDS; ++r)
        {
            string locale = pick(LOCALES);
            string topic = pick(TOPICS);
            string tenant = pick(TENANTS);
            string place = pick(PLACES);
            integer count = 1 + roll(3);
            if (topic == "paid" || topic == "welcome") count += roll(2000);
            message = fill(phrase(locale, topic), tenant, place, count);
            integer length = llStringLength(message);
            sum = sum * 31 + length + llOrd(message, r % length);
        }
        llOwnerSay((string)sum + " " + message);
    }
}
