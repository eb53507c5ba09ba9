//! Glue's handles of the world, and its signals: through restores, reloads and loads that fail.

#[allow(dead_code, reason = "other tests use the rest")]
#[path = "runtime/support.rs"]
mod support;

use lunatik::{LoadOptions, RestoreOptions, Source};
use lunatik_base::snapshot::Snapshot;
use support::{Fixture, fails_with};

const IDLE: &str = "default { timer() {} }";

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

/// Adds those scripts to a folder, and loads it.
fn load_folder(fixture: &Fixture, name: &str, scripts: &[&str]) {
    scripts.iter().for_each(|script| _ = fixture.write(&format!("{name}/{script}"), IDLE));
    let folder = Source::read(&fixture.folder.path().join(name)).unwrap();
    fixture.state.lock().unwrap().load(&[folder], &LoadOptions::default()).unwrap();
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
    load_folder(&fixture, "door", &["knob/a.lsl"]);
    fixture.eval("door, knob = world.find 'door', world.find 'knob'").unwrap();
    load_folder(&fixture, "door", &["hinge/a.lsl"]);
    fixture.check("#world.objects(), door.prims, knob.link_number", "1\t{door, hinge, knob}\t3");
}

#[test]
fn scripts_keep_their_names_when_they_are_replaced() {
    let fixture = with_world();
    load_folder(&fixture, "door", &["main.lsl", "knob/main.lsl"]);
    load_folder(&fixture, "gate", &["main.lsl"]);
    let names = |name| format!("world.find('{name}').scripts[1].name");
    let all = ["door", "knob", "gate"].map(names).join(", ");
    fixture.check(&all, "main\tmain#2\tmain#3");
    load_folder(&fixture, "gate", &["main.lsl"]);
    load_folder(&fixture, "door", &["hinge/main.lsl"]);
    fixture
        .eval(&format!("world.find('gate'):add {{ name = 'main', type = 'script', source = '{IDLE}' }}"))
        .unwrap();
    fixture.check(&format!("{all}, {}", names("hinge")), "main\tmain#2\tmain#3\tmain#4");
}

/// Loads `scene.lua`, which rezzes a chair at each of those heights.
fn load_chairs(fixture: &Fixture, heights: &str, rest: &str) -> lunatik::Result<()> {
    let code = format!(
        "world, chairs = require 'world', {{}}
        local chair = {{ name = 'chair', scripts = {{ main = '{IDLE}' }}, children = {{ {{ name = 'leg' }} }} }}
        for n, z in ipairs {{ {heights} }} do chairs[n] = world.rez(chair, {{ position = {{ 1, 1, z }} }}) end
        leg = chairs[1]:link 'leg' {rest}"
    );
    fixture.load_glue("scene.lua", &code)
}

#[test]
fn a_file_that_is_loaded_again_keeps_the_objects_that_it_describes_as_before() {
    let here = with_world();
    load_chairs(&here, "1, 2, 3", "").unwrap();
    here.eval("for n, chair in ipairs(chairs) do chair:write_data('n', tostring(n)) end").unwrap();
    for fixture in [&restored(&here), &here] {
        load_chairs(fixture, "3, 2", "").unwrap();
        for fixture in [fixture, &restored(fixture)] {
            fixture.check("#world.objects(), chairs[1].linkset_data.n, chairs[2].linkset_data.n", "3\t3\t2");
        }
    }
}

#[test]
fn a_file_that_is_loaded_again_replaces_an_object_that_it_describes_otherwise_unless_it_fails() {
    let here = with_world();
    load_chairs(&here, "1, 2", "").unwrap();
    here.eval("before = { chairs[1], chairs[2], leg }; chairs[2]:write_data('a', 'kept')").unwrap();
    let same =
        "#world.objects(), before[1] == chairs[1], before[2] == chairs[2], before[3] == leg, lsl.scripts()";
    fails_with(load_chairs(&here, "7, 8", "error 'no'"), "no");
    here.check("chairs[1].position.z", "1.0");
    load_chairs(&here, "7, 8", "").unwrap();
    here.check(same, "2\ttrue\ttrue\ttrue\t{script main, script main#2}");
    restored(&here).check("#world.objects(), chairs[2].position.z, chairs[2].linkset_data.a", "2\t8.0\tkept");
    here.eval("chairs[1]:delete()").unwrap();
    load_chairs(&here, "7, 8", "").unwrap();
    here.check("#world.objects(), chairs[1].position.z", "2\t7.0");
}

#[test]
fn a_file_that_links_and_wears_what_it_rezzes_can_run_again() {
    let (here, rest) = (with_world(), "chairs[1]:join(chairs[2]); world.owner:attach(chairs[3])");
    for heights in ["1, 2, 3", "1, 2, 3", "1, 4, 3"] {
        load_chairs(&here, heights, rest).unwrap();
        here.check("#world.objects(), #chairs[1].prims, #world.owner.attachments", "2\t4\t1");
    }
    here.eval("guest, guest_key = chairs[2], chairs[2].key").unwrap();
    load_chairs(&here, "5, 4, 3", rest).unwrap();
    here.check("guest.exists, chairs[2].key == guest_key, #chairs[1].prims", "true\ttrue\t4");
    here.eval("world.owner:leave()").unwrap();
    load_chairs(&here, "5, 4, 3", rest).unwrap();
    let there = restored(&here);
    assert_eq!(there.state.problems(), [""; 0]);
    there.check("#world.objects(), chairs[2].position.z, chairs[3].is_taken", "2\t4.0\ttrue");
}

#[test]
fn a_call_that_a_restore_skips_gives_its_object_to_no_other() {
    let (here, rez) = (with_world(), "require('world').rez({}, { name = ");
    let file = format!(
        "local store = require('lunatik').store; store.a = store.a or {rez}'a' }}); b = {rez}'b' }})"
    );
    here.state.lock().unwrap().load(&[Source::new("two.lua", file)], &LoadOptions::default()).unwrap();
    restored(&here).check("b.name", "b");
}

#[test]
fn a_files_handles_name_an_object_that_was_away_during_a_restore() {
    let here = with_world();
    load_chairs(&here, "1", "world.owner:touch(leg)").unwrap();
    here.eval("leg:write_data('a', 'kept')").unwrap();
    let chair = here.state.lock().and_then(|it| it.save(it.find("main")?)).unwrap();
    here.eval("chairs[1]:delete()").unwrap();
    let there = restored(&restored(&here));
    there.check("#world.objects(), chairs[1].exists", "0\tfalse");
    there.state.lock().unwrap().restore(&chair, &RestoreOptions::default()).unwrap();
    there.check("chairs[1].linkset_data.a, leg.root == chairs[1]", "kept\ttrue");
    restored(&there).check("#world.objects(), chairs[1].linkset_data.a", "1\tkept");
}

#[test]
fn what_is_worn_by_an_avatar_that_has_logged_out_waits_for_it() {
    let fixture = with_world();
    fixture.write("hat/object.toml", "worn = true");
    load_folder(&fixture, "hat", &["main.lsl"]);
    fixture.eval("hat = world.find 'hat'; hat.rotation = { 0, 0, 90 }").unwrap();
    fixture.eval("world.owner:leave()").unwrap();
    fails_with(
        fixture.eval("hat.position = { 1, 2, 3 }"),
        "worn by Owner Resident, who is not in the region",
    );
    fixture.check(
        "world.owner:arrive(); return world.builtins.llGetLocalRot(lsl.script 'main').z > 0.7",
        "true",
    );

    fixture.eval("world.owner:leave()").unwrap();
    load_folder(&fixture, "hat", &["main.lsl"]);
    let look = "return hat.wearer, hat.is_taken, lsl.script('main').running";
    fixture.check(look, "nil\ttrue\tfalse");
    fixture.check(&format!("world.owner:arrive() {look}"), "Owner Resident\tfalse\ttrue");
}

#[test]
fn a_load_that_fails_undoes_its_unloads_resets_and_settings() {
    const SERVER: &str = r#"integer n; default {
        state_entry() { llListen(1, "", "", ""); llRequestURL(); }
        listen(integer channel, string name, key id, string text) { llSay(0, (string)(++n)); }
    }"#;
    for undone in
        ["a:unload()", "a:reset()", "a:stop(); a:reset(); a:unload()", "prim:take()", "prim:delete()"]
    {
        let fixture = with_world();
        fixture
            .eval("world.http.fake_urls(); lunatik.on('unload', function(it) gone = it.store.x end)")
            .unwrap();
        fixture.load_source("a", SERVER).unwrap();
        fixture.run();
        fixture
            .eval("prim, a.store.x = world.prim_of(a), 5; url = prim.urls[1]; world.owner:say '/1 a'")
            .unwrap();
        assert_eq!(fixture.run(), ["Object: 1"]);

        let settings = "world.quiet = true; world.http.fake_urls(false); world.http.fake('.', 200)";
        fails_with(fixture.load_glue("g.lua", &format!("{undone}; {settings}; error 'no'")), "no");
        fixture.check("lsl.scripts(), a.store.x, gone, world.prim_of(a) == prim", "{script a}\t5\tnil\ttrue");
        fixture.check("world.owner:say '/1 a'; return url and prim.urls[1] == url", "true");
        assert_eq!(fixture.run(), ["Object: 1", "Object: 2"], "{undone}");

        fixture
            .load_glue("g.lua", "a:unload(); seen = { a.loaded, #world.objects(), pcall(a.unload, a) }")
            .unwrap();
        fixture.check("#lsl.scripts(), gone, table.unpack(seen, 1, 3)", "0\t5\tfalse\t0\tfalse");
    }
}

#[test]
fn an_unload_that_was_saved_before_its_load_had_ended_is_told_on_arrival() {
    let (here, there) = (Fixture::new(), Fixture::new());
    here.load_glue("hook.lua", "require('lunatik').on('unload', function(it) gone = it.store.x end)")
        .unwrap();
    here.load_source("a", IDLE).unwrap();
    here.load_glue("g.lua", "if a then a.store.x = 5; a:unload(); saved = lunatik.save() end").unwrap();
    let bytes = here.eval("return (saved:gsub('.', function(it) return it:byte() .. ' ' end))").unwrap();
    let snapshot = Vec::from_iter(bytes.split_whitespace().map(|it| it.parse::<u8>().unwrap()));
    there.state.lock().unwrap().restore(&snapshot, &RestoreOptions::default()).unwrap();
    there.check("#lsl.scripts(), gone", "0\t5");
}

/// Such data is written at each checkpoint, so it must not grow with the region.
#[test]
fn glues_data_names_only_the_families_that_the_world_does_not_know() {
    let here = with_world();
    let pair = format!("{{ scripts = {{ elder = '{IDLE}', younger = '{IDLE}' }} }}");
    here.load_glue("g.lua", "").unwrap();
    here.eval(&format!("world.rez {pair}; world.rez {pair}")).unwrap();
    here.eval(&format!("lsl.load('ward', {{ source = '{IDLE}', family = lsl.script 'younger#2' }})"))
        .unwrap();
    for fixture in [&here, &restored(&here)] {
        let snapshot = fixture.state.lock().unwrap().save_state().unwrap();
        let data = String::from_utf8_lossy(Snapshot::parse(&snapshot).unwrap().header.data);
        assert_eq!(["ward", "younger", "elder"].map(|name| data.matches(name).count()), [1, 1, 0]);
    }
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
