//! Carries out the prompt's commands, and shows where the script stops.

use std::time::{Duration, Instant};

use lunatik::debug::{Debugger, Ending, Motion, Notice, Place, Reason, Scope, Target};
use lunatik::{Error, Result};

use super::code::{self, Code, describe};
use super::grammar::{self, Verb, invalid};
use super::prompt::INTERRUPTED;
use super::views;
use crate::console::{self, Console};

/// How soon Ctrl-C is noticed.
const INTERRUPT_POLL_INTERVAL: Duration = Duration::from_millis(20);

pub(super) struct Session {
    debugger: Debugger,
    code: Code,
    console: Console,
    frames: Vec<Place>,
    selected: usize,
    /// The file and index at which `list` goes on. Without a file, the index is an instruction's.
    listed: Option<(Option<String>, usize)>,
    pub ending: Option<Ending>,
}

impl Session {
    pub fn new(debugger: Debugger) -> Self {
        Self {
            debugger,
            code: Code::default(),
            console: Console::unbuffered(),
            frames: Vec::new(),
            selected: 0,
            listed: None,
            ending: None,
        }
    }

    /// One line, whatever a name or a source file holds.
    fn say(&mut self, line: &str) {
        self.console.print(&console::escape(line, &['\t']));
    }

    fn say_all(&mut self, lines: impl IntoIterator<Item = String>, if_none: &str) {
        if lines.into_iter().map(|line| self.say(&line)).count() == 0 {
            self.say(if_none);
        }
    }

    fn place(&self) -> Option<Place> {
        self.frames.get(self.selected).cloned()
    }

    fn frame(&self) -> Result<Place> {
        self.place().ok_or_else(|| invalid("there is no frame, as the script is between events"))
    }

    pub fn mention_missing_source(&mut self) {
        if let Some(file) = self.debugger.description().files.iter().find(|it| self.code.lines(it).is_none())
        {
            self.say(&format!("{file} cannot be read from this folder, so its code is shown as bytecode"));
        }
    }

    /// Shows what the rest of the state has said meanwhile, up to a screenful if it never pauses.
    pub fn is_alive(&mut self) -> bool {
        let start = Instant::now();
        while self.ending.is_none() && start.elapsed() < INTERRUPT_POLL_INTERVAL * 10 {
            let Some(notice) = self.debugger.wait(Duration::ZERO) else { break };
            self.note(notice);
        }
        self.ending.is_none()
    }

    fn note(&mut self, notice: Notice) {
        match notice {
            Notice::Output { text, is_error: false, .. } => self.console.print(&text),
            Notice::Output { text, script: Some(script), .. } => {
                console::report(&format_args!("{script}: {text}"))
            }
            Notice::Output { text, .. } => console::report(&text),
            Notice::Ended(ending) => {
                self.say(&ending.to_string());
                self.ending = Some(ending);
            }
            Notice::Stopped { .. } | Notice::Idle => {}
        }
    }

    pub fn await_stop(&mut self, shows_instruction: bool) -> Result<()> {
        let (mut is_idle, mut is_pausing) = (false, false);
        while self.ending.is_none() {
            match self.debugger.wait(INTERRUPT_POLL_INTERVAL) {
                Some(Notice::Stopped { reason, .. }) => {
                    return self.show_stop(reason, is_idle, shows_instruction);
                }
                Some(Notice::Idle) => is_idle = true,
                Some(notice) => self.note(notice),
                None => {}
            }
            if !is_pausing && (is_idle || INTERRUPTED.lock().is_some()) {
                // If this fails, the notice that says why is on its way.
                is_pausing = self.debugger.pause().is_ok();
            }
        }
        Ok(())
    }

    fn show_stop(&mut self, reason: Reason, is_idle: bool, shows_instruction: bool) -> Result<()> {
        let before = std::mem::replace(&mut self.frames, self.debugger.backtrace()?);
        (self.selected, self.listed) = (0, None);
        let bodies = |frames: &[Place]| (frames.len(), frames.first().map(|place| place.body));
        let place = match self.place() {
            Some(place) => format!("in {}", describe(&place)),
            None => format!("between events, in state {}", self.debugger.lsl_state()?),
        };
        match reason {
            Reason::Entry => self.say(&format!("{} is stopped {place}", self.debugger.description().script)),
            Reason::Pause if is_idle => self.say("nothing more can happen unless you post an event"),
            Reason::Pause => self.say(&format!("paused {place}")),
            Reason::Step if bodies(&before) == bodies(&self.frames) => {}
            Reason::Step => self.say(&place),
            Reason::Breakpoint(id) => self.say(&format!("breakpoint {id}, {place}")),
            Reason::Condition { id, error } => {
                self.say(&format!("breakpoint {id}, {place}; its condition failed: {error}"))
            }
            Reason::Fault(fault) => self.say(&format!("fault: {fault}, {place}")),
        }
        self.place().map_or(Ok(()), |place| self.show_code(&place, shows_instruction))
    }

    fn show_code(&mut self, place: &Place, shows_instruction: bool) -> Result<()> {
        match (self.code.line_at(place), place.line) {
            (Some(text), Some(line)) if !shows_instruction => {
                self.say(&views::source_line(line, &text, true))
            }
            _ => {
                let instructions = self.code.instructions(&self.debugger, place.body)?;
                if let Some(next) = instructions.get(code::position(&instructions, place.offset)) {
                    self.say(&views::instruction(next, true));
                }
            }
        }
        Ok(())
    }

    pub fn execute(&mut self, verb: Verb, rest: &str) -> Result<()> {
        let count =
            |default| if rest.is_empty() { Ok(default) } else { grammar::number(rest).map(|n| n as usize) };
        match verb {
            Verb::Break => self.add_breakpoint(rest)?,
            Verb::Delete => self.delete(rest)?,
            Verb::Breakpoints => {
                self.say_all(self.debugger.breakpoints()?.iter().map(views::breakpoint), "no breakpoints");
            }
            Verb::Continue => self.run(Motion::Continue)?,
            Verb::Step => self.run(Motion::Into)?,
            Verb::Next => self.run(Motion::Over)?,
            Verb::Finish => self.frame().and_then(|_| self.run(Motion::Out))?,
            Verb::StepInstruction => self.run(Motion::Instruction)?,
            Verb::Backtrace => {
                let lines: Vec<_> = (0..self.frames.len()).map(|index| self.frame_line(index)).collect();
                self.say_all(lines, "no frames: the script is between events");
            }
            Verb::Frame => self.select(Some(count(self.selected)?))?,
            Verb::Up => self.select(self.selected.checked_add(count(1)?))?,
            Verb::Down => self.select(self.selected.checked_sub(count(1)?))?,
            Verb::List => self.list(rest)?,
            Verb::Disassemble => self.disassemble(rest)?,
            Verb::Print => self.say(views::value(&self.debugger.evaluate(self.selected, rest)?)),
            Verb::Set => {
                let (name, value) = grammar::assignment(rest)?;
                let scope = self.place().map_or(Scope::Globals, |_| Scope::Locals(self.selected));
                let variable = self.debugger.set_variable(scope, name, value)?;
                self.say(&format!("{name} = {}", views::value(&variable)));
            }
            Verb::Locals => self.show(Scope::Locals(self.selected), "no locals")?,
            Verb::Operands => self.show(Scope::Operands(self.selected), "no operands")?,
            Verb::Globals => self.show(Scope::Globals, "no globals")?,
            Verb::Queue => self.say_all(self.debugger.queue()?.iter().map(views::queued), "no events wait"),
            Verb::Post => grammar::post(&self.debugger, rest)?,
            Verb::Act => grammar::act(&self.debugger, rest)?,
            Verb::Detach | Verb::Quit => self.ending = Some(Ending::Detached),
            Verb::Help => self.say_all(grammar::help(rest)?, ""),
        }
        Ok(())
    }

    fn run(&mut self, motion: Motion) -> Result<()> {
        self.debugger.resume(motion)?;
        self.await_stop(motion == Motion::Instruction)
    }

    fn show(&mut self, scope: Scope, if_none: &str) -> Result<()> {
        self.say_all(self.debugger.variables(scope)?.iter().map(views::variable), if_none);
        Ok(())
    }

    fn add_breakpoint(&mut self, text: &str) -> Result<()> {
        let (place, condition) = grammar::split_condition(text)?;
        let target = match grammar::file_and_line(place).transpose()? {
            // Without lines, a number is a function's.
            Some((None, _)) if self.debugger.description().files.is_empty() => Target::Function(place.into()),
            Some((file, line)) => {
                Target::Line { file: file.map(Into::into).or_else(|| self.place()?.file), line }
            }
            None => grammar::named_target(place)?,
        };
        let breakpoint = self.debugger.set_breakpoint(target.clone(), condition)?;
        if let Target::Line { line, .. } = target
            && breakpoint.places.iter().all(|place| place.line != Some(line))
        {
            self.say(&format!("no statement starts on line {line}, so the next one is taken"));
        }
        self.say(&views::breakpoint(&breakpoint));
        Ok(())
    }

    fn delete(&mut self, text: &str) -> Result<()> {
        let known: Vec<_> = self.debugger.breakpoints()?.iter().map(|breakpoint| breakpoint.id).collect();
        let wanted = text.split_whitespace().map(grammar::number).collect::<Result<Vec<_>>>()?;
        if let Some(id) = wanted.iter().find(|id| !known.contains(id)) {
            return Err(invalid(format!("there is no breakpoint {id}")));
        }
        let mut chosen = known.into_iter().filter(|id| wanted.is_empty() || wanted.contains(id));
        chosen.try_for_each(|id| self.debugger.clear_breakpoint(id))
    }

    fn frame_line(&self, index: usize) -> String {
        format!("#{index} {}", describe(&self.frames[index]))
    }

    fn select(&mut self, index: Option<usize>) -> Result<()> {
        self.frame()?;
        let no_such = || match self.frames.len() {
            1 => invalid("there is only frame 0"),
            count => invalid(format!("the frames are 0 to {}", count - 1)),
        };
        (self.selected, self.listed) =
            (index.filter(|&it| it < self.frames.len()).ok_or_else(no_such)?, None);
        self.say(&self.frame_line(self.selected));
        self.show_code(&self.frame()?, false)
    }

    /// Where `list` starts.
    fn list_start(&mut self, text: &str) -> Result<(Option<String>, usize)> {
        let (files, place) = (&self.debugger.description().files, self.place());
        let file = place.as_ref().and_then(|place| place.file.clone()).or_else(|| files.first().cloned());
        let around = |line: u32| (line as usize).saturating_sub(6);
        if !text.is_empty() {
            let usage = || Err(invalid("usage: list [[FILE:]LINE]"));
            let (name, line) = grammar::file_and_line(text).unwrap_or_else(usage)?;
            let find = |name| files.iter().find(|file| std::path::Path::new(file).ends_with(name)).cloned();
            let absent = || invalid(format!("the script has no source {}", name.unwrap_or("file")));
            return Ok((Some(name.map_or(file, find).ok_or_else(absent)?), around(line)));
        }
        match (self.listed.clone(), file.filter(|file| self.code.lines(file).is_some()), place) {
            (Some(listed), ..) => Ok(listed),
            (_, Some(file), place) => Ok((Some(file), around(place.and_then(|it| it.line).unwrap_or(1)))),
            (_, None, Some(place)) => {
                let instructions = self.code.instructions(&self.debugger, place.body)?;
                Ok((None, code::position(&instructions, place.offset).saturating_sub(5)))
            }
            (_, None, None) => Err(self.name_a_body("there is no source")),
        }
    }

    fn list(&mut self, text: &str) -> Result<()> {
        let ((file, first), place) = (self.list_start(text)?, self.place());
        let shown: Vec<_> = if let Some(file) = &file {
            let lines = self.code.lines(file).ok_or_else(|| invalid(format!("cannot read {file}")))?;
            let next = place.filter(|place| place.file.as_ref() == Some(file)).and_then(|place| place.line);
            let show = |index: usize| {
                views::source_line(index as u32 + 1, &lines[index], next == Some(index as u32 + 1))
            };
            views::page(first, lines.len()).map(show).collect()
        } else {
            let place = self.frame()?;
            let instructions = self.code.instructions(&self.debugger, place.body)?;
            let page = &instructions[views::page(first, instructions.len())];
            page.iter().map(|it| views::instruction(it, it.offset == place.offset)).collect()
        };
        self.listed = Some((file, first + shown.len()));
        self.say_all(shown, "no more lines");
        Ok(())
    }

    fn name_a_body(&self, reason: &str) -> Error {
        invalid(format!("{reason}; `disassemble` takes {}", self.debugger.description().bodies.join(", ")))
    }

    fn disassemble(&mut self, name: &str) -> Result<()> {
        let (bodies, place) = (self.debugger.description().bodies.clone(), self.place());
        let is_named = |number: u32, body: &str| match name {
            "" => place.as_ref().is_some_and(|place| place.body == number),
            _ => body == name || body.rsplit('.').next() == Some(name) || name.parse() == Ok(number),
        };
        let chosen: Vec<_> = (0..).zip(&bodies).filter(|(number, body)| is_named(*number, body)).collect();
        if chosen.is_empty() {
            let reason = if name.is_empty() { "there is no frame" } else { "there is no such body" };
            return Err(self.name_a_body(reason));
        }
        for (number, body) in chosen {
            self.say(&format!("{body}:"));
            let next = place.as_ref().filter(|place| place.body == number).map(|place| place.offset);
            for instruction in self.code.instructions(&self.debugger, number)?.iter() {
                self.say(&views::instruction(instruction, next == Some(instruction.offset)));
            }
        }
        Ok(())
    }
}
