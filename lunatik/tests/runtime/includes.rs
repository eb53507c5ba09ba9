//! Which files source may include, by the way that it came.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use lunatik::{Language, LoadOptions, Result, Source};

use crate::support::*;

fn including(name: &str) -> String {
    format!("string loot =\n#include \"{name}\"\n; default {{ timer() {{}} }}")
}

/// Loads it directly and through the socket, which must agree.
fn load(fixture: &Fixture, source: Source, folders: &[&str]) -> Result<()> {
    let include_folders = folders.iter().map(|name| fixture.folder.path().join(name)).collect();
    let options = LoadOptions {
        language: Language { include_folders, ..Language::default() },
        ..LoadOptions::default()
    };
    let sources = [source];
    let direct = fixture.state.lock()?.load(&sources, &options).map(drop);
    assert_eq!(fixture.client().load("s", &sources, &options).is_ok(), direct.is_ok(), "{direct:?}");
    direct
}

#[test]
fn bytes_include_only_what_is_within_the_named_folders() {
    let fixture = Fixture::new();
    let _server = fixture.serve();
    let [above, _, _, _, within] =
        ["above.lsl", "own/host.ini", "own/beside.lsl", "named/.hidden", "named/a/text"]
            .map(|name| fixture.write(name, "\"secret\""));
    fixture.write("named/a/outer", "#include \"text\"");
    fixture.write("named/a/climber", "#include \"../../above.lsl\"");
    std::os::unix::fs::symlink(&above, fixture.folder.path().join("named/link.lsl")).unwrap();
    let bytes = |name: &str| Source::new(fixture.folder.path().join("own/main.lsl"), including(name));

    let outside = ["host.ini", "beside.lsl", "above.lsl", "../above.lsl", above.to_str().unwrap()];
    for name in outside {
        fails_with(load(&fixture, bytes(name), &[]), "`Language::include_folders`");
        load(&fixture, Source::read(&fixture.write("own/main.lsl", including(name))).unwrap(), &[]).unwrap();
    }
    for name in outside.into_iter().chain(["link.lsl", ".hidden", "a/climber"]) {
        fails_with(load(&fixture, bytes(name), &["named"]), "`Language::include_folders`");
    }
    for name in ["a/text", "a/outer", within.to_str().unwrap()] {
        load(&fixture, bytes(name), &["named"]).unwrap();
    }
}

#[test]
fn an_object_that_is_handed_over_as_bytes_includes_no_file() {
    let fixture = Fixture::new();
    let _server = fixture.serve();
    fixture.write("above.lsl", "\"secret\"");
    let object =
        Source::read(fixture.write("box/main.lsl", including("above.lsl")).parent().unwrap()).unwrap();
    fails_with(load(&fixture, Source::new(&object.path, object.bytes.clone()), &[]), "not read from a file");
    load(&fixture, object, &[]).unwrap();
}

#[test]
fn a_string_of_glue_includes_no_file_and_a_file_of_glue_does() {
    let fixture = Fixture::new();
    let _server = fixture.serve();
    let code = including(fixture.write("text.lsl", "\"secret\"").to_str().unwrap());
    for lua in [
        format!("lsl.load('a.lsl', {{ source = [[{code}]] }})"),
        format!("require('world').rez {{ scripts = {{ a = [[{code}]] }} }}"),
    ] {
        fails_with(fixture.eval(&lua), "give lsl.load its path");
        let (mut text_mode, mut answer) =
            (UnixStream::connect(fixture.socket().path()).unwrap(), String::new());
        write!(text_mode, "open s\n{lua}").unwrap();
        text_mode.shutdown(std::net::Shutdown::Write).unwrap();
        text_mode.read_to_string(&mut answer).unwrap();
        assert!(answer.starts_with("error\n") && answer.contains("give lsl.load its path"), "{answer}");
    }
    fixture.check(&format!("lsl.load({:?}).globals.loot", fixture.write("a.lsl", code)), "secret");
}
