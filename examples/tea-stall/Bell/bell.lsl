// Rings when an order is ready.
#include "../messages.lslh"

default {
    link_message(integer sender, integer number, string tea, key customer) {
        if (number == READY) llTriggerSound("ding", 0.5);
    }
}
