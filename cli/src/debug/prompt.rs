//! The prompt: reads commands from a terminal or a pipe. Whenever it reads a line, the script is stopped.

use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use lunatik::Result;
use lunatik::debug::{Debugger, Ending};
use nix::sys::signal::{SigSet, Signal};
use parking_lot::Mutex;
use rustyline::error::ReadlineError;
use rustyline::{Config, DefaultEditor};

use super::commands::Session;
use super::grammar::{self, Verb, invalid};
use crate::console;

/// If a Ctrl-C has had no answer for this long, another ends the process.
const INTERRUPT_TIMEOUT: Duration = Duration::from_secs(2);
const LINE_KIB: usize = 1024;

/// When Ctrl-C was pressed, until the prompt is back.
pub(super) static INTERRUPTED: Mutex<Option<Instant>> = Mutex::new(None);

pub fn run(open: impl FnOnce() -> Result<Debugger>) -> Result<ExitCode> {
    let unusable = |error| invalid(format!("cannot read commands: {error}"));
    let (debugger, mut editor) = if io::stdin().is_terminal() {
        let debugger = open_under_signals(open).map_err(|error| unusable(error.into()))??;
        // Lines that are pasted are then taken one by one.
        let config = Config::builder().bracketed_paste(false).build();
        (debugger, Some(DefaultEditor::with_config(config).map_err(unusable)?))
    } else {
        (open()?, None)
    };
    let mut session = Session::new(debugger);
    session.mention_missing_source();
    session.await_stop(false)?;
    let (mut repeated, mut succeeded) = (None, true);
    while session.is_alive() {
        *INTERRUPTED.lock() = None;
        let Some(line) = read_line(editor.as_mut()).map_err(unusable)? else { break };
        if !session.is_alive() {
            break;
        }
        let command = match (line.trim_start_matches('\u{feff}').trim(), repeated.take()) {
            // In a file of commands, an empty line is only layout.
            ("", Some(verb)) if editor.is_some() => Ok((verb, "")),
            ("", _) => continue,
            (line, _) if line.starts_with('#') => continue,
            (line, _) => grammar::parse(line),
        };
        let obeyed = command.and_then(|(verb, rest)| {
            use Verb::{Continue, Down, Finish, List, Next, Step, StepInstruction, Up};
            repeated = Some(verb)
                .filter(|it| [Continue, Step, Next, Finish, StepInstruction, List, Up, Down].contains(it));
            session.execute(verb, rest)
        });
        if let Err(error) = obeyed {
            console::report_error(&error);
            succeeded &= editor.is_some();
        }
    }
    succeeded &= !matches!(session.ending, Some(Ending::Faulted(_) | Ending::Lost(_)));
    Ok(if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Threads inherit the mask: so SIGINT goes only to the one that waits for it, and SIGWINCH to the editor's.
fn open_under_signals<T>(open: impl FnOnce() -> T) -> io::Result<T> {
    let (interrupt, resize) = (SigSet::from(Signal::SIGINT), SigSet::from(Signal::SIGWINCH));
    (interrupt | resize).thread_block()?;
    std::thread::Builder::new().spawn(move || {
        while interrupt.wait().is_ok() {
            if INTERRUPTED.lock().get_or_insert_with(Instant::now).elapsed() > INTERRUPT_TIMEOUT {
                std::process::exit(130);
            }
        }
    })?;
    let opened = open();
    resize.thread_unblock()?;
    Ok(opened)
}

fn read_line(editor: Option<&mut DefaultEditor>) -> rustyline::Result<Option<String>> {
    let Some(editor) = editor else { return Ok(console::read_line(LINE_KIB)?) };
    loop {
        match editor.readline("(lunatik) ") {
            Ok(line) => return editor.add_history_entry(&line).map(|_| Some(line)),
            Err(ReadlineError::Interrupted) => {}
            Err(ReadlineError::Eof) => return Ok(None),
            Err(error) => return Err(error),
        }
    }
}
