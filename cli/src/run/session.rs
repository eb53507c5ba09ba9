//! The console's loop: runs the state, and hands it the lines that are typed or piped.
//!
//! What the lines mean is in `world.tools.console`, which is not loaded until the console opens.

use std::collections::VecDeque;
use std::time::Duration;

use lunatik::{Error, Outlook, Result, State};
use mlua::{FromLuaMulti, Function, IntoLuaMulti, LuaString, Table};

use super::keyboard::{Input, Keyboard};
use crate::console;

/// The events that somebody at the console can raise.
const USER_EVENTS: [&str; 8] =
    ["touch_start", "touch", "touch_end", "listen", "changed", "attach", "money", "run_time_permissions"];
/// How often the console looks for input and shows output while scripts run.
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// How long a line that gives no time of its own waits for the world to come to rest.
const SETTLE_TIMEOUT: Duration = Duration::from_secs(5);

/// Calls a function of the console's Lua.
pub fn call<R: FromLuaMulti>(state: &State, name: &str, arguments: impl IntoLuaMulti) -> Result<R> {
    state.lock()?.with_lua(|lua| {
        let module: Table = lua.load("return require 'world.tools.console'").eval()?;
        module.get::<Function>(name)?.call(arguments)
    })
}

/// Runs the state with a console: at once if `is_forced`, else for as long as a script could be reached.
/// Returns false if a piped line was refused.
pub fn run(state: &State, limit: Option<Duration>, is_forced: bool, has_terminal: bool) -> Result<bool> {
    let end = limit.map_or(Duration::MAX, |limit| state.time().saturating_add(limit));
    let mut session = Session { state, end, is_forced, succeeded: true };
    let outcome = session.run_until_reachable().and_then(|is_reachable| match has_terminal {
        _ if !is_reachable => Ok(()),
        true => session.interact(),
        false => session.read_piped(),
    });
    match outcome {
        // The state has moved, or is on its way.
        Err(_) if state.is_closed() => Ok(session.succeeded),
        Err(Error::Away { .. }) => state.run(limit.map(|_| session.left())).map(|()| session.succeeded),
        outcome => outcome.map(|()| session.succeeded),
    }
}

struct Session<'a> {
    state: &'a State,
    end: Duration,
    is_forced: bool,
    succeeded: bool,
}

impl Session<'_> {
    fn left(&self) -> Duration {
        self.end.saturating_sub(self.state.time())
    }

    fn is_reachable(&self) -> Result<bool> {
        Ok(self.is_forced || self.state.lock()?.handles_any(&USER_EVENTS))
    }

    /// Runs the state until somebody could reach a script, or else to its end.
    fn run_until_reachable(&self) -> Result<bool> {
        loop {
            let outlook = self.state.run_ready(POLL_INTERVAL)?;
            if self.is_reachable()? {
                return Ok(true);
            } else if outlook.is_over() || self.left().is_zero() {
                return Ok(false);
            }
            self.state.idle(self.left().min(Duration::from_secs(1)))?;
        }
    }

    /// Gives how long the line asks to wait, or nothing if it was refused.
    fn enter(&self, line: &str) -> Result<Option<Duration>> {
        let (seconds, problem): (Option<f64>, Option<LuaString>) = call(self.state, "enter", line)?;
        let problem = problem.inspect(|problem| console::report(&problem.to_string_lossy()));
        Ok(problem.is_none().then(|| Duration::from_secs_f64(seconds.unwrap_or_default())))
    }

    fn prompt(&self) -> Result<String> {
        let prompt = call::<LuaString>(self.state, "prompt", ())?.to_string_lossy();
        Ok(console::escape(&prompt, &[]).into())
    }

    /// Lets time pass until `is_done`, but for at most `time`.
    fn pass(&self, time: Duration, is_done: impl Fn(Outlook) -> Result<bool>) -> Result<()> {
        let end = self.state.time().saturating_add(time).min(self.end);
        loop {
            let outlook = self.state.run_ready(POLL_INTERVAL)?;
            if is_done(outlook)? || self.state.time() >= end {
                return Ok(());
            }
            self.state.idle(end.saturating_sub(self.state.time()))?;
        }
    }

    fn settle(&self) -> Result<()> {
        self.pass(SETTLE_TIMEOUT, |outlook| Ok(outlook.is_over() || call(self.state, "is_calm", ())?))
    }

    /// Waits for the keyboard, but not beyond the state's next work.
    fn listen(&self, keyboard: &Keyboard, most: Duration) -> Result<Option<Input>> {
        let outlook = self.state.run_ready(POLL_INTERVAL)?;
        if outlook.is_over() && !self.is_reachable()? {
            return Ok(Some(Input::Leave));
        }
        let due_in = outlook.due_in.filter(|_| !self.state.has_virtual_clock()).unwrap_or(Duration::MAX);
        let poll_in = if outlook.expects_news { POLL_INTERVAL } else { Duration::MAX };
        Ok(keyboard.read(due_in.min(poll_in).min(most).min(self.left())))
    }

    /// Takes lines from a pipe or file, each when the world has dealt with the last.
    fn read_piped(&mut self) -> Result<()> {
        let keyboard = Keyboard::piped()?;
        self.settle()?;
        while !self.left().is_zero() {
            // A virtual clock must not notice how long a line takes to come.
            let input = match self.state.has_virtual_clock() {
                true => keyboard.read(Duration::MAX),
                false => self.listen(&keyboard, Duration::MAX)?,
            };
            match input {
                None => {}
                Some(Input::Leave) => break,
                Some(Input::Failed(error)) => return Err(error),
                Some(Input::End) if self.end == Duration::MAX => break,
                Some(Input::End) => return self.state.run(Some(self.left())),
                Some(Input::Line(line)) => {
                    match self.enter(&line)? {
                        Some(time) => self.pass(time, |_| Ok(false))?,
                        None => self.succeeded = false,
                    }
                    self.settle()?;
                }
            }
        }
        Ok(())
    }

    /// Takes lines from a person, who can leave even while `/wait` holds back the next.
    fn interact(&mut self) -> Result<()> {
        if self.state.has_virtual_clock() {
            self.settle()?;
        }
        let prompt = self.prompt()?;
        console::report(&"type to chat; /help lists the commands, and Ctrl-D leaves");
        let keyboard = Keyboard::terminal(prompt)?;
        let (mut lines, mut waits_until) = (VecDeque::<String>::new(), Duration::ZERO);
        while !self.left().is_zero() {
            let wait = waits_until.saturating_sub(self.state.time());
            if let Some(line) = wait.is_zero().then(|| lines.pop_front()).flatten() {
                let time = self.enter(&line)?.unwrap_or_default();
                waits_until = self.state.time() + time;
                if self.state.has_virtual_clock() {
                    self.pass(time, |_| Ok(false)).and_then(|()| self.settle())?;
                }
                self.state.run_ready(POLL_INTERVAL)?;
                keyboard.go_on(self.prompt()?);
                continue;
            }
            match self.listen(&keyboard, if lines.is_empty() { Duration::MAX } else { wait })? {
                None => {}
                Some(Input::Line(line)) => lines.push_back(line),
                Some(Input::Leave | Input::End) => break,
                Some(Input::Failed(error)) => return Err(error),
            }
        }
        Ok(())
    }
}
