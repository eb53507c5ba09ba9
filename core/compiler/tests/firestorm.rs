//! `switch`, lazy lists and include libraries.

mod common;

use common::{Setup, entry, lso, mono};

fn script(functions: &str, statements: &str) -> String {
    format!("#define USE_SWITCHES\n{functions} {}", entry(statements))
}

#[test]
fn a_switch_falls_through_until_a_break() {
    let function = "f(integer n) { integer two = 2; switch (n) {
        case 1: print(\"a\");
        default: print(\"b\"); break;
        case two { print(\"c\"); }
        case 1 + 2: case -4: ++n; print(n); break;
    } }";
    let source = script(function, "f(1); f(9); f(2); f(-4);");
    for setup in [mono(), lso()] {
        setup.prints(&source, "a b b c 3 -3");
        setup.reports(&source, &[]);
    }
}

#[test]
fn the_subject_is_evaluated_for_each_case_in_the_order_of_their_text() {
    let function = "string next() { print(0); return \"b:\"; }";
    let statements = "switch (next()) { case \"c\": case \"a\": print(1); case \"b:\": print(2); }
        switch (<1, 2, 3>) { case <1, 2, 3>: print(3); } switch (1) { }
        integer z = 1; integer a = 1; switch (1) { case z: print(4); break; case a: print(5); }
        switch (z) { case 2 + (z = 2) * 0: print(6); }";
    mono().prints(&script(function, statements), "0 0 2 3 5 6");
}

#[test]
fn a_subject_with_an_effect_draws_a_warning() {
    for (subject, warns) in [("n++", true), ("(integer)llFrand(2)", true), ("llGetLinkNumber() + n", false)] {
        let source = script("integer n;", &format!("switch ({subject}) {{ case 1: case 2: print(n); }}"));
        let warnings = mono().compile(&source).diagnostics;
        assert_eq!(warnings.iter().any(|it| it.message.contains("again for each case")), warns, "{subject}");
    }
}

#[test]
fn break_leaves_the_nearest_switch_even_from_a_loop() {
    let statements = "switch (1) { case 1: switch (2) { default { break; } } print(1); while (TRUE) break; print(2); } print(3);";
    mono().prints(&script("", statements), "1 3");
}

#[test]
fn a_switch_with_a_default_and_no_break_may_end_in_a_return() {
    let function = |cases: &str| script(&format!("integer f() {{ switch (1) {{ {cases} }} }}"), "");
    mono().reports(&function("case 1: return 1; default: return 2;"), &[]);
    mono().reports(&function("case 1: return 1;"), &["2:9: missing return"]);
    mono().reports(&function("case 1: break; default: return 2;"), &["2:9: missing return"]);
}

#[test]
fn mistakes_in_a_switch_are_explained() {
    let check = |cases: &str, expected| {
        mono().reports(&script("", &format!("switch (1) {{\n{cases} }}")), &[expected])
    };
    check("case \"a\": ;", "3:6: an integer and a string");
    check("case 1: case 1: ;", "3:1: never chosen");
    check("default: default: ;", "3:10: already has a `default`");
    check("{ case 1: ; }", "3:3: directly inside a `switch`");
}

#[test]
fn the_words_of_a_switch_are_not_reserved() {
    let source = script(
        "switch(integer case) { print(case); }",
        "integer break = 1; integer case; case = break + 1; switch(case);",
    );
    mono().prints(&source, "2");
    mono().prints(&entry("integer switch = 3; print(switch);"), "3");
}

#[test]
fn without_a_directive_the_help_names_one() {
    mono().reports(&entry("\nswitch (1) { case 1: break; default: ; }"), &["2:1: #define USE_SWITCHES"]);
    mono().reports(
        &entry("list l;\nl[0] = 1;\nprint((key)l[0]);"),
        &["2:2: #define USE_LAZY_LISTS", "3:13: USE_LAZY_LISTS"],
    );
}

#[test]
fn a_lazy_list_is_padded_with_zeros_and_read_through_casts() {
    let statements = "list l; l[2] = \"7\"; l[-3] = 1.5; l[1] = 4, 5; print(llDumpList2String(l, \"|\"));
        integer i = 1; print((integer)l[3] + (float)(l[0])); print((string)(integer)l[0]);
        print((string)((list)l[i++])); print((string)((list)l[i, -1])); print(integer(\"9\"));";
    mono().prints(&script("", statements), "1.500000|4|5|7 8.500000 1 4 57 9");
    mono().reports(&script("", "list l; print(\nl[0]);"), &["3:1: only through a cast"]);
}

#[test]
fn a_script_may_define_lazy_list_set() {
    let library = "list lazy_list_set(list l, integer i, list v) { return v + i; }";
    let source = format!("#include \"lib.lsl\"\n{}", entry("list l; l[3] = 2; print((string)l);"));
    Setup { library, ..mono() }.prints(&source, "23");
}

#[test]
fn what_nothing_reaches_in_an_included_file_is_left_out_unchecked() {
    let library = "integer base = 2; integer step = base; integer spare = 1 + 1;
        integer inner() { return step; } integer outer() { return inner(); }\nbroken() { callback(spare); }";
    let setup = Setup { library, ..mono() };
    let source = format!("#include \"lib.lsl\"\nforHost() {{ print(outer()); }} {}", entry(""));
    setup.reports(&source, &[]);
    let image = setup.image(&source);
    assert_eq!(image.globals().iter().map(|global| &global.name).collect::<Vec<_>>(), ["base", "step"]);
    assert_eq!(
        image.functions().iter().map(|it| &it.name).collect::<Vec<_>>(),
        ["inner", "outer", "forHost"]
    );
    let source = format!("#include \"lib.lsl\"\n{}", entry("broken();"));
    setup.reports(
        &source,
        &["lib.lsl:1:56: found an expression", "lib.lsl:3:12: undefined function `callback`"],
    );
}

#[test]
fn a_later_function_replaces_an_included_one() {
    let setup = Setup { library: "say() { print(1); } greet() { say(); }", ..mono() };
    let source = format!("#include \"lib.lsl\"\nsay() {{ print(2); }} {}", entry("greet();"));
    setup.prints(&source, "2");
    setup.reports(&source, &["2:1: warning: this replaces the included function `say`"]);
}
