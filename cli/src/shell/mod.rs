//! `lunatik shell`: Lua at a prompt, or from standard input.
//!
//! Each entry is evaluated on a connection of its own. Ctrl-C hangs that up, which ends the evaluation.

mod completion;

use std::fs::{DirBuilder, File};
use std::io::{self, IsTerminal};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lunatik::control::{Client, HangUp, SocketPath};
use lunatik::report::StateInfo;
use lunatik::{Error, Result, Source};
use mlua::chunk::ChunkMode;
use nix::sys::signal::{SigSet, Signal};
use parking_lot::Mutex;
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{CompletionType, Config, Editor};

use self::completion::Names;
use crate::console::{self, Console};

const HISTORY_ENTRIES: usize = 1000;

/// Opens the state of that name, or else of that number.
pub fn open(socket: SocketPath, name: Option<String>, number: Option<u64>) -> Result<()> {
    let mut daemon = Client::connect(&socket)?;
    // Each node of a cluster numbers its own states.
    let node = daemon.status()?.node;
    let is_wanted = |state: &StateInfo| {
        Some(&state.name) == name.as_ref() || Some(state.number) == number && state.node == node
    };
    let found = daemon.states()?.into_iter().find(is_wanted);
    let state = found.map(|state| state.name).ok_or_else(|| match number {
        Some(number) => Error::Argument(format!(
            "no state has the number {number}; `lunatik list` shows those that exist"
        )),
        None => Error::NoSuchState(name.unwrap_or_default()),
    })?;
    let session = Session { socket, state, in_progress: Arc::default() };
    if io::stdin().is_terminal() {
        interact(&session).map_err(|error| Error::Argument(format!("cannot use the terminal: {error}")))
    } else {
        session.run(&Source::read("-".as_ref())?.bytes)
    }
}

#[derive(Clone)]
struct Session {
    socket: SocketPath,
    state: String,
    /// The connection of the evaluation in progress. Ctrl-C takes it and hangs it up.
    in_progress: Arc<Mutex<Option<HangUp>>>,
}

impl Session {
    fn evaluate(&self, code: &[u8], lines: &mut Vec<String>) -> Result<()> {
        let mut client = Client::connect(&self.socket)?;
        *self.in_progress.lock() = Some(client.hang_up_handle()?);
        let result = client.eval(&self.state, code, lines);
        let was_interrupted = self.in_progress.lock().take().is_none();
        result.map_err(|error| if was_interrupted { Error::Abandoned } else { error })
    }

    fn run(&self, code: &[u8]) -> Result<()> {
        let (mut lines, mut console) = (Vec::new(), Console::new());
        let result = self.evaluate(code, &mut lines);
        lines.iter().for_each(|line| console.print(line));
        result
    }

    /// At the prompt Ctrl-C is a key. It is a signal only while an entry runs.
    fn hang_up_on_interrupt(&self) -> io::Result<()> {
        let (interrupt, session) = (SigSet::from(Signal::SIGINT), self.clone());
        interrupt.thread_block()?;
        let wait = move || {
            // The editor's handler for a resized window must run on the editor's thread.
            let _ = SigSet::from(Signal::SIGWINCH).thread_block();
            while interrupt.wait().is_ok() {
                session.in_progress.lock().take().inspect(HangUp::hang_up);
            }
        };
        std::thread::Builder::new().spawn(wait).map(drop)
    }
}

fn interact(session: &Session) -> rustyline::Result<()> {
    session.hang_up_on_interrupt()?;
    let config = Config::builder().completion_type(CompletionType::List).max_history_size(HISTORY_ENTRIES)?;
    let mut editor = Editor::<Names, FileHistory>::with_config(config.build())?;
    editor.set_helper(Some(Names(session.clone())));
    let lose_history = |path: &Path, error: ReadlineError| {
        console::report(&format_args!("cannot keep the history in {}: {error}", path.display()));
    };
    let mut history = history_path();
    history.take_if(|path| {
        let loaded = create_private(path).map_err(Into::into).and_then(|()| editor.load_history(path));
        loaded.map_err(|error| lose_history(path, error)).is_err()
    });

    let (parser, mut entry) = (mlua::Lua::new(), String::new());
    loop {
        let prompt = format!("{}{} ", session.state, if entry.is_empty() { ">" } else { ">>" });
        match editor.readline(&prompt) {
            Ok(line) => entry += &line,
            Err(ReadlineError::Eof) if entry.is_empty() => return Ok(()),
            Err(ReadlineError::Interrupted | ReadlineError::Eof) => entry.clear(),
            Err(error) => return Err(error),
        }
        if is_unfinished(&parser, &entry) {
            entry.push('\n');
            continue;
        }
        let code = std::mem::take(&mut entry);
        if code.trim().is_empty() {
            continue;
        }
        editor.add_history_entry(&code)?;
        history
            .take_if(|path| editor.append_history(path).map_err(|error| lose_history(path, error)).is_err());
        match session.run(code.as_bytes()) {
            Ok(()) => {}
            Err(Error::Abandoned) => console::report(&"interrupted"),
            Err(error) => console::report_error(&error),
        }
    }
}

/// Whether `code` is neither an expression nor statements, but more lines could make it one. Nothing runs.
fn is_unfinished(parser: &mlua::Lua, code: &str) -> bool {
    let parse = |text: String| parser.load(text).set_mode(ChunkMode::Text).into_function();
    let attempts = [parse(format!("return {code}")), parse(code.into())];
    let wants_more =
        |attempt| matches!(attempt, &Err(mlua::Error::SyntaxError { incomplete_input: true, .. }));
    attempts.iter().all(Result::is_err) && attempts.iter().any(wants_more)
}

fn history_path() -> Option<PathBuf> {
    let chosen = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    Some(chosen.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?.join("lunatik/history"))
}

/// What is typed may hold secrets, so only this user may read the file.
fn create_private(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
    File::options().append(true).create(true).mode(0o600).open(path).map(drop)
}
