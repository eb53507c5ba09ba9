//! The debug adapter: one script, shown as one thread.
//!
//! Requests and the debugger's notices are taken from one queue, so a response always precedes the events
//! that its request causes. A bad request is answered with its cause, and changes nothing.

mod breakpoints;
mod session;
mod sources;
mod variables;
mod wire;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{Args, FromArgMatches};
use crossbeam_channel::{Sender, bounded};
use lunatik::control::SocketPath;
use lunatik::debug::{Debugger, Notice};
use lunatik::{Error, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use self::session::Session;
use self::wire::{Outbox, Request, read};
use super::Arguments;
use super::grammar::invalid;
use crate::console;

const THREAD: u32 = 1;

enum Input {
    Message(Result<Request, String>),
    Notice(Notice),
    End,
}

pub fn serve(socket: SocketPath) -> Result<ExitCode> {
    let (sender, inputs) = bounded(16);
    let out =
        Outbox::take_stdout().map_err(|error| invalid(format!("cannot use standard output: {error}")))?;
    let first = First { line: 1, column: 1 };
    let mut adapter = Adapter { socket, out, sender: sender.clone(), first, session: None };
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
    spawned.map(drop).map_err(Error::Thread)
}

/// The numbers that the editor gives to the first line and column.
#[derive(Clone, Copy)]
struct First {
    line: u32,
    column: u32,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Opening {
    program: Option<String>,
    script: Option<String>,
    socket: Option<PathBuf>,
    cwd: Option<PathBuf>,
    args: Vec<String>,
    stop_on_entry: bool,
    no_debug: bool,
}

impl Opening {
    fn launch(&self) -> Result<Debugger> {
        let program = self.program.as_ref().ok_or_else(|| invalid("launch needs a \"program\""))?;
        let words = self.args.iter().map(String::as_str).chain(["--", program]);
        let grammar = Arguments::augment_args(clap::Command::new("launch").no_binary_name(true));
        let matches = grammar.disable_help_flag(true).try_get_matches_from(words);
        let mut arguments = matches.and_then(|it| Arguments::from_arg_matches(&it)).map_err(|error| {
            invalid(format!("in \"args\", {}", error.to_string().lines().next().unwrap_or_default()))
        })?;
        arguments.script = self.script.clone().or(arguments.script);
        arguments.launch()
    }

    fn attach(&self, default: &SocketPath) -> Result<Debugger> {
        let names = self.script.as_ref().and_then(|script| script.split_once('/'));
        let (state, script) = names.ok_or_else(|| invalid("attach needs a \"script\", as STATE/NAME"))?;
        Debugger::attach(self.socket.as_deref().unwrap_or(default.path()), state, script)
    }
}

struct Adapter {
    socket: SocketPath,
    out: Outbox,
    sender: Sender<Input>,
    first: First,
    session: Option<Session>,
}

impl Adapter {
    fn answer(&mut self, Request { seq, command, arguments }: &Request) {
        let outcome = self.perform(command, arguments).map_err(console::in_full);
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
            ("launch" | "attach", None) => {
                self.open(command == "launch", read::<Option<_>>(arguments)?.unwrap_or_default())?
            }
            ("launch" | "attach", Some(_)) => return Err(invalid("a script is already being debugged")),
            ("disconnect" | "terminate", Some(session)) => session.debugger.detach(),
            ("disconnect", None) => {}
            ("threads", None) => return Ok(json!({ "threads": [] })),
            ("configurationDone", Some(session)) => session.start(self.sender.clone())?,
            (_, Some(session)) => return session.perform(command, arguments),
            (_, None) => return Err(invalid(format!("{command:?} cannot come before launch or attach"))),
        }
        Ok(json!({}))
    }

    fn open(&mut self, is_launch: bool, opening: Opening) -> Result<()> {
        if let Some(folder) = &opening.cwd {
            std::env::set_current_dir(folder)
                .map_err(|error| invalid(format!("cannot work in {}: {error}", folder.display())))?;
        }
        let debugger = Arc::new(if is_launch { opening.launch()? } else { opening.attach(&self.socket)? });
        self.session = Some(Session::new(debugger, is_launch, &opening, self.first)?);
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
