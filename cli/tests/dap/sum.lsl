integer total;
vector home = <1, 2, 3>;
integer twice(integer n) {
    integer result = n * 2;
    return result;
}
default {
    state_entry() {
        list items = [1, "two"];
        integer i;
        for (i = 0; i < 4; ++i) {
            total += twice(i);
        }

        llOwnerSay("total " + (string)total);
    }
    touch_start(integer divisor) {
        llOwnerSay((string)(total / divisor));
    }
}
