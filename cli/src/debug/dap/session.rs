//! The adapter once it has a script: an editor's requests become the debugger's, and its notices events.

use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::Sender;
use lunatik::Result;
use lunatik::debug::{Debugger, Ending, Motion, Notice, Reason};
use serde_json::{Value, json};

use super::breakpoints::Breakpoints;
use super::sources::Sources;
use super::variables::Variables;
use super::wire::Outbox;
use super::{First, Input, Opening, THREAD, spawn};
use crate::debug::grammar::invalid;

/// What happens once the editor has set its breakpoints.
enum Start {
    Run,
    AtFirstStatement,
    Report(Notice),
}

pub(super) struct Session {
    pub debugger: Arc<Debugger>,
    sources: Sources,
    breakpoints: Breakpoints,
    variables: Variables,
    start: Option<Start>,
    /// Whether the step under way stands for the stop on entry.
    is_entering: bool,
    /// The depth at which a step over one instruction began.
    stepping_at: Option<usize>,
    ignores_stops: bool,
    fault: Option<String>,
}

impl Session {
    pub fn new(debugger: Arc<Debugger>, is_launch: bool, opening: &Opening, first: First) -> Result<Self> {
        // The first notice is the stop on entry, which the editor hears of only if it asked to.
        let entry =
            debugger.wait(Duration::from_secs(60)).ok_or_else(|| invalid("the script does not stop"))?;
        let is_fresh = is_launch && matches!(entry, Notice::Stopped { place: None, .. });
        let start = match (opening.stop_on_entry && !opening.no_debug, entry) {
            (false, Notice::Stopped { .. }) => Start::Run,
            (true, _) if is_fresh => Start::AtFirstStatement,
            (_, entry) => Start::Report(entry),
        };
        Ok(Self {
            sources: Sources::new(debugger.clone(), first),
            breakpoints: Breakpoints::default(),
            variables: Variables::default(),
            debugger,
            start: Some(start),
            is_entering: false,
            stepping_at: None,
            ignores_stops: opening.no_debug,
            fault: None,
        })
    }

    pub fn start(&mut self, sender: Sender<Input>) -> Result<()> {
        let start = self.start.take().ok_or_else(|| invalid("the configuration is done already"))?;
        self.is_entering = matches!(start, Start::AtFirstStatement);
        let (resumed, mut pending) = match start {
            Start::Run => (self.debugger.resume(Motion::Continue), None),
            Start::AtFirstStatement => (self.debugger.resume(Motion::Into), None),
            Start::Report(notice) => (Ok(()), Some(notice)),
        };
        let debugger = self.debugger.clone();
        spawn(move || {
            let next = || pending.take().or_else(|| debugger.wait(Duration::MAX));
            for notice in std::iter::from_fn(next) {
                let is_last = matches!(notice, Notice::Ended(_));
                if sender.send(Input::Notice(notice)).is_err() || is_last {
                    break;
                }
            }
        })?;
        resumed
    }

    pub fn perform(&mut self, command: &str, arguments: &Value) -> Result<Value> {
        let Self { debugger, sources, breakpoints, variables, .. } = self;
        let is_fine = arguments["granularity"] == "instruction";
        match command {
            "setBreakpoints" => breakpoints.set_lines(sources, arguments),
            "setFunctionBreakpoints" => breakpoints.set_functions(sources, arguments),
            "setInstructionBreakpoints" => breakpoints.set_instructions(sources, arguments),
            "setExceptionBreakpoints" => breakpoints.set_faults(arguments),
            "threads" => Ok(json!({ "threads": [{ "id": THREAD, "name": debugger.description().script }] })),
            "stackTrace" => sources.stack_trace(arguments),
            "source" => sources.content(arguments),
            "disassemble" => sources.disassemble(arguments),
            "scopes" => variables.scopes(debugger, arguments),
            "variables" => variables.list(debugger, arguments),
            "setVariable" => variables.set(debugger, arguments),
            "evaluate" => variables.evaluate(debugger, arguments),
            "exceptionInfo" => {
                let fault =
                    self.fault.as_ref().ok_or_else(|| invalid("the script is not stopped at a fault"))?;
                Ok(json!({ "exceptionId": "fault", "description": fault, "breakMode": "always" }))
            }
            "pause" => debugger.pause().map(|()| json!({})),
            "continue" => self.resume(Motion::Continue),
            "next" if is_fine => {
                let depth = debugger.backtrace()?.len();
                self.resume(Motion::Instruction)
                    .inspect(|_| self.stepping_at = Some(depth).filter(|&it| it > 0))
            }
            "next" => self.resume(Motion::Over),
            "stepIn" => self.resume(if is_fine { Motion::Instruction } else { Motion::Into }),
            "stepOut" => self.resume(Motion::Out),
            _ => Err(invalid(format!("{command:?} is not a request that this adapter knows"))),
        }
    }

    fn resume(&mut self, motion: Motion) -> Result<Value> {
        self.debugger.resume(motion)?;
        self.variables.forget();
        self.fault = None;
        Ok(json!({ "allThreadsContinued": true }))
    }

    pub fn note(&mut self, notice: Notice, out: &mut Outbox) {
        match notice {
            Notice::Output { text, is_error, .. } => {
                out.output(if is_error { "stderr" } else { "stdout" }, &text)
            }
            Notice::Idle => out
                .output("console", "nothing more can happen unless you type /touch or `post EVENT [ARG...]`"),
            Notice::Stopped { reason, .. } => self.report_stop(reason, out),
            Notice::Ended(ending) => {
                out.output("console", &ending.to_string());
                if let Ending::Faulted(_) = ending {
                    out.event("exited", json!({ "exitCode": 1 }));
                }
                out.event("terminated", json!({}));
            }
        }
    }

    fn report_stop(&mut self, reason: Reason, out: &mut Outbox) {
        let is_entering = std::mem::take(&mut self.is_entering);
        let is_deeper = |depth| self.debugger.backtrace().is_ok_and(|frames| frames.len() > depth);
        if self.stepping_at.take().is_some_and(is_deeper) && reason == Reason::Step {
            _ = self.resume(Motion::Out);
            return;
        }
        let is_unwanted =
            matches!(reason, Reason::Fault(_)) && !self.breakpoints.wants_fault(&self.debugger, out);
        if is_unwanted || self.ignores_stops && reason != Reason::Pause {
            // If this fails, the notice that says why is on its way.
            _ = self.resume(Motion::Continue);
            return;
        }
        let mut body = match reason {
            Reason::Step if !is_entering => json!({ "reason": "step" }),
            Reason::Entry | Reason::Step => json!({ "reason": "entry" }),
            Reason::Pause => json!({ "reason": "pause" }),
            Reason::Breakpoint(id) => {
                json!({ "reason": self.breakpoints.kind(id), "hitBreakpointIds": [id] })
            }
            Reason::Condition { id, error } => {
                out.output("console", &format!("the breakpoint's condition failed: {error}"));
                json!({ "reason": self.breakpoints.kind(id), "hitBreakpointIds": [id], "text": error })
            }
            Reason::Fault(fault) => json!({ "reason": "exception", "text": self.fault.insert(fault) }),
        };
        (body["threadId"], body["allThreadsStopped"]) = (THREAD.into(), true.into());
        out.event("stopped", body);
    }
}
