//! Folders as objects, and when the world is loaded.

use lunatik::{Error, LoadOptions, RestoreOptions, Result, Source, SourceKind};

use crate::support::{Fixture, fails_with};

const IDLE: &str = "default { timer() {} }";

fn load(fixture: &Fixture, folders: &[&str], options: &LoadOptions) -> Result<()> {
    let sources = folders.iter().map(|name| Source::read(&fixture.folder.path().join(name)));
    fixture.state.lock()?.load(&sources.collect::<Result<Vec<_>>>()?, options).map(drop)
}

fn with_listing() -> Fixture {
    let fixture = Fixture::new();
    let list = "function list(all)
          local words = {}
          for index, it in ipairs(all) do words[index] = it.name .. (it.type and ':' .. it.type or '') end
          return table.concat(words, ' ')
        end";
    fixture.eval(list).unwrap();
    fixture
}

#[test]
fn each_file_of_a_folder_has_its_role() {
    let fixture = with_listing();
    for file in
        ["main.lsl", "other.OSSL", "10 leg/a.lsl", "2 leg/foot/a.lsl", "ball.object/b.lsl", "tests/t.lsl"]
    {
        fixture.write(&format!("chair/{file}"), IDLE);
    }
    let others = "main.lso AVpos .settings read.txt wood.png hum.ogg sit.bvh x.lua x.md x.lslh .gitignore Makefile \
        AVpos~ .git/config skip.lsl";
    others.split(' ').for_each(|file| drop(fixture.write(&format!("chair/{file}"), "text")));
    let manifest = "name = 'Chair'\nposition = [1, 2, 3.5]\nworn = 'ATTACH_NECK'\nignore = ['skip']\n\
        stopped = ['other']\n[inventory]\nlandmarks = ['home']";
    fixture.write("chair/object.toml", manifest);
    std::os::unix::fs::symlink("..", fixture.folder.path().join("chair/2 leg/loop")).unwrap();
    fixture.eval("it = lsl.read_object 'chair'").unwrap();
    fixture.check("it.name, it.position[3], it.worn, it.size", "Chair\t3.5\tATTACH_NECK\tnil");
    fixture.check("list(it.children)", "2 leg foot 10 leg");
    fixture.check(
        "list(it.inventory)",
        ".settings:notecard AVpos:notecard ball:object home:landmark hum:sound main:script other:script \
         read:notecard sit:animation wood:texture",
    );
    fixture.check("list(it.inventory[3].object.inventory), it.inventory[7].stopped", "b:script\ttrue");
    fixture.check("lsl.load('m', { image = it.inventory[6].image }):handlers()[1]", "timer");
}

#[test]
fn notecards_and_settings_read_the_same_however_they_were_saved() {
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect()
    };
    type Saving<'a> = &'a dyn Fn(&str) -> Vec<u8>;
    let savings: [Saving; 5] = [
        &|text| format!("\u{feff}{text}").into(),
        &|text| text.replace('\n', "\r\n").into(),
        &|text| text.replace('\n', "\r").into(),
        &|text| utf16(text, u16::to_le_bytes),
        &|text| utf16(&text.replace('\n', "\r\n"), u16::to_be_bytes),
    ];
    let fixture = Fixture::new();
    for save in savings {
        fixture.write("box/card.txt", save("é\nb\n"));
        fixture.write("box/object.toml", save("name = 'é'\nfaces = 2\n"));
        fixture.check(
            "local it = lsl.read_object 'box'; return it.name, it.inventory[1].text == 'é\\nb\\n'",
            "é\ttrue",
        );
    }
}

#[test]
fn a_faulty_folder_is_refused_with_the_cause() {
    type File = (&'static str, &'static [u8]);
    let cases: [(&[File], &str); 5] = [
        (&[("object.toml", b"name = 'a'\ncolour = 1")], "object.toml:2: unknown field `colour`"),
        (&[("object.toml", b"\n\nsize = [1, 2]")], "object.toml:3: size must be three numbers"),
        (&[("object.toml", b"worn = 'NECK'")], "object.toml:1: worn must be"),
        (&[("object.toml", b"stopped = ['a']")], "no script of this folder"),
        (&[("a/b/c/d/e/f/g/h/i/j/k/l/m/n/o/p/card", b"")], "at most 16 deep"),
    ];
    for (files, wanted) in cases {
        let fixture = Fixture::new();
        files.iter().for_each(|(name, bytes)| drop(fixture.write(&format!("box/{name}"), bytes)));
        fails_with(Source::read(&fixture.folder.path().join("box")), wanted);
    }
    let fixture = Fixture::new();
    (1..256).for_each(|child| drop(fixture.write(&format!("box/{child}/card"), "")));
    fixture.check("#lsl.read_object('box').children", "255");
    fixture.write("box/1/more/card", "");
    fails_with(fixture.eval("lsl.read_object 'box'"), "at most 256 prims");
}

#[test]
fn damaged_bytes_of_an_object_are_refused_or_read() {
    let fixture = Fixture::new();
    ["a.lsl", "leg/b.lsl", "c.object/c.lsl"]
        .iter()
        .for_each(|file| drop(fixture.write(&format!("box/{file}"), IDLE)));
    let whole = Source::read(&fixture.folder.path().join("box")).unwrap();
    assert_eq!((whole.kind(), whole.scripts().unwrap().len()), (SourceKind::Object, 3));
    let damaged =
        (0..whole.bytes.len()).flat_map(|at| [0, 2, 253].map(|byte| (at, byte))).filter(|&(at, byte)| {
            let mut source = whole.clone();
            source.bytes[at] = byte;
            source.scripts().is_err()
        });
    assert!(damaged.count() > 100);
}

#[test]
fn every_compile_error_of_a_folder_is_reported_and_nothing_stays() {
    let fixture = Fixture::new();
    fixture.write("good/a.lsl", IDLE);
    fixture.write("bad/a.lsl", "default { timer() { one(); } }");
    fixture.write("bad/leg/b.lsl", "\ndefault { timer() { two(); } }");
    let Err(Error::Compile { rendered, .. }) = load(&fixture, &["good", "bad"], &LoadOptions::default())
    else {
        panic!("it must not compile")
    };
    assert!(rendered.contains("bad/a.lsl:1:") && rendered.contains("bad/leg/b.lsl:2:"), "{rendered}");
    assert!(fixture.state.lock().unwrap().scripts().is_empty() && !fixture.has_world());
    fails_with(load(&fixture, &["good"], &LoadOptions { keep: true, ..LoadOptions::default() }), "--keep");
    load(&fixture, &["good"], &LoadOptions { copies: Some(3), ..LoadOptions::default() }).unwrap();
    assert_eq!(fixture.state.lock().unwrap().scripts().len(), 3);
}

#[test]
fn a_folder_crosses_the_socket() {
    let fixture = Fixture::new();
    fixture.write("box/a.lsl", "default { state_entry() { llOwnerSay(llGetObjectName()); } }");
    let (_server, source) = (fixture.serve(), Source::read(&fixture.folder.path().join("box")).unwrap());
    std::fs::remove_dir_all(&source.path).unwrap();
    fixture.client().load("s", &[source], &LoadOptions::default()).unwrap();
    assert_eq!(fixture.run(), ["box"]);
}

#[test]
fn replayed_glue_needs_no_folder_and_may_read_no_other() {
    let (here, there) = (Fixture::new(), Fixture::new());
    here.write("box/a.lsl", IDLE);
    let glue = "local lsl = require 'lsl'
        size = #lsl.read_object('box').inventory[1].image
        if require('lunatik').restoring then refusal = select(2, pcall(lsl.read_object, '.')) end";
    here.load_glue("shop.lua", glue).unwrap();
    std::fs::remove_dir_all(here.folder.path().join("box")).unwrap();
    let snapshot = here.state.lock().unwrap().save_state().unwrap();
    there.state.lock().unwrap().restore(&snapshot, &RestoreOptions::default()).unwrap();
    there.check("size", &here.eval("size").unwrap());
    assert!(there.eval("refusal").unwrap().contains("--allow io"));
}

#[test]
fn the_world_comes_only_when_a_script_or_a_snapshot_needs_it() {
    let (here, there) = (Fixture::new(), Fixture::new());
    here.load_source("hello", "default { state_entry() { llSay(0, \"hi\"); } }").unwrap();
    here.run();
    assert!(!here.has_world());
    here.load_source("a", "default { state_entry() { llOwnerSay((string)llGetNumberOfPrims()); } }").unwrap();
    assert_eq!(here.run(), ["Object: hi", "1"]);
    let snapshot = here.state.lock().unwrap().save_state().unwrap();
    there.state.lock().unwrap().restore(&snapshot, &RestoreOptions::default()).unwrap();
    assert!(here.has_world() && there.has_world());
}

#[test]
fn a_host_can_leave_the_world_out() {
    let fixture = Fixture::without_world();
    fixture.write("box/a.lsl", IDLE);
    fails_with(load(&fixture, &["box"], &LoadOptions::default()), "left out");
    fails_with(fixture.eval("require 'world'"), "left out");
    fixture.load_source("a", "default { state_entry() { llGetNumberOfPrims(); } }").unwrap();
    assert!(fixture.run()[0].contains("llGetNumberOfPrims"));
}
