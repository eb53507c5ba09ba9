//! Mono's floats, and its library at the edges. The library's values are facts from LSL-PyOptimizer.

mod harness;

use lunatik_lso::Dialect;

const PRELUDE: &str =
    "float big = 16777216.0; float one = 1.0; float tiny = 1e-30; float huge = 3e38; float global;
    integer odd = 16777217; vector member;
    float same(float x) { return x; }
    float sum() { return big + one; }
    float nap() { llSleep(1); return 0; }
    float through(vector given) { return (given.y = big + one) - big; }";

fn source(cases: &[(&str, &str)]) -> String {
    let prints: String =
        cases.iter().map(|case| format!("print(llList2CSV([] + ({})));\n", case.0)).collect();
    format!("{PRELUDE} default {{ state_entry() {{ float local; vector v; {prints} }} }}")
}

/// Each expression gives its text in every way of running it, also when it is moved at every stop.
#[track_caller]
fn check(cases: &[(&str, &str)]) {
    harness::check_source(&source(cases), &cases.iter().map(|case| case.1).collect::<Vec<_>>().join("\n"));
}

const KEPT: &str = "1.000000";
const LOST: &str = "0.000000";

#[test]
fn temporaries_are_binary64_even_across_calls_and_sleeps() {
    check(&[
        ("(big + one) - big", KEPT),
        ("(16777216.0 + 1) - 16777216.0", KEPT),
        ("(nap() + (big + one)) - big", KEPT),
        ("-(-big - one) - big", KEPT),
        ("(float)(big + one) - big", KEPT),
        ("(float)odd - big", KEPT),
        ("odd > big", "1"),
        ("huge * huge / huge == huge", "1"),
        ("tiny / (tiny * tiny) > 0", "1"),
        ("(local = big + one) - big", KEPT),
        ("local - big", LOST),
        ("++local - big", KEPT),
        (&format!("big{} - big", " + one".repeat(301)), "301.000000"),
    ]);
}

#[test]
fn a_float_is_rounded_where_it_is_stored_passed_or_cast() {
    check(&[
        ("(global = big + one) - big", LOST),
        ("++global - big", LOST),
        ("(v.z = big + one) - big", LOST),
        ("(member.x = big + one) - big", LOST),
        ("through(ZERO_VECTOR)", LOST),
        ("same(big + one) - big", LOST),
        ("sum() - big", LOST),
        ("llFabs(big + one) - big", LOST),
        ("llList2Float([big + one], 0) - big", LOST),
        ("<big + one, 0, 0> * <1, 0, 0> - big", LOST),
        ("(integer)((float)odd)", "16777216"),
    ]);
}

#[test]
fn a_condition_sees_what_binary32_would_lose_and_only_under_mono() {
    let source =
        "float tiny = 1e-30; default { state_entry() { if (tiny * tiny) print(1); else print(0); } }";
    for (dialect, expected) in [(Dialect::Mono, "1\n"), (Dialect::Lso, "0\n")] {
        assert_eq!(harness::run_everywhere(&harness::compiled(source, dialect)).0, expected);
    }
}

#[test]
fn a_product_with_two_or_a_half_rounds_once_at_the_ends_of_the_range() {
    check(&[
        ("same(2.0 * huge * (one / 4)) == same(huge / 2)", "1"),
        ("same(2 * huge * same(0.25)) == same(huge / 2)", "1"),
        ("same(0.5 * same(one * 1.4e-45) * huge) > 0", "1"),
        ("2.0 * one * big", "33554432.000000"),
    ]);
}

#[test]
fn the_library_gives_monos_values_at_its_edges() {
    check(&[
        (r#"llUnescapeURL("a%E2%82b%EF%BF%BE")"#, "a??b???"),
        (r#"llBase64ToString("Ye2ggGI=") + llBase64ToString("YeKCYg==")"#, "a???ba?b"),
        (r#"llToUpper("ჩაი ș é ς") + llToLower("Ⴀ Ș É")"#, "ჩაი ș É Σა Ș é"),
        ("llList2ListStrided([1, 2, 3, 4, 5], 0, -1, -2)", "1, 3, 5"),
        ("llGetListLength(llList2ListSlice([1, 2], 0, -1, -1, 0))", "0"),
        ("llGetExperienceErrorMessage(99)", "unknown error id"),
        (r#"[llPow((float)"nan", 0), llPow(-one, huge * huge), llPow(-0.0, one)]"#, "nan, nan, 0.000000"),
        ("[llFabs(-0.0 * one), llFabs(-one)]", "-0.000000, 1.000000"),
        ("[llFrand(huge * huge), llFrand(-0.0)]", "0.000000, 0.000000"),
        (r#"[llSin((float)"0x1.FFFFFEp62"), llCos(huge) == huge]"#, "0.207287, 1"),
        (r#"llListStatistics(LIST_STAT_MEDIAN, [1, 5, (float)"nan", 2, 3, 9, -1])"#, "-1.000000"),
        ("llRotBetween(<0, 1, 0>, <0, -2, 0>)", "<1.000000, 0.000000, 0.000000, 0.000000>"),
        ("llLinear2sRGB(<0, 0, 0.98946905>) * <0, 0, big>", "16699309.000000"),
    ]);
}
