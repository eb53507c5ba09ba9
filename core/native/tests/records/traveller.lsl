// Passes through every phase that a record has, with every kind of value.
integer count = 5;
vector place;
string name = "a first value";
key same;
list things;

string describe(list items, integer depth) {
    if (depth) return describe(items + depth, depth - 1) + ".";
    rotation turn = <0, 0, llGetTime(), 1>;
    llSleep(2);
    return llKey2Name(same) + (string)llGetListLength(items) + (string)((integer)turn.s);
}

default {
    state_entry() {
        llSetMemoryLimit(30000);
        llScriptProfiler(1);
        llMinEventDelay(1);
        name += " é";
        same = name;
        things = [-1, 0.25, name, same, <count, 2, 3>, <1, 2, 3, count>];
        things += ["a constant", <4, 5, 6>];
        place.y = 1.5;
        print(describe(things, 2));
        for (count = 0; count < 2; ++count) print((integer)llFrand(100));
    }
    link_message(integer sender, integer number, string text, key id) {
        print(number + llStringLength(text + (string)id));
    }
    changed(integer bits) {
        llSetTimerEvent(10);
        state away;
    }
    state_exit() { print(llGetListLength(things)); }
}

state away {
    timer() { print((integer)llGetTime()); print(1 / (count - 2)); }
}
