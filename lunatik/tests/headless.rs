//! The world as a part of its state: when it loads, how it is replaced, and how it travels.

#[allow(dead_code, reason = "other tests use the rest")]
#[path = "runtime/support.rs"]
mod support;

use lunatik::{ClockKind, Language, LoadOptions, Registry, RestoreOptions, Settings, Source, Value};
use support::{Fixture, copies, fails_with, log_of};

const PING: &str = r#"default { state_entry() { llMessageLinked(LINK_SET, 0, llGetScriptName(), ""); } }"#;
const PONG: &str = r#"default { link_message(integer a, integer b, string s, key k) { llOwnerSay(s); } }"#;

fn load(fixture: &Fixture, sources: &[Source], options: &LoadOptions) -> lunatik::Result<()> {
    fixture.state.lock()?.load(sources, options).map(drop)
}

#[test]
fn the_world_loads_only_when_a_script_needs_it_and_the_host_has_asked_for_it() {
    let fixture = Fixture::with_virtual_clock();
    fixture.load_source("pong", PONG).unwrap();
    fixture.run();
    assert!(!fixture.has_world());
    fixture.load_source("ping", PING).unwrap();
    assert_eq!(fixture.run(), ["ping"]);

    let bare = Fixture::with_only(Settings::default());
    bare.load_source("ping", PING).unwrap();
    assert!(bare.run()[0].contains("llMessageLinked"));
    fails_with(bare.eval("require 'world'"), "set `Settings::world`");
}

#[test]
fn what_was_saved_in_a_world_is_refused_by_a_host_without_one_and_is_not_harmed() {
    let code = r#"keep() { llLinksetDataWrite("a", "500"); } string kept() { return llLinksetDataRead("a"); }
        default { timer() {} }"#;
    for glue in ["", "require 'world'"] {
        let folder = tempfile::tempdir().unwrap();
        let open = |world| Registry::open(Settings { world, ..Settings::default() }, folder.path()).unwrap();
        let (registry, bare) = (open(true), Fixture::without_world());
        let sources = [Source::new("bank.lsl", code), Source::new("glue.lua", glue)];
        let (state, ids) = registry.load("s", &sources, &LoadOptions::default()).unwrap();
        state.call_named(ids[0], "keep", &[]).unwrap();
        for snapshot in state.lock().map(|it| [it.save_state(), it.save(ids[0])]).unwrap() {
            let restored = bare.state.lock().unwrap().restore(&snapshot.unwrap(), &RestoreOptions::default());
            fails_with(restored, "set `Settings::world`");
            bare.check("#lsl.scripts()", "0");
        }
        registry.shut_down().unwrap();
        drop((state, registry));

        let registry = open(false);
        assert!(registry.status().problems.concat().contains("set `Settings::world`"));
        let there = restored(&registry.get("s").unwrap().lock().unwrap().save_state().unwrap());
        there.check("require('world').objects()[1].linkset_data.a", "500");
        registry.shut_down().unwrap();
        drop(registry);

        let registry = open(true);
        let state = registry.get("s").unwrap();
        let bank = state.lock().unwrap().find("bank").unwrap();
        assert_eq!(state.call_named(bank, "kept", &[]).unwrap(), Some(Value::String("500".into())));
    }
}

#[test]
fn a_host_without_the_world_may_keep_its_own_under_that_name() {
    let (here, there) = (Fixture::without_world(), Fixture::without_world());
    here.check("lunatik.store.world = { size = 256 }", "");
    let snapshot = here.state.lock().unwrap().save_state().unwrap();
    there.state.lock().unwrap().restore(&snapshot, &RestoreOptions::default()).unwrap();
    there.check("lunatik.store.world.size", "256");
}

#[test]
fn scripts_loaded_together_share_a_prim_and_copies_do_not() {
    let fixture = Fixture::with_virtual_clock();
    load(&fixture, &[Source::new("ping.lsl", PING), Source::new("pong.lsl", PONG)], &copies(3)).unwrap();
    assert_eq!(fixture.run(), ["ping.1", "ping.2", "ping.3"]);
    fixture.check("#require('world').objects()", "3");
    fixture.eval("for _, script in ipairs(lsl.scripts()) do script:unload() end").unwrap();
    fixture.check("#require('world').objects()", "0");
}

#[test]
fn glue_replaces_a_builtin_whenever_the_world_comes() {
    let fixture = Fixture::with_virtual_clock();
    let wrap = "lsl.builtin('llGetLinkName', function(...) return require('world').builtins.llGetLinkName(...) .. '!' end)";
    fixture.eval(wrap).unwrap();
    fixture.load_source("a", "string get() { return llGetLinkName(0); } default { timer() {} }").unwrap();
    fixture.check("a:call 'get', a:call 'get'", "Object!\tObject!");
    fixture.check("lsl.builtin('llGetLinkName', nil); return a:call 'get'", "Object");
}

#[test]
fn glue_may_declare_more_after_it_requires_the_world() {
    let fixture = Fixture::with_virtual_clock();
    let glue = Source::new("g.lua", "require 'world'; require('lsl').constant('LATE', 7)");
    let script = Source::new("a.lsl", "default { state_entry() { llOwnerSay((string)LATE); } }");
    load(&fixture, &[glue, script], &LoadOptions::default()).unwrap();
    assert_eq!(fixture.run(), ["7"]);
}

#[test]
fn the_states_language_holds_outside_a_load() {
    let fixture = Fixture::with_virtual_clock();
    let language = Language { defines: vec![("TEN".into(), "10".into())], ..Language::default() };
    fixture.state.lock().unwrap().set_language(language).unwrap();
    fixture.write("box/main.lsl", "default { state_entry() { llOwnerSay((string)TEN); } }");
    fixture
        .load_glue("g.lua", "require('lunatik').after(1, function() require('world').rez 'box' end)")
        .unwrap();
    assert_eq!(fixture.run(), ["10"]);
}

#[test]
fn an_inline_script_has_an_origin_that_is_no_files() {
    let fixture = Fixture::with_virtual_clock();
    let rez = "require('world').rez { scripts = { main = 'default { timer() {} }' } }";
    fixture.check(&format!("({rez}):script('main').origin"), "<inline>/main.lsl");
}

const SHOP: &str = r#"
    key card;
    default {
        state_entry() {
            llListen(5, "", llGetOwner(), ""); llSensorRepeat("", "", AGENT, 10, PI, 30);
            llRequestPermissions(llGetOwner(), PERMISSION_DEBIT);
        }
        touch_start(integer n) { card = llGetNotecardLine("prices", 0); llSleep(1); llOwnerSay(llDetectedName(0)); }
        dataserver(key k, string line) { if (k == card) llOwnerSay(line); }
        listen(integer c, string n, key k, string text) { llOwnerSay(text + (string)llGetPermissions()); }
        sensor(integer n) { llOwnerSay("sensed at " + (string)llRound(llGetTime())); llSensorRemove(); }
        changed(integer bits) { llOwnerSay("root changed"); }
    }"#;

/// A folder, loaded and saved just after a touch.
fn touched_shop() -> Fixture {
    let fixture = Fixture::with_virtual_clock();
    fixture.write("shop/till.lsl", SHOP);
    fixture.write("shop/prices.txt", "tea 5\r\n");
    fixture
        .write("shop/sign/sign.lsl", r#"default { changed(integer bits) { llOwnerSay("child changed"); } }"#);
    let folder = Source::read(&fixture.folder.path().join("shop")).unwrap();
    load(&fixture, &[folder], &LoadOptions::default()).unwrap();
    fixture.run_for(10.0);
    fixture
        .eval("world = require 'world'; world.owner:grant(); world.avatar('Ann'):touch(world.find 'shop')")
        .unwrap();
    fixture.run_for(0.05);
    fixture
}

fn restored(snapshot: &[u8]) -> Fixture {
    let there = Fixture::with_virtual_clock();
    there.state.lock().unwrap().restore(snapshot, &RestoreOptions::default()).unwrap();
    there
}

#[test]
fn a_state_travels_with_its_world() {
    let snapshot = touched_shop().state.lock().unwrap().save_state().unwrap();
    let there = restored(&snapshot);
    there.eval("require('world').owner:say '/5 held '").unwrap();
    assert_eq!(there.run(), ["Ann Resident", "root changed", "held 2", "tea 5", "sensed at 30"]);
}

#[test]
fn a_script_travels_alone_with_its_listens_sensor_permissions_and_details() {
    let here = touched_shop();
    let locked = here.state.lock().unwrap();
    let snapshot = locked.save(locked.find("till").unwrap()).unwrap();
    assert!(!snapshot.windows(5).any(|bytes| bytes == b"tea 5"), "the world came with it");
    let there = restored(&snapshot);
    there.eval("require('world').owner:say '/5 held '").unwrap();
    assert_eq!(there.run(), ["Ann Resident", "root changed", "held 2", "sensed at 40"]);
}

#[test]
fn glue_that_rezzes_gets_the_same_object_after_a_restore() {
    let here = Fixture::with_virtual_clock();
    here.write(
        "door/main.lsl",
        r#"integer n; default { touch_start(integer c) { llOwnerSay((string)(++n)); } }"#,
    );
    here.load_glue("scene.lua", "world = require 'world'; door = world.rez 'door'; world.owner:touch(door)")
        .unwrap();
    assert_eq!(here.run(), ["1"]);
    let snapshot = here.state.lock().unwrap().save_state().unwrap();
    drop(here);
    let there = restored(&snapshot);
    there.check("world.owner:touch(door); return #world.objects(), #lsl.scripts()", "1\t1");
    assert_eq!(there.run(), ["2"]);
}

#[test]
fn a_folder_that_is_loaded_again_leaves_no_notecard_behind() {
    let fixture = Fixture::with_virtual_clock();
    fixture.write("shop/prices.txt", "tea 5");
    fixture.eval("world = require 'world'").unwrap();
    let till =
        fixture.write("shop/till.lsl", r#"default { state_entry() { llGetInventoryKey("prices"); } }"#);
    for _ in 0..3 {
        load(&fixture, &[Source::read(till.parent().unwrap()).unwrap()], &LoadOptions::default()).unwrap();
        fixture.run();
        fixture.eval("keys = keys or {}; table.insert(keys, world.find('shop'):item('prices').key)").unwrap();
    }
    let read = "return world.builtins.llGetNotecardLineSync(lsl.script 'till', keys[%], 0) == 'tea 5'";
    for (number, is_there) in [("1", "false"), ("2", "false"), ("3", "true")] {
        fixture.check(&read.replace('%', number), is_there);
    }
}

#[test]
fn a_folder_that_is_loaded_again_replaces_its_object_unless_that_fails() {
    let fixture = Fixture::with(Settings { clock: ClockKind::Virtual, ..Settings::default() });
    let reload = |word: &str| {
        let code = format!(r#"default {{ touch_start(integer n) {{ llOwnerSay("{word}"); }} }}"#);
        let folder = Source::read(fixture.write("door/main.lsl", code).parent().unwrap()).unwrap();
        load(&fixture, &[folder], &LoadOptions::default())
    };
    let touch = "local world = require 'world'; world.owner:touch(world.find 'door'); return #world.objects(), lsl.scripts()";
    for word in ["one", "two"] {
        reload(word).unwrap();
        fixture.run();
        fixture.check(touch, "1\t{script main}");
        fixture.run();
    }
    fixture.eval("lunatik.policy('admit', function() return false end)").unwrap();
    fails_with(reload("three"), "refused by policy");
    fixture.check(touch, "1\t{script main}");
    fixture.run();
    assert_eq!(log_of(&fixture.state), ["one", "two", "two"]);
}

#[test]
fn the_overrides_are_those_that_the_world_has() {
    let state = lunatik::State::standalone(lunatik::Settings { world: true, ..Default::default() }).unwrap();
    let code = "local names = {}
        for name in pairs(require('world').builtins) do names[#names + 1] = require('lsl').signature(name).native and name or nil end
        table.sort(names)
        return table.concat(names, ' ')";
    assert_eq!(state.lock().unwrap().run_string(code).unwrap(), Some(lunatik_world::OVERRIDES.join(" ")));
}
