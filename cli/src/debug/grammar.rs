//! What can be typed at the prompt. One table serves the parser and the help.

use std::time::Duration;

use lunatik::debug::{Debugger, Target};
use lunatik::{Error, Result};
use mlua::LuaString;

use crate::run::session;

/// The verb, its name and abbreviations, its arguments, and what it does.
type Entry = (Verb, &'static [&'static str], &'static str, &'static str);

macro_rules! commands {
    ($($verb:ident $names:tt $arguments:literal $help:literal;)+) => {
        #[derive(Clone, Copy, PartialEq)]
        pub enum Verb { $($verb),+ }

        const COMMANDS: &[Entry] = &[$((Verb::$verb, &$names, $arguments, $help)),+];
    };
}

commands! {
    Break ["break", "b", "br"] "PLACE [if CONDITION]" "stop at [FILE:]LINE, FUNCTION, EVENT or BODY+OFFSET";
    Delete ["delete", "d"] "[N...]" "remove these breakpoints, or all";
    Breakpoints ["breakpoints"] "" "list the breakpoints";
    Continue ["continue", "c", "run", "r"] "" "run on; Ctrl-C pauses";
    Step ["step", "s"] "" "run to the next statement, entering calls";
    Next ["next", "n"] "" "run to the next statement, over calls";
    Finish ["finish", "fin"] "" "run until the innermost function returns";
    StepInstruction ["stepi", "si"] "" "run one instruction";
    Backtrace ["backtrace", "bt", "where"] "" "list the frames";
    Frame ["frame", "f"] "[N]" "select a frame, or show the selected one";
    Up ["up"] "[N]" "select the caller";
    Down ["down"] "[N]" "select the callee";
    List ["list", "l"] "[[FILE:]LINE]" "show the source; again, the lines that follow";
    Disassemble ["disassemble", "disas"] "[BODY]" "show the bytecode of a function or handler";
    Print ["print", "p"] "EXPRESSION" "evaluate LSL, which may call pure builtins";
    Set ["set"] "NAME = EXPRESSION" "assign to a variable, or to a member such as v.x";
    Locals ["locals"] "" "show the frame's parameters and locals";
    Globals ["globals"] "" "show the globals";
    Operands ["operands"] "" "show the frame's stack, the deepest first";
    Queue ["queue"] "" "show the events that wait";
    Post ["post"] "EVENT [ARG...]" "queue an event; quote an argument that has spaces";
    Act ["/touch"] "[NAME]" "act as an avatar, as at the console of `run`; /help lists more";
    Detach ["detach"] "" "leave; a daemon's script goes on";
    Quit ["quit", "q", "exit"] "" "the same";
    Help ["help", "h"] "[COMMAND]" "show this; an empty line repeats a step";
}

pub fn invalid(message: impl Into<String>) -> Error {
    Error::Argument(message.into())
}

fn first_word(line: &str) -> (&str, &str) {
    line.split_once(char::is_whitespace).map_or((line, ""), |(word, rest)| (word, rest.trim()))
}

/// By a name, an abbreviation, or a prefix that only one name has.
fn find(word: &str) -> Result<&'static Entry> {
    if let Some(entry) = COMMANDS.iter().find(|entry| entry.1.contains(&word)) {
        return Ok(entry);
    }
    match COMMANDS.iter().filter(|entry| entry.1[0].starts_with(word)).collect::<Vec<_>>()[..] {
        [] => Err(invalid(format!("there is no command {word:?}; `help` lists them"))),
        [entry] => Ok(entry),
        ref several => {
            let names: Vec<_> = several.iter().map(|entry| entry.1[0]).collect();
            Err(invalid(format!("{word:?} could be {}", names.join(" or "))))
        }
    }
}

/// A trimmed line's verb and the rest of it.
pub fn parse(line: &str) -> Result<(Verb, &str)> {
    let (word, rest) = match first_word(line) {
        ("/quit", rest) => ("quit", rest),
        // A number is a dialog's button.
        (word, _) if word.starts_with('/') || line.parse::<u8>().is_ok() => return Ok((Verb::Act, line)),
        ("info" | "i", "b" | "break") => ("breakpoints", ""),
        ("info" | "i", rest @ ("breakpoints" | "locals" | "globals" | "operands" | "queue")) => (rest, ""),
        words => words,
    };
    let &(verb, names, arguments, _) = find(word)?;
    match (arguments, rest) {
        ("", "") => Ok((verb, rest)),
        ("", _) => Err(invalid(format!("{} takes no arguments", names[0]))),
        (_, "") if !arguments.starts_with('[') => Err(invalid(format!("usage: {} {arguments}", names[0]))),
        _ => Ok((verb, rest)),
    }
}

pub fn help(word: &str) -> Result<Vec<String>> {
    let entries = if word.is_empty() { COMMANDS } else { std::slice::from_ref(find(word)?) };
    let line = |(_, names, arguments, meaning): &Entry| {
        format!("{:<36}{meaning}", format!("{} {arguments}", names.join(", ")))
    };
    Ok(entries.iter().map(line).collect())
}

/// In decimal, or in hexadecimal after `0x`.
pub fn number(text: &str) -> Result<u32> {
    let parsed = text.strip_prefix("0x").map_or_else(|| text.parse(), |hex| u32::from_str_radix(hex, 16));
    parsed.map_err(|_| invalid(format!("{text:?} is not a number from 0 to {}", u32::MAX)))
}

/// `[FILE:]LINE`, if it has that form.
pub fn file_and_line(text: &str) -> Option<Result<(Option<&str>, u32)>> {
    let (file, line) = text.rsplit_once(':').map_or((None, text), |(file, line)| (Some(file), line));
    let is_line = file.is_some() || line.bytes().all(|byte| byte.is_ascii_digit());
    is_line.then(|| number(line).map(|line| (file, line)))
}

/// `BODY+OFFSET`, or else the name or number of a function or event.
pub fn named_target(text: &str) -> Result<Target> {
    Ok(match text.rsplit_once('+') {
        Some((body, offset)) => Target::Offset { body: body.trim().into(), offset: number(offset.trim())? },
        None => Target::Function(text.into()),
    })
}

/// A breakpoint's place and condition.
pub fn split_condition(text: &str) -> Result<(&str, Option<&str>)> {
    let ends_word = |rest: &str| rest.is_empty() || rest.starts_with([' ', '\t', '(']);
    let mut splits = text.match_indices("if").map(|(at, _)| (&text[..at], &text[at + 2..]));
    match splits.find(|(place, rest)| place.ends_with([' ', '\t']) && ends_word(rest)) {
        None => Ok((text, None)),
        Some((_, "")) => Err(invalid("a condition must follow `if`")),
        Some((place, condition)) => Ok((place.trim(), Some(condition.trim()))),
    }
}

/// `[var] NAME = EXPRESSION`.
pub fn assignment(text: &str) -> Result<(&str, &str)> {
    let (name, value) = text.split_once('=').ok_or_else(|| invalid("usage: set NAME = EXPRESSION"))?;
    let name = name.trim();
    Ok((name.strip_prefix("var ").map_or(name, str::trim), value.trim()))
}

/// Posts `EVENT [ARG...]`, whose words are quoted as in a shell.
pub fn post(debugger: &Debugger, text: &str) -> Result<()> {
    let words = shlex::split(text).ok_or_else(|| invalid("a quotation is not closed"))?;
    let (event, arguments) = words.split_first().ok_or_else(|| invalid("usage: post EVENT [ARG...]"))?;
    debugger.post(event, arguments)
}

/// Has an avatar obey a line of the console, such as `/touch`.
pub fn act(debugger: &Debugger, line: &str) -> Result<()> {
    let state = debugger.state().filter(|state| state.has_world());
    let state =
        state.ok_or_else(|| invalid("there is no avatar in a daemon or without the world; use `post`"))?;
    match session::call::<(Option<f64>, Option<LuaString>)>(state, "enter", line)? {
        (_, Some(refusal)) => Err(invalid(refusal.to_string_lossy())),
        (Some(_), _) => Err(invalid("the debugger does not wait; let the script continue")),
        // So that what other scripts answer, such as a dialog, is there before the next command.
        _ => state.run_ready(Duration::from_secs(1)).map(drop),
    }
}
