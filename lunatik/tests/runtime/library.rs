//! Defaults, what glue can look up, scripts without files, and line coverage.

use std::collections::BTreeMap;

use lunatik::{ClockKind, Settings};

use crate::support::{Fixture, fails_with};

#[test]
fn defaults_lie_beneath_builtins_whatever_the_order() {
    let fixture = Fixture::new();
    fixture.load_source("a", "float f() { return llGetMass() + llAbs(-1); } default { timer() {} }").unwrap();
    fixture.eval("lsl.builtin('llGetMass', function() return 20 end)").unwrap();
    let defaults = "lsl.defaults { llGetMass = function() return 10 end, llAbs = function() return 5 end }";
    fixture.load_glue("base.lua", defaults).unwrap();
    fixture.check("a:call 'f'", "25.0");
    fixture.check("lsl.builtin('llGetMass', nil); return a:call 'f'", "15.0");
    fixture.load_glue("base.lua", "lsl.defaults { llGetMass = function() return 10 end }").unwrap();
    fixture.check("a:call 'f'", "11.0");
    fails_with(fixture.eval("lsl.defaults { llNothing = print }"), "no builtin named \"llNothing\"");
}

#[test]
fn constants_signatures_and_pure_builtins_are_at_hand() {
    let fixture = Fixture::new();
    fixture.check("lsl.constants.LINK_SET, lsl.constants.ZERO_VECTOR.x, lsl.constants.MINE", "-1\t0.0\tnil");
    fixture.load_glue("mine.lua", "lsl.constant('MINE', 3); lsl.builtin('key mine(list l)', print)").unwrap();
    fixture.check("lsl.constants.MINE, lsl.signature('mine').result, lsl.signature 'other'", "3\tkey\tnil");
    fixture.load_glue("mine.lua", "").unwrap();
    fixture.check("lsl.constants.MINE", "nil");
    let shown =
        "local it = lsl.signature 'llSetPos'; return it.parameters[1], it.result, it.delay, it.native";
    fixture.check(shown, "vector\tnil\t0.2\tfalse");
    fixture.check("lsl.pure('llSHA1String', 'abc')", "a9993e364706816aba3e25717850c26c9cd0d89d");
    fixture.check("lsl.pure('llList2CSV', { 1, 2.5 }), lsl.pure('llSqrt', 4)", "1, 2.500000\t2.0");
    fails_with(fixture.eval("lsl.pure('llFrand', 1)"), "not a pure builtin");
    fails_with(fixture.eval("lsl.pure('llAbs', 'x')"), "integer expected");
    let every_pure =
        "local samples = { integer = 1, float = 1, string = 'sha256', key = 'k', list = { 1, 'a' },
          vector = lsl.vector(1, 2, 3), rotation = lsl.rotation(0, 0, 0, 1) }
        local count = 0
        for _, name in ipairs(lsl.builtins()) do
          local signature, arguments = lsl.signature(name), {}
          for index, ty in ipairs(signature.parameters) do arguments[index] = samples[ty] end
          if signature.class == 'pure' and not name:find 'RSA' then
            count = count + 1, assert(lsl.pure(name, table.unpack(arguments)))
          end
        end
        return count > 50";
    fixture.check(every_pure, "true");
}

#[test]
fn scripts_load_from_text_and_images_and_read_nothing() {
    let fixture = Fixture::new();
    fixture.write("lib.lsl", "integer n;");
    fixture
        .eval("a = lsl.load('no/such.lsl', { source = 'integer f() { return 4; } default { timer() {} }' })")
        .unwrap();
    fixture
        .check("a.name, a.origin, lsl.load('b.lua', { image = a.image }):call 'f'", "such\tno/such.lsl\t4");
    fails_with(fixture.eval("lsl.compile('\\ndefault {}', { origin = 'door' })"), "door:2:");
    fails_with(fixture.eval("lsl.compile '#include \"lib.lsl\"'"), "lib.lsl");
    fails_with(fixture.eval("lsl.load('c', { image = 'junk' })"), "c: ");
    fails_with(fixture.eval("lsl.load('c', { image = '', source = '' })"), "not both");
}

#[test]
fn chat_is_cut_between_characters_but_not_for_the_owner() {
    let fixture = Fixture::new();
    let text = format!("a{}", "é".repeat(600));
    let code = format!("default {{ state_entry() {{ llSay(0, \"{text}\"); llOwnerSay(\"{text}\"); }} }}");
    fixture.load_source("a", &code).unwrap();
    assert_eq!(fixture.run(), [format!("Object: {}", &text[..1023]), text]);
}

#[test]
fn a_seeded_virtual_clock_starts_on_a_fixed_date() {
    let fixture = Fixture::with(Settings { clock: ClockKind::Virtual, seed: Some(1), ..Settings::default() });
    fixture.check("lunatik.unix_time()", "1735689600.0");
    fixture
        .load_source("a", "default { state_entry() { llSleep(86400); llOwnerSay(llGetDate()); } }")
        .unwrap();
    assert_eq!(fixture.run_for(90_000.0), ["2025-01-02"]);
}

#[test]
fn coverage_sums_the_lines_of_all_that_was_ever_loaded() {
    let code = "integer fib(integer n) {
            if (n < 2)
                return n;
            integer a = fib(n - 1);
            integer b = fib(n - 2);
            return a + b;
        }
        default {
            state_entry() {
                integer x;
                if (fib(10) > 99)
                    x = 1;
                x = 1 / x;
                llOwnerSay((string)x);
            }
        }";
    let fixture = Fixture::with(Settings { coverage: true, ..Settings::default() });
    for _ in 0..2 {
        fixture.load_source("a", code).unwrap();
        fixture.run();
        fixture.eval("a:unload()").unwrap();
    }
    let once =
        [(2, 177), (3, 89), (4, 88), (5, 88), (6, 88), (10, 1), (11, 1), (12, 0), (13, 1), (14, 0), (15, 0)];
    let twice = BTreeMap::from(once.map(|(line, count)| (line, 2 * count)));
    assert_eq!(fixture.registry.coverage(), BTreeMap::from([("a.lsl".into(), twice)]));
}

#[test]
fn glue_and_its_modules_may_start_with_a_byte_order_mark() {
    let fixture = Fixture::new();
    fixture.write("part.lua", "\u{feff}return 5");
    fixture.load_glue("marked.lua", "\u{feff}print(require 'part')").unwrap();
    assert_eq!(fixture.run(), ["5"]);
}
