//! The standard streams.
//!
//! Text from scripts, files and the daemon stays text: on a terminal its control characters are escaped,
//! and into a pipe or file it goes byte for byte. A reader that goes away ends the process quietly.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, BufRead, BufWriter, IsTerminal, Read, Stdout, Write};
use std::sync::Arc;

use parking_lot::Mutex;

/// While a prompt is open, what would go to the terminal waits here to be shown above it.
static DEFERRED: Mutex<Option<String>> = Mutex::new(None);

/// The next line of standard input, which may have so many KiB before its end.
pub fn read_line(max_kib: usize) -> io::Result<Option<String>> {
    let (mut line, most) = (Vec::new(), max_kib << 10);
    if io::stdin().lock().take((most + "\r\n".len()) as u64).read_until(b'\n', &mut line)? == 0 {
        return Ok(None);
    }
    for end in *b"\n\r" {
        line.pop_if(|last| *last == end);
    }
    match line.len() > most {
        true => Err(io::Error::other(format!("a line is at most {max_kib} KiB"))),
        false => Ok(Some(String::from_utf8_lossy(&line).into())),
    }
}

pub fn start_deferring() {
    *DEFERRED.lock() = Some(String::new());
}

pub fn take_deferred() -> Option<String> {
    DEFERRED.lock().as_mut().map(std::mem::take).filter(|text| !text.is_empty())
}

/// Gives what is still held.
pub fn stop_deferring() -> String {
    DEFERRED.lock().take().unwrap_or_default()
}

/// Returns whether the line has been held back.
fn defer(line: &str) -> bool {
    DEFERRED.lock().as_mut().map(|text| text.extend([line, "\n"])).is_some()
}

/// Buffered standard output, flushed on drop.
pub struct Console {
    out: BufWriter<Stdout>,
    is_terminal: bool,
}

impl Console {
    pub fn new() -> Self {
        Self {
            out: BufWriter::with_capacity(32 << 10, io::stdout()),
            is_terminal: io::stdout().is_terminal(),
        }
    }

    pub fn unbuffered() -> Self {
        Self { out: BufWriter::with_capacity(0, io::stdout()), is_terminal: io::stdout().is_terminal() }
    }

    pub fn print(&mut self, line: &str) {
        let line = if self.is_terminal { escape(line, &['\n', '\t']) } else { line.into() };
        if self.is_terminal && defer(&line) {
            return;
        }
        or_exit(self.out.write_all(line.as_bytes()).and_then(|()| self.out.write_all(b"\n")));
    }

    pub fn flush(&mut self) {
        or_exit(self.out.flush());
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        self.flush();
    }
}

impl lunatik::Output for Console {
    fn line(&mut self, _script: Option<&Arc<str>>, text: &str) {
        self.print(text);
    }

    fn fault(&mut self, script: &Arc<str>, origin: &str, fault: &str) {
        self.flush();
        match std::path::Path::new(origin).file_stem().is_some_and(|stem| stem == &**script) {
            true => report(&format_args!("{origin}: {fault}")),
            false => report(&format_args!("{origin} (as {script}): {fault}")),
        }
    }

    fn warning(&mut self, script: &Arc<str>, text: &str) {
        self.flush();
        report(&format_args!("{script}: script error: {text}"));
    }

    fn flush(&mut self) {
        self.flush();
    }
}

fn or_exit(written: io::Result<()>) {
    match written {
        Ok(()) => {}
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => std::process::exit(0),
        Err(error) => {
            report(&format_args!("cannot write to standard output: {error}"));
            std::process::exit(1)
        }
    }
}

/// Spells out control characters, except those in `keep`. The spelling is JSON's, so JSON stays valid.
pub fn escape<'a>(text: &'a str, keep: &[char]) -> Cow<'a, str> {
    let is_unsafe = |c: char| c.is_control() && !keep.contains(&c);
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let spell = |c: char| match c {
        _ if !is_unsafe(c) => c.to_string(),
        '\n' | '\r' | '\t' => c.escape_default().to_string(),
        _ => format!("\\u{:04x}", c as u32),
    };
    text.chars().map(spell).collect()
}

/// Writes one line to standard error.
pub fn report(message: &dyn Display) {
    report_line(&format!("lunatik: {message}"));
}

/// Writes one line to standard error, without the program's name.
pub fn report_line(line: &str) {
    let line = escape(line, &[]);
    if !(io::stderr().is_terminal() && defer(&line)) {
        // There is nowhere left to report a failure of this.
        let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
    }
}

/// Writes a failure to standard error: one line, or the compiler's whole report.
pub fn report_error(error: &lunatik::Error) {
    match error {
        lunatik::Error::Compile { rendered, .. } => report_block(&escape(rendered, &['\n', '\t'])),
        other => report(other),
    }
}

/// A failure as text: one line, or the compiler's whole report.
pub fn in_full(error: lunatik::Error) -> String {
    match error {
        lunatik::Error::Compile { rendered, .. } => rendered,
        other => other.to_string(),
    }
}

/// Writes lines that are already safe to show to standard error, and an empty one after them.
pub fn report_block(lines: &str) {
    let _ = writeln!(io::stderr(), "{}\n", lines.trim_end());
}

/// redb panics on some damaged pages. The store catches that and reports it in its own words.
pub fn hide_store_panics() {
    let show = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !panic.location().is_some_and(|place| place.file().contains("/redb")) {
            show(panic);
        }
    }));
}
