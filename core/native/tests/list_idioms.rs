//! The ways of building and changing lists that the optimiser fuses, at the edges where the usual case ends.

mod harness;

use harness::{agree, ir_of_first_function};
use lunatik_engine::{Fuel, Script, Tier};
use lunatik_lso::Dialect;

const MIXED: &str = r#"[1, 2.5, "short", "a text that is boxed", (key)"k", <1, 2, 3>, <1, 2, 3, 4>]"#;

#[test]
fn several_items_replace_any_range() {
    let source = format!(
        r#"list change(list l, integer i, integer j) {{
            l = llListReplaceList(l, [i, "item number " + (string)j], i, j);
            l = llListReplaceList(l, [<i, j, 0>, <j, i, 0, 1>, (key)"k"], j, j + 2);
            return llListReplaceList(l, [<j, 0, 0>], i, j);
        }}
        default {{ state_entry() {{ integer i; integer j; list mixed = {MIXED};
            for (i = -9; i < 9; ++i) for (j = -9; j < 9; j += 1 + (i & 1))
                print(llList2CSV(change(change(mixed, i, j), i, j) + change([], i, j)));
            print(llList2CSV(mixed + change(mixed, 0x7fffffff, 0x80000000) + change(mixed, 0x80000000, 0x7fffffff)));
        }} }}"#
    );
    agree(&source);
    let ir = ir_of_first_function(&source);
    assert!(ir.matches("MakeGap").count() == 3 && !ir.contains("Push"), "{ir}");
}

#[test]
fn a_vector_that_two_lists_share_changes_in_one_only() {
    harness::check_source(
        "default { state_entry() { integer i; list a = [<i, 0, 0>, 1]; list b = a + 2;
            for (; i < 2; ++i) a = llListReplaceList(a, [<1, i, 1>], 0, 0);
            print(llList2CSV(a + b));
        } }",
        "<1.000000, 1.000000, 1.000000>, 1, <0.000000, 0.000000, 0.000000>, 1, 2",
    );
}

#[test]
fn a_part_of_a_list_is_used_without_a_list_of_its_own() {
    let source = format!(
        r#"list use(list l, list other, integer i, integer j) {{
            l += llListFindList(l, llList2List(other, i, i)); l += llList2List(other, i, j);
            return llListReplaceList(l, llList2List(l, i, i), j, j);
        }}
        default {{ state_entry() {{ integer i; integer j; list mixed = {MIXED};
            for (i = -9; i < 9; ++i) for (j = -9; j < 9; j += 1 + (i & 1))
                print(llList2CSV(use(mixed, mixed, i, j) + use([], mixed, i, j) + use(mixed, [], i, j)));
        }} }}"#
    );
    agree(&source);
    let ir = ir_of_first_function(&source);
    assert!(!ir.contains("SubList"), "{ir}");
}

#[test]
fn a_literal_makes_room_once_and_shares_its_constant_vectors() {
    let source = r#"list rules(list to, integer face, string texture) {
            return to + [PRIM_TEXTURE, face, texture, <1, 1, 0>, ZERO_VECTOR, 0.0, <face, 0, 0>, ZERO_ROTATION, face];
        }
        default { state_entry() { list all; integer i;
            for (; i < 16; ++i) { all = rules(all, i, "texture " + (string)i); print(llList2CSV(rules([], i, "") + all)); }
        } }"#;
    agree(source);
    let ir = ir_of_first_function(source);
    assert!(ir.matches("Reserve").count() == 1 && ir.matches("PushVector").count() == 1, "{ir}");
}

#[test]
fn a_text_is_split_at_one_separator_of_any_length() {
    let source = r#"list split(string text, string at) {
            return llParseString2List(text, [at], []) + llParseStringKeepNulls(text, [at], []) + llParseString2List(text, [","], []);
        }
        default { state_entry() { integer i; string text;
            list parts = ["", ",", "a", ", ", "aa", "a long separator", ",,", "é"];
            for (; i < 96; ++i) {
                if (i % 32 == 0) text = "";
                text += llList2String(parts, i * i / 3 % (7 + i / 64));
                print(llDumpList2String(split(text, llList2String(parts, i % 8)) + llParseString2List(text, [(key)","], []), "|"));
            }
        } }"#;
    agree(source);
    let ir = ir_of_first_function(source);
    assert!(ir.matches("SplitAt").count() == 3 && !ir.contains("Push"), "{ir}");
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
fn a_list_is_joined_as_its_items_would_be_added_up() {
    harness::check_source(
        r#"default { state_entry() { integer i; integer wrong; list items; string long = "é";
            for (; i < 150; ++i) {
                if (i % 37 == 0) items = [];
                long += "x"; if (i % 70 == 0) long = "";
                items += llList2List(["", i, -i * (i > 140), "seven77", long, (key)"k", i * 66000 * (i > 100)], i % 7, i % 7);
                string between = llList2String(["|", ", ", "", "1234567", "é"], i % 5); string sum; integer at;
                for (at = 0; at < llGetListLength(items); ++at) sum += between + llList2String(items, at);
                string joined = llDumpList2String(items, between);
                wrong += between + joined != sum || llStringLength(between + joined) != llStringLength(sum);
            }
            print(wrong);
        } }"#,
        "0",
    );
}

/// What `work` leaves in `g`, which starts with 1,000 integers, and the fault if it needs more than so many bytes.
fn within(bytes: u32, work: &str) -> (String, Option<String>) {
    let source = format!(
        "list g; default {{ state_entry() {{ integer i; for (; i < 1000; ++i) g += i; {work} print(llGetListLength(g)); }} }}"
    );
    let program = harness::program(&harness::compiled(&source, Dialect::Mono), Tier::Native);
    let mut world = harness::World::default();
    let fault = world.settle(&mut Script::new(program, "test".into(), bytes), Fuel::SLICE, |_| {});
    (world.output, fault)
}

#[test]
fn a_fused_form_takes_no_more_memory_than_the_plain_one() {
    let constants =
        "vector v = <1, 2, 3>; for (i = 0; i < 1000; i += 2) g = llListReplaceList(g, [v, v], i, i + 1);";
    assert_eq!(within(8200, constants), ("1000\n".into(), None));
    let one_at_a_time = "for (i = 0; i < 1000; ++i) g = llListReplaceList(g, [ZERO_ROTATION], i, i);";
    assert_eq!(within(8200, one_at_a_time), ("1000\n".into(), None));
    assert_eq!(within(9000, "g = llList2List(g, 0, 979) + llList2List(g, 990, -1);"), ("990\n".into(), None));
}
