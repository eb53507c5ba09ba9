//! What the optimiser fuses and native code does in line, at the edges where the usual case ends.

mod harness;

use harness::{check_source, compiled, program, run_everywhere};
use lunatik_engine::Tier;
use lunatik_lso::{BodyId, Dialect};

/// Runs in every way and in both dialects, which compares each fused or inline form with the plain routine.
fn agree(source: &str) {
    for dialect in [Dialect::Mono, Dialect::Lso] {
        let (output, fault) = run_everywhere(&compiled(source, dialect));
        assert!(fault.is_none() && output.lines().count() > 10, "{fault:?}");
    }
}

fn ir_of_first_function(source: &str) -> String {
    program(&compiled(source, Dialect::Mono), Tier::Interpreter).ir_listing(&[BodyId(0)])
}

#[test]
fn a_chain_of_tests_becomes_tables_and_keeps_its_order() {
    let cases = [3, 0, 1, 2, 5, 1, 90_000, 90_001, 90_002, 90_004, 90_005, -7, i32::MAX, i32::MIN];
    let arms: String =
        (0..).zip(cases).map(|(arm, case)| format!("if (n == {case:#x}) s += \"{arm}\"; else ")).collect();
    let probes: Vec<i32> =
        cases.iter().flat_map(|case| [-1, 0, 1].map(|step| case.wrapping_add(step))).collect();
    let source = format!(
        r#"string name(integer n, string s) {{ {arms} s = "none"; return s; }}
        default {{ state_entry() {{
            list probes = [{}]; integer i;
            for (; i < llGetListLength(probes); ++i) print(name(llList2Integer(probes, i), "the arm "));
        }} }}"#,
        probes.iter().map(|probe| format!("{probe:#x}")).collect::<Vec<_>>().join(", ")
    );
    let name = |probe| {
        cases.iter().position(|case| case == probe).map_or("none".into(), |arm| format!("the arm {arm}"))
    };
    check_source(&source, &probes.iter().map(name).collect::<Vec<_>>().join("\n"));
    assert!(ir_of_first_function(&source).contains("Switch"));
}

#[test]
fn one_item_is_read_replaced_and_removed_at_any_index() {
    agree(
        r#"list g;
        fill(integer n) { g = llList2List([1, 2.5, "short", "a text that is boxed", (key)"k", <1, 2, 3>, <1, 2, 3, 4>], 0, n); }
        default { state_entry() { integer n; integer i;
            for (n = 0; n < 7; n += 3) for (i = -9; i < 9; ++i) {
                fill(n); list kept = g;
                print(llList2CSV([llList2Integer(g, i), llList2Float(g, i), llList2String(g, i), llList2Key(g, i),
                    llList2Vector(g, i), llList2Rot(g, i), llList2Integer(g, -1), llList2String(g, -4)]));
                g = llListReplaceList(g, [i], i, i); g = llListReplaceList(g, [0.5], i + 1, i + 1);
                g = llListReplaceList(g, [7], -2, -2); g = llListReplaceList(g, [<i, 0, 0>], i, i);
                g = llListReplaceList(g, ["item number " + (string)i], i, i); g = llListReplaceList(g, [i], i, i);
                print(llList2CSV(g)); g = llDeleteSubList(g, i, i); g = llDeleteSubList(g, -1, -1);
                print(llList2CSV(g + kept + llListFindList(kept, ["a text that is boxed"])));
            }
        } }"#,
    );
}

#[test]
fn texts_cross_between_short_and_boxed() {
    agree(
        r#"default { state_entry() {
            list numbers = [0, 9, 10, 99, 100, 999, 1000, 9999, 10000, 9999999, 10000000, -1, 0x80000000];
            integer n; integer i; string s; string wide = "é";
            for (n = 0; n < 13; ++n) {
                integer number = llList2Integer(numbers, n); string line = (string)number;
                print(s + (string)number + "|"); s += llChar(n * 11); wide += (string)n;
                for (i = -2; i < 10; ++i) {
                    line += llGetSubString(s, i, i) + (string)llOrd(s, i) + llGetSubString(wide, i, i) + llGetSubString(s, -1, -1);
                    line += (string)(llGetSubString(s, 0, i) == s) + (string)llSubStringIndex(line, llChar(48 + i));
                }
                print(line);
            }
        } }"#,
    );
}

#[test]
fn a_character_is_found_at_every_place_of_every_length() {
    check_source(
        r##"default { state_entry() { string s; integer length; integer at; integer wrong;
            for (length = 1; length < 270; ++length) {
                // The header before a text holds its length, which must not be taken for a character.
                s += "~"; wrong += llSubStringIndex(s, llChar(length % 125 + 1)) != -1;
                for (at = 0; at < length; at += 1 + length / 100) {
                    string t = llInsertString(s, at, "#") + "#";
                    wrong += llSubStringIndex(t, "#") != at; wrong += llSubStringIndex(t, llChar(35)) != at;
                    wrong += llSubStringIndex("é" + t, "#") != at + 1;
                }
            }
            print(wrong);
        } }"##,
        "0",
    );
}

#[test]
fn every_number_of_four_digits_is_written_right() {
    check_source(
        r#"default { state_entry() { integer i; integer wrong;
            for (; i < 10001; ++i) wrong += (string)i != llList2String([i], 0);
            print(wrong);
        } }"#,
        "0",
    );
}

#[test]
fn whole_numbers_are_found_at_the_edges() {
    agree(
        r#"default { state_entry() { integer i;
            list floats = [0.0, 0.49999997, 0.5, 1.0, 1.5, 8388607.5, 1e9, 2147483520.0, 2147483648.0, (float)"inf", (float)"nan"];
            for (; i < 22; ++i) {
                float x = llList2Float(floats, i / 2) * (1 - i % 2 * 2);
                print(llList2CSV([llFloor(x), llCeil(x), llRound(x)]));
            }
        } }"#,
    );
}

#[test]
fn changing_a_global_list_counts_no_references() {
    let ir = ir_of_first_function(
        "list g; swap(integer i, integer j) {
            integer first = llList2Integer(g, i);
            g = llListReplaceList(g, [llList2Integer(g, j)], i, i); g = llListReplaceList(g, [first], j, j);
        } default { timer() { swap(0, 1); } }",
    );
    assert!(
        ir.matches("SetInteger").count() == 2 && !ir.contains("Retain") && !ir.contains("Release"),
        "{ir}"
    );
}

/// Declares the list `floats`, of those at which a test of bits or a shorter way could go wrong.
const EDGES: &str = r#"list floats = [0.0, 1e-45, 0.49999997, 0.5, 0.50000006, 1.5, 1.5707963, 1.5707964, 3.1415927, 4095.9998,
    4096.0, 16777217.0, 2147483648.0, 3e38, (float)"inf", (float)"nan"];"#;

#[test]
fn floats_are_tested_clamped_and_converted_at_the_edges() {
    let tests = [
        "x > 0.5",
        "x >= 0.5",
        "x < -0.5",
        "x <= -0.5",
        "x > 0.0",
        "x < 0.0",
        "x >= 0.0",
        "0.5 < x",
        "x < 0.5",
        "llFabs(x) > 0.5",
        "llFabs(x) < 0.0",
        "x < -0.5 || x > 1.5",
    ];
    let branches: String = tests.iter().map(|test| format!("if ({test}) print(\"{test}\");")).collect();
    agree(&format!(
        r#"float clamp(float x, float low, float high) {{ if (x > high) return high; if (x < low) return low; return x; }}
        default {{ state_entry() {{ integer i; {EDGES}
            for (; i < 32; ++i) {{
                float x = llList2Float(floats, i / 2); if (i & 1) x = -x;
                {branches}
                print(llList2Json(JSON_ARRAY, [clamp(x, -0.5, 0.5), clamp(x, 0.0, 1.5), clamp(x, 1.5, 0.5),
                    (float)((integer)x) / 64.0, x - llFloor(x), (i * 0x07654321) * 0.125, llSin(x) * 1e9, llCos(x) * 1e9,
                    llVecNorm(<x, 0, x>) * 1e9, llVecMag(<x, 1, 0>) * 1e9, llVecDist(<x, 0, 0>, <0, x, 1>)]));
            }}
        }} }}"#
    ));
}

#[test]
fn integers_are_divided_and_multiplied_by_constants_at_the_edges() {
    let constants = [3, 7, 10, 31, 641, 86_400, 0x3fff_ffff, 0x4000_0001, i32::MAX];
    let numbers =
        [0, 1, 6, 7, 86_399, 86_400, 0x4000_0000, i32::MAX - 1, i32::MAX].map(|it| [it, -it, !it]).concat();
    let source = format!(
        "default {{ state_entry() {{ list numbers = [{}]; integer i;
            for (; i < llGetListLength(numbers); ++i) {{ integer n = llList2Integer(numbers, i); {} }}
        }} }}",
        numbers.iter().map(|number| format!("{number:#x}")).collect::<Vec<_>>().join(", "),
        constants.map(|by| format!("print(llList2CSV([n / {by}, n % {by}, n * {by}]));")).concat()
    );
    let lines = numbers
        .iter()
        .flat_map(|n| constants.map(|by| format!("{}, {}, {}", n / by, n % by, n.wrapping_mul(by))));
    check_source(&source, &lines.collect::<Vec<_>>().join("\n"));
}

#[test]
fn a_sum_is_cut_and_a_character_compared_at_any_index() {
    let source = r#"string cut(string a, string b, integer i, integer j) {
            return llGetSubString(a + b, i, j) + (string)(llGetSubString(b, i, i) == "é") + (string)(llGetSubString(a, j, j) == "t");
        }
        default { state_entry() { list texts = ["", "text", "a text that is boxed", "éé x"]; integer n; integer i;
            for (; n < 16; ++n) for (i = -26; i < 26; i += 3) {
                string a = llList2String(texts, n / 4); string b = llList2String(texts, n % 4);
                print(cut(a, b, i, 5) + cut(a + a, b, 2, i) + cut(a, "<" + (b + a), i, -1) + (a + (b + ">")));
            }
        } }"#;
    agree(source);
    let ir = ir_of_first_function(source);
    assert!(ir.contains("SubStringOfSum") && ir.matches("CodeAt").count() == 2, "{ir}");
}

#[test]
fn a_run_of_pushes_outgrows_its_block_and_leaves_a_shared_list_alone() {
    agree(
        r#"default { state_entry() { list rules; list kept; integer i; string s = "a text that is boxed";
            for (; i < 40; ++i) {
                if (i % 3 == 0) kept = rules;
                s += "+"; rules += [i, s, i * 0.5, (key)s, s, <i, 0, 0>, i, -i];
                print(llList2CSV(llList2List(rules, -9, -1) + llGetListLength(kept) + llGetListEntryType(rules, -5)));
            }
        } }"#,
    );
}

#[test]
fn globals_that_a_loop_holds_are_right_after_each_call_and_stop() {
    agree(
        r#"vector at; integer hits; float speed = 1.5;
        turn(integer depth) { if (depth) turn(depth - 1); speed = -speed; ++hits; }
        default { state_entry() { integer i; integer j;
            for (; i < 12; ++i) {
                for (j = 0; j < 50; ++j) { at.x += speed; if (j % 7 == i) { at.y = at.x; hits += j; } }
                for (j = 0; j < 5; ++j) { at.z += speed; if (j & i) turn(j); at.z += hits; }
                print(llList2CSV([at, hits, speed]));
            }
        } }"#,
    );
}
