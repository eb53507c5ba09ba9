// kind: data
// A sofa's texture changer reads which faces are which material from its prims' descriptions, and batches
// the changes into lists of primitive parameters. A checksum stands in for the call that would apply them.
integer ROUNDS = 140000;

list DESCRIPTIONS = [
    "wood:0,1,2~metal:3", "fabric:0,1~trim:2", "fabric:0,1~trim:2", "(No Description)",
    "wood:0,2,4,5", "metal:0", "cushion:1,2~trim:0,3", "shadow:0",
    "cushion:1,2~trim:0,3", "glass:0,1~metal:2,3~wood:4", "", "fabric:3~wood:0,1"
];

// [material, texture, tint, glow]
list MATERIALS = [
    "wood", "oak_planks", <1.0, 0.875, 0.75>, 0.0,
    "metal", "brushed_brass", <1.0, 0.75, 0.25>, 0.125,
    "fabric", "linen_weave", <0.5, 0.625, 0.75>, 0.0,
    "cushion", "velvet", <0.75, 0.125, 0.25>, 0.0,
    "trim", "gold_braid", <1.0, 1.0, 0.5>, 0.0,
    "glass", "frosted", <0.875, 1.0, 1.0>, 0.25
];

integer gSum;
integer gBatches;

apply(list rules)
{
    integer length = llGetListLength(rules);
    integer i = 0;
    while (i < length)
    {
        integer rule = llList2Integer(rules, i);
        gSum = gSum * 31 + rule + llList2Integer(rules, i + 1);
        if (rule == PRIM_TEXTURE)
        {
            gSum += llStringLength(llList2String(rules, i + 2));
            i += 6;
        }
        else if (rule == PRIM_COLOR)
        {
            vector tint = llList2Vector(rules, i + 2);
            gSum += (integer)((tint.x + tint.y + tint.z) * 64.0);
            i += 4;
        }
        else if (rule == PRIM_GLOW)
        {
            gSum += (integer)(llList2Float(rules, i + 2) * 64.0);
            i += 3;
        }
        else i += 2;
    }
    ++gBatches;
}

list faceRules(integer at, list faces, float shade)
{
    string texture = llList2String(MATERIALS, at + 1);
    vector tint = llList2Vector(MATERIALS, at + 2) * shade;
    float glow = llList2Float(MATERIALS, at + 3);
    list rules;
    integer i;
    for (i = 0; i < llGetListLength(faces); ++i)
    {
        integer face = (integer)llList2String(faces, i);
        rules += [PRIM_TEXTURE, face, texture, <1.0, 1.0, 0.0>, ZERO_VECTOR, 0.0, PRIM_COLOR, face, tint, 1.0];
        if (glow > 0.0) rules += [PRIM_GLOW, face, glow];
    }
    return rules;
}

// Changes the materials whose bits are set in chosen.
change(integer chosen, float shade)
{
    list rules;
    integer link;
    for (link = 1; link <= llGetListLength(DESCRIPTIONS); ++link)
    {
        list tags = llParseString2List(llList2String(DESCRIPTIONS, link - 1), ["~"], []);
        integer i;
        for (i = 0; i < llGetListLength(tags); ++i)
        {
            list tag = llParseString2List(llList2String(tags, i), [":"], []);
            integer at = llListFindList(MATERIALS, [llList2String(tag, 0)]);
            if (~at)
            {
                if (chosen & (1 << (at / 4)))
                    rules += [PRIM_LINK_TARGET, link] + faceRules(at, llCSV2List(llList2String(tag, 1)), shade);
            }
        }
        if (llGetListLength(rules) > 60)
        {
            apply(rules);
            rules = [];
        }
    }
    if (rules != []) apply(rules);
}

default
{
    state_entry()
    {
        integer r;
        for (r = 0; r < ROUNDS; ++r) change(1 + r * 11 % 63, (4 + r % 5) / 8.0);
        llOwnerSay((string)gSum + " " + (string)gBatches);
    }
}
