#include "macros.lslh"
#define USE_SWITCHES
#define USE_LAZY_LISTS
#if defined(TWICE) && (LEVEL << 1) / 2 >= 1 ? 'a' : 0
#pragma once
#elif !LEVEL
#error too low
#else
#warning __FILE__
#endif
default {
    state_entry() {
        list l;
        l[0] = TWICE(JOIN(1, 2));
        switch (__LINE__) { case 1: SAY("a", QUOTE(b "c")); break; default: helper((integer)l[0]); }
    }
}
