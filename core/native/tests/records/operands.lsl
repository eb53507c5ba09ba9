// Saved asleep under a limit of 4,096 bytes, by a release that charged nothing for these operands.
integer depth = 400;
integer one = 1;

integer down() {
    if (--depth < 0) { llSleep(1000); return llStringLength((string)depth + " is the bottom"); }
    return ((((((((((down() + one) + one) + one) + one) + one) + one) + one) + one) + one) + one);
}

default { state_entry() { print(down()); } }
