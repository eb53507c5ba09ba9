//! `lunatik test`, and through it the tests of the world and of the example product.

use std::fs;

use crate::support::*;
use crate::terminal::Terminal;

/// It takes one line, so a test's text starts on the second.
const PRELUDE: &str = r#"local world, test, lsl = require "world", require "test", require "lsl"; local function rez(handlers) return world.rez { scripts = { main = "default { " .. handlers .. " }" } } end
"#;

fn shell_with(tests: &str) -> Shell {
    let shell = Shell::new();
    shell.write("a_test.lua", format!("{PRELUDE}{tests}"));
    shell
}

/// Returns standard output.
#[track_caller]
fn run(shell: &Shell, options: &[&str], status: i32) -> String {
    let output = shell.command(&["test"]).args(options).output().unwrap();
    let report = String::from_utf8(output.stdout).unwrap();
    assert_eq!(
        (output.status.code(), &*String::from_utf8_lossy(&output.stderr)),
        (Some(status), ""),
        "{report}"
    );
    report
}

#[track_caller]
fn passes(body: &str) {
    assert!(run(&shell_with(&format!("test('it', function() {body} end)")), &[], 0).contains("1 passed"));
}

#[track_caller]
fn fails(body: &str, options: &[&str], wanted: &[&str]) {
    let report = run(&shell_with(&format!("test('it', function() {body} end)")), options, 1);
    wanted.iter().for_each(|wanted| assert!(report.contains(wanted), "no {wanted:?} in:\n{report}"));
}

#[track_caller]
fn folder_passes(folder: &str) {
    let (has_passed, report) =
        Shell::new().capped(&["test", "--lua-time=10m", "--timeout=10m", &format!("{ROOT}/{folder}")]);
    let failures: Vec<_> = report.lines().filter(|line| !line.starts_with("  ok")).collect();
    assert!(has_passed, "{}", failures.join("\n"));
}

#[test]
fn the_world_passes_its_tests() {
    folder_passes("lunatik/tests/world");
}

#[test]
fn the_stall_passes_its_tests() {
    folder_passes("examples/tea-stall");
}

#[test]
fn a_failure_has_its_place_both_values_and_the_last_events() {
    let shell = shell_with(
        r#"test("sums", function()
          rez 'state_entry() { llSleep(2); llSay(3, "done"); }'
          print "a note"
          test.wait(5)
          test.equal({ 1, "a", lsl.vector(1, 2, 0.1) }, { 1, lsl.key "a" })
        end)"#,
    );
    let expected = r#"a_test.lua
  FAIL  sums
        a_test.lua:6: the values differ
          expected: {1, key "a"}
            actual: {1, "a", <1, 2, 0.1>}
          at [2]: expected key "a", got "a"
        the last events:
              0.000  main: state_entry()
              2.000  Object says on 3: "done"
        printed:
          a note
        with --seed 7


0 passed, 1 failed
"#;
    assert_eq!(run(&shell, &["--seed", "7"], 1), expected);
}

#[test]
fn every_assertion_can_fail() {
    passes(
        r#"local box = rez 'state_entry() { llSay(0, "one"); llSay(0, "two"); }'
        world.owner:say "three"
        test.said "one"
        for text, assertion in pairs {
          ["no later than"] = function() test.said "one" end,
          ["no script said"] = function() test.said "three" end,
          ["it was said"] = function() test.never_said "two" end,
          ["more than 0.1"] = function() test.near({ lsl.vector(0, 0, 1) }, { lsl.vector(0, 0, 1.2) }, 0.1) end,
          ["at .b: expected 2, got nil"] = function() test.equal({ a = 1 }, { a = 1, b = 2 }) end,
          ['holds "z"'] = function() test.contains("abc", "z") end,
          ["holds {2}"] = function() test.contains({ { 1 } }, { 2 }) end,
          ["no error"] = function() test.errors(function() end) end,
          ['actual: "other"'] = function() test.errors(function() error("other", 0) end, "this") end,
          ["within 3 s"] = function() test.wait_for(function() end, 3) end,
          ["got no dialog"] = test.dialog,
          ["no fault"] = test.faults,
          ["no listen was dropped"] = function() test.drops "listen" end,
          ["no builtin named"] = function() test.calls "llSya" end,
          ["is pure"] = function() test.calls "llAbs" end,
          ["from 0"] = function() test.wait(-1) end,
          ["~test.lsl:1"] = function() test.eval(box, "nothing") end,
          ["only a test's body"] = coroutine.wrap(function() test.wait(1) end),
        } do
          local passed, problem = pcall(assertion)
          assert(not passed and problem:find(text, 1, true), text .. ": " .. tostring(problem))
        end"#,
    );
}

#[test]
fn a_body_calls_evaluates_and_sees_calls() {
    passes(
        r#"local box = world.rez { scripts = { main = [[integer n = 4; integer twice(integer k) { llSleep(1); return 2 * k; }
          default { changed(integer what) { n = 0; } touch_start(integer k) { n = llListen(9, "", "", ""); } }]] } }
        local script = box:script "main"
        test.equal(test.eval(box, '[1, "a"]'), { 1, "a" })
        test.equal({ test.eval(box, "[1]"), test.eval(box, "1") }, { { 1 }, 1 })
        test.equal(test.eval(box, "<1, 2, 3> * 2"), lsl.vector(2, 4, 6))
        test.run(box, 'llSleep(100); llSetObjectName("Late"); return;')
        test.equal({ box.name, #box.scripts, script.globals.n }, { "Late", 1, 4 })
        world.owner:touch(box)
        local call = test.calls("llListen")[1]
        test.equal({ call.script, call.prim, call[1], call.result }, { "main", box.key, 9, script.globals.n })
        test.equal(test.calls("llSleep")[1][1], 100)
        test.equal(script:call("twice", 21), 42)
        local before = world.time()
        test.wait(86400)
        test.near(world.time() - before, 86400, 1e-6)"#,
    );
}

#[test]
fn a_fault_or_a_dropped_event_fails_unless_it_is_expected() {
    let fault = "rez 'state_entry() { integer z; z = 1 / z; }'";
    fails(fault, &[], &["a fault in main: Math Error", "main.lsl:1"]);
    fails(&format!("{fault} {fault} test.faults 'Math'"), &[], &["a fault in main#2"]);
    passes(&format!("{fault} test.faults 'Math Error'"));
    fails(
        "require('lunatik').after(1, function() error 'oops' end) test.wait(2)",
        &[],
        &["a_test.lua:2: oops"],
    );
    let flood = r#"rez [[state_entry() { integer i; while (i++ < 70) llMessageLinked(LINK_THIS, 0, "", ""); }
        link_message(integer a, integer b, string c, key d) {}]]"#;
    fails(flood, &[], &["link_message was dropped 6 times"]);
    passes(&format!("{flood} test.drops 'link_message'"));
}

#[test]
fn nothing_endless_hangs_a_test() {
    let spin = "rez 'state_entry() { while (TRUE); }'";
    passes(spin);
    fails(
        &format!("{spin} test.wait(1e6)"),
        &["--timeout", "1s"],
        &["a_test.lua:2: ", "main is still running"],
    );
    fails("while true do pcall(test.wait, 10) end", &["--for", "1m"], &["more than 60 s have passed"]);
    fails("test.wait(math.huge)", &[], &["--for allows more"]);
    fails("while true do end", &["--lua-time", "1s"], &["a_test.lua:2"]);
}

#[test]
fn each_test_is_fresh_and_a_seed_repeats() {
    let shell = shell_with(
        r#"test.before(function() count = (count or 0) + 1 end)
        for _, name in ipairs { "First", "second" } do
          test(name, function() test.equal({ count, #world.objects(), world.time() }, { 1, 0, 0 }) rez "timer() {}" test.wait(1) end)
        end
        test.skip("never", error)
        test("partly", function() pcall(test.skip, "not today") error "reached" end)
        test("luck", function() test.fail(test.eval(rez "timer() {}", "llFrand(1e6)") .. " " .. math.random(1e6)) end)"#,
    );
    let all = run(&shell, &[], 1);
    assert!(
        all.contains("skip  partly (not today)") && all.ends_with("2 passed, 1 failed, 2 skipped\n"),
        "{all}"
    );
    assert_eq!(all, run(&shell, &[], 1));
    assert_ne!(all, run(&shell, &["--seed", "1"], 1).replace("seed 1", "seed 0"));
    assert_eq!(run(&shell, &["--filter", "first"], 0), "a_test.lua\n  ok    First\n\n1 passed, 0 failed\n");
    shell.fails(&["test", "--filter", "third"], "no test's name holds \"third\"");
}

#[test]
fn files_are_found_and_one_that_has_no_tests_to_run_fails() {
    let shell = Shell::new();
    shell.fails(&["test"], "no tests were found");
    shell.fails(&["test", "nowhere"], "nowhere");
    assert_eq!(shell.command(&["test", "--timeout", "0"]).output().unwrap().status.code(), Some(2));
    for folder in ["deep/er", ".hidden", "target"] {
        fs::create_dir_all(shell.path(folder)).unwrap();
        shell.write(&format!("{folder}/b_test.lua"), "\u{feff}require 'test'('it', function() end)\r\n");
    }
    std::os::unix::fs::symlink("..", shell.path("deep/loop")).unwrap();
    assert_eq!(run(&shell, &[".", "deep"], 0), "deep/er/b_test.lua\n  ok    it\n\n1 passed, 0 failed\n");
    shell.write("broken_test.lua", "test(");
    shell.write("empty_test.lua", "");
    let report = run(&shell, &[], 1);
    assert!(report.contains("broken_test.lua:1:") && report.contains("declares no test"), "{report}");
    assert!(report.ends_with("1 passed, 2 failed\n"));
}

#[test]
fn the_language_and_limits_hold_in_a_body() {
    let shell = shell_with(
        r#"test("it", function()
          test.equal(world.rez("box"):script("main").globals[1], 12)
          test.equal(rez("timer() {}"):script("main").memory_limit, 8192)
          test.equal(test.eval(world.find "box", "TEN"), 10)
          test.equal(test.eval(world.find "box", '"a" != "b"'), -1)
        end)"#,
    );
    ["box", "lib"].iter().for_each(|folder| fs::create_dir(shell.path(folder)).unwrap());
    shell.write("lib/two.lslh", "integer two = 2;");
    shell.write(
        "box/main.lsl",
        "#include \"two.lslh\"\ninteger n; default { state_entry() { n = TEN + two; } }",
    );
    let options = ["-I", "lib", "-D", "TEN=10", "--memory", "8K", "--tier", "native", "--dialect"];
    run(&shell, &[&options[..], &["lso"]].concat(), 0);
    assert!(run(&shell, &[&options[..], &["mono"]].concat(), 1).contains("a_test.lua:6: the values differ"));
}

#[test]
fn coverage_adds_up_over_tests() {
    let shell = shell_with(
        r#"test("idle", function() world.rez "box" rez "state_entry() { llSay(0, \"\"); }" end)
        test("touched", function() world.owner:touch(world.rez "./box") end)"#,
    );
    fs::create_dir(shell.path("box")).unwrap();
    let lines = [
        "default {",
        "state_entry() { llSay(0, \"a\"); }",
        "touch_start(integer n) { llSay(0, \"b\"); }",
        "timer() { llSay(0, \"c\"); }",
        "}",
    ];
    shell.write("box/main.lsl", lines.join("\n"));
    assert!(
        run(&shell, &["--coverage", "out/lcov.info"], 0).contains(" 66%         2/3 lines  box/main.lsl")
    );
    let lcov = fs::read_to_string(shell.path("out/lcov.info")).unwrap();
    assert_eq!(lcov, "TN:\nSF:box/main.lsl\nDA:2,2\nDA:3,1\nDA:4,0\nLF:3\nLH:2\nend_of_record\n");
}

#[test]
fn any_text_stays_text_in_junit_and_on_a_terminal() {
    let shell = shell_with(
        r#"test('<a b="&">\27[2J\255', function() error("]]>\0\27[2J\u{ffff}", 0) end)
        test("fine", function() end)
        test.skip "later""#,
    );
    let terminal = Terminal::open(&shell, &["test", "--junit", "junit.xml"]);
    assert!(!terminal.expect("1 passed").contains('\x1b'));
    assert_eq!(terminal.status(), Some(1));
    let read = "import xml.etree.ElementTree as T; r = T.parse('junit.xml').getroot(); c = r[0]; \
        print(r.get('tests'), r.get('failures'), ascii(c[0].get('name')), c[0][0].get('message'), c[2][0].tag)";
    let parsed = std::process::Command::new("python3").args(["-c", read]).current_dir(&shell.folder).output();
    assert_eq!(
        succeeded(parsed.unwrap()).trim_end(),
        r#"3 1 '<a b="&">\\u001b[2J\ufffd' a_test.lua:2: ]]>\u0000\u001b[2J\uffff skipped"#
    );
}

#[test]
fn the_grids_timing_brings_out_a_race_with_a_rez() {
    let body = r#"local pup = { scripts = { pup = [[default { state_entry() { llListen(1, "", "", ""); }
          listen(integer channel, string name, key id, string text) { llOwnerSay(text); } }]] } }
        world.rez { inventory = { { name = "Pup", type = "object", object = pup } }, scripts = { main = [[default {
          state_entry() { llRezObject("Pup", llGetPos(), ZERO_VECTOR, ZERO_ROTATION, 0); }
          object_rez(key id) { llRegionSayTo(id, 1, "sit"); } }]] } }
        test.wait_for(function() return test.calls("llOwnerSay")[1] end)"#;
    passes(body);
    fails(body, &["--timing", "grid"], &["did not happen", "with --seed 0 --timing grid\n"]);
}

const LISTENER: &str = r#"default { state_entry() { llListen(1, "", "", ""); }
    listen(integer channel, string name, key id, string text) { llOwnerSay("heard"); } }"#;
const SPEAKER: &str = r#"default { state_entry() { llSay(1, "hello"); } }"#;

#[test]
fn a_shuffle_brings_out_a_race_at_the_start_and_names_its_seed() {
    let body = format!(
        "world.rez {{ scripts = {{ a = [[{LISTENER}]] }}, children = {{ {{ scripts = {{ b = [[{SPEAKER}]] }} }} }} }}
        test.said 'heard'"
    );
    passes(&body);
    let shell = shell_with(&format!("test('it', function() {body} end)"));
    let loses = |seed: &String| !shell.capped(&["test", "--shuffle", "--seed", seed]).0;
    let seed = (0..20).map(|seed| seed.to_string()).find(loses).expect("one order in two loses");
    fails(&body, &["--shuffle", "--seed", &seed], &[&format!("with --seed {seed} --shuffle\n")]);
    let own = format!("test.shuffle({seed}) {body}");
    fails(&own, &["--seed", "99"], &[&format!("with --seed 99 and test.shuffle({seed})\n")]);
}

#[test]
fn a_run_with_races_names_the_seed_that_repeats_it() {
    let shell = Shell::new();
    let files = ["a.lsl", "b.lsl", "c.lsl", "d.lsl", "e.lsl"];
    let source = "default { state_entry() { state next; } }
        state next { state_entry() { llOwnerSay(llGetScriptName() + (string)llRound(llGetTime() * 45)); } }";
    files.iter().for_each(|file| shell.write(file, source));
    let run = |options: &[&str]| {
        let mut command = shell.command(&["run", "--clock=virtual", "--timing=grid", "--shuffle"]);
        let output = command.args(options).args(files).output().unwrap();
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap())
    };
    let [chat, notice] = run(&[]);
    let seed = notice.trim_end().strip_prefix("lunatik: shuffling with --seed ").expect(&notice);
    assert_eq!(chat.lines().filter(|line| line.ends_with('1')).count(), files.len(), "{chat}");
    assert_eq!(run(&["--seed", seed]), [chat, String::new()]);
}
