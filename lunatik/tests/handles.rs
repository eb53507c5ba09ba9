//! Glue's handles of the world, and its signals: through restores, reloads and loads that fail.

#[allow(dead_code, reason = "other tests use the rest")]
#[path = "runtime/support.rs"]
mod support;

use lunatik::{LoadOptions, RestoreOptions, Source};
use support::{Fixture, fails_with};

fn with_world() -> Fixture {
    let fixture = Fixture::with_virtual_clock();
    fixture.eval("world = require 'world'").unwrap();
    fixture
}

fn restored(here: &Fixture) -> Fixture {
    let (snapshot, there) = (here.state.lock().unwrap().save_state().unwrap(), Fixture::with_virtual_clock());
    there.state.lock().unwrap().restore(&snapshot, &RestoreOptions::default()).unwrap();
    there
}

#[test]
fn a_stored_handle_outlasts_a_restore() {
    let here = with_world();
    here.eval("lunatik.store.all = { world.rez { name = 'box' }, world.avatar 'Ann', world.rez {} }")
        .unwrap();
    here.eval("lunatik.store.all[3]:delete()").unwrap();
    let there = restored(&here);
    there.check("lunatik.store.all", "{box, Ann Resident, a deleted prim}");
    there.check("lunatik.store.all[1] == require('world').find 'box'", "true");
}

#[test]
fn a_handle_outlasts_a_reload_of_its_folder() {
    let fixture = with_world();
    let load = |child: &str| {
        fixture.write(&format!("door/{child}/a.lsl"), "default { timer() {} }");
        let folder = Source::read(&fixture.folder.path().join("door")).unwrap();
        fixture.state.lock().unwrap().load(&[folder], &LoadOptions::default()).unwrap();
    };
    load("knob");
    fixture.eval("door, knob = world.find 'door', world.find 'knob'").unwrap();
    load("hinge");
    fixture.check("#world.objects(), door.prims, knob.link_number", "1\t{door, hinge, knob}\t3");
}

#[test]
fn a_file_that_was_loaded_again_gets_its_newest_object_after_a_restore() {
    let here = with_world();
    for number in ["1", "2"] {
        here.load_glue("scene.lua", "door = require('world').rez { name = 'door' }").unwrap();
        here.eval(&format!("door.description = '{number}'")).unwrap();
    }
    restored(&here).check("door.description, #require('world').objects()", "2\t2");
}

#[test]
fn a_load_that_fails_leaves_the_world_and_its_listeners_as_they_were() {
    let fixture = with_world();
    let listen = |word| format!("lunatik.on('world.chat', function(line) print('{word} ' .. line.text) end)");
    fixture.load_glue("g.lua", &listen("old")).unwrap();
    let mess = "world.rez { scripts = { a = 'default { timer() {} }' } }; world.avatar 'Ann'; error 'no'";
    fails_with(fixture.load_glue("g.lua", &format!("{}; {mess}", listen("new"))), "no");
    fixture.check("#world.objects(), #lsl.scripts(), world.find 'Ann'", "0\t0\tnil");
    fixture.check("world.owner:say 'hello'", "old hello");
    fixture.load_glue("g.lua", "").unwrap();
    fixture.check("world.owner:say 'hello'", "");
}

#[test]
fn a_world_that_only_a_failed_load_has_needed_is_not_kept() {
    let fixture = Fixture::with_virtual_clock();
    fails_with(fixture.load_glue("g.lua", "require('world').rez {}; error 'no'"), "no");
    assert!(!fixture.has_world());
    fixture.check("require('world').rez {}; return #require('world').objects()", "1");
}

#[test]
fn a_listener_hears_a_world_that_is_made_later() {
    let fixture = Fixture::with_virtual_clock();
    fixture.eval("lunatik.on('world.chat', function(line) heard = line.text end)").unwrap();
    fixture.load_source("a", r#"default { state_entry() { llRegionSay(5, "hello"); } }"#).unwrap();
    fixture.run();
    fixture.check("heard", "hello");
}

#[test]
fn glue_wraps_a_builtin_of_the_world() {
    let fixture = Fixture::with_virtual_clock();
    fixture
        .eval("lsl.builtin('llGetLinkName', function(it, link) return it:original(link) .. '!' end)")
        .unwrap();
    fixture.load_source("a", "string get() { return llGetLinkName(0); } default { timer() {} }").unwrap();
    fixture.check("a:call 'get'", "Object!");
}

#[test]
fn a_description_may_hold_itself_and_is_bounded() {
    let fixture = with_world();
    let nested = "local it = {}; it.inventory = { { name = 'me', type = 'object', object = it } }";
    fixture.check(&format!("{nested}; return world.rez(it):item('me').name"), "me");
    let cards = "local text, cards = ('a'):rep(1 << 20), {}; for n = 1, 100 do cards['c' .. n] = text end";
    fails_with(fixture.eval(&format!("{cards}; world.rez {{ notecards = cards }}")), "at most 64 MiB");
    fails_with(fixture.eval("local it = {}; it[1] = it; world.owner.position = it"), "at most 8 deep");
}

#[test]
fn a_finaliser_may_use_the_world_at_any_allocation() {
    let fixture = with_world();
    let code = "local box, count = world.rez { notecards = { a = 'text' } }, 0
        local Doomed = { __gc = function() box.name, count = 'box', count + 1 end }
        for _ = 1, 3000 do setmetatable({}, Doomed); local _ = box.inventory end
        return count > 0, box.name";
    fixture.check(code, "true\tbox");
}
