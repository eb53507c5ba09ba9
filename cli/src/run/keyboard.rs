//! Reads the console's lines on a thread of its own: from a line editor, or else from a pipe or file.
//!
//! While the editor is open, all output is held back and then shown above its prompt. However the console
//! ends, the terminal is left as it was found.

use std::cell::RefCell;
use std::io::{self, IsTerminal, Write};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded, unbounded};
use lunatik::{Error, Result};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::termios::{self, SetArg, Termios};
use nix::unistd::{getpgrp, tcgetpgrp};
use rustyline::error::ReadlineError;
use rustyline::{Config, DefaultEditor, ExternalPrinter};

use crate::console;

const LINE_KIB: usize = 64;
/// How long the editor waits to be told its next prompt. It must go on regardless, as only an open prompt
/// takes the output that the other thread may be waiting to hand over.
const PROMPT_TIMEOUT: Duration = Duration::from_millis(200);
/// How long an editor that is left open gets to draw what it has been handed.
const FINAL_DRAW_DELAY: Duration = Duration::from_millis(50);

pub enum Input {
    Line(String),
    /// `/quit`, or Ctrl-C.
    Leave,
    End,
    Failed(Error),
}

impl Input {
    fn of(line: &str) -> Self {
        if line.trim().eq_ignore_ascii_case("/quit") { Self::Leave } else { Self::Line(line.into()) }
    }
}

/// Whether standard input is a terminal that this process may read: a job in the background may not.
pub fn is_foreground_terminal() -> bool {
    io::stdin().is_terminal() && tcgetpgrp(io::stdin()).is_ok_and(|group| group == getpgrp())
}

pub struct Keyboard {
    inputs: Receiver<Input>,
    terminal: Option<Terminal>,
}

struct Terminal {
    prompts: Sender<String>,
    /// A terminal that cannot edit lines has none, and its output is not held back.
    printer: Option<RefCell<Box<dyn ExternalPrinter>>>,
    editor: JoinHandle<()>,
    modes: Termios,
}

fn unusable(error: impl std::fmt::Display) -> Error {
    Error::Argument(format!("cannot read the console's lines: {error}"))
}

impl Keyboard {
    pub fn piped() -> Result<Self> {
        let (sender, inputs) = bounded(1);
        thread::Builder::new().spawn(move || read_lines(&sender)).map_err(Error::Thread)?;
        Ok(Self { inputs, terminal: None })
    }

    pub fn terminal(prompt: String) -> Result<Self> {
        let modes = termios::tcgetattr(io::stdin()).map_err(unusable)?;
        // Lines that are pasted are then taken one by one.
        let config = Config::builder().auto_add_history(true).bracketed_paste(false).build();
        let mut editor = DefaultEditor::with_config(config).map_err(unusable)?;
        let printer = editor.create_external_printer().ok().map(|it| RefCell::new(Box::new(it) as Box<_>));
        let ((sender, inputs), (prompts, next_prompts)) = (unbounded(), unbounded());
        let edit = move || edit_lines(editor, prompt, &sender, &next_prompts);
        let editor = thread::Builder::new().spawn(edit).map_err(Error::Thread)?;
        // The editor's handler for a resized window must run on the editor's thread.
        let _ = SigSet::from(Signal::SIGWINCH).thread_block();
        if printer.is_some() {
            console::start_deferring();
        }
        Ok(Self { inputs, terminal: Some(Terminal { prompts, printer, editor, modes }) })
    }

    /// Shows the output so far, and waits for input for at most so long.
    pub fn read(&self, timeout: Duration) -> Option<Input> {
        self.terminal.iter().for_each(Terminal::show_output);
        match self.inputs.recv_timeout(timeout) {
            Err(RecvTimeoutError::Disconnected) => Some(Input::End),
            received => received.ok(),
        }
    }

    /// The last line has been dealt with.
    pub fn go_on(&self, prompt: String) {
        if let Some(terminal) = &self.terminal {
            terminal.show_output();
            // The editor may have ended, which the next read finds.
            let _ = terminal.prompts.send(prompt);
        }
    }
}

impl Terminal {
    fn show_output(&self) {
        if let Some((printer, text)) = self.printer.as_ref().zip(console::take_deferred()) {
            // This fails only once the editor has ended.
            let _ = printer.borrow_mut().print(text);
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let mut rest = console::stop_deferring();
        if !self.editor.is_finished() {
            thread::sleep(FINAL_DRAW_DELAY);
            rest.insert_str(0, if self.printer.is_some() { "\r\x1b[K" } else { "\n" });
        }
        // Neither can fail unless the terminal is gone.
        let _ = termios::tcsetattr(io::stdin(), SetArg::TCSADRAIN, &self.modes);
        let _ = io::stdout().write_all(rest.as_bytes()).and_then(|()| io::stdout().flush());
    }
}

fn edit_lines(
    mut editor: DefaultEditor,
    mut prompt: String,
    sender: &Sender<Input>,
    prompts: &Receiver<String>,
) {
    loop {
        let input = match editor.readline(&prompt) {
            Ok(line) => Input::of(&line),
            Err(ReadlineError::Eof | ReadlineError::Interrupted) => Input::Leave,
            Err(error) => Input::Failed(unusable(error)),
        };
        let (is_last, late) = (!matches!(input, Input::Line(_)), prompts.try_iter().last());
        if sender.send(input).is_err() || is_last {
            return;
        }
        prompt = prompts.recv_timeout(PROMPT_TIMEOUT).ok().or(late).unwrap_or(prompt);
    }
}

fn read_lines(sender: &Sender<Input>) {
    while let Some(line) = console::read_line(LINE_KIB).transpose() {
        let input = match line {
            Ok(line) if line.contains('\0') => Input::Failed(unusable("they are not UTF-8 text")),
            Ok(line) => Input::of(line.trim_start_matches('\u{feff}')),
            Err(error) => Input::Failed(unusable(error)),
        };
        if sender.send(input).is_err() {
            return;
        }
    }
}
