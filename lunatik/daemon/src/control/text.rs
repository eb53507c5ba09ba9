//! The text mode, in which the socket behaves like a device: open, write, read.
//!
//! The client sends `open STATE [NAME]` on a line, then Lua or an image, and shuts down its writing side.
//! It reads `ok` or `error` on a line, and then the result or the message.

use std::cell::RefCell;
use std::io::{BufRead, Read};

use lunatik_base::limits::MAX_SOURCE_BYTES;
use lunatik_base::options::Allow;
use lunatik_base::{Error, Result};
use lunatik_files::{Source, SourceKind};
use lunatik_wire::wire;
use lunatik_wire::wire::{File, Request};

use super::requests;
use crate::peer::Peer;
use crate::registry::Registry;

/// Room for `open` and two names, with the line's end.
const MAX_LINE_BYTES: usize = 1024;

pub fn serve(registry: &Registry, peer: Peer, reader: impl BufRead) -> Result<()> {
    let lines = RefCell::default();
    match perform(registry, peer.holding(&lines), reader) {
        Ok(()) => {
            let reply = lines.take().into_iter().fold("ok\n".to_string(), |reply, line| reply + &line + "\n");
            peer.write(reply.as_bytes())
        }
        Err(error @ Error::Abandoned) => Err(error),
        Err(error) => peer.write(format!("error\n{error}\n").as_bytes()),
    }
}

fn make_if_need_be(registry: &Registry, peer: Peer, state: &str) -> Result<()> {
    if registry.has(state) {
        return Ok(());
    }
    let taken = Error::StateExists(state.into()).to_string();
    let request = Request::New { state: state.into(), dedicated: false, allow: Allow::default() };
    // The refusal may have come from another node, as text.
    requests::perform(registry, peer, request)
        .or_else(|it| if it.to_string() == taken { Ok(()) } else { Err(it) })
}

fn perform(registry: &Registry, peer: Peer, mut reader: impl BufRead) -> Result<()> {
    let mut line = Vec::new();
    reader.by_ref().take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut line).map_err(wire::broken)?;
    if line.len() > MAX_LINE_BYTES {
        return Err(Error::Protocol(format!(
            "the first line must be `open STATE [NAME]`, in at most {MAX_LINE_BYTES} bytes"
        )));
    }
    let target = str::from_utf8(&line).ok().and_then(|line| line.strip_prefix("open ")?.strip_suffix('\n'));
    let target =
        target.ok_or_else(|| Error::Protocol("the first line must be `open STATE [NAME]`".into()))?.trim();
    let (state, name) =
        target.split_once(' ').map_or((target, None), |(state, name)| (state, Some(name.into())));

    let mut body = Source::new("script", Vec::new());
    let length =
        reader.take(MAX_SOURCE_BYTES as u64 + 1).read_to_end(&mut body.bytes).map_err(wire::broken)?;
    if length > MAX_SOURCE_BYTES {
        return Err(Error::Protocol(format!(
            "the input is larger than the limit of {} MiB",
            MAX_SOURCE_BYTES >> 20
        )));
    } else if peer.hangs_up_within(0) {
        // Text has no length, so a client that is gone may have sent only half of it.
        return Err(Error::Abandoned);
    }

    let request = if body.kind() == SourceKind::Image {
        Request::Load {
            keep: false,
            state: state.into(),
            files: vec![File {
                label: "the image".into(),
                path: body.label,
                bytes: body.bytes,
                is_from_disk: false,
            }],
            name,
            copies: None,
            memory: None,
            language: wire::Language::default(),
            allow: Allow::default(),
        }
    } else {
        make_if_need_be(registry, peer, state)?;
        Request::Eval { state: state.into(), code: body.bytes, folder: String::new() }
    };
    requests::perform(registry, peer, request)
}
