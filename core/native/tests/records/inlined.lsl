// Saved asleep and over its limit of 4,096 bytes, by a release that did not check the frames of inlined calls.
string text;

integer third(rotation a, rotation b, rotation c) { llSleep(1000); return 3; }
integer second(rotation a, rotation b) { return third(a, b, a) + 20; }

default {
    state_entry() {
        while (llGetFreeMemory() > 20) text += "x";
        print(second(ZERO_ROTATION, ZERO_ROTATION));
    }
}
