// Rests in nested calls, with every type among its globals, locals, operands and queued events.
list kept = [1, 2.5, "a text on the heap", <1, 2, 3>, <0, 0, 0, 1>];
key owner = "c3a1f0d2-5b7e-4c19-8e44-0a9b6d2f7e31";

string rest(list held, vector place, integer depth) {
    rotation turn = <0, 0, depth, 1>;
    if (depth) return (string)held + rest(held + owner, place * turn, depth - 1);
    llSleep(0.0001);
    return (string)place;
}

default {
    state_entry() { llSetTimerEvent(0.0002); kept += kept + rest(kept, <1, 0, 0>, 2); }
    touch_start(integer count) { print(100 / count); }
    listen(integer channel, string name, key id, string text) { kept += text; }
    timer() { state other; }
}

state other {
    state_entry() { llSay(0, llList2CSV(kept)); }
}
