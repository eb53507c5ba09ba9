//! Saving and restoring scripts and states, with their glue, within one process.

use lunatik::{Allow, LoadOptions, RestoreOptions, Result, Settings, Source};

use crate::support::{Fixture, fails_with};

const SLEEPER: &str = r#"
    integer naps;
    integer count() { return naps; }
    default {
        state_entry() { llSetTimerEvent(25); llSleep(10); llOwnerSay("woke at " + (string)llRound(llGetTime())); }
        touch_start(integer n) { llOwnerSay("touch " + (string)n); }
        changed(integer bits) { llOwnerSay("changed " + (string)bits); }
        timer() { llSetTimerEvent(0); llOwnerSay("tick at " + (string)llRound(llGetTime())); }
    }"#;

fn save(fixture: &Fixture, script: &str) -> Vec<u8> {
    let locked = fixture.state.lock().unwrap();
    locked.save(locked.find(script).unwrap()).unwrap()
}

fn save_state(fixture: &Fixture) -> Vec<u8> {
    fixture.state.lock().unwrap().save_state().unwrap()
}

fn restore_with(fixture: &Fixture, snapshot: &[u8], options: RestoreOptions) -> Result<()> {
    fixture.state.lock()?.restore(snapshot, &options).map(drop)
}

/// The state, in a host that has none of its files.
fn moved(fixture: Fixture) -> Fixture {
    let (snapshot, there) = (save_state(&fixture), Fixture::with_virtual_clock());
    drop(fixture);
    restore_with(&there, &snapshot, RestoreOptions::default()).unwrap();
    there
}

fn asleep() -> Fixture {
    let fixture = Fixture::with_virtual_clock();
    fixture.load_source("a", SLEEPER).unwrap();
    fixture.run_for(4.0);
    fixture.eval("a:post('touch_start', 1); a:post('touch_start', 2)").unwrap();
    fixture
}

#[test]
fn a_script_goes_on_with_its_sleep_timer_queue_and_time() {
    let (here, there) = (asleep(), Fixture::with_virtual_clock());
    restore_with(&there, &save(&here, "a"), RestoreOptions::default()).unwrap();
    assert_eq!(there.run_for(5.9), [""; 0]);
    assert_eq!(there.run(), ["woke at 10", "touch 1", "touch 2", "changed 256", "tick at 25"]);
    assert_eq!(here.run(), ["woke at 10", "touch 1", "touch 2", "tick at 25"]);
}

#[test]
fn a_stopped_script_arrives_stopped() {
    let here = asleep();
    here.eval("a:stop()").unwrap();
    let there = moved(here);
    assert_eq!(there.run(), [""; 0]);
    there.eval("lsl.script('a'):start()").unwrap();
    assert_eq!(there.run(), ["woke at 10", "touch 1", "touch 2", "tick at 25"]);
}

#[test]
fn a_name_that_is_taken_is_refused() {
    let here = asleep();
    let (script, state) = (save(&here, "a"), save_state(&here));
    fails_with(restore_with(&here, &script, RestoreOptions::default()), "already has a script named \"a\"");
    fails_with(restore_with(&here, &state, RestoreOptions::default()), "state \"s\" already exists");
    let renamed = || RestoreOptions { name: Some("b".into()), ..RestoreOptions::default() };
    fails_with(restore_with(&here, &state, renamed()), "whole state");
    restore_with(&here, &script, renamed()).unwrap();
    here.check("#lsl.scripts()", "2");
}

#[test]
fn a_snapshot_without_its_image_needs_it_loaded() {
    let (here, there) = (asleep(), Fixture::new());
    let locked = here.state.lock().unwrap();
    let bare = locked.save_without_image(locked.find("a").unwrap()).unwrap();
    fails_with(restore_with(&there, &bare, RestoreOptions::default()), "neither saved with it nor loaded");
    let options = LoadOptions { name: Some("other".into()), ..LoadOptions::default() };
    there.state.lock().unwrap().load(&[Source::new("a.lsl", SLEEPER)], &options).unwrap();
    restore_with(&there, &bare, RestoreOptions::default()).unwrap();
}

#[test]
fn limits_come_from_the_receiver() {
    let here = Fixture::with(Settings { script_memory: 1 << 20, ..Settings::default() });
    let hoard = r#"string s = "x"; default { state_entry() { integer i = 17; while (i--) s += s; } }"#;
    here.load_source("a", hoard).unwrap();
    here.run();
    let (snapshot, there) = (save(&here, "a"), Fixture::new());
    fails_with(restore_with(&there, &snapshot, RestoreOptions::default()), "--memory");
    there.eval("lunatik.policy('admit', function() return false, 'closed' end)").unwrap();
    let roomy = || RestoreOptions { memory: Some(300_000), ..RestoreOptions::default() };
    fails_with(restore_with(&there, &snapshot, roomy()), "refused by policy: closed");
    there.eval("lunatik.policy('admit', nil)").unwrap();
    restore_with(&there, &snapshot, roomy()).unwrap();
    there.check("lsl.script('a').memory_limit, #lsl.script('a').globals.s", "300000\t131072");
}

const SHOP: &str = r#"
    local lsl, lunatik, prices = require "lsl", require "lunatik", require "lib.prices"
    local store = lunatik.store
    store.sales = {}
    local sales = store.sales
    lsl.builtin("integer sell(string item)", function(script, item)
      sales[#sales + 1] = { item = item, by = script }
      return prices[item]
    end)
    local till = lsl.load("till.lsl", { memory = 100000 })
    till:post("touch_start", 1)
    till.globals.total = till:call("buy")
    print("open")
    lunatik.on("save", function() store.saved = #sales end)
    lunatik.on("restore", function(script) print("back", script, store.saved, lunatik.restoring) end)
    function summary() return #sales, sales[#sales].by == till, till.globals.total, till.memory_limit end
"#;
const TILL: &str = r#"
    integer total;
    integer buy() { llOwnerSay("buying"); return sell("tea"); }
    default { touch_start(integer n) { total += sell("tea"); llSleep(1); total += sell("tea"); } }"#;

fn shop() -> Fixture {
    let fixture = Fixture::with_virtual_clock();
    fixture.write("lib/prices.lua", "return { tea = 5 }");
    fixture.write("till.lsl", TILL);
    fixture.load_glue("shop.lua", SHOP).unwrap();
    fixture.run_for(0.5);
    fixture
}

#[test]
fn glue_comes_back_without_its_files_and_does_nothing_twice() {
    let here = shop();
    here.check("summary()", "2\ttrue\t10\t100000");
    let there = moved(moved(here));
    there.check("summary()", "2\ttrue\t10\t100000");
    assert_eq!(there.run(), ["back\tnil\t2\tfalse"]);
    there.check("summary()", "3\ttrue\t15\t100000");
}

#[test]
fn a_state_that_brings_glue_still_meets_the_receivers_policy() {
    let there = Fixture::new();
    there.eval("lunatik.policy('admit', function() return false, 'closed' end)").unwrap();
    fails_with(restore_with(&there, &save_state(&shop()), RestoreOptions::default()), "policy: closed");
}

#[test]
fn a_script_that_glue_loaded_stays_unloaded_or_upgraded() {
    let here = shop();
    here.eval("lsl.script('till'):unload()").unwrap();
    let there = moved(here);
    there.check("#lsl.scripts(), tostring(lunatik.store.sales[1].by)", "0\tscript till");
    fails_with(there.eval("lunatik.store.sales[1].by:reset()"), "unloaded");
    there.load_source("till", "integer version = 2; default { timer() {} }").unwrap();
    moved(there).check("lsl.script('till').globals.version", "2");
}

#[test]
fn a_file_that_was_reloaded_keeps_the_last_word() {
    let here = Fixture::new();
    let supply = |word| format!("require('lsl').builtin('llGetRegionName', function() return {word} end)");
    here.load_glue("a.lua", "base = 'one'").unwrap();
    here.load_glue("b.lua", &format!("second = base .. 'two'; {}", supply("second"))).unwrap();
    here.load_glue("a.lua", &format!("base = 'one'; local own = second .. '!'; {}", supply("own"))).unwrap();
    here.load_source("s", "string get() { return llGetRegionName(); } default { timer() {} }").unwrap();
    moved(moved(here)).check("lsl.script('s'):call 'get'", "onetwo!");
}

#[test]
fn stored_data_keeps_its_values_sharing_and_cycles() {
    let here = Fixture::new();
    let build = r#"
        local s, shared = lunatik.store, { 1, 2.5, "\0\255", false }
        s.a, s.b, s.self, s[shared], s[lsl.key "k"] = shared, shared, s, math.mininteger, lsl.vector(1, 2, 3)
        s.turn, s.nan = lsl.rotation(0, 0, 0, 1), 0/0
        for n = 1, 50000 do s.chain = { next = s.chain, n = n } end"#;
    here.eval(build).unwrap();
    let there = moved(here);
    there.eval("s = lunatik.store").unwrap();
    there.check(
        "s.a == s.b, s.self == s, s[s.a] == math.mininteger, s.nan ~= s.nan",
        "true\ttrue\ttrue\ttrue",
    );
    there.check("math.type(s.a[1]), s.a[2], s.a[3] == '\\0\\255', s.a[4]", "integer\t2.5\ttrue\tfalse");
    there.check("s[lsl.key 'k'] * s.turn == lsl.vector(1, 2, 3)", "true");
    there.check(
        "local sum, link = 0, s.chain; while link do sum, link = sum + link.n, link.next end; return sum",
        "1250025000",
    );
}

#[test]
fn what_is_not_plain_refuses_the_save_by_its_key() {
    let here = Fixture::new();
    here.eval("lunatik.store.deep = { callback = print }").unwrap();
    fails_with(
        here.state.lock().unwrap().save_state(),
        "function that glue has stored under the key \"callback\"",
    );
    here.eval("lunatik.store.deep = nil; lunatik.on('save', function() error 'not now' end)").unwrap();
    fails_with(here.state.lock().unwrap().save_state(), "the save hook failed: eval:1: not now");
}

const WAITER: &str = r#"default { state_entry() { llOwnerSay("got " + fetch()); } }"#;

fn fetch_into(place: &str) -> String {
    let supply =
        r#"local lunatik = require "lunatik"; require("lsl").builtin("string fetch()", function(script)"#;
    format!("{supply} {place}.token = script:wait() end)")
}

fn waiting(place: &str) -> Fixture {
    let fixture = Fixture::new();
    fixture.load_glue("fetch.lua", &fetch_into(place)).unwrap();
    fixture.load_source("a", WAITER).unwrap();
    fixture.run();
    fixture
}

#[test]
fn a_stored_token_travels_with_its_script() {
    let there = moved(waiting("lunatik.store"));
    there.check("lunatik.store.token:answer 'it'", "true");
    assert_eq!(there.run(), ["got it"]);

    let alone = Fixture::new();
    alone.load_glue("fetch.lua", &fetch_into("_G")).unwrap();
    let options = RestoreOptions { name: Some("b".into()), ..RestoreOptions::default() };
    restore_with(&alone, &save(&waiting("script.store"), "a"), options).unwrap();
    alone.check("lsl.script('b').store.token:answer 'too'", "true");
    assert_eq!(alone.run(), ["got too"]);
}

#[test]
fn a_script_whose_token_stays_behind_faults_on_arrival() {
    let there = moved(waiting("_G"));
    let fault = there.eval("lsl.script('a').fault").unwrap();
    assert!(fault.contains("fetch: it was saved while it waited"), "{fault}");
    let snapshot = save(&waiting("_G"), "a");
    fails_with(restore_with(&Fixture::new(), &snapshot, RestoreOptions::default()), "needs the builtin");
}

#[test]
fn waiting_messages_travel_in_order() {
    let here = Fixture::new();
    let inbox = "local lunatik = require 'lunatik'; lunatik.receive(print); lunatik.send('s', 'hello')";
    here.load_glue("inbox.lua", inbox).unwrap();
    here.eval("lunatik.send('s', 1, nil, lsl.key 'k')").unwrap();
    assert_eq!(moved(here).run(), ["s\thello", "s\t1\tnil\tk"]);
}

#[test]
fn a_snapshot_grants_nothing_and_its_glue_reads_no_file() {
    let here = Fixture::with(Settings { allow: Allow { io: true, net: true }, ..Settings::default() });
    here.write("secret/init.lua", "return 'secret'");
    let nosy = "require('lunatik').on('restore', function() found = select(2, pcall(require, 'secret')) end)";
    here.load_glue("nosy.lua", nosy).unwrap();
    let (snapshot, there, trusting) = (save_state(&here), Fixture::new(), Fixture::new());
    restore_with(&there, &snapshot, RestoreOptions::default()).unwrap();
    there.check(
        "io, lunatik.allowed.net, found:match 'without %-%-allow io', found:match 'init%.lua'",
        "nil\tfalse\twithout --allow io\tnil",
    );
    let allow = Allow { io: true, net: false };
    restore_with(&trusting, &snapshot, RestoreOptions { allow, ..RestoreOptions::default() }).unwrap();
    trusting.check("found", "secret");
}

#[test]
fn a_restore_that_fails_leaves_nothing() {
    let (snapshot, there) = (save_state(&shop()), Fixture::new());
    let options = RestoreOptions { memory: Some(8), ..RestoreOptions::default() };
    fails_with(restore_with(&there, &snapshot, options.clone()), "allow it more with --memory");
    there.check("#lsl.scripts(), summary, next(lunatik.store)", "0\tnil\tnil");
    let options = RestoreOptions { state: Some("t".into()), ..options };
    fails_with(there.registry.restore(&snapshot, &options), "--memory");
    fails_with(there.registry.get("t"), "no state");
}

#[test]
fn a_state_whose_hook_fails_arrives_stopped_and_goes_on_when_it_is_resumed() {
    let here = shop();
    here.load_glue("shy.lua", "require('lunatik').on('restore', function() error 'no' end)").unwrap();
    let there = moved(here);
    assert!(there.state.problems()[0].contains("the restore hook failed"));
    there.run();
    there.check("summary()", "2\ttrue\t10\t100000");
    there.state.lock().unwrap().resume().unwrap();
    there.run();
    there.check("summary()", "3\ttrue\t15\t100000");
    fails_with(there.state.lock().unwrap().resume(), "name the one to start");
}

#[test]
fn a_timer_that_a_file_set_keeps_the_time_that_it_had_left() {
    let here = Fixture::with_virtual_clock();
    let code = "local lunatik = require 'lunatik'
        for seconds = 2, 10, 4 do lunatik.after(seconds, function() print(seconds, lunatik.time() // 1) end) end
        lunatik.after(1, function() lunatik.after(60, print) end)";
    here.load_glue("timers.lua", code).unwrap();
    assert_eq!(here.run_for(3.0), ["2\t2.0"]);
    let log = moved(here).run();
    assert!(log[0].contains("timers that timers.lua set after it had loaded are lost: 1"), "{log:?}");
    assert_eq!(log[1..], ["6\t3.0", "10\t7.0"]);
}

#[test]
fn the_handle_of_one_state_names_no_script_of_another() {
    let (here, there) = (Fixture::new(), Fixture::new());
    let [own, other] = [&here, &there].map(|fixture| fixture.load_source("a", SLEEPER).unwrap());
    fails_with(here.state.lock().unwrap().unload(other), "is another state's");
    here.state.lock().unwrap().unload(own).unwrap();
}

#[test]
fn lua_saves_and_restores() {
    let here = asleep();
    here.check("a.store.note = 'mine'; return lsl.restore(a:save(), { name = 'b' }).store.note", "mine");
    here.eval("lunatik.restore(lunatik.save(), { state = 'copy' })").unwrap();
    assert_eq!(here.registry.get("copy").unwrap().info().scripts, 2);
    fails_with(here.eval("lunatik.restore(lunatik.save())"), "already exists");
    fails_with(here.eval("lsl.restore('text')"), "not a snapshot");
    fails_with(here.eval("lsl.restore(a:save(), { as = 'c' })"), "no option as");
    fails_with(here.eval("a:migrate '/nowhere'"), "--allow net");
}

#[test]
fn lua_moves_a_script_and_then_its_own_state() {
    let there = Fixture::with_workers(1);
    let (_server, here) = (there.serve(), asleep());
    here.state.lock().unwrap().allow(Allow { io: false, net: true }).unwrap();
    here.eval(&format!("to = {:?}", there.socket().path())).unwrap();
    here.eval("a:migrate(to, { name = 'b' }, function(...) print(...); lunatik.migrate(to, nil, print) end)")
        .unwrap();
    let log = here.run();
    assert!(log.contains(&"true".into()) && log.last().unwrap().contains("already exists"), "{log:?}");
    there.check("lsl.script('b').running", "true");
    fails_with(here.state.lock().unwrap().find("a"), "socket as s/b");

    here.eval("lunatik.store.n = 7; lunatik.migrate(to, { state = 't' })").unwrap();
    here.run();
    assert!(here.state.is_closed());
    assert_eq!(
        there
            .registry
            .get("t")
            .unwrap()
            .lock()
            .unwrap()
            .run_string("return require('lunatik').store.n")
            .unwrap()
            .unwrap(),
        "7"
    );
}

#[test]
fn keep_carries_over_what_still_matches() {
    let fixture = Fixture::new();
    let old = "integer n; string s; default { state_entry() { n = 5; s = \"x\"; state open; } } state open { timer() {} }";
    let new = "list s; integer n; default { timer() {} } state open { state_entry() { llOwnerSay((string)n + (string)s); } }";
    fixture.load_source("a", old).unwrap();
    fixture.run();
    fixture.write("a.lsl", new);
    let glue = Source::read(&fixture.write("g.lua", "require('lsl').load 'a.lsl'")).unwrap();
    fixture
        .state
        .lock()
        .unwrap()
        .load(&[glue], &LoadOptions { keep: true, ..LoadOptions::default() })
        .unwrap();
    assert_eq!(fixture.run(), ["5"]);
}

const GOLDEN_STATE: &[u8] = include_bytes!("golden/state-1.snapshot");
const GOLDEN_SCRIPT: &[u8] = include_bytes!("golden/script-1.snapshot");

#[test]
fn snapshots_of_version_1_open_and_are_what_is_written() {
    let there = Fixture::with_virtual_clock();
    restore_with(&there, GOLDEN_STATE, RestoreOptions::default()).unwrap();
    assert_eq!(there.run(), ["back\tnil\t2\tfalse"]);
    there.check("summary()", "3\ttrue\t15\t100000");
    there.check(
        "lunatik.store.values",
        "{1, 2.5, true, k, <1.00000, 2.00000, 3.00000>, <0.00000, 0.00000, 0.00000, 1.00000>}",
    );

    let there = Fixture::with_virtual_clock();
    restore_with(&there, GOLDEN_SCRIPT, RestoreOptions::default()).unwrap();
    assert_eq!(save(&there, "a"), GOLDEN_SCRIPT);
    there.eval("lsl.script('a'):start()").unwrap();
    assert_eq!(there.run(), ["woke at 10", "touch 1", "touch 2", "tick at 25"]);
}

#[test]
fn damage_is_named() {
    let refusal = |bytes: &[u8], wanted| {
        fails_with(restore_with(&Fixture::new(), bytes, RestoreOptions::default()), wanted)
    };
    refusal(b"", "not a snapshot");
    refusal(&GOLDEN_SCRIPT[..9], "damaged or cut short");
    refusal(&GOLDEN_SCRIPT[..GOLDEN_SCRIPT.len() - 1], "damaged or cut short");
    refusal(&[&GOLDEN_SCRIPT[..8], &[3], &GOLDEN_SCRIPT[9..]].concat(), "format version 3");
}

#[test]
fn a_mutated_snapshot_is_refused_whole_or_runs_safely() {
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(6), 0);
    let settings = Settings {
        clock: lunatik::ClockKind::Virtual,
        lua_time: std::time::Duration::from_millis(100),
        ..Settings::default()
    };
    let registry = lunatik::Registry::new(settings).unwrap();
    for round in 0..4000 {
        let golden = [GOLDEN_STATE, GOLDEN_SCRIPT][round % 2];
        let mut bytes = golden[..golden.len() - 4].to_vec();
        for _ in 0..random.usize(1..3) {
            let at = random.usize(9..bytes.len());
            match random.u8(..8) {
                0 => drop(bytes.remove(at)),
                1 => bytes.insert(at, random.u8(..)),
                2..5 => bytes[at] ^= 1 << random.u8(..8),
                _ => bytes[at] = random.u8(..),
            }
        }
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        if let Ok((state, scripts)) = registry.restore(&bytes, &RestoreOptions::default()) {
            accepted += 1;
            scripts.into_iter().for_each(|script| drop(state.lock().unwrap().start(script)));
            (0..20).for_each(|_| _ = state.lock().unwrap().turn());
            state.close();
        }
        assert!(registry.states().is_empty());
    }
    assert!((100..3000).contains(&accepted), "{accepted} were accepted");
}
