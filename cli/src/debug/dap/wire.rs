//! The protocol's framing: headers, an empty line, and that many bytes of JSON.
//!
//! No input makes it hold more than one message of [`MAX_MESSAGE_BYTES`]. After a bad message it reads on
//! from the next `Content-Length`.

use std::fs::File;
use std::io::{self, BufRead, Read, Write};
use std::os::fd::AsFd;

use lunatik::Result;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::debug::grammar::invalid;

const MAX_MESSAGE_BYTES: u64 = 4 << 20;
const MAX_HEADER_BYTES: u64 = 8 << 10;
const LENGTH: &str = "content-length:";

#[derive(Deserialize)]
pub struct Request {
    pub seq: i64,
    pub command: String,
    #[serde(default)]
    pub arguments: Value,
}

pub fn read<T: DeserializeOwned>(value: &Value) -> Result<T> {
    T::deserialize(value).map_err(|error| invalid(format!("bad arguments: {error}")))
}

/// An argument that must be given.
pub fn required<T: DeserializeOwned>(arguments: &Value, name: &str) -> Result<T> {
    read(arguments.get(name).ok_or_else(|| invalid(format!("bad arguments: missing field `{name}`")))?)
}

/// An argument that has a default.
pub fn optional<T: DeserializeOwned + Default>(arguments: &Value, name: &str) -> Result<T> {
    match arguments {
        Value::Object(_) | Value::Null => arguments.get(name).map_or_else(|| Ok(T::default()), read),
        _ => Err(invalid("bad arguments: an object is wanted")),
    }
}

/// Hands each message, or what is wrong with it, to `deliver` until the input ends.
pub fn read_all(mut input: impl BufRead, mut deliver: impl FnMut(Result<Request, String>)) -> io::Result<()> {
    let (mut length, mut is_resyncing, mut line) = (None, false, Vec::new());
    loop {
        // The end of an unfinished line stays, or a header that the limit cuts in two would be missed.
        let kept = if line.ends_with(b"\n") { 0 } else { 64 };
        line.drain(..line.len().saturating_sub(kept));
        let count = input.by_ref().take(MAX_HEADER_BYTES).read_until(b'\n', &mut line)?;
        if count == 0 {
            return Ok(());
        }
        let header = String::from_utf8_lossy(&line).to_ascii_lowercase();
        let mut problem = None;
        if count as u64 == MAX_HEADER_BYTES && !line.ends_with(b"\n") {
            (length, problem) = (None, Some("a header is at most 8 KiB"));
        } else if let Some((_, number)) = header.rsplit_once(LENGTH) {
            // It may follow the remains of a bad message on the same line.
            length = number.trim().parse::<u64>().ok();
            is_resyncing = false;
            problem = length.is_none().then_some("Content-Length must be a number of bytes");
        } else if header.trim().is_empty() {
            match length.take() {
                None => problem = Some("a message must begin with Content-Length"),
                Some(length @ ..=MAX_MESSAGE_BYTES) => {
                    let mut body = vec![0; length as usize];
                    input.read_exact(&mut body)?;
                    let request = serde_json::from_slice(&body);
                    deliver(request.map_err(|error| format!("the message is not a request: {error}")));
                }
                Some(length) => {
                    let most = MAX_MESSAGE_BYTES >> 20;
                    deliver(Err(format!("a message is at most {most} MiB, and this one has {length} bytes")));
                    is_resyncing = true;
                }
            }
        } else if length.is_none() && !header.starts_with("content-type:") {
            problem = Some("a message must begin with Content-Length");
        }
        if let Some(problem) = problem.filter(|_| !is_resyncing) {
            is_resyncing = true;
            deliver(Err(problem.into()));
        }
    }
}

/// Numbers messages and writes them to standard output.
pub struct Outbox {
    out: File,
    sent: i64,
}

impl Outbox {
    /// Whatever else writes to standard output, as glue may, then reaches standard error instead.
    pub fn take_stdout() -> io::Result<Self> {
        let out = io::stdout().as_fd().try_clone_to_owned()?.into();
        nix::unistd::dup2_stdout(io::stderr())?;
        Ok(Self { out, sent: 0 })
    }

    pub fn respond(&mut self, seq: i64, command: &str, outcome: Result<Value, String>) {
        let mut response =
            json!({ "type": "response", "request_seq": seq, "command": command, "success": outcome.is_ok() });
        match outcome {
            Ok(body) => response["body"] = body,
            Err(message) => (response["message"], response["body"]) = (message.into(), json!({})),
        }
        self.send(response);
    }

    pub fn event(&mut self, event: &str, body: Value) {
        self.send(json!({ "type": "event", "event": event, "body": body }));
    }

    /// Editors act on escape sequences in their consoles, as a terminal does.
    pub fn output(&mut self, category: &str, line: &str) {
        let line = crate::console::escape(line, &['\n', '\t']);
        self.event("output", json!({ "category": category, "output": format!("{line}\n") }));
    }

    fn send(&mut self, mut message: Value) {
        self.sent += 1;
        message["seq"] = self.sent.into();
        let body = message.to_string();
        // An editor that has gone has closed the input too, which ends the session.
        _ = self.out.write_all(format!("Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes());
    }
}
