//! Text to tokens, by the original compiler's rules: whatever starts no token is skipped.

use lunatik_lso::BinaryOp::{self, *};
use lunatik_lso::{Constant, Event, Type};
use lunatik_source::{MALFORMED, MALFORMED_CAUSE, MALFORMED_HELP};

use crate::problems::{At, Problems};
use crate::syntax::leading_operator;

pub(crate) const MAX_NAME_BYTES: usize = 254;
/// The names of later events are not reserved.
const ORIGINAL_EVENTS: u8 = 34;
pub(crate) const CURLY_QUOTES: [char; 8] = ['“', '”', '„', '‟', '‘', '’', '‚', '‛'];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Name,
    Integer(i32),
    Float(f32),
    /// A string literal, which [`unescape`] reads.
    Text,
    Constant,
    Event,
    Type(Type),
    Keyword(Keyword),
    Operator(BinaryOp),
    /// `=`, or an operator and `=`.
    Assign(Option<BinaryOp>),
    /// `++` or `--`.
    Step(BinaryOp),
    /// One of `( ) { } [ ] , ; . @ ! ~`, or the colon of a `case`.
    Mark(u8),
    End,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Keyword {
    Default,
    State,
    Event,
    Jump,
    Return,
    If,
    Else,
    For,
    Do,
    While,
    Print,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token<'s> {
    pub kind: Kind,
    pub text: &'s str,
    pub at: At,
    pub starts_line: bool,
    /// The bytes before the first token of its line.
    pub indent: u16,
}

pub(crate) fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// What a run of letters and digits is.
pub(crate) fn word(text: &str) -> Kind {
    Kind::Keyword(match text {
        "default" => Keyword::Default,
        "state" => Keyword::State,
        "event" => Keyword::Event,
        "jump" => Keyword::Jump,
        "return" => Keyword::Return,
        "if" => Keyword::If,
        "else" => Keyword::Else,
        "for" => Keyword::For,
        "do" => Keyword::Do,
        "while" => Keyword::While,
        "print" => Keyword::Print,
        _ if Constant::by_name(text).is_some() => return Kind::Constant,
        _ if Event::by_name(text).is_some_and(|event| event.bit() < ORIGINAL_EVENTS) => return Kind::Event,
        _ => return Type::from_name(text).map_or(Kind::Name, Kind::Type),
    })
}

/// The value of a [`Kind::Text`]. The first and last characters go, so `L"x"` keeps its opening quote.
pub(crate) fn unescape(literal: &str) -> String {
    let mut characters = literal.chars();
    characters.next();
    characters.next_back();
    let mut text = String::with_capacity(literal.len());
    while let Some(character) = characters.next() {
        match character {
            '\\' => match characters.next() {
                Some('n') => text.push('\n'),
                Some('t') => text.push_str("    "),
                other => text.extend(other),
            },
            _ => text.push(character),
        }
    }
    text
}

/// The tokens of `text`, and then one [`Kind::End`].
pub(crate) fn tokens<'s>(text: &'s str, has_switches: bool, problems: &mut Problems) -> Vec<Token<'s>> {
    let mut lexer =
        Lexer { text, position: 0, no_string_before: 0, has_switches, wants_colon: false, problems };
    let mut tokens: Vec<Token> = Vec::with_capacity(text.len() / 8);
    let (mut previous_end, mut indent) = (0, 0);
    while let Some((kind, start)) = lexer.next() {
        let line_break = text[previous_end..start].rfind('\n').map(|offset| previous_end + offset);
        if let Some(line_break) = line_break {
            indent = u16::try_from(start - line_break - 1).unwrap_or(u16::MAX);
        }
        previous_end = lexer.position;
        let at = At::new(start..previous_end);
        tokens.push(Token { kind, text: &text[at.bytes()], at, starts_line: line_break.is_some(), indent });
    }
    let at = tokens.last().map_or(At::default(), |last| last.at.after());
    tokens.push(Token { kind: Kind::End, text: "", at, starts_line: true, indent: 0 });
    tokens
}

struct Lexer<'s, 'p> {
    text: &'s str,
    position: usize,
    /// A string that began earlier failed here, and so would any that begins inside it.
    no_string_before: usize,
    has_switches: bool,
    /// A colon is a stray character, except as the end of `case` or `default`.
    wants_colon: bool,
    problems: &'p mut Problems,
}

impl Lexer<'_, '_> {
    /// The next token's kind and start. It ends at `position`.
    fn next(&mut self) -> Option<(Kind, usize)> {
        let mut stray: Option<At> = None;
        loop {
            let start = self.position;
            let rest = &self.text[start..];
            let first = rest.chars().next();
            let (kind, length) = match first {
                None => (None, 0),
                Some(blank) if blank.is_whitespace() || blank == '\u{feff}' => (None, blank.len_utf8()),
                _ if rest.starts_with("//") => (None, rest.find('\n').unwrap_or(rest.len())),
                _ if rest.starts_with("/*") => (None, rest[2..].find("*/").map_or(rest.len(), |end| end + 4)),
                Some(first) => match self.token(first, rest) {
                    Some((kind, length)) => (Some(kind), length),
                    None => {
                        self.position += first.len_utf8();
                        let at = At::new(start..self.position);
                        stray = Some(stray.unwrap_or(at).to(at));
                        continue;
                    }
                },
            };
            if let Some(at) = stray.take() {
                self.warn_of_stray(at);
            }
            first?;
            self.position += length;
            if let Some(kind) = kind {
                self.wants_colon = match kind {
                    Kind::Mark(b':' | b';' | b'{' | b'}') => false,
                    _ => {
                        self.wants_colon || self.has_switches && matches!(&rest[..length], "case" | "default")
                    }
                };
                return Some((kind, start));
            }
        }
    }

    fn token(&mut self, first: char, rest: &str) -> Option<(Kind, usize)> {
        match *rest.as_bytes() {
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => Some(number(rest)),
            [b'"', ..] => self.string(1),
            [b'L', b'"', ..] => self.string(2).or(Some((Kind::Name, 1))),
            [byte, ..] if is_name_byte(byte) => Some(self.name(rest)),
            [b'+', b'+', ..] => Some((Kind::Step(Add), 2)),
            [b'-', b'-', ..] => Some((Kind::Step(Sub), 2)),
            [mark, ..] if b"(){}[],;.@~".contains(&mark) => Some((Kind::Mark(mark), 1)),
            _ if let Some((op, length)) = leading_operator(rest) => Some(match op {
                Add | Sub | Mul | Div | Mod if rest[1..].starts_with('=') => (Kind::Assign(Some(op)), 2),
                _ => (Kind::Operator(op), length),
            }),
            [b'=', ..] => Some((Kind::Assign(None), 1)),
            [b'!', ..] => Some((Kind::Mark(b'!'), 1)),
            [b':', ..] if self.wants_colon => Some((Kind::Mark(b':'), 1)),
            _ if CURLY_QUOTES.contains(&first) => Some(self.curly_string(first, rest)),
            _ => None,
        }
    }

    fn here(&self, length: usize) -> At {
        At::new(self.position..self.position + length)
    }

    fn name(&mut self, rest: &str) -> (Kind, usize) {
        let length = rest.bytes().take_while(|&byte| is_name_byte(byte)).count();
        if length > MAX_NAME_BYTES {
            let message =
                format!("this name has {length} characters, more than the limit of {MAX_NAME_BYTES}");
            self.problems.error(self.here(length), message);
        }
        (word(&rest[..length]), length)
    }

    /// `None` if it has no end, or a backslash before a line break.
    fn string(&mut self, opening_bytes: usize) -> Option<(Kind, usize)> {
        if self.position < self.no_string_before {
            return None;
        }
        let bytes = &self.text.as_bytes()[self.position..];
        let mut length = opening_bytes;
        loop {
            match bytes[length..] {
                [b'"', ..] => break,
                [] | [b'\\'] | [b'\\', b'\n', ..] => {
                    self.no_string_before = self.position + length;
                    return None;
                }
                [b'\\', ..] => length += 2,
                _ => length += 1,
            }
        }
        if let Some(offset) = bytes[..length].iter().position(|&byte| char::from(byte) == MALFORMED) {
            let at = At::new(self.position + offset..self.position + offset + 1);
            self.problems.error(at, format!("this string has {MALFORMED_CAUSE}")).help(MALFORMED_HELP);
        }
        Some((Kind::Text, length + 1))
    }

    /// Reports a curly quote, and takes what it was meant to open as a string, so that nothing else is.
    fn curly_string(&mut self, quote: char, rest: &str) -> (Kind, usize) {
        let opening = quote.len_utf8();
        self.problems
            .error(self.here(opening), format!("curly quote {quote} in code"))
            .label("LSL's strings take straight quotes")
            .help("replace it with \"; word processors and web pages turn straight quotes into curly ones");
        let is_double = |character| CURLY_QUOTES[..4].contains(&character);
        let closes = |it| it == '"' || CURLY_QUOTES.contains(&it) && is_double(it) == is_double(quote);
        match rest.char_indices().skip(1).find(|&(_, character)| character == '\n' || closes(character)) {
            Some((offset, closing)) if closing != '\n' => (Kind::Text, offset + closing.len_utf8()),
            _ => (Kind::Text, opening),
        }
    }

    fn warn_of_stray(&mut self, at: At) {
        let run = &self.text[at.bytes()];
        if run.contains(MALFORMED) {
            self.problems.warning(at, format!("skipped {MALFORMED_CAUSE}")).help(MALFORMED_HELP);
            return;
        }
        let show =
            |it: char| if it.is_ascii_graphic() { it.to_string() } else { it.escape_debug().to_string() };
        let shown: String = run.chars().take(20).map(show).collect();
        let plural = if run.chars().nth(1).is_some() { "s" } else { "" };
        let warning = self.problems.warning(at, format!("stray character{plural} `{shown}` skipped"));
        if run.contains('"') {
            warning.help("this string has no closing quote, or has a backslash at the end of a line");
        } else if run.contains('\'') {
            warning.help("LSL's strings take double quotes");
        } else if run == "?" {
            warning.help("LSL has no `?:` operator; use `if` and `else`");
        }
    }
}

fn number(text: &str) -> (Kind, usize) {
    let bytes = text.as_bytes();
    let run = |from: usize, is_digit: fn(&u8) -> bool| {
        from + bytes[from..].iter().take_while(|it| is_digit(it)).count()
    };
    let integer =
        |digits, radix| Kind::Integer(u32::from_str_radix(digits, radix).map_or(-1, u32::cast_signed));
    if let [b'0', b'x' | b'X', digit, ..] = bytes
        && digit.is_ascii_hexdigit()
    {
        let end = run(2, u8::is_ascii_hexdigit);
        return (integer(&text[2..end], 16), end);
    }
    let whole = run(0, u8::is_ascii_digit);
    let has_point = bytes.get(whole) == Some(&b'.');
    let mut end = if has_point { run(whole + 1, u8::is_ascii_digit) } else { whole };
    if let [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] = bytes[end..] {
        end = run(end + 2, u8::is_ascii_digit);
    }
    if end == whole {
        return (integer(&text[..end], 10), end);
    }
    // The original rounds twice, through a double.
    let float = text[..end].parse::<f64>().expect("the digits of a float") as f32;
    (Kind::Float(float), end + usize::from(has_point && matches!(bytes.get(end), Some(b'f' | b'F'))))
}
