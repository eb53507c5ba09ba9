//! The text mode, in which the socket behaves like a device: open, write, read.
//!
//! The client sends `open STATE [NAME]` on a line, then Lua or an image, and shuts down its writing side.
//! It reads `ok` or `error` on a line, and then the result or the message.

use std::io::{BufRead, Read};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;

use lunatik_base::{Allow, Error, LoadOptions, MAX_SOURCE_BYTES, Result};
use lunatik_files::{Source, SourceKind};
use lunatik_wire::frame;
use lunatik_wire::request::{AnyRequest, Create, Eval, Load};
use parking_lot::Mutex;

use super::handlers;
use crate::caller::{Caller, Connection, socket};
use crate::registry::Registry;

/// Enough for `open` and two names, with the line's end.
const MAX_LINE_BYTES: usize = 1024;

/// Keeps an evaluation's lines until its outcome, which goes first, is known.
struct TextClient {
    stream: Arc<UnixStream>,
    output: Mutex<String>,
}

impl Connection for TextClient {
    fn send_part(&self, part: Vec<u8>) -> Result<()> {
        let lines: Vec<String> = frame::decode(&part)?;
        self.output.lock().extend(lines.iter().flat_map(|line| [line, "\n"]));
        Ok(())
    }

    fn hangs_up_within(&self, timeout: Duration) -> bool {
        self.stream.hangs_up_within(timeout)
    }

    fn hang_up(&self) {
        self.stream.hang_up();
    }
}

pub fn serve(registry: &Registry, stream: &Arc<UnixStream>, reader: impl BufRead) -> Result<()> {
    let client = Arc::new(TextClient { stream: stream.clone(), output: Mutex::new("ok\n".into()) });
    match perform(registry, &Caller::new(client.clone()), reader) {
        Ok(()) => socket::write(stream, client.output.lock().as_bytes()),
        Err(error @ Error::Abandoned) => Err(error),
        Err(error) => socket::write(stream, format!("error\n{error}\n").as_bytes()),
    }
}

fn perform(registry: &Registry, caller: &Caller, mut reader: impl BufRead) -> Result<()> {
    let ((state, name), mut body) = (read_first_line(&mut reader)?, Source::new("script", Vec::new()));
    let mut reader = reader.take(MAX_SOURCE_BYTES as u64 + 1);
    if reader.read_to_end(&mut body.bytes).map_err(frame::broken)? > MAX_SOURCE_BYTES {
        let limit = MAX_SOURCE_BYTES >> 20;
        return Err(Error::Protocol(format!("the input is larger than the limit of {limit} MiB")));
    } else if caller.has_hung_up() {
        // Text has no length, so a client that is gone may have sent only half of it.
        return Err(Error::Abandoned);
    }

    let perform = |request: AnyRequest| handlers::perform(registry, caller, &request, None);
    let allow = Allow::default();
    if body.kind() == SourceKind::Image {
        let sources = vec![Source { label: "the image".into(), ..body }];
        return perform(
            Load { state, sources, options: LoadOptions { name, ..Default::default() }, allow }.into(),
        );
    }
    if !registry.has(&state) {
        match perform(Create { state: state.clone(), dedicated: false, allow }.into()) {
            Err(Error::StateExists(_) | Error::Registered { .. }) => {}
            created => created?,
        }
    }
    perform(Eval { state, code: body.bytes.into(), folder: String::new() }.into())
}

/// The STATE and NAME of `open STATE [NAME]`.
fn read_first_line(reader: impl BufRead) -> Result<(String, Option<String>)> {
    const WANTED: &str = "the first line must be `open STATE [NAME]`";
    let mut line = Vec::new();
    if reader.take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut line).map_err(frame::broken)?
        > MAX_LINE_BYTES
    {
        return Err(Error::Protocol(format!("{WANTED}, in at most {MAX_LINE_BYTES} bytes")));
    }
    let names = str::from_utf8(&line).ok().and_then(|line| line.strip_prefix("open ")?.strip_suffix('\n'));
    let names = names.ok_or_else(|| Error::Protocol(WANTED.into()))?.trim();
    Ok(names.split_once(' ').map_or((names.into(), None), |(state, name)| (state.into(), Some(name.into()))))
}
