//! Holds the framed protocol to its man page, which pins each request's number and fields, and to
//! `wire.golden`, which pins the bytes of the records in them.

use lunatik_base::debug::{Answer, Command, Ending, Motion, Notice};
use lunatik_base::observe::{Column, Overview, Profile};
use lunatik_base::report::{
    LogKind, LogLine, NodeInfo, ScriptActivity, ScriptInfo, StateActivity, StateInfo, Status,
};
use lunatik_base::{Allow, Error, Language, LoadOptions, RestoreOptions, Ticket};
use lunatik_files::Source;
use serde::Serialize;

use crate::frame::{self, Reply, VERSION};
use crate::request::*;

fn text(text: &str) -> String {
    text.into()
}

fn requests() -> Vec<AnyRequest> {
    let (state, script, arguments) = (|| text("s"), || text("n"), || vec![text("-1")]);
    let (allow, ticket) = (Allow { io: false, net: true }, Ticket { number: 1, store: Some(2) });
    let language = Language {
        include_folders: vec!["/i".into()],
        defines: vec![(text("A"), text("1"))],
        ..Language::default()
    };
    let options = LoadOptions { name: Some(script()), copies: Some(300), memory: None, language, keep: true };
    let arrival = RestoreOptions { state: Some(state()), name: None, memory: Some(9), allow };
    let info = StateInfo {
        number: 1,
        name: state(),
        activity: StateActivity::Stuck,
        scripts: 2,
        events: 3,
        faults: 4,
        dropped: 6,
        dedicated: true,
        pid: Some(5),
        node: Some(text("a")),
    };
    vec![
        Load { state: state(), sources: vec![Source::new("a.lso", [0, 255])], options, allow }.into(),
        Post { state: state(), script: script(), event: text("timer"), arguments: arguments() }.into(),
        Call { state: state(), script: script(), function: text("0"), arguments: arguments() }.into(),
        RecordProfile { state: state(), script: None, time: std::time::Duration::from_millis(5) }.into(),
        GetOverview { state: state(), by: Column::Peak, rows: 9 }.into(),
        DebugCommand { state: state(), attachment: 3, command: Command::Resume(Motion::Out) }.into(),
        Create { state: state(), dedicated: true, allow }.into(),
        Drain { node: text("a"), cancel: true }.into(),
        AddPiece { piece: vec![1, 2].into() }.into(),
        Offer { snapshot: vec![3].into(), options: arrival, ticket }.into(),
        Register { state: info, pid: 7 }.into(),
        Take { state: state() }.into(),
    ]
}

fn replies() -> Vec<Reply> {
    fn part(value: impl Serialize) -> Reply {
        Reply::Part(frame::encode(&value).unwrap().into())
    }
    vec![
        Reply::Done,
        Reply::Refused(text("no")),
        Reply::last(Err(Error::StateExists(text("s")))),
        part(vec![ScriptInfo {
            name: text("n"),
            origin: text("n.lso"),
            activity: ScriptActivity::Faulted,
            lsl_state: text("default"),
            queued: 1,
            memory_used: 2,
            memory_limit: 65536,
            fault: Some(text("f")),
        }]),
        part(Status {
            version: text("0"),
            pid: 1,
            uptime: 0.5,
            workers: 2,
            tier: text("auto"),
            states: 3,
            scripts: 4,
            programs: 5,
            native_bodies: 6,
            cache_hits: 9,
            cache_writes: 10,
            events: 7,
            faults: 8,
            dropped: 11,
            node: None,
            data: Some(text("/d")),
            memory: 12,
            budget: 13,
            problems: vec![text("p")],
        }),
        part(vec![LogLine {
            time: 0.5,
            state: text("s"),
            script: None,
            kind: LogKind::Gap,
            text: text("t"),
        }]),
        part(Profile { elapsed: 0.5, ..Profile::default() }),
        part(Overview { state_count: 1, script_count: 2, ..Overview::default() }),
        part(vec![DebugEvent::Attached(3), DebugEvent::Notice(Notice::Ended(Ending::Moved))]),
        part(Answer::Text(text("default"))),
        part(vec![NodeInfo { name: text("a"), states: 1, scripts: 2, ..NodeInfo::default() }]),
    ]
}

fn framed(message: &impl Serialize) -> Vec<u8> {
    frame::framed(message).unwrap()
}

#[test]
fn every_record_has_the_bytes_of_this_version() {
    let frames = requests().iter().map(framed).chain(replies().iter().map(framed)).collect::<Vec<_>>();
    let hex = |frame: &Vec<u8>| frame.iter().map(|byte| format!("{byte:02x}")).collect::<String>() + "\n";
    let actual = format!("version {VERSION}\n{}", frames.iter().map(hex).collect::<String>());
    assert!(actual == include_str!("wire.golden"), "the encoding has changed; it is now:\n{actual}");
}

#[test]
fn the_man_page_is_current() {
    let mut section = text(".SS Requests\n");
    for (group, (description, requests)) in MANUAL.iter().enumerate() {
        section += &format!(".PP\n{}\n", description.trim());
        for (number, [name, signature, description]) in requests.iter().enumerate() {
            let signature = signature
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(" ")
                .replace(" :", ":")
                .replace('-', "\\-");
            section +=
                &format!(".TP\n.BR \"{group} {number} {name} \" \"{signature}\"\n{}\n", description.trim());
        }
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/man/lunatik-socket.5");
    let kept = std::fs::read_to_string(path).unwrap();
    let (start, end) = (kept.find(".SS Requests").unwrap(), kept.find(".SS Replies").unwrap());
    assert!(kept.contains(&format!("The version is {VERSION}.")));
    match std::env::var_os("UPDATE_MAN") {
        Some(_) => std::fs::write(path, [&kept[..start], &section, &kept[end..]].concat()).unwrap(),
        None => assert!(kept[start..end] == section, "run `UPDATE_MAN=1 cargo test man_page`"),
    }
}

#[test]
fn an_error_that_cannot_be_encoded_or_decoded_keeps_its_words() {
    use std::os::unix::ffi::OsStrExt;
    let error = Error::NoDaemon(std::ffi::OsStr::from_bytes(b"/\xff").into());
    let words = error.to_string();
    assert!(matches!(Reply::last(Err(error)).into_part(), Err(Error::Refused(said)) if said == words));
    let of_a_later_release = Reply::Failed { message: text("no"), error: vec![250].into() };
    assert!(matches!(of_a_later_release.into_part(), Err(Error::Refused(said)) if said == "no"));
}

#[test]
fn a_mutated_frame_is_refused_or_is_a_whole_message() {
    let (mut random, mut refused) = (fastrand::Rng::with_seed(2), 0);
    let receive = |bytes: &[u8]| frame::receive::<AnyRequest>(bytes);
    for original in requests().iter().map(framed) {
        assert_eq!(framed(&receive(&original).unwrap()), original);
        for _ in 0..1000 {
            let mut bytes = original.clone();
            bytes[random.usize(..original.len())] = random.u8(..);
            match receive(&bytes) {
                Ok(decoded) => assert!(framed(&decoded).len() <= bytes.len()),
                Err(_) => refused += 1,
            }
        }
    }
    assert!(refused > 2000);
}
