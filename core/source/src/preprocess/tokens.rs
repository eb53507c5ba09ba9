//! Tokens, which are cheap to copy and compare however long their text is.

use std::collections::HashMap;
use std::rc::Rc;

use super::lexer::Kind;
use super::macros::Macro;
use crate::files::Span;

/// A token's text, by its number in [`Symbols`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Symbol(u32);

/// Texts that [`Symbols`] knows from the start, so that code can name them.
macro_rules! known_symbols {
    ($($name:ident $text:literal)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms, reason = "only numbers the constants")]
        enum Known { $($name),* }
        impl Symbol { $(pub const $name: Self = Self(Known::$name as u32);)* }
        const KNOWN: &[&str] = &[$($text),*];
    };
}

known_symbols! {
    OPEN "(" CLOSE ")" COMMA "," HASH "#" PASTE "##" ELLIPSIS "..." LESS "<" GREATER ">"
    DEFINED "defined" VA_ARGS "__VA_ARGS__" ONCE "once" LINE "__LINE__" FILE "__FILE__"
    SHORT_FILE "__SHORTFILE__" BASE_FILE "__BASE_FILE__" INCLUDE_LEVEL "__INCLUDE_LEVEL__"
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token {
    pub symbol: Symbol,
    pub kind: Kind,
    pub follows_space: bool,
    /// It was met inside the expansion of the macro that it names, and so is never expanded.
    pub is_painted: bool,
}

/// A token that was read from a file.
#[derive(Clone, Copy, Debug)]
pub struct Placed {
    pub token: Token,
    pub span: Span,
    pub starts_line: bool,
}

/// What is known about one text.
pub struct Entry {
    pub text: Rc<str>,
    pub definition: Option<Rc<Macro>>,
    /// The macro's expansion is being read.
    pub is_expanding: bool,
    /// The script or the caller has defined it, though it may be undefined by now.
    pub was_defined: bool,
}

/// Every distinct token text, and the macros among them.
pub struct Symbols {
    numbers: HashMap<Rc<str>, Symbol>,
    entries: Vec<Entry>,
}

impl Symbols {
    pub fn new() -> Self {
        let mut symbols = Self { numbers: HashMap::new(), entries: Vec::new() };
        for text in KNOWN {
            symbols.intern(text);
        }
        symbols
    }

    pub fn intern(&mut self, text: &str) -> Symbol {
        if let Some(&symbol) = self.numbers.get(text) {
            return symbol;
        }
        let (symbol, text) = (Symbol(self.entries.len() as u32), Rc::from(text));
        self.numbers.insert(Rc::clone(&text), symbol);
        self.entries.push(Entry { text, definition: None, is_expanding: false, was_defined: false });
        symbol
    }

    pub fn token(&mut self, kind: Kind, text: &str, follows_space: bool) -> Token {
        Token { symbol: self.intern(text), kind, follows_space, is_painted: false }
    }

    /// A string literal whose value is `value`.
    pub fn string(&mut self, value: &str) -> Token {
        let escaped = value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
        self.token(Kind::String, &format!("\"{escaped}\""), false)
    }

    pub fn text(&self, token: Token) -> &str {
        &self[token.symbol].text
    }

    pub fn is_defined(&self, name: Symbol) -> bool {
        self[name].definition.is_some()
    }

    /// The tokens as they were written, with one space wherever there was any.
    pub fn spell(&self, tokens: &[Token]) -> String {
        let mut text = String::new();
        for &token in tokens {
            if token.follows_space && !text.is_empty() {
                text.push(' ');
            }
            text += self.text(token);
        }
        text
    }
}

impl std::ops::Index<Symbol> for Symbols {
    type Output = Entry;

    fn index(&self, symbol: Symbol) -> &Entry {
        &self.entries[symbol.0 as usize]
    }
}

impl std::ops::IndexMut<Symbol> for Symbols {
    fn index_mut(&mut self, symbol: Symbol) -> &mut Entry {
        &mut self.entries[symbol.0 as usize]
    }
}
