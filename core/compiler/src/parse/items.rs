//! The outline of a script: globals, functions, states and handlers.

use lunatik_lso::{Event, Type};

use super::{Parsed, Parser, Reported};
use crate::lex::{Keyword, Kind};
use crate::syntax::{Item, ItemKind, Name, Parameter, Procedure, State};

impl<'s> Parser<'s, '_> {
    pub(super) fn script(&mut self) {
        let mut is_recovering = false;
        while self.kind() != Kind::End {
            let start = self.position;
            self.item_start = start;
            let starts_state = matches!(self.kind(), Kind::Keyword(Keyword::Default | Keyword::State));
            // What follows a broken item may be its remains, so it is not reported until something parses.
            if is_recovering && !self.is_at_state() && !self.is_at_item() {
                self.quiet_before = self.quiet_before.max(start + 3);
            }
            is_recovering = if starts_state { self.state() } else { self.item() }.is_err();
            if is_recovering {
                self.position = self.position.max(start + 1);
                self.skip_statement();
                self.abandon(start);
            }
        }
        if self.script.states.is_empty() && !is_recovering {
            self.error(self.token().at, "the script has no `default` state")
                .label("expected `default` before the end of the file")
                .help("every script needs one, such as `default { state_entry() { } }`");
        }
    }

    pub(super) fn is_at_state(&self) -> bool {
        match self.kinds() {
            [Kind::Keyword(Keyword::Default), Kind::Mark(b'{'), _] => self.open_switches == 0,
            [
                Kind::Keyword(Keyword::State),
                Kind::Name | Kind::Keyword(Keyword::Default),
                Kind::Mark(b'{'),
            ] => true,
            _ => false,
        }
    }

    /// Whether the head of a handler or function starts here, as no statement can.
    pub(super) fn is_at_handler(&self) -> bool {
        let has_head = match self.kinds::<5>() {
            [Kind::Event | Kind::Name, Kind::Mark(b'('), rest @ ..] => matches!(
                rest,
                [Kind::Mark(b')'), Kind::Mark(b'{'), _]
                    | [Kind::Type(_), Kind::Name, Kind::Mark(b',' | b')')]
            ),
            _ => false,
        };
        has_head && self.token().starts_line && (self.kind() == Kind::Event || self.has_body_ahead())
    }

    /// Tells `f(integer i) {` from a call whose argument was given a type by mistake.
    fn has_body_ahead(&self) -> bool {
        let is_parameter = |kind| matches!(kind, Kind::Type(_) | Kind::Name | Kind::Mark(b','));
        let length = (2..).take_while(|&distance| is_parameter(self.ahead(distance).kind)).count();
        self.ahead(length + 3).kind == Kind::Mark(b'{')
    }

    pub(super) fn is_at_typed_function(&self) -> bool {
        matches!(
            self.kinds(),
            [Kind::Type(_), Kind::Name, Kind::Mark(b'('), Kind::Type(_) | Kind::Mark(b')')]
        )
    }

    fn is_at_item(&self) -> bool {
        matches!(self.kinds(), [Kind::Type(_), Kind::Name]) || self.is_at_handler()
    }

    pub(super) fn item(&mut self) -> Parsed<()> {
        let ty = match self.kinds() {
            [Kind::Type(ty), _] => Some(ty),
            [Kind::Name | Kind::Constant, Kind::Mark(b'(')] => None,
            _ => return Err(self.refuse_item()),
        };
        self.position += usize::from(ty.is_some());
        let is_function = self.ahead(1).kind == Kind::Mark(b'(');
        let what = if is_function { "function" } else { "global" };
        let name = self.name(&format!("a {what}"))?;
        if let Some(first) = self.script.states.first().map(|state| state.name.at) {
            self.error(name.at, format!("the {what} `{}` is declared after the states", name.text))
                .note(first, "globals and functions must come before this");
            self.script.skipped_names.insert(name.text);
        }
        let start = self.position;
        let kind = match ty {
            Some(ty) if !is_function => ItemKind::Global(self.declaration(ty, name)),
            _ => ItemKind::Function(self.procedure(name, ty)?),
        };
        let tokens = start..self.position;
        self.script.items.push(Item { name, kind, tokens, is_included: false, is_implied: false });
        Ok(())
    }

    fn refuse_item(&mut self) -> Reported {
        let token = self.token();
        match self.kinds() {
            [Kind::Name, Kind::Name] => self.refuse_type(),
            [Kind::Event, Kind::Mark(b'(')] => {
                self.error(token.at, format!("the handler `{}` is outside any state", token.text))
                    .help("handlers go between the braces of a state; check for a `}` too many before it");
                while !self.is_at_state() && self.kind() != Kind::End {
                    self.take();
                }
            }
            [Kind::Mark(b'}'), _] => _ = self.error(token.at, "unexpected `}`").label("no `{` is open here"),
            [Kind::Name, Kind::Mark(b'{')]
                if self.problems.closest(token.text, ["default"].into_iter()).is_some() =>
            {
                self.unexpected("`default`");
                self.take();
                _ = self.state_body(Name { text: "default", at: token.at });
            }
            _ if self.script.states.is_empty() => _ = self.unexpected("a global, a function or `default`"),
            _ => _ = self.unexpected("`state` or the end of the file"),
        }
        Reported
    }

    /// Reports the current name, which stands where a type must.
    pub(super) fn refuse_type(&mut self) {
        let token = self.token();
        let meant = match token.text {
            "int" | "bool" | "boolean" | "long" => Some("integer"),
            "double" => Some("float"),
            text => self.problems.closest(text, Type::ALL.into_iter().map(Type::name)),
        };
        let error = self.unexpected("a type").suggest(meant);
        if token.text == "void" {
            error.help("a function without a result is written without a type");
        }
    }

    fn state(&mut self) -> Parsed<()> {
        if self.eat_kind(Kind::Keyword(Keyword::State)) && self.kind() == Kind::Keyword(Keyword::Default) {
            self.error(self.previous().at, "the default state is written `default`, without `state`");
        }
        let name = match self.kind() {
            Kind::Keyword(Keyword::Default) => self.take_name(),
            _ => self.name("a state")?,
        };
        if self.script.states.is_empty() && name.text != "default" {
            self.error(name.at, format!("no `default` state comes before the state `{}`", name.text))
                .help("a script's first state must be `default`");
            self.script.skipped_names.insert("default");
        }
        self.state_body(name)
    }

    fn state_body(&mut self, name: Name<'s>) -> Parsed<()> {
        let opening = self.token().at;
        self.expect(b'{')?;
        if self.is(b'}') {
            let message = format!("the state `{}` is empty: it needs at least one event handler", name.text);
            self.error(name.at, message).help("add one, such as `state_entry() { }`");
        }
        let mut handlers = Vec::new();
        while !self.eat(b'}') {
            if self.is_at_state() || self.kind() == Kind::End {
                self.unclosed(opening);
                break;
            }
            let start = self.position;
            match self.handler() {
                Ok(handler) => handlers.push(handler),
                Err(Reported) => self.skip_to_handler(start),
            }
        }
        self.script.states.push(State { name, handlers });
        Ok(())
    }

    fn handler(&mut self) -> Parsed<Procedure<'s>> {
        if let [Kind::Event, _, _]
        | [Kind::Name, Kind::Mark(b'('), Kind::Type(_) | Kind::Name | Kind::Mark(b')')] = self.kinds()
            && (self.kind() == Kind::Event || self.has_body_ahead())
        {
            let name = self.take_name();
            return self.procedure(name, None);
        }
        let help = match self.kind() {
            Kind::Type(_) => "globals and functions are declared before `default`",
            _ => "a state holds only handlers; check for a `}` too many before this",
        };
        self.unexpected("an event handler").help(help);
        Err(Reported)
    }

    /// The braces can no longer be trusted, so only an event's name or a state ends the skipping.
    fn skip_to_handler(&mut self, start: usize) {
        self.position = self.position.max(start + 1);
        let is_event = |parser: &Self| {
            parser.ahead(1).kind == Kind::Mark(b'(') && Event::by_name(parser.token().text).is_some()
        };
        while !(is_event(self) || self.is_at_state() || self.kind() == Kind::End) {
            self.take();
        }
        self.abandon(start);
        self.quiet_before = self.quiet_before.max(self.position + 1);
    }

    fn procedure(&mut self, name: Name<'s>, result: Option<Type>) -> Parsed<Procedure<'s>> {
        self.expect(b'(')?;
        if !matches!(self.kinds(), [Kind::Type(_) | Kind::Name | Kind::Mark(b')')]) {
            self.unexpected("a parameter or `)`")
                .help("a call can stand only inside a function or a handler");
            return Err(Reported);
        }
        let parameters = self.separated(b')', |parser| {
            let (Kind::Type(ty), ty_at) = (parser.kind(), parser.token().at) else {
                parser.refuse_type();
                return Err(Reported);
            };
            parser.take();
            Ok(Parameter { ty, ty_at, name: parser.name("a parameter")? })
        })?;
        Ok(Procedure { name, result, parameters, body: *self.block(false)? })
    }
}
