//! A restart with glue and the world in use: nothing is lost, nothing is done twice, and one failure costs no other part.

use std::net::TcpListener;

use crate::support::*;

const PRELUDE: &str =
    r#"local lsl, lunatik = require "lsl", require "lunatik"; local store = lunatik.store;"#;
const KEEPER: &str = r#"
    integer n; integer count() { return ++n; }
    integer heard; integer hearings() { return heard; }
    string kept() { return llLinksetDataRead("balance"); }
    keep() { llLinksetDataWrite("balance", "500"); }
    vector where() { return llGetPos(); }
    string keys() { return (string)llGenerateKey() + " " + (string)llRequestUsername(llGetOwner()); }
    default { state_entry() { llListen(3, "", "", ""); } listen(integer c, string s, key k, string t) { ++heard; } }"#;

fn glue(shell: &Shell, name: &str, code: &str) {
    shell.write(name, format!("{PRELUDE} {code}"));
}

#[track_caller]
fn eval(shell: &Shell, state: &str, code: &str) -> String {
    shell.ok(&["eval", state, &format!("{PRELUDE} {code}")]).trim_end().into()
}

fn start() -> (Shell, Process) {
    let shell = Shell::new();
    shell.write("keeper.lsl", KEEPER);
    let daemon = shell.daemon_with(&["--checkpoint", "1h"]);
    (shell, daemon)
}

fn restart(shell: &Shell, daemon: Process) -> Process {
    daemon.terminate();
    shell.daemon_with(&["--checkpoint", "1h"])
}

#[track_caller]
fn assert_problems(shell: &Shell, wanted: &[&str]) {
    let problems = shell.problems();
    let agree =
        problems.len() == wanted.len() && problems.iter().zip(wanted).all(|(it, text)| it.contains(text));
    assert!(agree, "{problems:?}");
}

#[test]
fn a_crash_after_an_unload_or_a_replacement_costs_nothing_and_hooks_hear_once() {
    let (shell, daemon) = start();
    let count =
        |moment| format!("lunatik.on('{moment}', function() store.{moment} = (store.{moment} or 0) + 1 end)");
    glue(&shell, "counts.lua", &(count("load") + &count("unload")));
    for (state, files) in [("plain", &["keeper.lsl"][..]), ("hooked", &["counts.lua", "keeper.lsl"])] {
        shell.ok(&[&["load", state, "--copies", "3"], files].concat());
        shell.ok(&["call", &format!("{state}/keeper.2"), "keep"]);
        shell.ok(&["load", state, "keeper.lsl", "--as", "keeper.2"]);
        shell.ok(&["unload", &format!("{state}/keeper.1")]);
    }
    drop(daemon);
    let _daemon = shell.daemon();
    assert_problems(&shell, &[]);
    for state in ["plain", "hooked"] {
        assert_eq!(eval(&shell, state, "return #lsl.scripts(), #require('world').objects()"), "2\t2");
        assert_eq!(shell.ok(&["call", &format!("{state}/keeper.2"), "kept"]), "500\n");
        eval(&shell, state, "require('world').owner:shout('hello', 3)");
        assert_eq!(shell.ok(&["call", &format!("{state}/keeper.3"), "hearings"]), "1\n");
    }
    assert_eq!(eval(&shell, "hooked", "return store.load, store.unload"), "4\t2");
}

#[test]
fn a_load_that_was_saved_before_its_hooks_ran_is_told_on_arrival() {
    let (shell, _daemon) = start();
    let hooks =
        "lunatik.on('load', function(new, old) store.told = new.name .. ' for ' .. old.store.mark end)
        lunatik.on('unload', function(old) store.gone = old.store.mark end)";
    glue(&shell, "hooks.lua", hooks);
    shell.ok(&["load", "s", "keeper.lsl"]);
    shell.ok(&["load", "s", "hooks.lua"]);
    shell.ok(&["call", "s/keeper", "keep"]);
    eval(&shell, "s", "lsl.script('keeper').store.mark = 'the first'");
    glue(&shell, "saver.lua", "lsl.load 'keeper.lsl'; lunatik.restore(lunatik.save(), { state = 'copy' })");
    shell.ok(&["load", "s", "saver.lua"]);
    assert_eq!(eval(&shell, "copy", "return store.told, store.gone"), "keeper for the first\tthe first");
    assert_eq!(shell.ok(&["call", "copy/keeper", "kept"]), "500\n");
}

#[test]
fn a_crash_in_a_load_hook_has_the_hook_run_again() {
    let shell = Shell::new();
    let (daemon, begun) = (shell.daemon_with(&["--allow", "io", "--lua-time", "1h"]), shell.path("begun"));
    let hook = format!(
        "lunatik.on('load', function(script)
          if not io.open({begun:?}) then io.open({begun:?}, 'w'):close(); while true do end end
          store.heard = script.name
        end)"
    );
    glue(&shell, "hook.lua", &hook);
    shell.write("keeper.lsl", KEEPER);
    shell.ok(&["load", "s", "hook.lua"]);
    let _client = Process::spawn(&mut shell.command(&["load", "s", "keeper.lsl"]));
    eventually("the hook has begun", || begun.exists());
    drop(daemon);
    let _daemon = shell.daemon_with(&["--allow", "io"]);
    assert_eq!(eval(&shell, "s", "return store.heard"), "keeper");
}

/// A state whose glue runs well, and cannot run again: `app.lua` needs what `lib.lua` no longer has.
fn load_doomed_glue(shell: &Shell) {
    glue(shell, "lib.lua", "function helper() return 1 end");
    glue(shell, "app.lua", &app("helper"));
    shell.ok(&["load", "s", "lib.lua", "app.lua"]);
    shell.ok(&["load", "s", "keeper.lsl", "--as", "idle"]);
    shell.ok(&["stop", "s/idle"]);
    shell.ok(&["call", "s/keeper", "keep"]);
    eventually("it has paid", || eval(shell, "s", "return store.paid") == "100");
    glue(shell, "lib.lua", "function renamed() return 1 end");
    shell.ok(&["load", "s", "lib.lua"]);
}

fn app(helper: &str) -> String {
    format!(
        "{helper}(); store.paid = 0; lsl.load('keeper.lsl'):call 'count'
        lsl.builtin('llGetPos', function() return lsl.vector(1, 2, 3) end)
        lunatik.after(0, function() store.paid = store.paid + 100 end)"
    )
}

#[track_caller]
fn assert_goes_on(shell: &Shell, state: &str) {
    let keeper = format!("{state}/keeper");
    assert_eq!(shell.activity(state, "keeper").unwrap(), "stopped");
    shell.ok(&["start", state]);
    assert_eq!((shell.count(&keeper), &*shell.ok(&["call", &keeper, "kept"])), (2, "500\n"));
    assert_eq!(shell.ok(&["call", &keeper, "where"]), "<1.00000, 2.00000, 3.00000>\n");
    assert_eq!(
        (&*eval(shell, state, "return store.paid"), &*shell.activity(state, "idle").unwrap()),
        ("100", "stopped")
    );
}

#[test]
fn scripts_outlast_glue_that_fails_and_go_on_once_it_is_mended() {
    let (shell, mut daemon) = start();
    load_doomed_glue(&shell);
    for _ in 0..2 {
        daemon = restart(&shell, daemon);
        assert_problems(&shell, &["app.lua could not be brought back", "until `lunatik start s`"]);
    }
    shell.ok(&["save", "s", "-o", "s.snap"]);
    glue(&shell, "app.lua", &app("misspelt"));
    shell.fails(&["load", "s", "app.lua"], "misspelt");
    glue(&shell, "app.lua", &app("renamed"));
    shell.ok(&["load", "s", "app.lua"]);
    assert_problems(&shell, &["until `lunatik start s`"]);
    assert_goes_on(&shell, "s");
    assert_problems(&shell, &[]);

    // The copy is mended from the other side.
    let (is_well, said) = outcome(shell.command(&["restore", "s.snap", "--as", "copy"]).output().unwrap());
    assert!(is_well && said.contains("app.lua could not be brought back"), "{said}");
    glue(&shell, "lib.lua", "function helper() return 1 end");
    shell.ok(&["load", "copy", "lib.lua"]);
    assert_goes_on(&shell, "copy");
    drop(daemon);
    let _daemon = shell.daemon();
    assert_problems(&shell, &[]);
    assert_eq!(shell.activity("s", "keeper").unwrap(), "idle");
}

#[test]
fn glue_that_needed_another_file_stays_mended_and_what_it_declared_can_be_restored() {
    let (shell, mut daemon) = start();
    glue(&shell, "app.lua", "helper(); lsl.event 'packet(string s)'");
    glue(&shell, "lib.lua", "function helper() end");
    glue(
        &shell,
        "sound.lua",
        "lunatik.on('restore', function() store.restores = (store.restores or 0) + 1 end)",
    );
    shell.write("taker.lsl", "default { packet(string s) { llOwnerSay(s); } }");
    shell.ok(&["new", "s"]);
    eval(&shell, "s", "function helper() end");
    shell.ok(&["load", "s", "sound.lua", "app.lua", "taker.lsl"]);
    shell.ok(&["save", "s", "-o", "s.snap"]);
    assert!(outcome(shell.command(&["restore", "s.snap", "--as", "copy"]).output().unwrap()).0);
    shell.ok(&["load", "copy", "lib.lua"]);
    assert_eq!(eval(&shell, "copy", "return store.restores"), "1");
    shell.ok(&["close", "s"]);
    for _ in 0..2 {
        daemon = restart(&shell, daemon);
        assert_problems(&shell, &[]);
    }
    shell.ok(&["post", "copy/taker", "packet", "here"]);
}

#[test]
fn a_mended_file_takes_over_its_timers_its_messages_and_its_stored_work_before_or_after_a_start() {
    const REST: &str = "
        lunatik.after(0, function() store.paid = (store.paid or 0) + 1 end)
        lunatik.after(3600, print)
        lunatik.receive(function(_, text) store.heard = text end)
        lsl.builtin('string fetch()', function(script) store.token = script:wait() end)
        lunatik.on('restore', function() store.token:answer 'late' end)";
    for starts_first in [false, true] {
        let (shell, daemon) = start();
        let bomb =
            "if lunatik.restoring then G = {}; while true do G[#G + 1] = ('x'):rep(100000) .. #G end end";
        glue(&shell, "app.lua", &format!("{bomb}{REST}"));
        shell.write("waiter.lsl", "default { state_entry() { llOwnerSay(fetch()); } }");
        shell.ok(&["load", "s", "app.lua", "waiter.lsl"]);
        shell.ok(&["new", "other"]);
        eventually("it has paid", || eval(&shell, "s", "return store.paid") == "1");
        let _daemon = restart(&shell, daemon);
        assert_eq!(eval(&shell, "other", "return lunatik.send('s', 'hello')"), "true");
        glue(
            &shell,
            "app.lua",
            &format!("\n\nlunatik.after(0.01, function() store.is_new = true end){REST}"),
        );
        let mut steps = [&["load", "s", "app.lua"][..], &["start", "s"]];
        steps.rotate_left(starts_first.into());
        steps.into_iter().for_each(|step| _ = shell.ok(step));
        eventually("it has gone on", || {
            eval(&shell, "s", "return store.is_new, store.heard") == "true\thello"
        });
        assert!(
            eval(&shell, "s", "return store.paid") == "1" && shell.ok(&["logs", "s"]).ends_with("late\n")
        );
    }
}

#[test]
fn a_timer_or_a_builtin_of_a_callback_is_not_mistaken_for_another() {
    let (shell, daemon) = start();
    let code = "local function name(text) lsl.builtin('llGetObjectName', function() return text end) end; name 'first'; \
        if not store.begun then lunatik.after(0, function() store.begun = true; name 'second' end) end; \
        lunatik.every(0.001, function() beats = true end)";
    glue(&shell, "app.lua", code);
    shell.ok(&["load", "s", "app.lua"]);
    eventually("it has begun", || eval(&shell, "s", "return store.begun") == "true");
    let _daemon = restart(&shell, daemon);
    eventually("it beats", || eval(&shell, "s", "return beats") == "true");
    assert!(shell.ok(&["logs", "s"]).contains("builtins that app.lua set after it had loaded are lost: 1"));
}

#[test]
fn a_move_is_refused_rather_than_suspended_unless_the_state_is_that_already() {
    let ((shell, daemon), (other, _other)) = (start(), start());
    load_doomed_glue(&shell);
    shell.fails(&["migrate", "s", "--to", &other.socket()], "helper");
    let _daemon = restart(&shell, daemon);
    shell.ok(&["migrate", "s", "--to", &other.socket()]);
    glue(&other, "app.lua", &app("renamed"));
    other.ok(&["load", "s", "app.lua"]);
    assert_goes_on(&other, "s");
}

#[test]
fn a_hook_that_fails_costs_its_file_and_its_builtins_fault() {
    let (shell, daemon) = start();
    let shy = "lsl.builtin('llGetPos', function() return lsl.vector(1, 2, 3) end)
        lunatik.on('restore', function() error 'not today' end)";
    glue(&shell, "shy.lua", shy);
    glue(&shell, "sound.lua", "lunatik.on('restore', function() store.is_back = true end)");
    shell.ok(&["load", "s", "shy.lua", "sound.lua", "keeper.lsl"]);
    assert_eq!(shell.count("s/keeper"), 1);
    let _daemon = restart(&shell, daemon);
    assert_problems(&shell, &["not today", "until `lunatik start s`"]);
    shell.ok(&["start", "s/keeper"]);
    assert_eq!((shell.count("s/keeper"), &*eval(&shell, "s", "return store.is_back")), (2, "true"));
    shell.fails(&["call", "s/keeper", "where"], "llGetPos: the glue that supplied it did not come back");
}

#[test]
fn a_restart_without_the_world_keeps_it_for_the_next() {
    let (shell, daemon) = start();
    shell.ok(&["load", "s", "keeper.lsl", "--ossl"]);
    shell.ok(&["call", "s/keeper", "keep"]);
    daemon.terminate();
    let daemon = shell.daemon_with(&["--no-world"]);
    assert_problems(&shell, &["drop --no-world", "world-ossl.lua", "until `lunatik start s`"]);
    let _daemon = restart(&shell, daemon);
    assert_problems(&shell, &[]);
    assert_eq!(shell.ok(&["call", "s/keeper", "kept"]), "500\n");
}

#[test]
fn data_that_a_lower_limit_has_no_room_for_is_kept() {
    let (shell, daemon) = start();
    shell.ok(&["load", "s", "keeper.lsl"]);
    eval(&shell, "s", "store.big = {}; for n = 1, 200000 do store.big[n] = 'text ' .. n end");
    daemon.terminate();
    let daemon = shell.daemon_with(&["--lua-memory", "2M"]);
    assert_problems(&shell, &["more than --lua-memory allows", "until `lunatik start s`"]);
    shell.ok(&["start", "s"]);
    let _daemon = restart(&shell, daemon);
    assert_eq!((&*eval(&shell, "s", "return #store.big"), shell.count("s/keeper")), ("200000", 1));
}

#[test]
fn glue_that_comes_back_repeats_no_effect() {
    let (shell, mut daemon) = start();
    let log = shell.path("log");
    let code = format!(
        "local function pay() store.paid = (store.paid or 0) + 1 end
        lunatik.after(0, pay); lunatik.after(3600, pay):cancel()
        ticker = lunatik.every(0.001, function() store.ticked = true; ticker:cancel() end)
        local function arm() lunatik.after(0.001, function() links = (links or 0) + 1; arm() end) end; arm()
        lunatik.add('loads', 1); lunatik.shared.mode = 'first'
        log = io.open({log:?}, 'w'); log:write('opened\\n'); log:flush()"
    );
    glue(&shell, "once.lua", &code);
    shell.ok(&["load", "s", "once.lua", "--allow", "io"]);
    eventually("the timers have fired", || eval(&shell, "s", "return store.paid, store.ticked") == "1\ttrue");
    eval(&shell, "s", "store.ticked, lunatik.shared.mode = nil, 'later'");
    for _ in 0..2 {
        daemon = restart(&shell, daemon);
        eventually("a timer that sets itself goes on", || {
            eval(&shell, "s", "return (links or 0) > 5") == "true"
        });
        eval(&shell, "s", "log:write('again\\n'); log:flush()");
    }
    let kept =
        eval(&shell, "s", "return store.paid, store.ticked, lunatik.shared.loads, lunatik.shared.mode");
    assert_eq!((&*kept, &*shell.ok(&["logs", "s"])), ("1\tnil\t1\tlater", ""));
    assert_eq!(std::fs::read_to_string(log).unwrap(), "opened\nagain\nagain\n");
}

#[test]
fn what_a_load_puts_in_the_shared_table_outlasts_a_crash_and_its_loss_in_a_move_is_reported() {
    let ((shell, daemon), (other, _other)) = (start(), start());
    glue(&shell, "share.lua", "lunatik.shared.prices = { tea = 5, at = lsl.vector(1, 2, 3) }");
    shell.ok(&["load", "s", "share.lua"]);
    drop(daemon);
    let _daemon = shell.daemon();
    assert_eq!(eval(&shell, "s", "return lunatik.shared.prices.tea, lunatik.shared.prices.at.z"), "5\t3.0");
    shell.ok(&["migrate", "s", "--to", &other.socket()]);
    assert!(other.ok(&["logs", "s"]).contains("lunatik.shared is lost"));
}

#[test]
fn what_eval_supplied_is_reported_lost_and_faults_until_it_is_supplied_again() {
    let (shell, mut daemon) = start();
    let supply = "lsl.builtin('llGetPos', function() return lsl.vector(1, 2, 3) end)";
    glue(&shell, "named.lua", "lsl.builtin('llGetRegionName', function() return 'Mine' end)");
    shell.write("name.lsl", "string name() { return llGetRegionName(); } default { timer() {} }");
    shell.ok(&["load", "s", "named.lua", "keeper.lsl", "name.lsl"]);
    eval(&shell, "s", supply);
    eval(&shell, "s", "lsl.builtin('llGetRegionName', nil); lunatik.policy('call', { 'llDie' }, error)");
    daemon = restart(&shell, daemon);
    assert!(shell.ok(&["logs", "s"]).contains("policies that eval or the host set are lost: 1"));
    let _daemon = restart(&shell, daemon);
    assert_problems(&shell, &["the builtin llGetPos is lost"]);
    assert_eq!(shell.ok(&["call", "s/name", "name"]), "Lunatik\n");
    shell.fails(&["call", "s/keeper", "where"], "llGetPos: the glue that supplied it did not come back");
    eval(&shell, "s", supply);
    assert_problems(&shell, &[]);
}

#[test]
fn a_request_in_flight_ends_in_a_response_after_a_restart_and_after_a_move() {
    let (shell, silent) = (Shell::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = silent.local_addr().unwrap().to_string();
    let options = ["--allow", "net", "--allow-host", &address];
    let script = format!(
        r#"key asked; default {{ state_entry() {{ asked = llHTTPRequest("http://{address}/", [], ""); }}
        http_response(key id, integer status, list m, string b) {{ llOwnerSay((string)[id == asked, " ", status]); }} }}"#
    );
    shell.write("asker.lsl", script);
    let daemon = shell.daemon_with(&options);
    shell.ok(&["load", "s", "asker.lsl"]);
    let _connection = silent.accept().unwrap();
    shell.ok(&["save", "s/asker", "-o", "asker.snap"]);
    daemon.terminate();
    let _daemon = shell.daemon_with(&options);
    shell.ok(&["restore", "asker.snap", "--as", "alone"]);
    for state in ["s", "alone"] {
        eventually("the response has come", || shell.ok(&["logs", state]) == "1 499\n");
    }
}

#[test]
fn no_key_repeats_in_a_copy_or_after_a_crash_unless_there_is_a_seed() {
    for (options, different) in [(&[][..], 6), (&["--seed", "7"], 2)] {
        let (shell, options) = (Shell::new(), &[&["--checkpoint", "1h"], options].concat());
        let daemon = shell.daemon_with(options);
        shell.write("keeper.lsl", KEEPER);
        shell.ok(&["load", "s", "keeper.lsl"]);
        shell.ok(&["save", "s", "-o", "s.snap"]);
        shell.ok(&["stop", "s/keeper"]);
        shell.ok(&["start", "s/keeper"]);
        shell.ok(&["restore", "s.snap", "--as", "copy"]);
        let mut keys = shell.ok(&["call", "s/keeper", "keys"]) + &shell.ok(&["call", "copy/keeper", "keys"]);
        drop(daemon);
        let _daemon = shell.daemon_with(options);
        keys += &shell.ok(&["call", "s/keeper", "keys"]);
        assert_eq!(
            keys.split_whitespace().collect::<std::collections::HashSet<_>>().len(),
            different,
            "{keys}"
        );
    }
}

#[test]
fn a_slow_or_a_busy_state_delays_no_other_checkpoint() {
    let shell = Shell::new();
    let daemon = shell.daemon_with(&["--checkpoint", "10ms", "--lua-time", "1h", "--allow", "io"]);
    let (hooked, busy, saved) = (shell.path("hooked"), shell.path("busy"), shell.path("saved"));
    glue(
        &shell,
        "slow.lua",
        &format!("lunatik.on('save', function() while hangs do io.open({hooked:?}, 'w'):close() end end)"),
    );
    shell.ok(&["load", "a", "slow.lua"]);
    shell.ok(&["new", "b"]);
    shell.load_tally("z");
    eval(&shell, "a", "hangs = true");
    let _client = Process::spawn(&mut shell.command(&[
        "eval",
        "b",
        &format!("io.open({busy:?}, 'w'):close(); while true do end"),
    ]));
    eventually("both hang", || hooked.exists() && busy.exists());

    // A few checkpoints later, the first has been written.
    shell.ok(&["post", "z/tally", "touch_start", "1"]);
    let counter = format!(
        "lunatik.every(0.001, function() end); lunatik.on('save', function() n = (n or 0) + 1; if n == 4 then io.open({saved:?}, 'w'):close() end end)"
    );
    eval(&shell, "z", &counter);
    eventually("checkpoints go on", || saved.exists());
    drop(daemon);
    let _daemon = shell.daemon();
    assert_eq!(shell.count("z/tally"), 8);
}
