//! Rules of the language that the recorded cases leave out, and what a mono image says about its source.

mod common;

use common::{entry, lso, mono};
use lunatik_compiler::{is_reserved, parse_signature};
use lunatik_lso::{BodyId, Type, Value};

#[test]
fn numbers_are_read_as_the_original_reads_them() {
    let source = "print(010); print(4294967295); print(4294967296); print(0x1FFFFFFFF); print(2147483648);
        print(1.f); print(1.5e1F); print(1e+2);";
    mono().prints(&entry(source), "10 -1 -1 -1 -2147483648 1.000000 15.000000 100.000000");
    mono().reports(&entry("print(1e3f);"), &["1:36: found `f`"]);
}

#[test]
fn a_quote_that_starts_no_string_is_skipped() {
    mono().prints(&entry("print(\" 1 \\\n + 2);"), "3");
    mono().prints(&(entry("print(1);") + " /* to the end"), "1");
}

#[test]
fn no_break_spaces_separate_tokens_and_stay_in_strings() {
    let source = entry("string\u{a0}s\u{feff}=\u{a0}\"a\u{a0}“b”\"; print(s); // “fine”\n");
    mono().reports(&source, &[]);
    mono().prints(&source, "a\u{a0}“b”");
}

#[test]
fn a_greater_than_sign_in_a_vector_compares_only_before_an_operand() {
    let source =
        "integer a = 2; print(<1, 1, a > 1>); print(<1, 1, a> - <1, 1, 1>); print(<0, 0, a == 2 > -1, 5>);";
    let expected = "< 1.000000, 1.000000, 1.000000 > < 0.000000, 0.000000, 1.000000 > \
        < 0.000000, 0.000000, 0.000000, 5.000000 >";
    mono().prints(&entry(source), expected);
}

#[test]
fn names_are_looked_up_by_kind() {
    let source = "integer f() { return late; } integer late = 4; integer on_death = 1;
        default { state_entry() { integer f = f(); integer llAbs = llAbs(-2); integer next;
            print(f + llAbs + on_death + next); state next; } }
        state next { state_entry() { print(0); } on_death() { } }";
    mono().prints(source, "7 0");
    lso().prints(source, "7 0");
}

#[test]
fn state_in_a_function_is_allowed_where_the_original_does_not_look() {
    let function = |body: &str| format!("f() {{ {body} }} {}", entry("f();"));
    for body in
        ["while (0) state default;", "if (0) ; else if (0) state default;", "return; { state default; }"]
    {
        assert!(mono().compile(&function(body)).image.is_some(), "{body}");
    }
    for body in ["if (0) state default; else ;", "return; ; state default;", "return f();"] {
        assert!(mono().compile(&function(body)).image.is_none(), "{body}");
    }
}

#[test]
fn the_dialects_differ_on_a_global_set_from_a_float() {
    let source = format!(
        "float f = 1065353216; float g = f; vector v = <g, 0, 0>; {}",
        entry("print(g); print(v.x);")
    );
    lso().prints(&source, "1.000000 1065353216.000000");
    mono().prints(&source, "1065353216.000000 1065353216.000000");
}

#[test]
fn integer_times_float_stores_an_integer_and_has_a_float_s_type() {
    mono().prints(&entry("integer i = 7; print(i *= 0.5); print(i);"), "3.000000 3");
}

#[test]
fn a_fault_shows_the_line_of_the_operator_and_of_each_call() {
    let source = "integer f(integer z) {\nreturn 1\n+ 2\n/ z\n+ 3; }\ndefault { state_entry() { print(1 +\nf(\n0\n)); } }";
    let fault = mono().output(source);
    assert!(fault.contains("test.lsl:4") && fault.contains("test.lsl:7"), "{fault}");
}

#[test]
fn a_mono_image_has_the_names_and_scopes_of_variables() {
    let image = mono().image(&format!("key g; f(vector v) {{\n{{ string s; }}\nlist l; }} {}", entry("")));
    assert_eq!((image.globals()[0].name.as_str(), &image.globals()[0].value), ("g", &Value::Key("".into())));
    assert_eq!(image.functions()[0].name, "f");
    let debug = image.debug(BodyId(0)).unwrap();
    let locals: Vec<_> =
        debug.locals.iter().map(|local| (local.name.as_str(), local.ty, local.position)).collect();
    assert_eq!(locals, [("v", Type::Vector, 0), ("s", Type::String, 12), ("l", Type::List, 16)]);
    let third_line = debug.lines.iter().find(|line| line.line == 3 && line.is_statement).unwrap().offset;
    let visible = debug.locals.iter().filter(|local| local.scope.contains(&third_line));
    assert_eq!(visible.map(|local| &local.name).collect::<Vec<_>>(), ["v"]);
}

fn with_glue(mut setup: common::Setup) -> common::Setup {
    let declarations = &mut setup.declarations;
    declarations.builtins.insert("log".into(), parse_signature("log(float level, ...)").unwrap());
    declarations.events.insert("packet".into(), parse_signature("packet(string)").unwrap().signature);
    declarations.constants.insert("CPUS".into(), 8.into());
    declarations.constants.insert("PAIR".into(), Value::List([1.into(), Value::Key("k".into())].into()));
    setup
}

#[test]
fn a_variadic_builtin_is_imported_once_for_each_list_of_types() {
    let source = "default { packet(string s) { } state_entry() { log(1); log(2, 3); log(4.0); } }";
    with_glue(mono()).prints(source, "0[Float(1.0)] 1[Float(2.0), Integer(3)] 0[Float(4.0)]");
    assert_eq!(with_glue(mono()).image(source).declared_events()[0].name, "packet");
    with_glue(mono()).reports(&entry("log();"), &["1:27: `log` takes at least 1 argument, found 0"]);
}

#[test]
fn glue_s_constants_are_literals_in_both_dialects() {
    let source = format!(
        "integer g = -CPUS; {}",
        entry("print(g); print((float)-CPUS); print(llGetListEntryType(PAIR, 1));")
    );
    with_glue(mono()).prints(&source, "-8 -8.000000 4");
    with_glue(lso()).prints(&source, "-8 -8.000000 4");
    with_glue(mono()).reports(&entry("CPUS = 1;"), &["1:27: is a constant"]);
}

#[test]
fn a_host_may_replace_the_signatures_and_constants_of_lsl() {
    let mut setup = mono();
    for signature in ["llAbs(string text)", "float llFabs(float)"] {
        let declared = parse_signature(signature).unwrap();
        setup.declarations.builtins.insert(declared.signature.name.clone(), declared);
    }
    setup.declarations.constants.insert("PI".into(), 3.into());
    let source = entry(r#"llAbs("a"); print(llFabs(-PI)); print(PI / 2);"#);
    setup.prints(&source, r#"0[String("a")] 3.000000 1"#);
    assert_eq!(setup.image(&source).imports().len(), 1);
}

#[test]
fn a_script_s_own_names_hide_glue_s() {
    let source =
        format!("integer CPUS = 2; log(integer packet) {{ print(packet); }} {}", entry("log(CPUS);"));
    with_glue(mono()).prints(&source, "2");
}

#[test]
fn the_lso_dialect_refuses_glue_s_builtins_and_events() {
    let source = "default {\npacket(string s) {\nlog(1); } }";
    with_glue(lso()).reports(source, &["2:1: the lso dialect cannot use", "3:1: no trailer"]);
}

#[test]
fn signatures_are_read_or_explained() {
    for text in ["float load(integer cpu)", "log(string format, ...)", "f(...)", "list f()", "f(key, list)"] {
        assert_eq!(parse_signature(text).unwrap().to_string(), text);
    }
    for (text, cause) in [
        ("load", "`(`"),
        ("f(int a)", "expected a type, found \"int\""),
        ("f(..., key k)", "must come last"),
        ("f(key k,)", "expected a parameter"),
        ("1f()", "expected a name"),
        ("float ()", "expected a name"),
    ] {
        assert!(parse_signature(text).unwrap_err().contains(cause), "{text}");
    }
    assert!(["if", "quaternion", "llSay", "PI", "timer", "on_death"].into_iter().all(is_reserved));
    assert!(!is_reserved("switch"));
}
