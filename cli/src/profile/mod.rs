//! `lunatik profile`: of files, which it runs as `run` does, or of a state in the daemon.

mod flame;
mod tables;

use std::fs::File;
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use lunatik::control::{Client, SocketPath};
use lunatik::observe::{Profile, Profiler};
use lunatik::{Error, Output, Result};
use nix::sys::signal::{SigSet, Signal};
use parking_lot::Mutex;

use crate::args::{self, Given};
use crate::console::{self, Console};
use crate::{listing, run};

const DEFAULT_TIME: Duration = Duration::from_secs(5);

#[derive(Args)]
#[command(mut_arg("paths", |paths| paths.help("What `run` takes, or else one STATE[/NAME] of the daemon's")))]
#[command(mut_arg("limit", |limit| limit.help("Stop after this long, such as 10s [default for a state: 5s]")))]
pub struct Arguments {
    #[command(flatten)]
    report: Report,
    #[command(flatten)]
    run: run::Arguments,
}

#[derive(Args)]
struct Report {
    /// Print a JSON object, with every row. What scripts say then goes to standard error
    #[arg(long)]
    json: bool,
    /// Also write a flame graph
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
}

impl Report {
    /// Fails now, and not after the recording, if the flame graph cannot be written.
    fn check(&self) -> Result<()> {
        let Some(path) = &self.svg else { return Ok(()) };
        let opened = match path.exists() {
            true => File::options().append(true).open(path),
            false => tempfile::tempfile_in(Path::new(".").join(path.parent().unwrap_or(path))),
        };
        opened.map(drop).map_err(|error| unwritable(path, error))
    }

    fn deliver(&self, profile: &Profile) -> Result<()> {
        Console::new().print(&if self.json { listing::json(profile) } else { tables::all(profile) });
        let Some(path) = &self.svg else { return Ok(()) };
        if profile.stacks.is_empty() {
            return Err(Error::Argument(format!("{} is not written, as no script ran", path.display())));
        }
        let written = File::create(path).and_then(|file| flame::write(profile, BufWriter::new(file)));
        written.map_err(|error| unwritable(path, error))
    }
}

fn unwritable(path: &Path, error: io::Error) -> Error {
    Error::Argument(format!("cannot write {}: {error}", path.display()))
}

pub fn profile(socket: &SocketPath, Arguments { report, run }: Arguments, given: &Given) -> Result<ExitCode> {
    report.check()?;
    let Some(place) = live_place(&run.paths) else { return of_files(run, report) };
    if let Some(stray) = given.other_than(&["paths", "limit", "json", "svg"]) {
        let (option, state) = (stray.get_long().unwrap_or_default(), &place.state);
        return Err(Error::Argument(format!("--{option} is for files, and {state:?} is taken for a state")));
    }
    let time = run.limit.unwrap_or(DEFAULT_TIME);
    let mut daemon = Client::connect(socket)?;
    let connection = daemon.hang_up_handle()?;
    on_interrupt(move || connection.ask_no_more());
    let profile = daemon.profile(&place.state, place.script.as_deref(), time)?;
    report.deliver(&profile).map(|()| ExitCode::SUCCESS)
}

/// Answers the first Ctrl-C, and lets a second end the process. To be called before any thread starts.
fn on_interrupt(answer: impl FnOnce() + Send + 'static) {
    let interrupt = SigSet::from(Signal::SIGINT);
    interrupt.thread_block().expect("this is a valid signal");
    std::thread::spawn(move || {
        interrupt.wait().and_then(|_| interrupt.thread_unblock()).expect("this is a valid signal");
        answer();
        loop {
            std::thread::park();
        }
    });
}

/// A lone argument names a state unless it is a file, or is named like one.
fn live_place(paths: &[PathBuf]) -> Option<args::Place> {
    let [path] = paths else { return None };
    let is_source = args::is_named_like_source(path);
    let text =
        path.to_str().filter(|text| !(is_source || path.exists() || text.starts_with(['-', '.', '/'])))?;
    args::place(text).ok()
}

fn of_files(mut arguments: run::Arguments, report: Report) -> Result<ExitCode> {
    arguments.no_console = !arguments.console;
    let output = report.json.then(|| Box::new(ToStderr) as Box<dyn Output>);
    let recording = Arc::new(Mutex::new(None::<Profiler>));
    // Either Ctrl-C or the run's end reports the profile. The lock keeps the other from exiting meanwhile.
    let shared = recording.clone();
    let finish = Arc::new(move || {
        let mut profiler = shared.lock();
        profiler.take().map_or(Ok(()), |profiler| report.deliver(&profiler.finish()))
    });

    let finish_early = finish.clone();
    on_interrupt(move || {
        std::process::exit(finish_early().inspect_err(console::report_error).is_err().into())
    });

    let ran = run::run_with(arguments, output, |state| {
        *recording.lock() = Some(state.profile(None)?);
        Ok(())
    })?;
    finish().map(|()| ran)
}

/// Keeps standard output for the JSON.
struct ToStderr;

impl Output for ToStderr {
    fn line(&mut self, _script: Option<&Arc<str>>, text: &str) {
        console::report_line(text);
    }

    fn fault(&mut self, script: &Arc<str>, origin: &str, fault: &str) {
        Console::unbuffered().fault(script, origin, fault);
    }

    fn warning(&mut self, script: &Arc<str>, text: &str) {
        Console::unbuffered().warning(script, text);
    }
}
