//! The framed protocol's bytes: its greeting, its frames, and the replies that answer every request.
//!
//! Every length that the other end sends is checked before it is believed, and memory grows only as bytes arrive.

use std::io::{self, Read, Write};

use lunatik_base::{Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

/// A client sends these bytes and then [`VERSION`]. No line of text starts with a NUL.
pub const MAGIC: [u8; 8] = *b"\0lunatik";
pub const VERSION: u32 = 2;
const MAX_FRAME_BYTES: usize = 32 << 20;
/// A snapshot crosses the socket in pieces of this size.
pub const PIECE_BYTES: usize = 4 << 20;

/// A frame from the daemon. A request gets any number of parts, and then one of the others.
///
/// The first two variants never change, so that any client can be told that its version is wrong.
#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    Done,
    /// The daemon turns the connection away, and hangs up.
    Refused(String),
    /// The request's reply, or a batch of its stream, encoded. Whoever forwards it need not know its type.
    Part(ByteBuf),
    /// `error` is an encoded [`Error`]. `message` is its text, for a client that does not know the variant.
    Failed {
        message: String,
        error: ByteBuf,
    },
}

impl Reply {
    /// The frame that ends a request.
    pub fn last(outcome: Result<()>) -> Self {
        let Err(error) = outcome else { return Self::Done };
        Self::Failed { message: error.to_string(), error: encode(&error).unwrap_or_default().into() }
    }

    /// The bytes of a part, nothing at the end of a request, or the request's error.
    pub fn into_part(self) -> Result<Option<Vec<u8>>> {
        match self {
            Self::Done => Ok(None),
            Self::Part(part) => Ok(Some(part.into_vec())),
            Self::Refused(message) => Err(Error::Refused(message)),
            Self::Failed { message, error } => Err(decode(&error).unwrap_or(Error::Refused(message))),
        }
    }
}

pub(crate) fn greet(mut writer: impl Write) -> io::Result<()> {
    writer.write_all(&[&MAGIC[..], &VERSION.to_be_bytes()].concat())
}

/// Words a failure to read or write a connection.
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

fn check_size(bytes: usize) -> Result<usize> {
    if bytes <= MAX_FRAME_BYTES {
        return Ok(bytes);
    }
    let limit = MAX_FRAME_BYTES >> 20;
    Err(Error::Protocol(format!("a message of {bytes} bytes is over the limit of {limit} MiB")))
}

fn encode_into(out: &mut impl Write, value: &impl Serialize) -> Result<usize> {
    bincode::serde::encode_into_std_write(value, out, bincode::config::standard())
        .map_err(|error| Error::Protocol(format!("cannot encode a message: {error}")))
}

/// The bytes that a value takes in a message.
pub fn encoded_size(value: &impl Serialize) -> usize {
    encode_into(&mut io::sink(), value).unwrap_or_default()
}

/// Encodes a value that must fit in a frame.
pub fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    check_size(encode_into(&mut bytes, value)?).map(|_| bytes)
}

/// Decodes what came in one frame.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    // bincode's limit counts decoded sizes, which exceed the encoded ones.
    decode_within::<T, { 2 * MAX_FRAME_BYTES }>(bytes)
}

/// Decodes a value that is all of `bytes`, and that takes at most `LIMIT` bytes of memory.
pub fn decode_within<T: DeserializeOwned, const LIMIT: usize>(bytes: &[u8]) -> Result<T> {
    let reason =
        match bincode::serde::decode_from_slice(bytes, bincode::config::standard().with_limit::<LIMIT>()) {
            Ok((value, used)) if used == bytes.len() => return Ok(value),
            Ok((_, used)) => format!("{} bytes are left over", bytes.len() - used),
            Err(error) => error.to_string(),
        };
    Err(Error::Protocol(format!("malformed message: {reason}")))
}

/// A message with its length before it.
pub fn framed(message: &impl Serialize) -> Result<Vec<u8>> {
    let mut frame = vec![0; 4];
    let length = check_size(encode_into(&mut frame, message)?)?;
    frame[..4].copy_from_slice(&(length as u32).to_be_bytes());
    Ok(frame)
}

pub fn send(mut writer: impl Write, message: &impl Serialize) -> Result<()> {
    writer.write_all(&framed(message)?).map_err(broken)
}

pub fn receive<M: DeserializeOwned>(mut reader: impl Read) -> Result<M> {
    let (mut header, mut body) = ([0; 4], Vec::new());
    reader.read_exact(&mut header).map_err(broken)?;
    let length = check_size(u32::from_be_bytes(header) as usize)?;
    if reader.take(length as u64).read_to_end(&mut body).map_err(broken)? < length {
        return Err(broken(io::ErrorKind::UnexpectedEof.into()));
    }
    decode(&body)
}
