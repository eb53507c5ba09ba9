//! What glue hears of its scripts, the details of events, and glue's own signals.

use std::sync::{Arc, Weak};

use lunatik::RestoreOptions;

use crate::support::{Fixture, TIMEOUT, fails_with};

const IDLE: &str = "default { timer() {} }";

/// A state whose glue prints a line for each of those moments.
fn watching(moments: &str) -> Fixture {
    let fixture = Fixture::without_world();
    let glue = format!(
        "for moment in ('{moments}'):gmatch '%a+' do
           require('lunatik').on(moment, function(...) print(moment, ...) end)
         end"
    );
    fixture.load_glue("watch.lua", &glue).unwrap();
    fixture
}

fn lines(fixture: &Fixture) -> Vec<String> {
    fixture.run().iter().map(|line| line.replace('\t', " ").replace("script ", "")).collect()
}

fn moved(fixture: &Fixture) -> Fixture {
    let (snapshot, there) =
        (fixture.state.lock().unwrap().save_state().unwrap(), Fixture::with_virtual_clock());
    there.state.lock().unwrap().restore(&snapshot, &RestoreOptions::default()).unwrap();
    there
}

#[test]
fn a_detail_lasts_as_long_as_its_handler_and_travels_with_it() {
    let here = Fixture::with_virtual_clock();
    let glue = "local lsl = require 'lsl'
        lsl.builtin('llDetectedName', function(script, index) return script:detail(index + 1) or 'none' end)
        lsl.builtin('llSensorRemove', function(script) script:drop_detail() end)";
    here.load_glue("detect.lua", glue).unwrap();
    let code = "string who() { return llDetectedName(0) + llDetectedName(1) + llDetectedName(-1); }
        default { touch_start(integer n) { llSleep(1); if (n == 4) llSensorRemove(); llOwnerSay(who()); } }";
    here.load_source("a", code).unwrap();
    here.eval(
        "a:post_with({'Ann', 'Bo'}, 'touch_start', 1); a:post('touch_start', 2)
         a:post_with({'Cy'}, 'touch_start', 3); a:post_with({'Di'}, 'touch_start', 4)",
    )
    .unwrap();
    here.run_for(0.5);
    here.check("a:detail(2), a:detail(3), a.queued, a.activity", "Bo\tnil\t3\tsleeping");
    let wanted = ["AnnBonone", "nonenonenone", "Cynonenone", "nonenonenone"];
    assert_eq!(moved(&here).run(), wanted);
    assert_eq!(here.run(), wanted);
    here.check("a:post_with({1}, 'timer')", "false\tunhandled");
    fails_with(here.eval("a:post_with({{}}, 'touch_start', 1)"), "the detail: element 1");
}

#[test]
fn withdrawing_removes_only_events_of_that_name() {
    let fixture = Fixture::new();
    let code =
        "default { touch(integer n) { llOwnerSay((string)n); } no_sensor() { llOwnerSay(\"none\"); } }";
    fixture.load_source("a", code).unwrap();
    fixture.eval("a:post('no_sensor'); a:post('touch', 1); a:post('no_sensor'); a:post('touch', 2)").unwrap();
    fixture.check("a:withdraw('no_sensor'), a:withdraw('timer')", "2\t0");
    fails_with(fixture.eval("a:withdraw('knock')"), "no event named \"knock\"");
    fixture.eval("a:print('said'); a:warn('careful')").unwrap();
    assert_eq!(fixture.run(), ["said", "script error: careful", "1", "2"]);
    assert_eq!(fixture.state.read_log(&mut 0)[0].script.as_deref(), Some("a"));
}

#[test]
fn loads_are_told_when_they_commit_and_every_removal_is() {
    let fixture = watching("load unload");
    fixture.load_source("a", IDLE).unwrap();
    fixture.load_source("a", IDLE).unwrap();
    let failing = format!("require('lsl').load('b', {{ source = '{IDLE}' }}); print 'added'; error 'no'");
    fails_with(fixture.load_glue("bad.lua", &failing), "no");
    fixture.eval("a:unload()").unwrap();
    assert_eq!(lines(&fixture), ["load a nil", "load a a", "unload a", "added", "unload b", "unload a"]);
}

#[test]
fn a_store_lasts_until_the_unload_hooks_have_run() {
    let fixture = Fixture::new();
    fixture.load_source("a", IDLE).unwrap();
    let code = format!(
        "weak = setmetatable({{ a.store }}, {{ __mode = 'v' }}); a.store.mark = 7
         lunatik.on('unload', function(it) lsl.load('b', {{ source = '{IDLE}' }}); print(it.store.mark, it.loaded) end)
         a:unload(); collectgarbage(); return weak[1], lsl.script('b').loaded"
    );
    fixture.check(&code, "7\tfalse\nnil\ttrue");
}

#[test]
fn resets_and_changes_of_state_are_told_before_the_next_state_entry() {
    let fixture = watching("reset state fault");
    let code = r#"
        default {
            state_entry() { llOwnerSay("default"); }
            touch(integer n) { if (n) state other; state default; }
            state_exit() { llOwnerSay("exit"); }
        }
        state other { state_entry() { llOwnerSay("other"); } touch(integer n) { n = 1 / n; llResetScript(); } }"#;
    fixture.load_source("a", code).unwrap();
    for touch in [0, 1, 1, 1, 0] {
        fixture.eval(&format!("a:post('touch', {touch})")).unwrap();
        fixture.run();
    }
    fixture.eval("a:reset()").unwrap();
    let mut seen = lines(&fixture);
    seen.retain(|line| !line.starts_with("Math Error"));
    seen.iter_mut().for_each(|line| line.truncate(line.find(" Error").unwrap_or(line.len())));
    let change = ["exit", "state a", "other"];
    let reset = ["reset a", "default"];
    assert_eq!(seen, [&["default"][..], &change, &reset, &change, &["fault a Math"], &reset].concat());
}

#[test]
fn every_handler_and_every_builtin_of_the_host_is_told() {
    let fixture = watching("event call");
    fixture.eval("lsl.builtin('llGetMass', function() return 1.5 end)").unwrap();
    fixture.eval("lsl.builtin('llDie', function(script) script:unload() end)").unwrap();
    let code = "default {
        state_entry() { llSetTimerEvent(1); }
        touch(integer n) { llSay(n, (string)llGetMass()); }
        timer() { llDie(); }
    }";
    fixture.load_source("a", code).unwrap();
    fixture.eval("a:post('touch', 5)").unwrap();
    assert_eq!(
        lines(&fixture),
        [
            "event a state_entry",
            "event a touch 5",
            "call a llGetMass 1.5",
            "call a llSay nil 5 1.500000",
            "event a timer",
            "call a llDie nil"
        ]
    );
}

#[test]
fn a_hook_that_fails_or_meddles_stops_nothing_else() {
    let fixture = Fixture::with_virtual_clock();
    let glue = "local lunatik, once = require 'lunatik', true
        lunatik.on('event', function() error('broken', 0) end)
        lunatik.on('event', function(script, name) if name == 'touch' and once then once = script:reset() and false end end)";
    fixture.load_glue("hooks.lua", glue).unwrap();
    let code =
        "default { state_entry() { llOwnerSay(\"entry\"); } touch(integer n) { llOwnerSay(\"touch\"); } }";
    fixture.load_source("a", code).unwrap();
    fixture.eval("a:post('touch', 1)").unwrap();
    let broken = "event hook: broken";
    assert_eq!(fixture.run(), [broken, "entry", broken, broken, "entry"]);
}

#[test]
fn arrivals_are_told_after_the_restore_hooks_and_may_suppress_changed() {
    let here = watching("restore arrive load unload reset");
    let glue = "local lsl, lunatik = require 'lsl', require 'lunatik'
        lunatik.on('arrive', function(script) return script.name ~= 'b' end)
        lunatik.on('unload', function() told = true end)
        local code = 'default { changed(integer c) { llOwnerSay(llGetScriptName()); } }'
        for _, name in ipairs { 'a', 'b', 'c', 'd' } do lsl.load(name, { image = lsl.compile(code) }) end
        lsl.script('c'):stop(); lsl.script('d'):unload()";
    here.load_glue("scripts.lua", glue).unwrap();
    let there = moved(&here);
    assert_eq!(lines(&there), ["restore nil", "arrive a 256", "arrive b 256", "arrive c 256", "a"]);
    there.check("told", "nil");
}

#[test]
fn signals_and_bound_functions_belong_to_their_files() {
    let fixture = Fixture::with_virtual_clock();
    let library = "local lunatik = require 'lunatik'
        later = lunatik.bind(function(text) lunatik.after(1, function() print(text) end) return text, 2 end)
        lunatik.on('door.opened', function(who) if not who then error(problem) end print('heard', who) end)";
    fixture.load_glue("library.lua", library).unwrap();
    fixture
        .load_glue("user.lua", "print(later 'kept'); require('lunatik').emit('door.opened', 'Ann')")
        .unwrap();
    fixture.load_glue("user.lua", "").unwrap();
    fails_with(
        fixture.load_glue("library.lua", "require('lunatik').on('door.opened', print); error 'no'"),
        "no",
    );
    fixture.check("problem = {}; return select(2, pcall(lunatik.emit, 'door.opened')) == problem", "true");
    assert_eq!(fixture.run(), ["kept\t2", "heard\tAnn", "kept"]);
    fixture.load_glue("library.lua", "").unwrap();
    fixture.check("lunatik.emit('door.opened', 'Bo')", "");
    fails_with(fixture.eval("lunatik.emit('load')"), "has a dot");
}

#[test]
fn a_state_that_is_closed_during_its_save_hook_leaves_no_problem_behind() {
    /// Closes the state at its first line, as another client might.
    struct Closer(Weak<lunatik::Registry>);

    impl lunatik::Output for Closer {
        fn line(&mut self, _: Option<&Arc<str>>, _: &str) {
            let registry = self.0.upgrade().unwrap();
            std::thread::spawn(move || registry.close("s").unwrap()).join().unwrap();
        }

        fn fault(&mut self, _: &Arc<str>, _: &str, _: &str) {}
    }

    let folder = tempfile::tempdir().unwrap();
    let by_hand = lunatik::Settings { checkpoint_interval: 100 * TIMEOUT, ..Default::default() };
    let registry = Arc::new(lunatik::Registry::open(by_hand, folder.path()).unwrap());
    let state = registry.create_with_output("s", Box::new(Closer(Arc::downgrade(&registry)))).unwrap();
    let hook = b"require('lunatik').on('save', function() print(); error('too late') end)";
    state.lock().unwrap().eval(hook, "".as_ref(), &mut Vec::new()).unwrap();
    registry.checkpoint().unwrap();
    assert!(state.is_closed());
    assert_eq!(registry.status().problems, [""; 0]);
}
