//! A debugger that waits for its stops and keeps its output.

use std::cell::RefCell;

use lunatik::debug::{Debugger, Ending, Launch, Motion, Notice, Place, Reason, Scope, Target, Variable};
use lunatik::{ClockKind, Settings, Source};

use crate::support::{Fixture, TIMEOUT};

pub struct Session {
    debugger: Debugger,
    output: RefCell<Vec<String>>,
}

impl std::ops::Deref for Session {
    type Target = Debugger;

    fn deref(&self) -> &Debugger {
        &self.debugger
    }
}

pub fn launch_of(sources: Vec<Source>) -> Launch {
    Launch {
        sources,
        settings: Settings { clock: ClockKind::Virtual, world: true, ..Settings::default() },
        ..Launch::default()
    }
}

pub fn line(line: u32) -> Target {
    Target::Line { file: None, line }
}

pub fn shown(variable: &Variable) -> &str {
    variable.value.as_deref().unwrap_or("?")
}

impl Session {
    pub fn new(debugger: Debugger) -> Self {
        let first = debugger.wait(TIMEOUT);
        assert!(matches!(first, Some(Notice::Stopped { reason: Reason::Entry, .. })), "{first:?}");
        Self { debugger, output: RefCell::default() }
    }

    pub fn of(source: &str) -> Self {
        Self::launch(vec![Source::new("main.lsl", source)])
    }

    pub fn launch(sources: Vec<Source>) -> Self {
        Self::new(Debugger::launch(launch_of(sources)).unwrap())
    }

    pub fn attach(fixture: &Fixture, script: &str) -> Self {
        Self::new(Debugger::attach(fixture.socket().path(), "s", script).unwrap())
    }

    /// The next notice that is not output.
    #[track_caller]
    pub fn next(&self) -> Notice {
        loop {
            match self.wait(TIMEOUT).expect("no notice has come") {
                Notice::Output { text, .. } => self.output.borrow_mut().push(text),
                notice => return notice,
            }
        }
    }

    #[track_caller]
    pub fn stop(&self) -> (Reason, Place) {
        match self.next() {
            Notice::Stopped { reason, place: Some(place) } => (reason, place),
            notice => panic!("{notice:?} is no stop in a frame"),
        }
    }

    #[track_caller]
    pub fn go(&self, motion: Motion) -> (Reason, Place) {
        self.resume(motion).unwrap();
        self.stop()
    }

    /// The line at which it next stops.
    #[track_caller]
    pub fn to(&self, motion: Motion) -> u32 {
        self.go(motion).1.line.unwrap()
    }

    /// Runs to a line, and leaves no breakpoint.
    #[track_caller]
    pub fn run_to(&self, wanted: u32) {
        let id = self.set_breakpoint(line(wanted), None).unwrap().id;
        assert_eq!(self.to(Motion::Continue), wanted);
        self.clear_breakpoint(id).unwrap();
    }

    /// Lets a launched script run until nothing more can happen, and gives all output.
    #[track_caller]
    pub fn finish(&self) -> Vec<String> {
        self.resume(Motion::Continue).unwrap();
        assert_eq!(self.next(), Notice::Idle);
        self.output()
    }

    pub fn output(&self) -> Vec<String> {
        self.output.borrow().clone()
    }

    #[track_caller]
    pub fn ends(&self, ending: Ending) {
        assert_eq!(self.next(), Notice::Ended(ending.clone()));
        assert_eq!(self.backtrace().unwrap_err().to_string(), ending.to_string());
    }

    /// As `a=1 b=?`.
    #[track_caller]
    pub fn show(&self, scope: Scope) -> String {
        let variables = self.variables(scope).unwrap();
        variables.iter().map(|it| format!("{}={}", it.name, shown(it))).collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    pub fn value(&self, frame: usize, expression: &str) -> String {
        shown(&self.evaluate(frame, expression).unwrap()).into()
    }

    #[track_caller]
    pub fn set(&self, frame: usize, name: &str, expression: &str) -> String {
        shown(&self.set_variable(Scope::Locals(frame), name, expression).unwrap()).into()
    }

    pub fn stack(&self) -> Vec<String> {
        self.backtrace().unwrap().iter().map(|it| format!("{}:{}", it.name, it.line.unwrap_or(0))).collect()
    }
}
