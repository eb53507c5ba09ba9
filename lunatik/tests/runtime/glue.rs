//! The interface that glue sees.

use crate::support::*;

const ECHO: &str = r#"
    global string word = "hi"
    function integer i(integer a); PUSH a; LOADP -12; RETURN
    function float f(float a); PUSH a; LOADP -12; RETURN
    function string s(string a); PUSHS a; LOADSP -12; RETURN
    function key k(key a); PUSHS a; LOADSP -12; RETURN
    function vector v(vector a); PUSHV a; LOADVP -20; RETURN
    function rotation r(rotation a); PUSHQ a; LOADQP -24; RETURN
    function list l(list a); PUSHL a; LOADLP -12; RETURN
    function integer length(string a); call llStringLength { PUSHS a }; LOADP -12; RETURN
    on touch_start; STATE other
    state other
    on state_entry; RETURN
"#;

fn echo() -> Fixture {
    let fixture = Fixture::new();
    fixture.load("e", ECHO);
    fixture.check("e = lsl.script('e')", "");
    fixture
}

#[test]
fn every_type_goes_into_a_script_and_comes_back() {
    let fixture = echo();
    fixture
        .check("e:call('i', -5), e:call(0, 3.0), e:call('i', true), e:call('i', 0xffffffff)", "-5\t3\t1\t-1");
    fixture.check("e:call('f', 2), e:call('s', 'é'), e:call('s', lsl.key('a'))", "2.0\té\ta");
    fixture.check(
        "e:call('k', 'a') == lsl.key('a'), e:call('v', lsl.vector(0.1, 2, 3)) == lsl.vector(0.1, 2, 3)",
        "true\ttrue",
    );
    fixture.check("e:call('r', lsl.rotation(1, 2, 3, 4)).s", "4.0");
    fixture.check(
        "e:call('l', { 1, 2.5, 'a', lsl.key('k'), lsl.vector(1, 2, 3) }), e:call('l', {})",
        "{1, 2.5, \"a\", k, <1.00000, 2.00000, 3.00000>}\t{}",
    );
}

#[test]
fn a_wrong_value_or_name_is_an_error_that_says_what_was_wanted() {
    let fixture = echo();
    for (code, message) in [
        ("e:call('i', 'x')", "argument 1 of function i of e: integer expected, got string"),
        ("e:call('i', 1.5)", "integer expected, got float"),
        ("e:call('i', 1 << 40)", "does not fit in a 32-bit integer"),
        ("e:call('i')", "takes 1 argument (integer), but was given 0"),
        ("e:call('v', { 1, 2, 3 })", "vector expected, got list"),
        ("e:call('l', { {} })", "element 1: a list cannot hold a list"),
        ("e:call('l', { a = 1 })", "not a sequence"),
        (
            "local l, s = {}, ('x'):rep(1 << 20); for n = 1, 99 do l[n] = s end; e:call('l', l)",
            "larger than the limit",
        ),
        ("e:call('nothing')", "e has no function \"nothing\""),
        ("e:call(-1)", "e has no function -1"),
        ("e.call('i', 1)", "call is a method"),
        ("e:post('nothing')", "no event named \"nothing\""),
        ("e:post('touch_start', {})", "argument 1 of touch_start: integer expected"),
        ("e.globals.nothing", "e has no global \"nothing\""),
        ("e.globals.word = 1", "global word of e: string expected, got integer"),
        ("e.lsl_state = 'other'", "cannot set the field lsl_state"),
        ("lsl.builtin('llNothing', print)", "no builtin named \"llNothing\""),
        ("lsl.builtin('llSay', 1)", "llSay: function expected, got number"),
        ("lsl.vector(1, 2)", "lsl.vector: number expected, got nil"),
        ("lsl.load('nothing.lso')", "nothing.lso: No such file"),
        ("lsl.load('.')", "not a regular file"),
        ("lsl.load('x.lso', { size = 1 })", "no option size"),
    ] {
        fails_with(fixture.eval(code), message);
    }
    fixture.check(
        "local _, problem = pcall(function()\n e:call('i')\n end); return problem:sub(1, 8)",
        "eval:2: ",
    );
}

#[test]
fn a_handle_shows_globals_and_the_lsl_state() {
    let fixture = echo();
    fixture.check(
        "e.name, e.lsl_state, e.globals.word, e == lsl.script('e'), lsl.script('x')",
        "e\tdefault\thi\ttrue\tnil",
    );
    fixture.check("e.globals.word = 'ho'; return e.globals[0]", "ho");
    fixture.check("e:post('timer')", "false\tunhandled");
    fixture.check("e:post('touch_start', 1)", "true");
    fixture.run();
    fixture.check("e.lsl_state, require('lunatik').state", "other\ts");
}

#[test]
fn vectors_and_rotations_have_lsls_operators() {
    let fixture = Fixture::new();
    fixture.check("x, y, V = lsl.vector(1, 0, 0), lsl.vector(0, 1, 0), lsl.vector", "");
    fixture.check(
        "x + y == V(1, 1, 0), -x == V(-1, 0, 0), 2 * x / 4 == V(0.5, 0, 0), x % y == V(0, 0, 1)",
        "true\ttrue\ttrue\ttrue",
    );
    fixture.check(
        "x * y, x * lsl.rotation(0, 0, 1, 0) == -x, 'at ' .. y",
        "0.0\ttrue\tat <0.00000, 1.00000, 0.00000>",
    );
    fails_with(fixture.eval("x / 0"), "Math Error");
    fails_with(fixture.eval("x + 1"), "vector");
}

#[test]
fn glue_supplies_and_replaces_builtins() {
    let fixture = echo();
    fixture.load(
        "talker",
        r#"on state_entry
           call llSay { PUSHARGI 0; PUSHARGS "a" }; call llWhisper { PUSHARGI 5; PUSHARGS "b" }
           call llShout { PUSHARGI 0; PUSHARGS "c" }; call llOwnerSay { PUSHARGS "d" }; RETURN"#,
    );
    fixture.check(
        "lsl.builtin('llShout', function(script, channel, text) print(script.name, channel, text) end)",
        "",
    );
    assert_eq!(fixture.run(), ["Object: a", "talker\t0\tc", "d"]);

    fixture.check(
        "lsl.builtin('llStringLength', function() return 99 end); return e:call('length', 'abc')",
        "99",
    );
    fixture.load("later", ECHO);
    fixture.check("lsl.script('later'):call('length', 'abc')", "99");
    fixture.check("lsl.builtin('llStringLength', nil); return e:call('length', 'abc')", "3");
}

#[test]
fn replacing_an_engine_builtin_reaches_a_handler_that_is_running() {
    let fixture = Fixture::new();
    fixture.load(
        "waiter",
        r#"global string text = "abc"
           on state_entry
           again:; call llStringLength { PUSHGS text }; JUMPIF 1 again
           call llOwnerSay { PUSHARGS "free" }; RETURN"#,
    );
    fixture.state.settle().unwrap();
    fixture.check("lsl.builtin('llStringLength', function() return 0 end)", "");
    assert_eq!(fixture.run(), ["free"]);
}

#[test]
fn a_missing_or_failing_builtin_faults_only_its_caller() {
    let fixture = Fixture::without_world();
    fixture.load("bystander", COUNTER);
    for (builtin, message) in [
        ("nil", "nobody supplies the builtin llGetNumberOfPrims in prims+"),
        ("function() error('broken') end", "llGetNumberOfPrims: eval:1: broken in prims+"),
        ("function() return 'two' end", "llGetNumberOfPrims: its result: integer expected, got string"),
        ("function() end", "integer expected, got nil"),
        ("coroutine.yield", "attempt to yield"),
    ] {
        let script = fixture.load("c", COUNTER);
        fixture.check(&format!("lsl.builtin('llGetNumberOfPrims', {builtin})"), "");
        fails_with(fixture.state.call(script, 5, &[], || false), message);
        fixture.check("lsl.script('c'):post('touch_start', 1)", "false\tfaulted");
    }
    fixture.check("lsl.script('bystander'):call('add', 1)", "1");
}

#[test]
fn files_are_found_from_the_glues_own_folder() {
    let fixture = Fixture::new();
    fixture.write("world/c.lso", image("c", COUNTER).bytes);
    fixture.write("world/lib/one.lua", "return { two = require 'two' }");
    fixture.write("world/two.lua", "return 2");
    let glue = "one = require 'lib.one'; assert(one == require 'lib.one')
        function later() return lsl.load('c.lso', { name = 'd', memory = 1000 }) end";
    fixture.load_glue("world/main.lua", glue).unwrap();
    fixture.check("one, later()", "{two = 2}\tscript d");
    assert_eq!(fixture.state.lock().unwrap().scripts()[0].memory_limit, 1000);

    fixture.write("world/lib/one.lua", "return 'changed'");
    fixture.load_glue("world/main.lua", glue).unwrap();
    fixture.check("one", "changed");
    fails_with(fixture.eval("require 'two'"), "module \"two\" not found");
    fails_with(fixture.eval("require '../two'"), "is not a module's name");
}

#[test]
fn eval_takes_expressions_and_statements_and_returns_what_they_print() {
    let fixture = Fixture::new();
    fixture.check("1 + 1, nil, 'a'", "2\tnil\ta");
    fixture.check(
        "print('first', 1); return { 'x', a = { 1 }, [5] = true }",
        "first\t1\n{\"x\", [5] = true, a = {1}}",
    );
    fixture.check("local t = {}; t[1] = t; return t", "{{{{...}}}}");
    assert_eq!(log_of(&fixture.state), ["first\t1"]);
    fails_with(fixture.eval("1 +"), "eval:1:");
}
