//! What the optimiser fuses and native code does in line, at the edges where the usual case ends.

mod harness;

use harness::{agree, check_source, ir_of_first_function};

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
                    llVecNorm(<x, 0, x>) * 1e9, llVecMag(<x, 1, 0>) * 1e9, llVecDist(<x, 0, 0>, <0, x, 1>),
                    llAcos(x) * 1e9, llAcos(1 - x * 0.001) * 1e9]));
                rotation turn = llAxisAngle2Rot(<0, -1, 0>, x);
                print(llList2CSV([turn, turn.y * 1e38, turn.y * 1e7, turn.s * 1e7, turn == llAxisAngle2Rot(<0, -1, i * 0>, x)]));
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

#[test]
fn short_parts_prefixes_and_cases_are_right_for_any_text() {
    let source = r#"string probe(string s, string other, integer i) {
            integer is_there = llGetSubString(s, i, i) == other;
            return llList2CSV([llGetSubString(s, i, i + 6), llGetSubString(s, i + 1, i + 2), llGetSubString(s, 0, 3), llGetSubString(s, -7, -2),
                is_there, !llSubStringIndex(s, "@AZ"), !llSubStringIndex(s, "@AZ[`az"), llToUpper(s), llToLower(s)]);
        }
        default { state_entry() { list texts = ["", "@", "@A", "@AZ[`az", "@AZ[`az{ and More", "é", "@AZé"]; integer n; integer i;
            for (; n < 49; ++n) for (i = -9; i < 12; i += 1 + n % 3) print(probe(llList2String(texts, n / 7), llList2String(texts, n % 7), i));
        } }"#;
    agree(source);
    let ir = ir_of_first_function(source);
    assert!(ir.matches("Excerpt").count() == 4 && ir.contains("HasCharacter"), "{ir}");
}

#[test]
fn ranges_of_integers_are_tested_at_their_edges() {
    let numbers = [i32::MIN, i32::MIN + 1, -3, -2, -1, 0, 7, 8, 9, i32::MAX - 1, i32::MAX];
    type Holds = fn(i32) -> bool;
    let tests: [(&str, Holds); 6] = [
        ("n < 0 || n > 7", |n| !(0..=7).contains(&n)),
        ("n >= -2 && n < 9 && n != 0", |n| (-2..9).contains(&n) && n != 0),
        ("n > 8 && n <= 7", |_| false),
        ("n <= 7 || n >= 8", |_| true),
        ("n > 0x80000000 && n < 0x7fffffff", |n| n != i32::MIN && n != i32::MAX),
        ("(n & 32767) % 100 > 66 || (n & 15) / 4 == 2", |n| (n & 32767) % 100 > 66 || (n & 15) / 4 == 2),
    ];
    let branches = tests.map(|(test, _)| format!("if ({test}) print(1); else print(0);")).concat();
    let source = format!(
        "default {{ state_entry() {{ list numbers = [{}]; integer i;
            for (; i < llGetListLength(numbers); ++i) {{ integer n = llList2Integer(numbers, i); {branches} }}
        }} }}",
        numbers.map(|number| format!("{number:#x}")).join(", ")
    );
    let lines = numbers.iter().flat_map(|&n| tests.map(|(_, holds)| i32::from(holds(n)).to_string()));
    check_source(&source, &lines.collect::<Vec<_>>().join("\n"));
}

#[test]
fn axes_and_arcs_are_the_same_to_the_last_bit() {
    agree(
        r#"integer bits(integer sum, vector v) { v *= 1073741824.0; return ((sum * 31 + (integer)v.x) * 31 + (integer)v.y) * 31 + (integer)v.z; }
        default { state_entry() { integer i; integer sum; rotation turn;
            for (; i < 1200; ++i) {
                turn *= llAxisAngle2Rot(<0, 0, 1>, i * 0.37); if (i % 100 > 9) turn *= llAxisAngle2Rot(<1, 0, 0>, i * -0.01);
                turn.s *= 1 + (i % 100 > 80) * 0.00001;
                sum = bits(bits(bits(bits(sum, llRot2Fwd(turn)), llRot2Left(turn)), llRot2Up(turn)), <llAcos(turn.s), 0, 0>);
                if (i % 100 == 99) { print(sum); turn = ZERO_ROTATION; print(llRot2Left(turn)); }
            }
        } }"#,
    );
}
