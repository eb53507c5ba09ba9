//! Reads a listing's directives and statements. Names are resolved later, so they may come in any order.

use super::tokens::{Token, Tokens, integer};
use super::{AssembleError, Body, Listing, Source, Statement};
use crate::{
    Event, FunctionDraft, GlobalDraft, HandlerDraft, Limit, Opcode, Signature, StateDraft, Type, Value,
};

type Parsed<T> = Result<T, AssembleError>;

pub(super) fn parse(listing: &str) -> Parsed<Listing<'_>> {
    let mut parser = Parser { tokens: Tokens::new(listing)?, listing: Listing::default() };
    loop {
        match parser.tokens.take() {
            Token::End => break,
            Token::Break => continue,
            Token::Word(label) if parser.tokens.eat(Token::Mark(':')) => {
                parser.add(Statement::Label(label))?;
                continue;
            }
            Token::Word("call") => {
                let callee = parser.tokens.word("the name of a function or builtin", Some)?;
                parser.add(Statement::OpenCall(callee))?;
                if parser.tokens.eat(Token::Mark('{')) {
                    continue;
                }
                parser.add(Statement::CloseCall)?;
            }
            Token::Mark('}') => {
                parser.add(Statement::CloseCall)?;
                continue;
            }
            Token::Word("dialect") => {
                let is_mono = parser.tokens.word("`mono`", |word| (word == "mono").then_some(()));
                parser.listing.draft.trailer = Some(is_mono.map(|()| Default::default())?);
            }
            Token::Word("global") => parser.global()?,
            Token::Word("function") => parser.function()?,
            Token::Word("state") => parser.state()?,
            Token::Word("on") => parser.handler()?,
            Token::Word(word) if let Some(opcode) = Opcode::from_name(word) => parser.instruction(opcode)?,
            found => {
                return Err(parser.tokens.error(format!("wanted a mnemonic or a directive, found {found}")));
            }
        }
        if !matches!(parser.tokens.peek(), Token::Break | Token::Mark('}')) {
            let found = parser.tokens.take();
            return Err(parser.tokens.error(format!("wanted the end of the statement, found {found}")));
        }
    }
    parser.current_state();
    Ok(parser.listing)
}

struct Parser<'a> {
    tokens: Tokens<'a>,
    listing: Listing<'a>,
}

impl<'a> Parser<'a> {
    fn add(&mut self, statement: Statement<'a>) -> Parsed<()> {
        let Some(body) = self.listing.bodies.last_mut() else {
            return Err(self.tokens.error("code must follow `function` or `on`".into()));
        };
        body.statements.push((self.tokens.line, statement));
        Ok(())
    }

    fn ty(&mut self) -> Parsed<Type> {
        self.tokens.word("a type", Type::from_name)
    }

    fn global(&mut self) -> Parsed<()> {
        let ty = self.ty()?;
        let name = self.tokens.optional(Some).unwrap_or_default().to_owned();
        let value = match ty {
            Type::String | Type::Key if *self.tokens.peek() != Token::Mark('=') => Value::from(""),
            _ if !self.tokens.eat(Token::Mark('=')) => Value::default_of(ty),
            Type::Float => Value::Float(self.float()?),
            Type::List => {
                self.tokens.expect('[')?;
                Value::List(self.separated(']', Parser::scalar)?.into())
            }
            _ => self.scalar()?,
        };
        if value.ty().shape() != ty.shape() {
            let message = format!("wanted a literal of type {ty}, found one of type {}", value.ty());
            return Err(self.tokens.error(message));
        }
        self.listing.draft.globals.push(GlobalDraft { name, ty, value: Some(value) });
        Ok(())
    }

    fn scalar(&mut self) -> Parsed<Value> {
        match self.tokens.take() {
            Token::Text(text) => Ok(Value::String(text.into())),
            Token::Word("key") => Ok(Value::Key(self.text()?.into())),
            Token::Word(word) if let Some(integer) = integer(word) => Ok(Value::Integer(integer)),
            Token::Word(word) if let Ok(float) = word.parse() => Ok(Value::Float(float)),
            Token::Mark('<') => match self.separated('>', Parser::float)?[..] {
                [x, y, z] => Ok(Value::Vector([x, y, z])),
                [x, y, z, s] => Ok(Value::Rotation([x, y, z, s])),
                _ => Err(self.tokens.error("wanted three or four members".into())),
            },
            found => Err(self.tokens.error(format!("wanted a literal, found {found}"))),
        }
    }

    /// Items between commas, up to and with the closing mark.
    fn separated<T>(&mut self, close: char, item: fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.tokens.eat(Token::Mark(close)) {
            if !items.is_empty() {
                self.tokens.expect(',')?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn float(&mut self) -> Parsed<f32> {
        self.tokens.word("a float", |word| word.parse().ok())
    }

    /// `1 2 3` or `<1, 2, 3>`.
    fn members<const N: usize>(&mut self) -> Parsed<[f32; N]> {
        let members = if self.tokens.eat(Token::Mark('<')) {
            self.separated('>', Parser::float)?
        } else {
            (0..N).map(|_| self.float()).collect::<Parsed<_>>()?
        };
        members.try_into().map_err(|_| self.tokens.error(format!("wanted {N} members")))
    }

    fn text(&mut self) -> Parsed<String> {
        match self.tokens.take() {
            Token::Text(text) => Ok(text),
            Token::Word(word) => Ok(word.to_owned()),
            found => Err(self.tokens.error(format!("wanted a text, found {found}"))),
        }
    }

    fn locals(&mut self) -> Parsed<u32> {
        if !self.tokens.eat(Token::Word("locals")) {
            return Ok(0);
        }
        self.tokens.word("a number of bytes", |word| u32::try_from(integer(word)?).ok())
    }

    fn function(&mut self) -> Parsed<()> {
        let result = self.tokens.optional(Type::from_name);
        let name = self.tokens.word("the function's name", Some)?;
        self.tokens.expect('(')?;
        let parameters = self.separated(')', |parser| {
            Ok((parser.ty()?, parser.tokens.optional(Some).unwrap_or_default().to_owned()))
        })?;
        Limit::Parameters.check(parameters.len()).map_err(|limit| self.tokens.error(limit.to_string()))?;
        let locals = self.locals()?;
        let functions = &mut self.listing.draft.functions;
        let source = Source::Function(functions.len());
        self.listing.bodies.push(Body { source, parameters: parameters.clone(), statements: Vec::new() });
        functions.push(FunctionDraft { name: name.into(), parameters, result, ..Default::default() });
        self.listing.function_locals.push(locals);
        Ok(())
    }

    fn state(&mut self) -> Parsed<()> {
        let name = self.tokens.word("the state's name", Some)?;
        let implied = self.listing.draft.states.is_empty();
        self.current_state();
        if !(implied && name == "default") {
            self.listing.draft.states.push(StateDraft { name: name.to_owned(), handlers: Vec::new() });
        }
        Ok(())
    }

    /// The number of the last state, which is `default` if none was named.
    fn current_state(&mut self) -> usize {
        let states = &mut self.listing.draft.states;
        if states.is_empty() {
            states.push(StateDraft { name: "default".to_owned(), handlers: Vec::new() });
        }
        states.len() - 1
    }

    fn handler(&mut self) -> Parsed<()> {
        let event = self.tokens.word("an event", Event::by_name)?;
        let Signature { parameters, parameter_names, .. } = event.signature().clone();
        let frame_size = Type::size_of_all(&parameters) + self.locals()?;
        let state = self.current_state();
        let handlers = &mut self.listing.draft.states[state].handlers;
        if handlers.iter().any(|handler| handler.event == event) {
            return Err(self.tokens.error(format!("this state already handles {event}")));
        }
        let source = Source::Handler(state, handlers.len());
        let parameters = parameters.into_iter().zip(parameter_names).collect();
        self.listing.bodies.push(Body { source, parameters, statements: Vec::new() });
        let (code, debug) = Default::default();
        handlers.push(HandlerDraft { event: event.into(), frame_size, code, debug });
        Ok(())
    }

    fn byte(&mut self) -> Parsed<u8> {
        self.tokens.word("a byte in hex", |word| {
            u8::from_str_radix(word.strip_prefix("0x").unwrap_or(word), 16).ok()
        })
    }

    fn instruction(&mut self, opcode: Opcode) -> Parsed<()> {
        use crate::{Format as F, Immediate as I};
        let ready = |immediate| Statement::Instruction(opcode, immediate);
        let statement = match opcode.format() {
            F::None => ready(I::None),
            F::Byte => ready(I::Byte(self.byte()?)),
            F::Integer => ready(I::Integer(self.tokens.word("an integer", integer)?)),
            F::Float => ready(I::Float(self.float()?)),
            F::Vector => ready(I::Vector(self.members()?)),
            F::Rotation => ready(I::Rotation(self.members()?)),
            F::Text => Statement::Text(opcode, self.text()?),
            F::Jump => Statement::Jump(opcode, None, self.tokens.word("a label", Some)?),
            F::Branch => Statement::Jump(opcode, Some(self.byte()?), self.tokens.word("a label", Some)?),
            F::Local | F::Global | F::Function | F::State | F::ShortBuiltin | F::Builtin => {
                Statement::Named(opcode, self.tokens.word("a name or a number", Some)?)
            }
        };
        self.add(statement)
    }
}
