// kind: data
// An instrument reads a tune written as note names, transposes it, and writes it out in the new key.
integer ROUNDS = 58000;

list NAMES = ["C", "C#", "D", "Eb", "E", "F", "F#", "G", "Ab", "A", "Bb", "B"];
string OPENING = "E4:2 G4 A4 B4:3 R | C5 B4 A4:2 F#4:2 D4:2 | G4 Bb4 D5:2 Eb5 D5 C#5:2 | D5:6 R:2 | ";
string CLOSE = "B4 C5 D5:2 G5:2 F#5 E5 | Eb5:2 B4:2 Ab4 A4 B4:2 | C5 A4 F4 F#4 G4:2 Eb4:2 | E4:8";

integer REST = -1;
integer BAR = -2;

// Gives [pitch, beats] for each note, rest and bar line.
list readTune(string text)
{
    list score;
    list words = llParseString2List(text, [" "], []);
    integer count = llGetListLength(words);
    integer i;
    for (i = 0; i < count; ++i)
    {
        string word = llList2String(words, i);
        integer beats = 1;
        integer colon = llSubStringIndex(word, ":");
        if (~colon)
        {
            beats = (integer)llGetSubString(word, colon + 1, -1);
            word = llGetSubString(word, 0, colon - 1);
        }
        if (word == "|") score += [BAR, 0];
        else if (word == "R") score += [REST, beats];
        else
        {
            integer octave = (integer)llGetSubString(word, -1, -1);
            score += [octave * 12 + llListFindList(NAMES, [llGetSubString(word, 0, -2)]), beats];
        }
    }
    return score;
}

string writeTune(list score, integer shift)
{
    list words;
    integer count = llGetListLength(score);
    integer i;
    for (i = 0; i < count; i += 2)
    {
        integer pitch = llList2Integer(score, i);
        integer beats = llList2Integer(score, i + 1);
        string word = "|";
        if (pitch == REST) word = "R";
        else if (pitch != BAR)
        {
            pitch += shift;
            word = llList2String(NAMES, pitch % 12) + (string)(pitch / 12);
        }
        if (beats > 1) word += ":" + (string)beats;
        words += word;
    }
    return llDumpList2String(words, " ");
}

default
{
    state_entry()
    {
        string tune = OPENING + CLOSE;
        integer sum = 0;
        integer offset = 0;
        integer r;
        for (r = 0; r < ROUNDS; ++r)
        {
            list score = readTune(tune);
            integer wanted = r * 7 % 25 - 12;
            tune = writeTune(score, wanted - offset);
            offset = wanted;
            sum = sum * 31 + llStringLength(tune) + llList2Integer(score, r % llGetListLength(score));
        }
        llOwnerSay((string)sum + " " + llGetSubString(tune, 0, 23));
    }
}
