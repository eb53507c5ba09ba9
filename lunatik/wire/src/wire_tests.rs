//! Holds the framed protocol to its pinned bytes and its man page, with one message of each kind.

use lunatik_base::debug::{Answer, Command, Ending, Motion, Notice};
use lunatik_base::moves::Ticket;
use lunatik_base::observe::{Column, Overview, Profile};
use lunatik_base::options::{Allow, RestoreOptions};
use lunatik_base::report::{
    LogKind, LogLine, NodeInfo, ScriptActivity, ScriptInfo, StateActivity, StateInfo, Status,
};
use lunatik_files::disk::Query;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::wire;
use crate::wire::{File, Language, Reply, Request, VERSION, receive};

const TICKET: Ticket = Ticket { number: 1, store: Some(2) };

fn state_info() -> StateInfo {
    StateInfo {
        number: 1,
        name: "s".into(),
        activity: StateActivity::Stuck,
        scripts: 2,
        events: 3,
        faults: 4,
        dropped: 6,
        dedicated: true,
        pid: Some(5),
        node: Some("a".into()),
    }
}

fn requests() -> Vec<Request> {
    let (state, script, arguments) = (|| "s".to_string(), || "n".to_string(), || vec!["-1".to_string()]);
    let files =
        vec![File { label: "a.lso".into(), path: "/a.lso".into(), bytes: vec![0, 255], is_from_disk: true }];
    let language = Language {
        is_lso: true,
        include_folders: vec!["/i".into()],
        defines: vec![("A".into(), "1".into())],
    };
    let options =
        RestoreOptions { state: Some(state()), name: None, memory: Some(9), allow: Allow::default() };
    vec![
        Request::New { state: state(), dedicated: true, allow: Allow { io: false, net: true } },
        Request::Close { state: state() },
        Request::Load {
            state: state(),
            files,
            name: Some(script()),
            copies: Some(300),
            memory: None,
            language,
            allow: Allow { io: true, net: false },
            keep: true,
        },
        Request::Unload { state: state(), script: script() },
        Request::Post { state: state(), script: script(), event: "timer".into(), arguments: arguments() },
        Request::Call { state: state(), script: script(), function: "0".into(), arguments: arguments() },
        Request::Eval { state: state(), code: b"1+1".into(), folder: "/".into() },
        Request::States,
        Request::Scripts { state: state() },
        Request::Status,
        Request::Logs { state: Some(state()), follow: true },
        Request::Start { state: state(), script: script() },
        Request::Stop { state: state(), script: script() },
        Request::Reset { state: state(), script: script() },
        Request::Register { state: state_info(), pid: 7 },
        Request::Save { state: state(), script: Some(script()) },
        Request::Piece(vec![1, 2]),
        Request::Restore { last_piece: vec![3], options: options.clone(), ticket: Some(TICKET) },
        Request::Migrate {
            state: state(),
            script: None,
            address: "/b".into(),
            tunnel: Some("/t".into()),
            options,
        },
        Request::Expect,
        Request::Resolve(TICKET),
        Request::Forget(TICKET),
        Request::Profile { state: state(), script: Some(script()), milliseconds: 5 },
        Request::Overview { state: Some(state()), by: Column::Peak, rows: 9 },
        Request::Debug { state: state(), script: script() },
        Request::Command { state: state(), attachment: 3, command: Command::Resume(Motion::Out) },
        Request::Nodes,
        Request::Prefer("a".into()),
        Request::HandOver { state: state(), node: "a".into() },
        Request::Drain { node: "a".into(), cancel: true },
        Request::Take { state: state() },
        Request::Deliver { state: state(), messages: vec![1] },
    ]
}

fn replies() -> Vec<Reply> {
    let text = |text: &str| text.to_string();
    let script = ScriptInfo {
        name: text("n"),
        origin: text("n.lso"),
        activity: ScriptActivity::Faulted,
        lsl_state: text("default"),
        queued: 1,
        memory_used: 2,
        memory_limit: 65536,
        fault: Some(text("f")),
    };
    let status = Status {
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
    };
    let line = LogLine { time: 0.5, state: text("s"), script: None, kind: LogKind::Gap, text: text("t") };
    vec![
        Reply::Done,
        Reply::Failed(text("no")),
        Reply::Lines(vec![text("2")]),
        Reply::States(vec![state_info()]),
        Reply::Scripts(vec![script]),
        Reply::Status(status),
        Reply::NotCompiled { summary: text("s"), rendered: text("r") },
        Reply::Log(vec![line]),
        Reply::Piece(vec![1, 2]),
        Reply::Ticket(TICKET),
        Reply::Arrived(true),
        Reply::Profile(Profile { elapsed: 0.5, ..Profile::default() }),
        Reply::Overview(Overview { state_count: 1, script_count: 2, ..Overview::default() }),
        Reply::Attached(3),
        Reply::Notice(Notice::Ended(Ending::Moved)),
        Reply::Answer(Answer::Text(text("default"))),
        Reply::Nodes(vec![NodeInfo { name: text("a"), states: 1, scripts: 2, ..NodeInfo::default() }]),
        Reply::Elsewhere(text("gone")),
        Reply::Delivered(2),
        Reply::Wants(Query::Content, text("/f")),
    ]
}

fn frame(message: &impl Serialize) -> Vec<u8> {
    wire::frame(message).unwrap()
}

#[test]
fn every_message_has_the_bytes_of_this_version() {
    let frames = requests().iter().map(frame).chain(replies().iter().map(frame)).collect::<Vec<_>>();
    let hex = |frame: &Vec<u8>| frame.iter().map(|byte| format!("{byte:02x}")).collect::<String>() + "\n";
    let actual = format!("version {VERSION}\n{}", frames.iter().map(hex).collect::<String>());
    assert!(actual == include_str!("wire.golden"), "the encoding has changed; it is now:\n{actual}");
}

/// The variants of an enum, from serde's complaint about one that it lacks.
fn variants<M: DeserializeOwned + std::fmt::Debug>() -> Vec<String> {
    let unknown = serde::de::value::StrDeserializer::<serde::de::value::Error>::new("?");
    let complaint = M::deserialize(unknown).unwrap_err().to_string();
    complaint.split('`').skip(3).step_by(2).map(Into::into).collect()
}

#[test]
fn the_man_page_has_this_version_and_every_message_by_number() {
    let page = include_str!("../man/lunatik-socket.5");
    assert!(page.contains(&format!("The version is {VERSION}.")));
    let sections = [
        ("Requests", variants::<Request>(), requests().len()),
        ("Replies", variants::<Reply>(), replies().len()),
    ];
    for (title, variants, pinned) in sections {
        let section = page.split("\n.SS ").find(|section| section.starts_with(title)).unwrap();
        let entries = section.split(".TP\n").skip(1);
        let described: Vec<_> = entries.map(|entry| entry.split('"').nth(1).unwrap().trim()).collect();
        let numbered: Vec<_> = variants.iter().zip(0..).map(|(name, n)| format!("{n} {name}")).collect();
        assert_eq!(described, numbered);
        assert_eq!(pinned, variants.len(), "wire.golden lacks one of the {title}");
    }
}

#[test]
fn a_mutated_frame_is_refused_or_is_a_whole_message() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut refused = 0;
    for request in requests() {
        assert_eq!(receive::<Request>(frame(&request).as_slice()).unwrap(), request);
        for _ in 0..500 {
            let mut bytes = frame(&request);
            let index = random.usize(..bytes.len());
            bytes[index] = random.u8(..);
            match receive::<Request>(bytes.as_slice()) {
                Ok(decoded) => assert!(frame(&decoded).len() <= bytes.len()),
                Err(_) => refused += 1,
            }
        }
    }
    assert!(refused > 2000);
}
