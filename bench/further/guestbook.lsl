// kind: data
// A gallery's web guestbook decodes posted forms, keeps the latest entries and serves them as a page.
integer ROUNDS = 340000;

list GUESTS = ["Ines Larkspur", "otto_b", "Pia & Sol", "Quentin Vale", "rook"];
list NOTES = ["Lovely prints, thank you!", "I <3 the blue room", "", "Prices are fair & the tea is free",
    "Is no. 12 for sale?", "Back again with friends", "Too dark upstairs :("];
integer KEEP = 6;

list gEntries;

integer gSeed = 2718;

integer pick(integer n)
{
    gSeed = gSeed * 214013 + 2531011;
    return ((gSeed >> 12) & 0xFFFF) % n;
}

string formValue(list fields, string name)
{
    integer i;
    integer count = llGetListLength(fields);
    for (i = 0; i < count; i += 2)
    {
        if (llList2String(fields, i) == name) return llUnescapeURL(llList2String(fields, i + 1));
    }
    return "";
}

string htmlSafe(string text)
{
    text = llReplaceSubString(text, "&", "&amp;", 0);
    return llReplaceSubString(text, "<", "&lt;", 0);
}

string post(string body)
{
    list fields = llParseStringKeepNulls(body, ["&", "="], []);
    string note = formValue(fields, "note");
    if (note == "") return "<p>Please write something.</p>";
    integer stars = (integer)formValue(fields, "stars");
    string row = "<li><b>" + htmlSafe(formValue(fields, "name")) + "</b> "
        + llGetSubString("*****", 0, stars - 1) + " " + htmlSafe(note) + "</li>";
    gEntries = llList2List([row] + gEntries, 0, KEEP - 1);
    return "<h1>Guestbook</h1><ul>" + (string)gEntries + "</ul>";
}

default
{
    state_entry()
    {
        integer sum;
        integer r;
        for (r = 0; r < ROUNDS; ++r)
        {
            string body = "name=" + llEscapeURL(llList2String(GUESTS, pick(5)));
            body += "&stars=" + (string)(1 + pick(5));
            body += "&note=" + llEscapeURL(llList2String(NOTES, pick(7)));
            sum = sum * 31 + llStringLength(body) + llStringLength(post(body));
        }
        llOwnerSay((string)sum + " " + llList2String(gEntries, 0));
    }
}
