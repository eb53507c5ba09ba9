//! The debug adapter: one script, shown as one thread.
//!
//! Requests and the debugger's notices are taken from one queue, so a response always precedes the events
//! that its request causes. A bad request is answered with its cause, and changes nothing.

mod breakpoints;
mod sources;
mod variables;
mod wire;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::mpsc::{self, SyncSender};
use std::time::Duration;

use clap::{Args, FromArgMatches};
use lunatik::control::SocketPath;
use lunatik::debug::{Debugger, Ending, Motion, Notice, Reason};
use lunatik::{Error, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use self::breakpoints::Breakpoints;
use self::sources::Sources;
use self::variables::Variables;
use self::wire::{Outbox, Request};
use super::Arguments;
use super::grammar::mistake;

const THREAD: u32 = 1;

enum Input {
    Message(Result<Request, String>),
    Notice(Notice),
    End,
}

pub fn serve(socket: SocketPath) -> Result<ExitCode> {
    let (sender, inputs) = mpsc::sync_channel(16);
    let out =
        Outbox::take_stdout().map_err(|error| mistake(format!("cannot use standard output: {error}")))?;
    let mut adapter = Adapter { socket, out, sender: sender.clone(), first: First::default(), session: None };
    spawn(move || {
        if let Err(error) = wire::read_all(io::stdin().lock(), |it| _ = sender.send(Input::Message(it))) {
            _ = sender.send(Input::Message(Err(format!("a message is cut short: {error}"))));
        }
        _ = sender.send(Input::End);
    })?;
    for input in inputs {
        match input {
            Input::Message(Ok(request)) => {
                adapter.answer(&request);
                if request.command == "disconnect" {
                    break;
                }
            }
            Input::Message(Err(reason)) => adapter.out.respond(0, "", Err(reason)),
            Input::Notice(notice) => {
                adapter.session.iter_mut().for_each(|it| it.note(notice.clone(), &mut adapter.out))
            }
            Input::End => break,
        }
    }
    adapter.session.inspect(|session| session.debugger.detach());
    Ok(ExitCode::SUCCESS)
}

fn spawn(work: impl FnOnce() + Send + 'static) -> Result<()> {
    let spawned = std::thread::Builder::new().spawn(work);
    spawned.map(drop).map_err(|error| mistake(format!("cannot start a thread: {error}")))
}

fn read<T: DeserializeOwned>(arguments: &Value) -> Result<T> {
    let none = json!({});
    T::deserialize(if arguments.is_null() { &none } else { arguments })
        .map_err(|error| mistake(format!("bad arguments: {error}")))
}

/// The numbers that the editor gives to the first line and column.
#[derive(Clone, Copy)]
struct First {
    line: u32,
    column: u32,
}

impl Default for First {
    fn default() -> Self {
        Self { line: 1, column: 1 }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Opening {
    program: Option<String>,
    script: Option<String>,
    socket: Option<PathBuf>,
    cwd: Option<PathBuf>,
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    stop_on_entry: bool,
    #[serde(default)]
    no_debug: bool,
}

impl Opening {
    fn launch(&self) -> Result<Debugger> {
        let program = self.program.as_ref().ok_or_else(|| mistake("launch needs a \"program\""))?;
        let words = self.args.iter().map(String::as_str).chain(["--", program]);
        let grammar = Arguments::augment_args(clap::Command::new("launch").no_binary_name(true));
        let matches = grammar.disable_help_flag(true).try_get_matches_from(words);
        let mut arguments = matches.and_then(|it| Arguments::from_arg_matches(&it)).map_err(|error| {
            mistake(format!("in \"args\", {}", error.to_string().lines().next().unwrap_or_default()))
        })?;
        arguments.script = self.script.clone().or(arguments.script);
        arguments.launch()
    }

    fn attach(&self, default: &SocketPath) -> Result<Debugger> {
        let names = self.script.as_ref().and_then(|script| script.split_once('/'));
        let (state, script) = names.ok_or_else(|| mistake("attach needs a \"script\", as STATE/NAME"))?;
        Debugger::attach(self.socket.as_deref().unwrap_or(default.path()), state, script)
    }
}

struct Adapter {
    socket: SocketPath,
    out: Outbox,
    sender: SyncSender<Input>,
    first: First,
    session: Option<Session>,
}

impl Adapter {
    fn answer(&mut self, Request { seq, command, arguments }: &Request) {
        let outcome = self.perform(command, arguments).map_err(|error| match error {
            Error::Compile { rendered, .. } => rendered,
            other => other.to_string(),
        });
        let is_open = outcome.is_ok() && matches!(&**command, "launch" | "attach");
        self.out.respond(*seq, command, outcome);
        if is_open {
            // Only now can breakpoints be checked.
            self.out.event("initialized", json!({}));
        }
    }

    fn perform(&mut self, command: &str, arguments: &Value) -> Result<Value> {
        match (command, &mut self.session) {
            ("initialize", _) => {
                let first = |key: &str| u32::from(arguments[key] != false);
                self.first = First { line: first("linesStartAt1"), column: first("columnsStartAt1") };
                return Ok(capabilities());
            }
            ("launch" | "attach", None) => self.open(command == "launch", read(arguments)?)?,
            ("launch" | "attach", Some(_)) => return Err(mistake("a script is already being debugged")),
            ("disconnect" | "terminate", Some(session)) => session.debugger.detach(),
            ("disconnect", None) => {}
            ("threads", None) => return Ok(json!({ "threads": [] })),
            ("configurationDone", Some(session)) => session.start(self.sender.clone())?,
            (_, Some(session)) => return session.perform(command, arguments),
            (_, None) => return Err(mistake(format!("{command:?} cannot come before launch or attach"))),
        }
        Ok(json!({}))
    }

    fn open(&mut self, is_launch: bool, opening: Opening) -> Result<()> {
        if let Some(folder) = &opening.cwd {
            std::env::set_current_dir(folder)
                .map_err(|error| mistake(format!("cannot work in {}: {error}", folder.display())))?;
        }
        let debugger = Arc::new(if is_launch { opening.launch()? } else { opening.attach(&self.socket)? });
        // The first notice is the stop on entry, which the editor hears of only if it asked to.
        let entry =
            debugger.wait(Duration::from_secs(60)).ok_or_else(|| mistake("the script does not stop"))?;
        let is_fresh = is_launch && matches!(entry, Notice::Stopped { place: None, .. });
        let start = match (opening.stop_on_entry && !opening.no_debug, entry) {
            (false, Notice::Stopped { .. }) => Start::Run,
            (true, _) if is_fresh => Start::AtFirstStatement,
            (_, entry) => Start::Report(entry),
        };
        self.session = Some(Session {
            sources: Sources::new(debugger.clone(), self.first),
            breakpoints: Breakpoints::default(),
            variables: Variables::default(),
            debugger,
            start: Some(start),
            is_entering: false,
            stepping_at: None,
            ignores_stops: opening.no_debug,
            fault: None,
        });
        Ok(())
    }
}

fn capabilities() -> Value {
    json!({
        "supportsConfigurationDoneRequest": true,
        "supportsFunctionBreakpoints": true,
        "supportsConditionalBreakpoints": true,
        "supportsInstructionBreakpoints": true,
        "supportsExceptionFilterOptions": true,
        "supportsExceptionInfoRequest": true,
        "supportsEvaluateForHovers": true,
        "supportsSetVariable": true,
        "supportsSteppingGranularity": true,
        "supportsDisassembleRequest": true,
        "supportsDelayedStackTraceLoading": true,
        "supportsTerminateRequest": true,
        "exceptionBreakpointFilters": [
            { "filter": breakpoints::FAULT, "label": "Faults", "default": true, "supportsCondition": true },
        ],
    })
}

/// What happens once the editor has set its breakpoints.
enum Start {
    Run,
    AtFirstStatement,
    Report(Notice),
}

struct Session {
    debugger: Arc<Debugger>,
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
    fn start(&mut self, sender: SyncSender<Input>) -> Result<()> {
        let start = self.start.take().ok_or_else(|| mistake("the configuration is done already"))?;
        self.is_entering = matches!(start, Start::AtFirstStatement);
        let (resumed, mut pending) = match start {
            Start::Run => (self.debugger.resume(Motion::Continue), None),
            Start::AtFirstStatement => (self.debugger.resume(Motion::Into), None),
            Start::Report(notice) => (Ok(()), Some(notice)),
        };
        let debugger = self.debugger.clone();
        spawn(move || {
            loop {
                let Some(notice) = pending.take().or_else(|| debugger.wait(Duration::from_secs(60))) else {
                    continue;
                };
                let is_last = matches!(notice, Notice::Ended(_));
                if sender.send(Input::Notice(notice)).is_err() || is_last {
                    break;
                }
            }
        })?;
        resumed
    }

    fn perform(&mut self, command: &str, arguments: &Value) -> Result<Value> {
        let Self { debugger, sources, breakpoints, variables, .. } = self;
        let is_fine = arguments["granularity"] == "instruction";
        match command {
            "setBreakpoints" => breakpoints.set_lines(debugger, sources, read(arguments)?),
            "setFunctionBreakpoints" => breakpoints.set_functions(debugger, sources, read(arguments)?),
            "setInstructionBreakpoints" => breakpoints.set_instructions(debugger, sources, read(arguments)?),
            "setExceptionBreakpoints" => breakpoints.set_faults(read(arguments)?),
            "threads" => Ok(json!({ "threads": [{ "id": THREAD, "name": debugger.description().script }] })),
            "stackTrace" => sources.stack_trace(read(arguments)?),
            "source" => sources.content(read(arguments)?),
            "disassemble" => sources.disassemble(read(arguments)?),
            "scopes" => variables.scopes(debugger, read(arguments)?),
            "variables" => variables.list(debugger, read(arguments)?),
            "setVariable" => variables.set(debugger, read(arguments)?),
            "evaluate" => variables.evaluate(debugger, read(arguments)?),
            "exceptionInfo" => {
                let fault =
                    self.fault.as_ref().ok_or_else(|| mistake("the script is not stopped at a fault"))?;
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
            _ => Err(mistake(format!("{command:?} is not a request that this adapter knows"))),
        }
    }

    fn resume(&mut self, motion: Motion) -> Result<Value> {
        self.debugger.resume(motion)?;
        self.variables.forget();
        self.fault = None;
        Ok(json!({ "allThreadsContinued": true }))
    }

    fn note(&mut self, notice: Notice, out: &mut Outbox) {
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
