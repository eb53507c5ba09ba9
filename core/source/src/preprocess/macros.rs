//! What a macro is, how its definition is read, and the macros that Firestorm predefines.

use std::collections::HashMap;
use std::rc::Rc;

use super::lexer::{Kind, Lexer};
use super::tokens::{Placed, Symbol, Symbols, Token};
use crate::diagnostic::Diagnostic;
use crate::files::{FileId, Span};

/// Nothing here depends on who compiles or when, so the same source gives the same image.
const PREDEFINED: [&str; 16] = [
    "__AGENTID__ \"00000000-0000-0000-0000-000000000000\"",
    "__AGENTKEY__ \"00000000-0000-0000-0000-000000000000\"",
    "__AGENTIDRAW__ 00000000-0000-0000-0000-000000000000",
    "__AGENTNAME__ \"Lunatik\"",
    "__ASSETID__ \"00000000-0000-0000-0000-000000000000\"",
    "__DATE__ \"Jan  1 1970\"",
    "__TIME__ \"00:00:00\"",
    "__UNIXTIME__ 0",
    "integer(...) ((integer)(__VA_ARGS__))",
    "float(...) ((float)(__VA_ARGS__))",
    "string(...) ((string)(__VA_ARGS__))",
    "key(...) ((key)(__VA_ARGS__))",
    "vector(...) ((vector)(__VA_ARGS__))",
    "rotation(...) ((rotation)(__VA_ARGS__))",
    "quaternion(...) ((quaternion)(__VA_ARGS__))",
    "list(...) ((list)(__VA_ARGS__))",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Item {
    Token(Token),
    /// The argument of that number.
    Argument(usize),
    /// `#parameter`.
    Quoted(usize),
    /// The fact about where it is used for which that predefined name stands.
    Place(Symbol),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    pub item: Item,
    pub follows_space: bool,
    /// `##` stands before it.
    pub is_pasted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parameters {
    /// With the `...`, if there is one.
    pub count: usize,
    pub is_variadic: bool,
}

#[derive(Debug)]
pub struct Macro {
    /// None if the name alone is a use.
    pub parameters: Option<Parameters>,
    pub body: Vec<Part>,
    /// The name in its `#define`, if it has one.
    pub span: Option<Span>,
}

impl Macro {
    /// Reads what follows a macro's name in its definition.
    pub fn parse(name: Placed, mut rest: &[Placed], symbols: &Symbols) -> Result<Self, Box<Diagnostic>> {
        let mut numbers = HashMap::new();
        let parameters = match rest.first() {
            Some(open) if open.token.symbol == Symbol::OPEN && !open.token.follows_space => {
                Some(parse_parameters(&mut rest, &mut numbers, symbols)?)
            }
            _ => None,
        };
        let refuse = |at: &Placed, message: &str| Box::new(Diagnostic::error(at.span, message));
        let mut body: Vec<Part> = Vec::new();
        let mut paste = None;
        let mut tokens = rest.iter();
        while let Some(placed @ Placed { token, .. }) = tokens.next() {
            let item = match token.symbol {
                Symbol::PASTE if body.is_empty() => return Err(refuse(placed, "`##` cannot start a macro")),
                Symbol::PASTE => {
                    paste = Some(placed);
                    continue;
                }
                Symbol::HASH if parameters.is_some() => {
                    let number = tokens.next().and_then(|next| numbers.get(&next.token.symbol));
                    let wanted = "`#` must be followed by one of the macro's parameters";
                    Item::Quoted(*number.ok_or_else(|| refuse(placed, wanted))?)
                }
                symbol => match numbers.get(&symbol) {
                    Some(&number) => Item::Argument(number),
                    None => Item::Token(Token { follows_space: false, ..*token }),
                },
            };
            let follows_space = token.follows_space && !body.is_empty();
            body.push(Part { item, follows_space, is_pasted: paste.take().is_some() });
        }
        match paste {
            Some(paste) => Err(refuse(paste, "`##` cannot end a macro")),
            None => Ok(Self { parameters, body, span: Some(name.span) }),
        }
    }

    /// Reads a name and its definition from a text that is in no file. An error is the reason.
    pub fn parse_text(text: &str, symbols: &mut Symbols) -> Result<(Symbol, Self), String> {
        let mut lexer = Lexer::default();
        let tokens: Vec<_> = std::iter::from_fn(|| lexer.next(text))
            .filter(|lexeme| lexeme.kind != Kind::LineBreak)
            .map(|lexeme| Placed {
                token: symbols.token(lexeme.kind, &lexeme.spelling(text), lexeme.follows_space),
                span: Span::new(FileId::MAIN, lexeme.bytes),
                starts_line: false,
            })
            .collect();
        let (&name, rest) = tokens.split_first().ok_or("it has no name")?;
        let parsed = Self::parse(name, rest, symbols).map_err(|fault| fault.message)?;
        Ok((name.token.symbol, Self { span: None, ..parsed }))
    }

    pub fn means_the_same_as(&self, other: &Self) -> bool {
        let meaning = |part: &Part| (part.item, part.is_pasted);
        self.parameters == other.parameters
            && self.body.iter().map(meaning).eq(other.body.iter().map(meaning))
    }
}

/// Takes the list that `rest` starts with, brackets and all.
fn parse_parameters(
    rest: &mut &[Placed],
    numbers: &mut HashMap<Symbol, usize>,
    symbols: &Symbols,
) -> Result<Parameters, Box<Diagnostic>> {
    let open = rest[0].span;
    let unclosed = || Diagnostic::error(open, "this list of parameters has no `)`");
    let close = rest.iter().position(|next| next.token.symbol == Symbol::CLOSE).ok_or_else(unclosed)?;
    let mut list = &rest[1..=close];
    *rest = &rest[close + 1..];

    let unexpected = |found: &Placed, wanted: &str| {
        let message = format!("expected {wanted}, found `{}`", symbols.text(found.token));
        Box::new(Diagnostic::error(found.span, message))
    };
    let mut is_variadic = false;
    while close > 1 && !list.is_empty() {
        // The list ends in `)`, so something follows each name.
        let first = list[0];
        let (name, length) = match first.token {
            Token { symbol: Symbol::ELLIPSIS, .. } => (Symbol::VA_ARGS, 1),
            Token { kind: Kind::Name, symbol, .. } if list[1].token.symbol == Symbol::ELLIPSIS => (symbol, 2),
            Token { kind: Kind::Name, symbol, .. } => (symbol, 1),
            _ => return Err(unexpected(&first, "a parameter's name")),
        };
        is_variadic = list[length - 1].token.symbol == Symbol::ELLIPSIS;
        if numbers.insert(name, numbers.len()).is_some() {
            let message = format!("this macro already has a parameter `{}`", symbols[name].text);
            return Err(Box::new(Diagnostic::error(first.span, message)));
        }
        match list[length].token.symbol {
            Symbol::CLOSE => {}
            Symbol::COMMA if !is_variadic => {}
            _ => return Err(unexpected(&list[length], if is_variadic { "`)`" } else { "`,` or `)`" })),
        }
        list = &list[length + 1..];
    }
    Ok(Parameters { count: numbers.len(), is_variadic })
}

pub fn predefine(symbols: &mut Symbols) {
    for text in PREDEFINED {
        let (name, definition) = Macro::parse_text(text, symbols).expect("the table is well formed");
        symbols[name].definition = Some(Rc::new(definition));
    }
    for name in [Symbol::LINE, Symbol::FILE, Symbol::SHORT_FILE, Symbol::BASE_FILE, Symbol::INCLUDE_LEVEL] {
        let body = vec![Part { item: Item::Place(name), follows_space: false, is_pasted: false }];
        symbols[name].definition = Some(Rc::new(Macro { parameters: None, body, span: None }));
    }
}
