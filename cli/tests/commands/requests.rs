//! The commands that go to a daemon.

use serde_json::json;

use crate::support::*;

const FUNCTIONS: &str = r#"
    global integer spins
    function float add(integer a, float b); PUSH b; PUSH a; ADD 12; LOADP -12; RETURN
    function list same(list a); PUSHL a; LOADLP -12; RETURN
    function vector negate(vector a); PUSHV a; NEG 5; LOADVP -20; RETURN
    function nothing(string a); RETURN
    function integer divide(integer n); PUSH n; PUSHARGI 100; DIV 11; LOADP -12; RETURN
    function spin(); PUSHARGI 1; LOADGP spins; again:; JUMP again
    on touch_start; RETURN
"#;

#[test]
fn a_load_and_a_post_show_in_the_log_at_once() {
    let shell = Shell::new();
    let _daemon = shell.daemon();
    shell.assemble("loop.lso", "on state_entry; again:; JUMP again");
    for round in 0..10 {
        if round % 2 == 1 {
            shell.ok(&["load", "demo", "loop.lso", "--copies", "20"]);
        }
        assert_eq!(shell.ok(&["load", "demo", &case("language/hello.lso")]), "");
        assert_eq!(shell.ok(&["post", "demo/hello", "touch_start", "1"]), "");
        assert_eq!(shell.ok(&["logs", "demo"]), "Object: Hello, Tedd!\nObject: Object was touched.\n");
        shell.ok(&["close", "demo"]);
    }
}

#[test]
fn call_reads_arguments_by_type_and_prints_the_result() {
    let shell = Shell::new();
    let _daemon = shell.daemon();
    shell.assemble("f.lso", FUNCTIONS);
    shell.ok(&["load", "r", &case("language/recursion.lso"), "f.lso"]);
    assert_eq!(shell.ok(&["call", "r/recursion", "0", "20"]), "6765\n");
    assert_eq!(shell.ok(&["call", "r/recursion", "0", "-3"]), "-3\n");
    assert_eq!(shell.ok(&["call", "r/f", "add", "-16", "-0.5"]), "-16.500000\n");
    assert_eq!(shell.ok(&["call", "r/f", "same", r#"[1, "a"]"#]), "1a\n");
    assert_eq!(shell.ok(&["call", "r/f", "negate", "<1, -2, 3>"]), "<-1.00000, 2.00000, -3.00000>\n");
    assert_eq!(shell.ok(&["call", "r/f", "nothing", "--", "--text"]), "");
}

#[test]
fn each_bad_request_gets_one_line_and_the_rest_carries_on() {
    let shell = Shell::new();
    let _daemon = shell.daemon_with(&["--lua-time", "1h"]);
    shell.assemble("f.lso", FUNCTIONS);
    shell.ok(&["load", "r", &case("language/recursion.lso"), "f.lso"]);
    let damaged = case("malformed/integer_used_as_string.lso");
    for (arguments, message) in [
        (&["load", "r", &damaged, "--as", "recursion"][..], "integer_used_as_string.lso: "),
        (&["load", "fresh", &damaged], "integer_used_as_string.lso: "),
        (&["load", "r", "missing.lso"], "missing.lso: No such file"),
        (&["new", "r"], "state \"r\" already exists; close it with `lunatik close r`"),
        (&["new", "a/b"], "cannot name a state"),
        (&["close", "fresh"], "no state is named \"fresh\""),
        (&["list", "x"], "no state is named"),
        (&["logs", "x"], "no state is named"),
        (&["eval", "x", "1"], "no state is named"),
        (&["call", "x/f", "0"], "no state is named"),
        (&["unload", "r/x"], "state \"r\" has no script named \"x\""),
        (&["post", "r/x", "timer"], "no script named"),
        (&["post", "r/f", "poke"], "no event named \"poke\""),
        (&["post", "r/f", "touch_start"], "touch_start takes 1 argument (integer), but was given 0"),
        (&["post", "r/f", "touch_start", "1x"], "argument 1 of touch_start: \"1x\" is not an integer"),
        (&["post", "r/f", "timer"], "timer was dropped, as its LSL state default has no handler"),
        (
            &["call", "r/recursion", "fib", "1"],
            "no function \"fib\"; its image has no names, so give a number from 0 to 4",
        ),
        (&["call", "r/recursion", "5"], "recursion has no function 5"),
        (&["call", "r/recursion", "0", "1", "2"], "but was given 2"),
        (&["call", "r/f", "negate", "<1, 2>"], "is not a vector"),
        (&["call", "r/f", "divide", "0"], "f: Math Error in divide+"),
        (&["post", "r/f", "touch_start", "1"], "it has stopped: Math Error"),
        (&["eval", "r", "error('no')"], "eval:1: no"),
        (&["eval", "r", "local s = 'x' while true do s = s .. s end"], "not enough memory"),
    ] {
        shell.fails(arguments, message);
    }
    assert_eq!(shell.ok(&["call", "r/recursion", "0", "10"]), "55\n");
    assert!(shell.ok(&["logs", "r"]).contains("\nr/f: fault: Math Error in divide+"));
}

#[test]
fn endless_lua_is_stopped_and_its_state_carries_on() {
    let shell = Shell::new();
    let _daemon = shell.daemon();
    shell.load_tally("s");
    shell.fails(&["eval", "s", "while true do end"], "Lua ran past its time limit");
    assert_eq!(shell.count("s/tally"), 7);
}

#[test]
fn a_call_ends_when_its_client_is_killed() {
    let shell = Shell::new();
    let _daemon = shell.daemon();
    shell.assemble("f.lso", FUNCTIONS);
    shell.ok(&["load", "s", "f.lso"]);
    let caller = Process::spawn(&mut shell.command(&["call", "s/f", "spin"]));
    eventually("the call has begun", || {
        shell.ok(&["eval", "s", "require('lsl').script('f').globals.spins"]) == "1\n"
    });
    drop(caller);
    eventually("the script is idle", || shell.json(&["list", "s", "--json"])[0]["activity"] == "idle");
    assert_eq!(shell.ok(&["call", "s/f", "divide", "5"]), "20\n");
}

#[test]
fn listings_follow_loads_and_unloads() {
    let shell = Shell::new();
    let _daemon = shell.daemon();
    shell.assemble("loop.lso", ENDLESS);
    shell.assemble("f.lso", FUNCTIONS);
    shell.ok(&["new", "empty"]);
    shell.ok(&["load", "s", "f.lso", "--as", "g", "--copies", "3", "--memory", "2K"]);
    shell.ok(&["load", "s", "loop.lso", "--as", "g.3"]);
    shell.ok(&["unload", "s/g.1"]);

    let scripts = shell.json(&["list", "s", "--json"]);
    let column =
        |name: &str| json!(scripts.as_array().unwrap().iter().map(|row| &row[name]).collect::<Vec<_>>());
    assert_eq!(column("name"), json!(["g.2", "g.3"]));
    assert_eq!(column("activity"), json!(["idle", "running"]));
    assert_eq!(column("memory_limit"), json!([2048, 65536]));
    assert!(
        shell
            .ok(&["list", "s"])
            .lines()
            .nth(2)
            .is_some_and(|row| row.starts_with("g.3     running   default"))
    );

    let states = shell.ok(&["list"]);
    assert!(
        states.starts_with(
            "STATE  NUMBER  ACTIVITY  SCRIPTS  EVENTS  FAULTS  RUNS ON\nempty  0       idle      0 "
        ),
        "{states}"
    );
    assert_eq!(shell.json(&["list", "--json"])[1]["scripts"], 2);
    assert!(shell.ok(&["status"]).contains("\nworkers         2\n"));

    shell.ok(&["close", "s"]);
    eventually("its programs are freed", || shell.json(&["status", "--json"])["programs"] == 0);
}

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
#[test]
fn a_hot_script_goes_native_by_itself() {
    let shell = Shell::new();
    let _daemon = shell.daemon();
    shell.assemble("loop.lso", ENDLESS);
    shell.ok(&["load", "s", "loop.lso"]);
    eventually("a body is compiled", || shell.json(&["status", "--json"])["native_bodies"] == 1);
}

#[test]
fn eval_prints_results_and_finds_files_from_the_clients_folder() {
    let shell = Shell::new();
    let _daemon = shell.daemon();
    shell.assemble("f.lso", FUNCTIONS);
    shell.ok(&["new", "s"]);
    assert_eq!(shell.ok(&["eval", "s", "f = require('lsl').load('f.lso')"]), "");
    assert_eq!(shell.ok(&["eval", "s", "-1, f:call('divide', 4)"]), "-1\t25\n");
    assert_eq!(
        failed(shell.command(&["eval", "s", "print('before') error('after')"]).output().unwrap(), "after"),
        "before\n"
    );
}

#[test]
fn a_followed_log_shows_new_lines_until_the_state_closes() {
    let shell = Shell::new();
    let _daemon = shell.daemon();
    shell.ok(&["load", "demo", &case("language/hello.lso")]);
    let line = shell.json(&["logs", "demo", "--json"]);
    assert_eq!([&line["script"], &line["kind"], &line["text"]], ["hello", "output", "Object: Hello, Tedd!"]);

    let mut follower = Process::spawn(&mut shell.command(&["logs", "-f", "--names", "demo"]));
    let mut lines = follower.lines();
    assert_eq!(lines.next().unwrap(), "demo/hello: Object: Hello, Tedd!");
    shell.ok(&["eval", "demo", "print('later')"]);
    assert_eq!(lines.next().unwrap(), "demo: later");
    shell.ok(&["close", "demo"]);
    assert_eq!(lines.next(), None);
    assert!(follower.0.wait().unwrap().success());
}
