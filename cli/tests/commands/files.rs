//! Scripts, notecards, glue and folders as people have them.

use crate::support::*;

const READY: &[u8] = br#"default { state_entry() { llOwnerSay("ready"); } }"#;
/// Says how many prims there are, and what the root holds.
const LISTER: &[u8] = br#"default { state_entry() {
    list all = [llGetNumberOfPrims()];
    integer i;
    for (; i < llGetInventoryNumber(INVENTORY_ALL); ++i) {
        string name = llGetInventoryName(INVENTORY_ALL, i);
        all += name + ":" + (string)llGetInventoryType(name);
    }
    llOwnerSay(llList2CSV(all));
} }"#;
const READER: &[u8] = br#"default { state_entry() { llOwnerSay(llGetNotecardLineSync("menu", 1)); } }"#;
const RUN: &[&str] = &["run", "--clock", "virtual", "box"];

fn folder(files: &[(&str, &[u8])]) -> Shell {
    let shell = Shell::new();
    for (name, content) in files {
        let name = format!("box/{name}");
        std::fs::create_dir_all(shell.path(&name).parent().unwrap()).unwrap();
        shell.write(&name, content);
    }
    shell
}

impl Shell {
    /// Checks that running `box` fails, and that the message holds `wanted`.
    #[track_caller]
    fn refuses(&self, wanted: &str) {
        let (has_succeeded, message) = outcome(self.command(RUN).output().unwrap());
        assert!(!has_succeeded && message.contains(wanted), "{message}");
    }
}

#[track_caller]
fn check(files: &[(&str, &[u8])], expected: &str) {
    assert_eq!(folder(files).ok(RUN).trim_end(), expected);
}

#[test]
fn a_script_may_have_another_tools_extension_and_is_never_passed_over_in_silence() {
    check(&[("a.lslp", READY), ("b.OSS", READY), ("build.script", b"make all")], "ready\nready");
    check(
        &[("a.oss", &[b"#define START default\nSTART", &READY[7..]].concat()), ("b.lsl", READY)],
        "ready\nready",
    );
    check(&[("a.lslp", READY), ("a.lsl", LISTER)], "1, a:10");
    for name in ["main.txt", "main", "main.code"] {
        folder(&[(name, READY)])
            .fails(&["check", "box"], &format!("{name}: this looks like the object's only script"));
    }
}

#[test]
fn a_file_that_is_only_included_is_no_script_and_its_folder_no_prim() {
    let main =
        [b"#include \"lib/a.lsl\"\n#include <near.lsl>\n#define N 1\n#include \"body/all.lsl\"", &b""[..]]
            .concat();
    let body = [b"integer n = N;", LISTER].concat();
    let files = [
        ("main.lsl", &main[..]),
        ("near.lsl", b"integer near;"),
        ("lib/a.lsl", b"#include \"../headers/b.lslh\""),
        ("lib/unused.lsl", b"f() {}"),
        ("headers/b.lslh", b""),
        ("body/all.lsl", &body),
    ];
    check(&files, "1, main:10");
}

#[test]
fn a_broken_script_is_reported_though_an_include_that_is_not_carried_out_names_it() {
    let main = [b"#ifdef TEST\n#include \"door.lsl\"\n#endif\n", READY].concat();
    folder(&[("main.lsl", &main), ("door.lsl", b"default { timer() { return } }")]).refuses("door.lsl:1");
}

#[test]
fn two_prims_may_share_a_script_by_including_it() {
    let files = [("main.lsl", LISTER), ("1/leg.lsl", READY), ("2/leg.lsl", b"#include \"../1/leg.lsl\"")];
    check(&files, "3, main:10\nready\nready");
}

#[test]
fn items_of_one_name_are_numbered_and_a_binary_file_is_no_notecard() {
    let large = [&b"\xff\x4f\xff\x51\0/\0\0\x01"[..], &vec![1; 5 << 20]].concat();
    let names = ["sign.png", "sign.jpg", "sign 1.png", "main", "SET.Admin{owner}", "notes.md"];
    let files = [
        &names.map(|name| (name, &b"text"[..]))[..],
        &[("main.lsl", LISTER), ("photo", &large), ("data.nc", &large[..9])],
    ]
    .concat();
    check(&files, "1, main:7, main 1:10, SET.Admin{owner}:7, sign:0, sign 1:0, sign 2:0");
}

#[test]
fn a_notecard_with_a_nul_says_so_to_the_script_that_reads_it() {
    let by_key = br#"default { state_entry() { llGetNotecardLine(llGetInventoryKey("menu"), 0); } }"#;
    for (name, text) in [("menu.txt", &b"\x01\nb\0c"[..]), ("menu.nc", b"a\nb\0c"), ("menu", b"a\nb\0c")] {
        for script in [READER, by_key] {
            folder(&[("main.lsl", script), (name, text)])
                .refuses(&format!("{name}:2: this file has a NUL byte"));
        }
    }
}

#[test]
fn an_include_is_found_in_any_letter_case_unless_that_is_ambiguous() {
    let main = |name: &str| format!("#include \"{name}\"").into_bytes();
    let library = [("Lib/All.lslh", READY), ("lib/ALL.lslh", LISTER), ("lib/Other.lslh", READY)];
    let with = |name| folder(&[&library[..], &[("main.lsl", &main(name))]].concat());
    assert_eq!(with("LIB\\other.lslh").ok(RUN), "ready\n");
    assert_eq!(with("Lib/All.lslh").ok(RUN), "ready\n");
    with("lib/all.lslh").refuses("box/Lib/All.lslh or box/lib/ALL.lslh, which differ only in letter case");
}

#[test]
fn a_notecard_gives_the_text_in_its_wrapper() {
    let head = "Linden text version 2\n{\nLLEmbeddedItems version 1\n{\ncount 0\n}\nText length";
    for tail in ["8\nsoup\n{é}", "8\nsoup\n{é}\n\0", "3\nsoup\n{é}"] {
        for asset in [format!("{head} {tail}"), format!("{head} {tail}").replace('\n', "\r\n")] {
            check(&[("main.lsl", READER), ("menu", asset.as_bytes())], "{é");
        }
    }
}

#[test]
fn a_byte_that_is_not_utf8_matters_only_in_a_string_or_in_a_card_that_is_read() {
    let commented = [b"// \x95\n/* caf\xe9 */ string s = \"\xef\xbf\xbd\";", READY, b"\0"].concat();
    check(&[("main.lsl", &commented), ("menu.txt", b"caf\xe9")], "ready");
    check(&[("main.lsl", &[b"#define A \"\xe9\"\n", &commented[..]].concat())], "ready");

    let in_string = folder(&[("main.lsl", &[b"// \x95\nstring s = \"caf\xe9\";", READY].concat())]);
    ["main.lsl:2:16", "Windows-1252"].iter().for_each(|wanted| in_string.refuses(wanted));
    let in_card = folder(&[("main.lsl", READER), ("menu.txt", b"soup\r\nbread\r\ncaf\xe9")]);
    ["menu.txt:3", "Windows-1252"].iter().for_each(|wanted| in_card.refuses(wanted));
    folder(&[("main.lsl", READER), ("menu.txt", b"s\0o\0")]).refuses("UTF-16 without a byte-order mark");
}

#[test]
fn glue_may_start_with_an_interpreters_line_and_keeps_its_line_numbers() {
    let shell = folder(&[("glue.lua", b"\xef\xbb\xbf#!/usr/bin/env lua\nerror('here')")]);
    shell.fails(&["run", "box/glue.lua"], "glue.lua:2: here");
}
