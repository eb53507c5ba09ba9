// Reads the notecard "Teas", offers its teas to whoever touches the stall, and passes orders to the kettle.
#include "messages.lslh"

string CARD = "Teas";
float PATIENCE = 30;

list teas;
list seconds;

key query;
integer line;

key customer;
integer listener;

// A dialog fills its rows from the bottom, so this turns them over to read from the top.
list in_reading_order(list buttons) {
    list ordered;
    while (llGetListLength(buttons) > 3) {
        ordered += llList2List(buttons, -3, -1);
        buttons = llDeleteSubList(buttons, -3, -1);
    }
    return ordered + buttons;
}

add_tea(string text) {
    text = llStringTrim(text, STRING_TRIM);
    if (text == "" || llGetSubString(text, 0, 0) == "#") return;
    list parts = llParseString2List(text, ["="], []);
    integer time = (integer)llStringTrim(llList2String(parts, 1), STRING_TRIM);
    if (time <= 0) {
        llOwnerSay("Line " + (string)line + " of " + CARD + " should be NAME = SECONDS.");
    } else if (llGetListLength(teas) == 12) {
        llOwnerSay("Line " + (string)line + " of " + CARD + " does not fit on the menu.");
    } else {
        teas += llStringTrim(llList2String(parts, 0), STRING_TRIM);
        seconds += time;
    }
}

close_menu() {
    llListenRemove(listener);
    llSetTimerEvent(0);
}

default {
    state_entry() {
        query = llGetNotecardLine(CARD, line++);
    }

    dataserver(key id, string text) {
        if (id != query) return;
        if (text == EOF) state open;
        add_tea(text);
        query = llGetNotecardLine(CARD, line++);
    }

    changed(integer what) {
        if (what & CHANGED_INVENTORY) llResetScript();
    }
}

state open {
    state_entry() {
        llOwnerSay("Open, with " + (string)llGetListLength(teas) + " teas.");
    }

    touch_start(integer count) {
        close_menu();
        customer = llDetectedKey(0);
        integer channel = -1000 - (integer)llFrand(1000000);
        listener = llListen(channel, "", customer, "");
        llSetTimerEvent(PATIENCE);
        llDialog(customer, "What will you have?", in_reading_order(teas), channel);
    }

    listen(integer channel, string name, key id, string tea) {
        integer index = llListFindList(teas, [tea]);
        if (index < 0) return;
        close_menu();
        llMessageLinked(LINK_THIS, ORDER, llList2CSV([tea, llList2Integer(seconds, index)]), id);
    }

    timer() {
        close_menu();
        llRegionSayTo(customer, 0, "Touch again when you have chosen.");
    }

    changed(integer what) {
        if (what & CHANGED_INVENTORY) llResetScript();
    }
}
