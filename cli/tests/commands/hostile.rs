//! Scripts that try to take more than their share, each beside an innocent one, under caps on memory and time.

use crate::support::Shell;

/// `text(n)` is 2 to the `n` of a letter, and `times(l, n)` is a list doubled `n` times.
const HELPERS: &str = r#"
    string grown(string s, integer n) { while (n--) s += s; return s; }
    string text(integer n) { return grown("a", n); }
    list times(list l, integer n) { while (n--) l += l; return l; }
    integer i;"#;

/// Once the other has done its worst, it needs a timer of the world, and half a megabyte of Lua's memory.
const INNOCENT: &str = r#"default {
    state_entry() { llSetTimerEvent(100000); }
    timer() {
        llSetTimerEvent(0);
        integer n;
        while (n++ < 4000) if (llLinksetDataWrite((string)n, "some value")) return;
        llRequestUsername(llGetOwner());
    }
    dataserver(key request, string name) { llOwnerSay("the innocent has " + name); }
}"#;

const QUOTA: &str = "have used up world.region.object_quota";
const DONE: &str = "the attack is over";

/// Runs each attack in the root of an object of that many prims, and looks for its text in the output.
/// The object holds a copy of itself, whose script runs the attack as well.
fn check(prims: usize, memory: &str, attacks: &[(&str, &str)]) {
    for (attack, wanted) in attacks {
        let shell = Shell::new();
        let script =
            format!(r#"{HELPERS} default {{ state_entry() {{ {attack}; llOwnerSay("{DONE}"); }} }}"#);
        let folders = (1..prims).map(|link| format!("hostile/{link}"));
        for folder in folders.chain(["hostile/child.object".into(), "innocent".into()]) {
            std::fs::create_dir_all(shell.path(&folder)).unwrap();
        }
        shell.write("hostile/main.lsl", &script);
        shell.write("hostile/child.object/main.lsl", &script);
        shell.write("hostile/card.txt", ("a".repeat(1023) + "\n").repeat(64));
        shell.write("innocent/main.lsl", INNOCENT);
        let options = ["run", "--clock=virtual", "--ossl", "--lua-memory=32M", "--lua-time=30s", "--memory"];
        let (_, said) = shell.capped(&[&options[..], &[memory, "hostile", "innocent"]].concat());
        let has = |text: &str| said.contains(text);
        assert!(
            has(wanted)
                && has("the innocent has owner")
                && !has("its memory limit")
                && !has("its time limit"),
            "{attack}\n{said:.2000}"
        );
    }
}

#[test]
fn a_text_that_a_list_holds_many_times_is_worked_on_once() {
    check(
        1,
        "64M",
        &[
            (
                r#"i = llGetListLength(llListSort(times([text(22) + "b", text(22) + "a"], 18), 1, TRUE)); print(i)"#,
                DONE,
            ),
            (r#"string a = text(21); print(llListFindList(times([a + "b" + a], 20), [a + "c" + a]))"#, DONE),
            (
                r#"string a = text(21); print(llListFindListNext(times([a + a], 20), times([a + a], 3), -1))"#,
                DONE,
            ),
            (r#"print(llStringLength(llList2Json(JSON_ARRAY, times([grown(" ", 22)], 19))))"#, DONE),
            (r#"print(llGetListLength(llParseString2List(text(23), [text(22) + "b"], [])))"#, DONE),
            ("print(times([text(22)], 19))", "Stack-Heap Collision"),
            ("llParticleSystem(times([text(22)], 13))", "at most 4 MiB of text"),
        ],
    );
}

#[test]
fn what_the_world_keeps_of_a_call_is_bounded() {
    check(
        1,
        "16M",
        &[
            (r#"string s = text(20); while (i++ < 100) llPlaySound(s, 1)"#, DONE),
            (r#"list l = times([ZERO_VECTOR], 13); while (i++ < 60) llParticleSystem(l)"#, DONE),
            (r#"string s = text(20); while (i++ < 65) llListen(i, s, "", s)"#, DONE),
            (r#"while (i++ < 40) llGiveInventoryList(llGetOwner(), text(20), ["card"])"#, DONE),
            (
                r#"while (i++ < 25) llHTTPRequest("http://lunatik.invalid/", [HTTP_METHOD, "PUT"], text(21))"#,
                QUOTA,
            ),
            (r#"string s = text(16); while (i++ < 1000) osMakeNotecard("c", s)"#, QUOTA),
            (
                r#"while (i++ < 1000) { osMakeNotecard("c", text(16)); llGetInventoryKey("c"); llRemoveInventory("c"); }"#,
                DONE,
            ),
        ],
    );
}

#[test]
fn requests_cannot_take_the_states_timers() {
    check(
        1,
        "64K",
        &[
            ("while (i++ < 200000) llRequestUsername(llGetOwner())", "Throttled"),
            ("while (i++ < 200000) llTransferLindenDollars(NULL_KEY, 1)", QUOTA),
            (r#"while (i++ < 200000) llHTTPRequest("", [HTTP_EXTENDED_ERROR, TRUE], "")"#, QUOTA),
            (
                r#"key k = llRezObjectWithParams("child", []); while (k) { llDerezObject(k, DEREZ_MAKE_TEMP); if (i++ > 110000) k = ""; }"#,
                DONE,
            ),
        ],
    );
}

#[test]
fn multiplying_gains_no_memory() {
    let spread = r#"llSleep(1); while (i++ < 3) { key k = llRezObjectWithParams("child", []); if (k) llGiveInventory(k, "child"); }"#;
    let fill = r#"if (llGetInventoryType("child") > 0) while (i++ < 100) llRezObject("child", llGetPos(), ZERO_VECTOR, ZERO_ROTATION, 0);
        else while (!llLinksetDataWrite((string)(i++), "x"))"#;
    let listen = r#"if (llGetInventoryType("child") > 0) while (i++ < 1000) llRezObject("child", llGetPos(), ZERO_VECTOR, ZERO_ROTATION, 0);
        else while (i++ < 65) llListen(i, text(10), "", text(10))"#;
    let give = r#"while (i++ < 40) llGiveInventoryList(llGetKey(), "", times(["main"], 8))"#;
    let aim = r#"while (i++ < 8) { llTarget(ZERO_VECTOR, i); llRotTarget(ZERO_ROTATION, i); }
        if (llGetScriptName() == "main") for (i = 1; i < 400; ++i) {
            llGiveInventory(llGetKey(), "main"); llSetScriptState("main " + (string)i, TRUE);
        }"#;
    check(1, "64K", &[(aim, DONE)]);
    check(1, "64K", &[(spread, QUOTA), (fill, QUOTA), (listen, QUOTA), (give, QUOTA)]);
}

#[test]
fn one_call_copies_a_bounded_amount_of_scripts() {
    let padding = format!(r#"print("{}");"#, "a".repeat(40_000));
    let give = r#"llGiveInventoryList(llGetOwner(), "", times(["main"], 8))"#;
    check(1, "1M", &[(&format!("if (i) {padding} {give}"), "the most at once is 8 MiB of scripts")]);
}

#[test]
fn one_call_to_the_world_does_bounded_work() {
    check(
        256,
        "16M",
        &[
            (
                "llSetLinkPrimitiveParamsFast(LINK_SET, times([PRIM_GLOW, ALL_SIDES, 0.5], 12))",
                "at most 30000 prims",
            ),
            ("llGetPrimitiveParams(times([PRIM_TEXTURE, ALL_SIDES], 13))", "at most 32768 values"),
            ("llGetPrimitiveParams(times([PRIM_TYPE], 13))", "at most 32768 values"),
            ("llSetLinkPrimitiveParamsFast(2, times([PRIM_POS_LOCAL, <1, 0, 0>], 12))", "rule #2001"),
            ("llSetLinkGLTFOverrides(LINK_SET, ALL_SIDES, times([OVERRIDE_GLTF_BASE_ALPHA, 0.5], 13))", DONE),
            (r#"llFindNotecardTextSync("card", "(?:a?){200}b|a", 0, 0, [])"#, "the search took too long"),
            (
                r#"llLinksetDataWrite(text(15), "x"); llLinksetDataCountFound("a{300}b")"#,
                "too large for a text",
            ),
            (
                r#"llOwnerSay("found " + (string)llFindNotecardTextSync("card", "a+$", 63, 0, []))"#,
                "found 6301023",
            ),
            (
                r#"osRegexIsMatch(text(21), "(?:a?){200}b")"#,
                "the pattern is too large for a text of 2097152 bytes",
            ),
            (r#"osReplaceString(text(16), "a+", grown("$0", 15), -1, 0)"#, "would pass 1 MiB"),
        ],
    );
}

#[test]
fn endless_recursion_ends_in_a_fault_under_the_largest_memory_limit() {
    let shell = Shell::new();
    shell.write("a.lsl", "dive() { dive(); } default { state_entry() { dive(); } }");
    let (is_well, said) = shell.capped(&["run", "--memory=1G", "a.lsl"]);
    assert!(!is_well && said.contains("Stack-Heap Collision"), "{said:.500}");
}

#[test]
fn a_loop_of_costly_builtins_gets_no_more_fuel_than_a_plain_one() {
    let shell = Shell::new();
    // A sort is 67 slices, and the count is some hundreds.
    let sorts = "list l = times([1, 0.5], 11); while (i++ < 100) l = llListSort(l, 1, FALSE); print(l != [])";
    let counts = r#"while (i++ < 1000000); print("counted")"#;
    for (name, work) in [("a.lsl", sorts), ("b.lsl", counts)] {
        shell.write(name, format!("{HELPERS} default {{ state_entry() {{ {work}; }} }}"));
    }
    assert_eq!(shell.capped(&["run", "a.lsl", "b.lsl"]), (true, "counted\n4096\n".into()));
}
