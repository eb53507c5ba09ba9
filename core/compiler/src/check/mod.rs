//! Syntax to program: resolves names, checks types, decides what each dialect means, and warns.
//!
//! A check that fails reports once and gives `None`, which silences the checks around it. This file has
//! the outline: the one scope of globals, functions and states, and the heads of handlers.

mod calls;
mod expressions;
mod flow;
mod globals;
mod operators;
mod scopes;
mod statements;
mod switches;

use std::collections::{HashMap, HashSet};
use std::fmt::Display;

use lunatik_lso::{Builtin, Dialect, Event, EventRef, Limit, Signature, Type};

use crate::problems::{At, Problem, Problems, counted};
use crate::program::{self, Program};
use crate::syntax::{ItemKind, Name, Procedure, Script, State};
use crate::{Declarations, Options};

/// `None` if this or an earlier pass has reported an error.
pub(crate) fn script<'s>(
    script: &Script<'s>,
    options: &Options,
    problems: &mut Problems,
) -> Option<Program<'s>> {
    let mut checker = Checker {
        dialect: options.dialect,
        declarations: options.declarations,
        skipped_names: &script.skipped_names,
        problems,
        names: HashMap::new(),
        unused: Vec::new(),
        signatures: Vec::new(),
        globals: globals::Globals::default(),
        imports: HashMap::new(),
        frame: scopes::Frame::default(),
        program: Program::default(),
        copied_bytes: 0,
    };
    checker.declare_outline(script);
    for item in &script.items {
        if let ItemKind::Global(global) = &item.kind {
            checker.global(global, item.is_included);
        }
    }
    for item in &script.items {
        if let ItemKind::Function(function) = &item.kind {
            let body = checker.body(function, true);
            checker.program.functions.push(body);
        }
    }
    script.states.iter().for_each(|state| checker.state(state));
    if checker.problems.has_errors() {
        return None;
    }
    // Only now, as a use may be in what an error has kept from being checked.
    checker.warn_of_unused();
    Some(checker.program)
}

/// What a name in the outermost scope stands for, by its index among its kind.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Meaning {
    Global(u32),
    Function(u32),
    State(u32),
}

impl Meaning {
    fn noun(self) -> &'static str {
        match self {
            Meaning::Global(_) => "global",
            Meaning::Function(_) => "function",
            Meaning::State(_) => "state",
        }
    }
}

struct Checker<'s, 'a> {
    dialect: Dialect,
    declarations: &'a Declarations,
    skipped_names: &'a HashSet<&'s str>,
    problems: &'a mut Problems,
    names: HashMap<&'s str, (Meaning, At)>,
    /// The locals that nothing names.
    unused: Vec<Name<'s>>,
    /// Of the script's functions.
    signatures: Vec<std::rc::Rc<Signature>>,
    globals: globals::Globals,
    /// The number of each import, by its name and its arguments' types.
    imports: HashMap<(&'s str, Vec<Type>), u16>,
    /// The body that is being checked.
    frame: scopes::Frame<'s>,
    program: Program<'s>,
    /// The source that switches have repeated.
    copied_bytes: usize,
}

impl<'s> Checker<'s, '_> {
    fn declare_outline(&mut self, script: &Script<'s>) {
        let mut globals = 0;
        for item in &script.items {
            let meaning = match &item.kind {
                ItemKind::Global(_) => {
                    globals += 1;
                    Meaning::Global(globals - 1)
                }
                ItemKind::Function(function) => {
                    self.signatures.push(signature(function).into());
                    Meaning::Function(self.signatures.len() as u32 - 1)
                }
            };
            self.declare(item.name, meaning);
        }
        for (index, state) in (0..).zip(&script.states) {
            self.declare(state.name, Meaning::State(index));
        }
    }

    fn declare(&mut self, name: Name<'s>, meaning: Meaning) {
        if let Some(&(_, first)) = self.names.get(name.text) {
            return self.redeclared(name, meaning.noun(), first);
        }
        if Builtin::by_name(name.text).is_some() {
            let (text, noun) = (name.text, meaning.noun());
            let message = format!("`{text}` is a builtin function, so it cannot be the name of a {noun}");
            self.problems.error(name.at, message).help("choose another name");
        }
        self.names.insert(name.text, (meaning, name.at));
    }

    fn redeclared(&mut self, name: Name, noun: &str, first: At) {
        let message =
            format!("redeclared {noun} `{}`: the name is already declared in this scope", name.text);
        self.problems.error(name.at, message).note(first, "it is first declared here");
    }

    /// Reports a name that stands for no `noun`, unless text that could not be parsed may have declared it.
    fn undefined(&mut self, name: Name, noun: &str, suggestion: Option<&str>) -> &mut Problem {
        if self.problems.has_errors() && self.skipped_names.contains(name.text) {
            return self.problems.discard();
        }
        let error =
            self.problems.error(name.at, format!("undefined {noun} `{}`", name.text)).suggest(suggestion);
        match self.names.get(name.text) {
            Some(&(meaning, at)) => error.note(at, format!("this is a {}, not a {noun}", meaning.noun())),
            None => error.label("not found in this scope"),
        }
    }

    /// Warns of something that the original compiler or engine gets wrong, if that is what is asked for.
    fn miscompiled(&mut self, at: At, message: impl Display) -> &mut Problem {
        if self.dialect == Dialect::Mono {
            return self.problems.discard();
        }
        let message = format!("in the lso dialect, {message}");
        self.problems.warning(at, message).help("the default dialect, mono, does what is written")
    }

    fn warn_of_unused(&mut self) {
        let globals =
            self.program.globals.iter().zip(&self.globals.is_used).filter(|(_, is_used)| !**is_used);
        let globals = globals.map(|(global, _)| (global.name, "global variable"));
        for (name, noun) in globals.chain(self.unused.iter().map(|name| (*name, "variable"))) {
            self.problems.warning(name.at, format!("unused {noun} `{}`", name.text)).label("never used");
        }
    }

    fn refuse_declared(&mut self, name: Name, noun: &str) {
        let message =
            format!("the {noun} `{}` is declared by glue, which the lso dialect cannot use", name.text);
        self.problems
            .error(name.at, message)
            .note(None, "an lso image has no trailer in which to name it")
            .help("use the default dialect, mono");
    }

    fn state(&mut self, state: &State<'s>) {
        let mut seen: HashMap<&str, At> = HashMap::new();
        let mut handlers = Vec::new();
        for handler in &state.handlers {
            let name = handler.name;
            if let Some(first) = seen.insert(name.text, name.at) {
                let message =
                    format!("the state `{}` already has a handler for `{}`", state.name.text, name.text);
                self.problems.error(name.at, message).note(first, "the first is here");
            }
            let event = self.event(handler);
            let body = self.body(handler, false);
            handlers.extend(event.map(|event| (event, body)));
        }
        self.program.states.push(program::State { name: state.name, handlers });
    }

    fn event(&mut self, handler: &Procedure<'s>) -> Option<EventRef> {
        let name = handler.name;
        if let Some(event) = Event::by_name(name.text) {
            self.event_parameters(handler, event.signature());
            return Some(event.into());
        }
        let declared = &self.declarations.events;
        let Some(signature) = declared.get(name.text) else {
            let known = declared.keys().map(String::as_str).chain(Event::all().map(|event| event.name()));
            let suggestion = self.problems.closest(name.text, known);
            self.problems
                .error(name.at, format!("unknown event `{}`", name.text))
                .help("a state holds only event handlers; functions are declared before `default`")
                .suggest(suggestion);
            return None;
        };
        if self.dialect == Dialect::Lso {
            self.refuse_declared(name, "event");
            return None;
        }
        self.event_parameters(handler, signature);
        let events = &mut self.program.events;
        let index = events.iter().position(|event| event == signature).unwrap_or(events.len());
        if index == EventRef::MOST_DECLARED {
            self.problems.error(name.at, format!("the script handles {}", Limit::DeclaredEvents));
            return None;
        }
        if index == events.len() {
            events.push(signature.clone());
        }
        Some(EventRef::Declared(index as u8))
    }

    fn event_parameters(&mut self, handler: &Procedure, event: &Signature) {
        let (name, found, wanted) = (handler.name, &handler.parameters, &event.parameters);
        let error = if found.len() != wanted.len() {
            let wanted = counted(wanted.len(), "parameter");
            let message =
                format!("the event `{}` has {wanted}, but this handler has {}", name.text, found.len());
            self.problems.error(name.at, message)
        } else if let Some((found, &wanted)) =
            found.iter().zip(wanted).find(|(found, wanted)| found.ty != **wanted)
        {
            let message = format!(
                "wrong type for the parameter `{}` of the event `{}`: expected {}, found {}",
                found.name.text,
                name.text,
                wanted.with_article(),
                found.ty.with_article()
            );
            self.problems.error(found.ty_at, message)
        } else {
            return;
        };
        error.help(format!("write `{event}`"));
    }
}

fn signature(function: &Procedure) -> Signature {
    let parameters =
        function.parameters.iter().map(|parameter| (parameter.ty, parameter.name.text.to_owned()));
    let (parameters, parameter_names) = parameters.unzip();
    Signature { name: function.name.text.into(), parameters, parameter_names, result: function.result }
}
