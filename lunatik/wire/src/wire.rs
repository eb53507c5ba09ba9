//! The framed protocol: its greeting, its messages, and their encoding.
//!
//! Every length that the peer sends is checked before it is believed, and memory grows only as bytes arrive.
//! Add variants at the end of an enum; for any other change, raise [`VERSION`].

use std::io;
use std::io::{Read, Write};
use std::ops::ControlFlow;

use lunatik_base::debug::{Answer, Command, Notice};
use lunatik_base::moves::Ticket;
use lunatik_base::observe::{Column, Overview, Profile};
use lunatik_base::options::{Allow, RestoreOptions};
use lunatik_base::report::{LogLine, NodeInfo, ScriptInfo, StateInfo, Status};
use lunatik_base::{Error, Result, options};
use lunatik_files::disk::Query;
use lunatik_lso::Dialect;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// A client sends these bytes and then [`VERSION`]. No line of text starts with a NUL.
pub const MAGIC: [u8; 8] = *b"\0lunatik";
pub const VERSION: u32 = 2;
pub(crate) const MAX_FRAME_BYTES: usize = 32 << 20;
/// A snapshot crosses in pieces of this size.
pub const PIECE_BYTES: usize = 4 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Request {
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
pub struct File {
    pub label: String,
    pub path: String,
    pub bytes: Vec<u8>,
    pub is_from_disk: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Language {
    pub is_lso: bool,
    pub include_folders: Vec<String>,
    pub defines: Vec<(String, String)>,
}

/// The greeting and each request get any number of the other replies, and then `Done`, `Failed` or
/// `NotCompiled`.
/// The first two variants never change, so that any client can be told that its version is wrong.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Reply {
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

impl Reply {
    /// The request's outcome if this is its last reply, and otherwise the reply.
    pub fn into_outcome(self) -> ControlFlow<Result<()>, Self> {
        ControlFlow::Break(match self {
            Self::Done => Ok(()),
            Self::Failed(message) => Err(Error::Refused(message)),
            Self::NotCompiled { summary, rendered } => Err(Error::Compile { summary, rendered }),
            part => return ControlFlow::Continue(part),
        })
    }
}

pub fn greet(mut writer: impl Write) -> io::Result<()> {
    writer.write_all(&[&MAGIC[..], &VERSION.to_be_bytes()].concat())
}

/// bincode's limit counts decoded sizes, which exceed the encoded ones.
fn config() -> impl bincode::config::Config {
    bincode::config::standard().with_limit::<{ 2 * MAX_FRAME_BYTES }>()
}

fn too_large(bytes: usize) -> Error {
    Error::Protocol(format!("a message of {bytes} bytes is over the limit of {} MiB", MAX_FRAME_BYTES >> 20))
}

pub fn broken(error: io::Error) -> Error {
    use io::ErrorKind::{BrokenPipe, ConnectionReset, TimedOut, UnexpectedEof, WouldBlock};
    Error::Protocol(match error.kind() {
        UnexpectedEof | BrokenPipe | ConnectionReset => {
            "the connection was closed halfway through a request".into()
        }
        TimedOut | WouldBlock => "timed out waiting for the other end of the connection".into(),
        _ => format!("the connection failed: {error}"),
    })
}

/// The bytes that a value takes in a message.
pub fn encoded_bytes(value: &impl Serialize) -> usize {
    bincode::serde::encode_into_std_write(value, &mut io::sink(), config()).unwrap_or_default()
}

pub fn send(mut writer: impl Write, message: &impl Serialize) -> Result<()> {
    writer.write_all(&frame(message)?).map_err(broken)
}

pub fn frame(message: &impl Serialize) -> Result<Vec<u8>> {
    let mut frame = vec![0; 4];
    let length = bincode::serde::encode_into_std_write(message, &mut frame, config())
        .map_err(|error| Error::Protocol(format!("cannot encode a message: {error}")))?;
    if length > MAX_FRAME_BYTES {
        return Err(too_large(length));
    }
    frame[..4].copy_from_slice(&(length as u32).to_be_bytes());
    Ok(frame)
}

pub fn receive<M: DeserializeOwned>(mut reader: impl Read) -> Result<M> {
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

impl From<Language> for options::Language {
    fn from(language: Language) -> Self {
        Self {
            dialect: if language.is_lso { Dialect::Lso } else { Dialect::Mono },
            include_folders: language.include_folders.into_iter().map(Into::into).collect(),
            defines: language.defines,
        }
    }
}
