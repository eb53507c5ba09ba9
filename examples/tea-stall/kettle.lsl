// Brews one order at a time.
#include "messages.lslh"

string tea;
key customer;
integer served;

default {
    link_message(integer sender, integer number, string text, key id) {
        if (number != ORDER) return;
        if (tea != "") {
            llRegionSayTo(id, 0, "The kettle is busy.");
            return;
        }
        list order = llCSV2List(text);
        tea = llList2String(order, 0);
        customer = id;
        llSay(0, "Brewing " + tea + ".");
        llSetTimerEvent((float)llList2String(order, 1));
    }

    timer() {
        llSetTimerEvent(0);
        llSay(0, tea + " for " + llKey2Name(customer) + "!");
        llGiveInventory(customer, "Thank you");
        llMessageLinked(LINK_ALL_CHILDREN, READY, tea, customer);
        tea = "";
        ++served;
    }
}
