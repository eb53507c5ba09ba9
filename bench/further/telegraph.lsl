// kind: data
// A steampunk telegraph keys telegrams into Morse, and the far office reads them back and charges by the word.
integer ROUNDS = 87000;

string ALPHABET = "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789 ";
list MORSE = [".-", "-...", "-.-.", "-..", ".", "..-.", "--.", "....", "..", ".---", "-.-", ".-..", "--",
    "-.", "---", ".--.", "--.-", ".-.", "...", "-", "..-", "...-", ".--", "-..-", "-.--", "--..",
    "-----", ".----", "..---", "...--", "....-", ".....", "-....", "--...", "---..", "----.", "/"];
list TELEGRAMS = ["Airship delayed by fog, wait at mast", "Send coal and brass rivets! Crate",
    "Aunt Jemima arrives Tuesday on coach", "Boiler quite fixed; invoice", "Prize marrow won. Ticket"];

string encode(string text)
{
    text = llToUpper(text);
    string wire = "";
    integer length = llStringLength(text);
    integer i;
    for (i = 0; i < length; ++i)
    {
        integer index = llSubStringIndex(ALPHABET, llGetSubString(text, i, i));
        if (index != -1) wire += llList2String(MORSE, index) + " ";
    }
    return llStringTrim(wire, STRING_TRIM_TAIL);
}

string decode(string wire)
{
    list groups = llParseString2List(wire, [" "], []);
    string text = "";
    integer i;
    for (i = 0; i < llGetListLength(groups); ++i)
    {
        integer index = llListFindList(MORSE, llList2List(groups, i, i));
        text += llGetSubString(ALPHABET, index, index);
    }
    return text;
}

integer charge(string text)
{
    list words = llParseString2List(text, [" "], []);
    integer n = llGetListLength(words);
    integer pence;
    while (n--) pence += 1 + llStringLength(llList2String(words, n)) / 5;
    return pence;
}

default
{
    state_entry()
    {
        integer sum;
        string received;
        integer r;
        for (r = 0; r < ROUNDS; ++r)
        {
            string wire = encode(llList2String(TELEGRAMS, r % 5) + " " + (string)r);
            received = decode(wire);
            sum = sum * 31 + llStringLength(wire) + 256 * charge(received);
        }
        llOwnerSay((string)sum + " " + received);
    }
}
