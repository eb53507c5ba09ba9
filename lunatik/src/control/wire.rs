//! The framed protocol: its greeting, its messages, and their encoding.
//!
//! Every length that the peer sends is checked before it is believed, and memory grows only as bytes arrive.
//! Add variants at the end of an enum; for any other change, raise [`VERSION`].

use std::io::{self, Read, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::debug::{Answer, Command, Notice};
use crate::disk::Query;
use crate::migration::Ticket;
use crate::observe::{Column, Overview, Profile};
use crate::report::{LogLine, NodeInfo, ScriptInfo, StateInfo, Status};
use crate::{Allow, Error, RestoreOptions, Result};

/// A client sends these bytes and then [`VERSION`]. No line of text starts with a NUL.
pub(super) const MAGIC: [u8; 8] = *b"\0lunatik";
pub(super) const VERSION: u32 = 1;
pub(super) const MAX_FRAME_BYTES: usize = 32 << 20;
/// A snapshot crosses in pieces of this size.
pub(super) const PIECE_BYTES: usize = 4 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Request {
    New {
        state: String,
        dedicated: bool,
        allow: Allow,
    },
    Close {
        state: String,
    },
    Load {
        state: String,
        files: Vec<File>,
        name: Option<String>,
        copies: Option<u32>,
        memory: Option<u32>,
        language: Language,
        allow: Allow,
        keep: bool,
    },
    Unload {
        state: String,
        script: String,
    },
    Post {
        state: String,
        script: String,
        event: String,
        arguments: Vec<String>,
    },
    Call {
        state: String,
        script: String,
        function: String,
        arguments: Vec<String>,
    },
    Eval {
        state: String,
        code: Vec<u8>,
        folder: String,
    },
    States,
    Scripts {
        state: String,
    },
    Status,
    Logs {
        state: Option<String>,
        follow: bool,
    },
    Start {
        state: String,
        script: String,
    },
    Stop {
        state: String,
        script: String,
    },
    Reset {
        state: String,
        script: String,
    },
    /// After `Done`, the connection is a [link](super::link).
    Register {
        state: StateInfo,
        pid: u32,
    },
    Save {
        state: String,
        script: Option<String>,
    },
    /// Adds to the snapshot that the next request begins with.
    Piece(#[serde(with = "serde_bytes")] Vec<u8>),
    Restore {
        #[serde(with = "serde_bytes")]
        last_piece: Vec<u8>,
        options: RestoreOptions,
        ticket: Option<Ticket>,
    },
    Migrate {
        state: String,
        script: Option<String>,
        address: String,
        tunnel: Option<String>,
        options: RestoreOptions,
    },
    Expect,
    Resolve(Ticket),
    Forget(Ticket),
    Profile {
        state: String,
        script: Option<String>,
        milliseconds: u64,
    },
    Overview {
        state: Option<String>,
        by: Column,
        rows: u32,
    },
    Debug {
        state: String,
        script: String,
    },
    Command {
        state: String,
        attachment: u64,
        command: Command,
    },
    Nodes,
    /// Names the node for the states that this connection's later requests make.
    Prefer(String),
    HandOver {
        state: String,
        node: String,
    },
    Drain {
        node: String,
        cancel: bool,
    },
    /// Only between nodes, as is the next.
    Take {
        state: String,
    },
    Deliver {
        state: String,
        #[serde(with = "serde_bytes")]
        messages: Vec<u8>,
    },
}

impl Request {
    /// The state within which it is performed, unless it concerns the registry.
    pub fn state(&self) -> Option<&str> {
        match self {
            Self::Load { state, .. }
            | Self::Unload { state, .. }
            | Self::Post { state, .. }
            | Self::Call { state, .. }
            | Self::Eval { state, .. }
            | Self::Scripts { state }
            | Self::Profile { state, .. }
            | Self::Debug { state, .. }
            | Self::Command { state, .. }
            | Self::Start { state, .. }
            | Self::Stop { state, .. }
            | Self::Save { state, .. }
            | Self::Migrate { state, .. }
            | Self::Reset { state, .. } => Some(state),
            Self::Logs { state, .. } | Self::Overview { state, .. } => state.as_deref(),
            Self::New { .. }
            | Self::Close { .. }
            | Self::States
            | Self::Status
            | Self::Register { .. }
            | Self::Piece(_)
            | Self::Restore { .. }
            | Self::Expect
            | Self::Resolve(_)
            | Self::Forget(_)
            | Self::Nodes
            | Self::Prefer(_)
            | Self::HandOver { .. }
            | Self::Drain { .. }
            | Self::Take { .. }
            | Self::Deliver { .. } => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct File {
    pub label: String,
    pub path: String,
    pub bytes: Vec<u8>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Language {
    pub is_lso: bool,
    pub include_folders: Vec<String>,
    pub defines: Vec<(String, String)>,
}

/// The greeting and each request get any number of the other replies, and then `Done`, `Failed` or
/// `NotCompiled`.
/// The first two variants never change, so that any client can be told that its version is wrong.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Reply {
    Done,
    Failed(String),
    Lines(Vec<String>),
    States(Vec<StateInfo>),
    Scripts(Vec<ScriptInfo>),
    Status(Status),
    Log(Vec<LogLine>),
    NotCompiled {
        summary: String,
        rendered: String,
    },
    Piece(#[serde(with = "serde_bytes")] Vec<u8>),
    Ticket(Ticket),
    Arrived(bool),
    Profile(Profile),
    Overview(Overview),
    Attached(u64),
    Notice(Notice),
    Answer(Answer),
    Nodes(Vec<NodeInfo>),
    /// Only between nodes, as are the rest. It ends a request, which has not been performed.
    Elsewhere(String),
    Delivered(u64),
    /// The asker sends a frame of [`disk::Answer`](crate::disk::Answer).
    Wants(Query, String),
}

/// bincode's limit counts decoded sizes, which exceed the encoded ones.
fn config() -> impl bincode::config::Config {
    bincode::config::standard().with_limit::<{ 2 * MAX_FRAME_BYTES }>()
}

fn too_large(bytes: usize) -> Error {
    Error::Protocol(format!("a message of {bytes} bytes is over the limit of {} MiB", MAX_FRAME_BYTES >> 20))
}

pub(super) fn broken(error: io::Error) -> Error {
    use io::ErrorKind::{BrokenPipe, ConnectionReset, TimedOut, UnexpectedEof, WouldBlock};
    Error::Protocol(match error.kind() {
        UnexpectedEof | BrokenPipe | ConnectionReset => {
            "the connection was closed halfway through a request".into()
        }
        TimedOut | WouldBlock => "timed out waiting for the other end of the connection".into(),
        _ => format!("the connection failed: {error}"),
    })
}

pub(super) fn send(mut writer: impl Write, message: &impl Serialize) -> Result<()> {
    let mut frame = vec![0; 4];
    let length = bincode::serde::encode_into_std_write(message, &mut frame, config())
        .map_err(|error| Error::Protocol(format!("cannot encode a message: {error}")))?;
    if length > MAX_FRAME_BYTES {
        return Err(too_large(length));
    }
    frame[..4].copy_from_slice(&(length as u32).to_be_bytes());
    writer.write_all(&frame).map_err(broken)
}

pub(super) fn receive<M: DeserializeOwned>(mut reader: impl Read) -> Result<M> {
    let mut header = [0; 4];
    reader.read_exact(&mut header).map_err(broken)?;
    let length = u32::from_be_bytes(header) as usize;
    if length > MAX_FRAME_BYTES {
        return Err(too_large(length));
    }
    let mut body = Vec::new();
    if reader.take(length as u64).read_to_end(&mut body).map_err(broken)? < length {
        return Err(broken(io::ErrorKind::UnexpectedEof.into()));
    }
    match bincode::serde::decode_from_slice(&body, config()) {
        Ok((message, used)) if used == length => Ok(message),
        Ok((_, used)) => {
            Err(Error::Protocol(format!("malformed message: {} bytes are left over", length - used)))
        }
        Err(error) => Err(Error::Protocol(format!("malformed message: {error}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::debug::{Ending, Motion};
    use crate::report::{LogKind, ScriptActivity, StateActivity};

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
        let files = vec![File { label: "a.lso".into(), path: "/a.lso".into(), bytes: vec![0, 255] }];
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
        let mut frame = Vec::new();
        send(&mut frame, message).unwrap();
        frame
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
        let page = include_str!("../../man/lunatik-socket.5");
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
}
