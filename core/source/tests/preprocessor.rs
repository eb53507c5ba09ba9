//! What the preprocessor makes of a script, and what it refuses.

mod harness;

use harness::{check, check_files, outcome, prepared};

#[test]
fn a_script_without_a_directive_is_untouched() {
    for source in [
        "# not one\n#defined x\n x #define y\n## define\n#",
        "/*\n#define A 1\n*/ integer(__LINE__) // \\",
        "string s = \"two\n#include <lines>\";",
        "#define A 1\nA //fspreprocessor off\n",
    ] {
        let expanded = prepared(&[("main", source)], &[]).1.unwrap();
        assert_eq!((&*expanded.text, expanded.has_directives), (source, false));
    }
}

#[test]
fn tokens_are_those_of_lsl() {
    check("#define A 1\n\"A\n#undef A\n\" A 'A' it's A # A", "\"A #undef A \" 1 ' 1 ' it's 1 # 1");
    check("#define L 1\n#define e 2\nL\"x\" L 1e+5 0xe+e 1.e", "L\"x\" 1 1e+5 0xe+ 2 1.e");
    check("#define URL \"http://a/*\" // b\n#define B /* \n */ 2\nURL B", "\"http://a/*\" 2");
    check("\u{a0}#\u{a0}define\u{a0}A\u{a0}1\u{a0}\nA\u{a0}A", "1 1");
    check("#define N -1\n#define E\n-N -E- /E/", "- - 1 - - / /");
    check("#pragma other\nf(\"open);", "main:2:3: error: this string has no closing `\"`");
}

#[test]
fn a_macro_may_have_a_dollar_in_its_name() {
    check("#define event$TOUCH 7\n#define event 1\nevent$TOUCH event", "7 1");
}

#[test]
fn a_backslash_joins_lines() {
    check("#def\\\nine A 1 \\\n 2 \\ \t\n 3\nA na\\\nme \"a\\\nb\" +\\\n+", "1 2 3 name \"ab\" ++");
    check("#pragma x\n// art \\\n// more \\\n\nkept", "kept");
    let warning = "main:2:6: warning: this backslash makes the next line part of the comment";
    check("#pragma x\n// a \\\nlost\nkept", &format!("{warning}\nkept"));
}

#[test]
fn arguments_are_divided_by_commas_outside_round_brackets() {
    check("#define F(a, b) b a\nF((1,2), x\ny) F(,) F + F\n(1,2)", "x y ( 1 , 2 ) F + 2 1");
    check("#define F() 1\n#define G (x)\nF() F( ) G", "1 1 ( x )");
    check("#define F(v) v\nF(<1,2,3>)", "main:2:1: error: macro `F` takes 1 argument, but is given 3");
    check(
        "#define F(a,b,...)\nF(1)",
        "main:2:1: error: macro `F` takes at least 2 arguments, but is given 1",
    );
    check("#define F(v) v\nF(1\n2", "main:2:1: error: the arguments of macro `F` have no `)`");
    check(
        "#define F(v) [v]\nF(\n#if F(0) + 0\n#endif\n)",
        "main:3:1: error: expected an integer in this condition, found `[`",
    );
    check("#define F(v) v\nF(\n#if F(0)\na\n#else\nb\n#endif\n)", "b");
}

#[test]
fn variadic_macros_take_the_rest() {
    check(
        "#define F(a, ...) a: __VA_ARGS__ #__VA_ARGS__\nF(1, <2,3>) F(1)",
        "1 : < 2 , 3 > \"<2,3>\" 1 : \"\"",
    );
    check("#define F(a, rest...) f(a, ## rest)\nF(1) F(1, 2, 3)", "f ( 1 ) f ( 1 , 2 , 3 )");
}

#[test]
fn operands_of_quoting_and_pasting_are_not_expanded() {
    let macros = "#define A 1\n#define Q(x) #x\n#define XQ(x) Q(x)\n#define P(a, b) a ## b\n#define AA 2\n";
    let check = |uses: &str, expected| check(&format!("{macros}{uses}"), expected);
    check("Q(A) XQ(A) XQ( - A/**/+A ) Q()", r#""A" "1" "- 1 +1" """#);
    check(r#"Q("a\n" \ b)"#, r#""\"a\\n\" \\ b""#);
    check("P(A, A) P(A,) P(,A) P(,) P(x y, z w) P(1, .5) P(<, <)", "2 1 1 x yz w 1.5 <<");
    check("P(v, .x) P(/, /) P(/, *) end", "v . x / / / * end");
    check("#define T(a, b, c) x a ## b ## c\nT(,,3) T(1,,3) T(,,)", "x 3 x 13 x");
}

#[test]
fn rescanning_never_expands_a_macro_inside_itself() {
    check("#define a a b\n#define b a\na b", "a a a b");
    check("#define say(x) say(\"> \" + x)\nsay(say(1))", "say ( \"> \" + say ( \"> \" + 1 ) )");
    check("#define id(x) x\n#define me id(me\nme) id(id)(1)", "me id (1)");
    check("#define alias twice\n#define twice(x) x x\nalias(alias)(1)", "twice twice (1)");
    check("#define p(x) x q\n#define q(x) x p\np(1)(2)(3)", "1 2 3 q");
    check(
        "#define N\n#define later(f) f N\n#define g() 1\n#define id(x) x\nlater(g)() id(later(g)())",
        "g () 1",
    );
}

#[test]
fn malformed_definitions_are_all_reported() {
    check(
        "#define\n#define 1\n#define A(\n#define B(a,)\n#define C(a,a)\n#define D(a) #b\n#define E ## a\n\
         #define F a ##\n#define G(..., a)\n#define H(string s)\n#line x",
        "main:1:1: error: expected a macro's name, found the end of the line
main:2:9: error: expected a macro's name, found `1`
main:3:10: error: this list of parameters has no `)`
main:4:13: error: expected a parameter's name, found `)`
main:5:13: error: this macro already has a parameter `a`
main:6:14: error: `#` must be followed by one of the macro's parameters
main:7:11: error: `##` cannot start a macro
main:8:13: error: `##` cannot end a macro
main:9:14: error: expected `)`, found `,`
main:10:18: error: expected `,` or `)`, found `s`
main:11:1: error: `#line` takes a line number, and then perhaps a file's name in quotes",
    );
}

#[test]
fn a_macro_can_be_undefined_and_defined_again() {
    check("#define A 1\n#define A  1\nA\n#undef A\nA\n#define A 2\nA", "1 A 2");
    check("#define A 1\n#define A 2\nA", "main:2:9: warning: macro `A` is defined again, differently\n2");
}

#[test]
fn conditions_choose_one_arm() {
    check("#if 0\na\n#elif 1\nb\n#elif 1/0\nc\n#else\nd\n#endif text", "b");
    check("#ifdef A\n#if (\n#error no\n#else\nit's\n#endif\n#include <x>\n#else\nb\n#endif", "b");
    check("#define A\n#ifndef A\na\n#endif\n#ifdef A\nb\n#endif", "b");
    check("#if 1\n", "main:1:1: error: this has no `#endif` in its file");
    check("#endif", "main:1:1: error: there is no `#if` for this in its file");
    check("#if 1\n#else\n#elif 1\n#endif", "main:3:1: error: only `#endif` can follow `#else`");
    check("#ifdef A || B\n#endif", "main:1:10: warning: all that follows the macro's name is ignored");
    check("#if TRUE\na\n#endif", "main:1:1: warning: `TRUE` is 0 here, like any name that is no macro");
    check(
        "#warning don't\n#error no  way",
        "main:1:1: warning: #warning don't\nmain:2:1: error: #error no way",
    );
}

#[test]
fn conditions_are_integer_expressions_of_c() {
    let source = |condition| format!("#define TWO 2\n#define HAS defined(TWO)\n#if {condition}\nyes\n#endif");
    for condition in [
        "1 + TWO * 3 == 7 && 8 - 2 - 1 == 5 && -7 / 2 == -3 && -7 % 2 == -1",
        "(1 | 2 ^ 7 & 5) == 7 && ~0 == -1 && !5 == 0 && +1",
        "1 || 0 && 0",
        "defined TWO && defined(TWO) && !defined THREE && HAS && !unknown",
        "0x1F == 31 && 010 == 8 && 1L << 40 > 0xFFFFFFFF && -8 >> 1 == -4 && 1 << 64 == 0 && 4 << -1 == 2",
        "-1 < 0 && -1 > 0u && 0xFFFFFFFFFFFFFFFF > 0 && (1 ? -1 : 0u) > 0 && 1 <= 1 && 2 >= 1 && 1 != 2",
        "(0 && 1 / 0) + (1 || 1 % 0) + (0 ? 1 / 0 : 0 ? 5 : 2) == 3",
        "(-9223372036854775807 - 1) / -1 < 0",
        "true and not false or 0",
    ] {
        check(&source(condition), "yes");
    }
    for (condition, reason) in [
        ("", "expected an integer in this condition, found the end of the line"),
        ("1.5", "expected an integer in this condition, found `1.5`"),
        ("\"a\" == 1", "expected an integer in this condition, found `\"a\"`"),
        ("(1", "expected `)` in this condition, found the end of the line"),
        ("TWO = 2", "expected an operator in this condition, found `=`"),
        ("defined(1)", "expected a macro's name after `defined` in this condition, found `1`"),
        ("1 / (TWO - 2)", "this condition divides by zero"),
    ] {
        check(&source(condition), &format!("main:3:1: error: {reason}"));
    }
}

#[test]
fn predefined_macros_know_the_place_and_nothing_else() {
    let main = "#include \"lib/a\"\nHERE __DATE__ __UNIXTIME__\n#line 70 \"b\"\n\nHERE";
    let library = "#define HERE __FILE__ __SHORTFILE__ __LINE__ __INCLUDE_LEVEL__\n\nHERE __BASE_FILE__";
    check_files(
        &[("main", main), ("lib/a", library)],
        r#""lib/a" "a" 3 1 "main" "main" "main" 2 0 "Jan 1 1970" 0 "b" "main" 71 0"#,
    );
    check("#pragma x\ninteger i = (integer)key(<1,2>);", "integer i = (integer) ( ( key ) ( < 1 , 2 > ) ) ;");
}

#[test]
fn the_caller_can_define_macros() {
    assert_eq!(outcome(&[("main", "A F(2) E")], &[("A", "1"), ("F(x)", "x+A"), ("E", "")]), "1 2 + 1");
    assert_eq!(
        outcome(&[("main", "")], &[("A B", "1")]),
        "<command line>:1:1: error: cannot define `A B`: that is not a macro's name"
    );
}

#[test]
fn includes_are_named_in_quotes_in_angle_brackets_or_by_a_macro() {
    let main =
        "#include \"lib\\a (1)\";\n#include <lib/a (1)> // b\n#define NAME \"lib/a (1)\"\n#include NAME\nend";
    check_files(&[("main", main), ("lib/a (1)", "x /* unclosed")], "x x x end");
    check("\n#include \"a\"", "main:2:1: error: cannot include `a`: no such file");
    check("#include a", "main:1:1: error: `#include` takes a file's name, in `\"...\"` or `<...>`");
}

#[test]
fn a_cycle_of_includes_needs_a_guard() {
    let cycle =
        |a| outcome(&[("main", "#include \"a\"\n#include \"a\""), ("a", a), ("b", "#include \"a\"\nb")], &[]);
    assert_eq!(cycle("#pragma once\n#include \"b\"\na"), "b a");
    assert_eq!(cycle("#ifndef A\n#define A\n#include \"b\"\na\n#endif"), "b a");
    assert_eq!(cycle("#ifndef A\n#define A\n#include \"b\"\n#else\nagain\n#endif"), "again b again");
    assert_eq!(cycle("#ifndef A\n#define A\n#endif\na"), "a a");
    assert_eq!(cycle("#define A\n#include \"b\""), "a:2:1: error: include cycle: b -> a -> b");
    assert_eq!(cycle("#undef A\n#define A\n#include \"b\""), "b:1:1: error: include cycle: a -> b -> a");
    check("#include \"main\"", "main:1:1: error: include cycle: main -> main");
}

#[test]
fn a_saved_script_is_its_output_to_the_compiler_and_its_original_to_an_include() {
    let saved = "//start_unprocessed_text\n/*/|/ note\n#define A 1 /|* one *|/\nA || __LINE__*/\n\
                 //end_unprocessed_text\n//mono\n\n//#line 1 \"x\"\n1 || 3 B";
    assert_eq!(prepared(&[("main", saved)], &[("B", "2")]).1.unwrap().text, saved);
    check_files(&[("main", "#include \"saved\"\nA"), ("saved", saved)], "1 || 4 1");
}

#[test]
fn places_are_in_the_original_files() {
    let main = "#include \"a\"\n#line 90\n/* é */ first+\"sécond\" WRAP(ONE,\n 2) la\\\nst\n";
    let (files, expanded, _) =
        prepared(&[("main", main), ("a", "#define ONE 1\n#define WRAP(a, b) w(a, b)\n  inner")], &[]);
    let expanded = expanded.unwrap();
    let origin = |part: &str| {
        let start = expanded.text.find(part).unwrap();
        let span = expanded.span(start..start + part.len());
        let text = &files.text(span.file)[span.start as usize..span.end as usize];
        (files.name(span.file), files.line_column(span.file, span.start), text)
    };
    assert_eq!(origin("inner"), ("a", (3, 3), "inner"));
    assert_eq!(origin("inner\nfirst"), ("a", (3, 3), "inner"));
    assert_eq!(origin("cond"), ("main", (3, 18), "cond"));
    assert_eq!(origin("1"), ("main", (3, 24), "WRAP(ONE,\n 2)"));
    assert_eq!(origin("\" w"), ("main", (3, 22), "\" WRAP(ONE,\n 2)"));
    assert_eq!(origin("last"), ("main", (4, 5), "la\\\nst"));
    let end = expanded.span(expanded.text.len()..expanded.text.len());
    assert_eq!((files.name(end.file), end.start as usize), ("main", main.len()));
}
