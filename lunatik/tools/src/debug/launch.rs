//! A state that exists for its debugger, and the thread that drives it.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::{self, Thread};
use std::time::Duration;

use lunatik_base::debug::{Answer, Command, Ending, Notice};
use lunatik_base::snapshot::Snapshot;
use lunatik_base::{LoadOptions, RestoreOptions, Result, snapshot, threads};
use lunatik_files::Source;
use lunatik_state::{Locked, Output, ScriptId, State};

use super::attachment::Attachment;
use super::notices::{NoticeOutput, Notices};
use super::{Link, attachment, invalid};

/// How often the driver looks for what cannot wake it: results from other threads, and space for more output.
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// An error lists so many scripts.
const LISTED_SCRIPTS: usize = 20;

struct Launched {
    state: State,
    attachment: Attachment,
    notices: Arc<Notices>,
    is_started: Arc<AtomicBool>,
    driver: Thread,
}

/// Loads `sources` into a state that `make` gives for a name and an output. Its engine has no workers.
pub fn launch(
    sources: &[Source],
    script: Option<&str>,
    options: &LoadOptions,
    notices: &Arc<Notices>,
    make: impl FnOnce(&str, Box<dyn Output>) -> Result<State>,
) -> Result<Box<dyn Link>> {
    let snapshot = match sources {
        [only] if only.bytes.starts_with(&snapshot::MAGIC) => Some(&only.bytes),
        _ => None,
    };
    let saved_name = snapshot.map(|bytes| Snapshot::parse(bytes).map(|it| it.header.state)).transpose()?;
    let state = make(saved_name.unwrap_or("main"), Box::new(NoticeOutput(notices.clone())))?;
    let attachment = {
        let locked = state.lock()?;
        match snapshot {
            Some(bytes) => {
                locked.restore(bytes, &RestoreOptions { memory: options.memory, ..RestoreOptions::default() })
            }
            None => locked.load(sources, options),
        }?;
        let id = choose(&locked, script)?;
        if locked.script(id)?.fault.is_none() {
            locked.start(id)?;
        }
        attachment::attach(locked.context(), id, notices.clone(), false)?
    };
    let is_started = Arc::new(AtomicBool::new(false));
    let driver = threads::spawn("lunatik-debug", {
        let (state, notices, is_started) = (state.clone(), notices.clone(), is_started.clone());
        move || {
            while !is_started.load(SeqCst) && !state.is_closed() {
                thread::park();
            }
            if let Err(error) = drive(&state, attachment, &notices) {
                notices.push(Notice::Ended(Ending::Lost(error.to_string())));
            }
        }
    })?;
    Ok(Box::new(Launched { state, attachment, notices: notices.clone(), is_started, driver }))
}

fn choose(locked: &Locked, wanted: Option<&str>) -> Result<ScriptId> {
    let scripts = locked.scripts();
    let listed = || {
        let names: Vec<_> = scripts.iter().take(LISTED_SCRIPTS).map(|it| format!("{:?}", it.name)).collect();
        names.join(", ") + if scripts.len() > LISTED_SCRIPTS { ", ..." } else { "" }
    };
    match (&scripts[..], wanted) {
        ([], _) => Err(invalid("there is no script to debug")),
        (_, Some(name)) => locked
            .find(name)
            .map_err(|_| invalid(format!("no script is named {name:?}; choose from {}", listed()))),
        ([only], None) => locked.find(&only.name),
        (_, None) => {
            Err(invalid(format!("there are several scripts; choose one with --script: {}", listed())))
        }
    }
}

/// Runs the state until the session ends.
fn drive(state: &State, attachment: Attachment, notices: &Notices) -> Result<()> {
    let clock = &state.engine().clock;
    while notices.ending().is_none() {
        if notices.is_backlogged() {
            thread::park_timeout(POLL_INTERVAL);
            continue;
        }
        let outlook = state.run_ready(Duration::ZERO)?;
        if outlook.due_in == Some(Duration::ZERO) {
            continue;
        }
        let is_held = attachment::notify_if_idle(state.lock()?.context(), attachment);
        let due =
            outlook.due_in.map(|due| clock.now().saturating_add(due)).filter(|&time| clock.reaches(time));
        // A virtual clock would race away from a user who is looking at the script.
        let stands_still = clock.is_virtual() && (is_held || outlook.expects_news);
        let wait = due.filter(|_| !stands_still).map_or(POLL_INTERVAL, |time| clock.advance_to(time));
        thread::park_timeout(wait.min(POLL_INTERVAL));
    }
    Ok(())
}

impl Link for Launched {
    fn request(&self, command: Command) -> Result<Answer> {
        let resumes = matches!(command, Command::Resume(_));
        let answer = if command == Command::Detach {
            // The lock is not waited for, as Lua may be stuck in it.
            self.notices.push(Notice::Ended(Ending::Detached));
            self.state.close();
            Ok(Answer::Done)
        } else {
            attachment::execute(&self.state, self.attachment, command)
        };
        self.is_started.fetch_or(resumes, SeqCst);
        self.driver.unpark();
        answer
    }
}

impl Drop for Launched {
    fn drop(&mut self) {
        self.state.close();
        self.driver.unpark();
    }
}
