//! Steps through JSON text, and follows a path into it. `None` always means that the text is malformed.

use std::ops::Range;

use lunatik_value::{Element, Item, spend_fuel};

use super::{BYTE_FUEL, Container, ESCAPES};
use crate::text::{character_of, is_space};

pub struct Cursor<'a> {
    text: &'a str,
    at: usize,
}

/// What comes next in a container.
pub enum Next<'a> {
    /// A value, after this key as it is written. In an array that is empty.
    Member(&'a str),
    End,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, at: 0 }
    }

    /// Stands before the first member of a container.
    pub fn inside(container: &'a str) -> Self {
        Self { text: container, at: 1 }
    }

    pub fn is_at_end(&self) -> bool {
        self.at == self.text.len()
    }

    #[inline(always)]
    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    /// The next byte that is not white space.
    #[inline(always)]
    fn peek(&mut self) -> Option<u8> {
        loop {
            let byte = *self.text.as_bytes().get(self.at)?;
            if byte > b' ' || !is_space(byte) {
                return Some(byte);
            }
            self.at += 1;
        }
    }

    #[inline(always)]
    fn eat(&mut self, byte: u8) -> bool {
        let is_next = self.peek() == Some(byte);
        self.at += usize::from(is_next);
        is_next
    }

    #[inline(always)]
    fn skip_string(&mut self) -> Option<()> {
        let (bytes, mut at) = (self.text.as_bytes(), self.at + 1);
        loop {
            at = find_either(bytes, at, b'"', b'\\')?;
            if bytes[at] == b'"' {
                self.at = at + 1;
                return Some(());
            }
            at += 2;
        }
    }

    /// Passes the string whose quote is next.
    #[inline(always)]
    pub fn string(&mut self) -> Option<&'a str> {
        let start = self.at;
        self.skip_string()?;
        Some(&self.text[start..self.at])
    }

    /// Passes any value, and gives it as it is written.
    #[inline(always)]
    pub fn value(&mut self) -> Option<&'a str> {
        let (first, start) = (self.peek()?, self.at);
        match first {
            b'"' => self.skip_string()?,
            b'[' | b'{' => self.skip_container()?,
            _ => {
                let length =
                    self.rest().iter().take_while(|byte| !matches!(byte, b',' | b']' | b'}')).count();
                let last = self.rest()[..length].iter().rposition(|&byte| !is_space(byte));
                self.at += last.map_or(0, |last| last + 1);
            }
        }
        self.text.get(start..self.at)
    }

    #[inline(always)]
    fn skip_container(&mut self) -> Option<()> {
        let mut depth = 0usize;
        loop {
            self.at +=
                self.rest().iter().position(|byte| matches!(byte, b'"' | b'[' | b']' | b'{' | b'}'))?;
            match self.rest()[0] {
                b'"' => {
                    self.skip_string()?;
                    continue;
                }
                b'[' | b'{' => depth += 1,
                _ => depth -= 1,
            }
            self.at += 1;
            if depth == 0 {
                return Some(());
            }
        }
    }

    /// Moves to the value of the next member of a container, or past its end.
    #[inline(always)]
    pub fn next(&mut self, container: Container, is_first: bool) -> Option<Next<'a>> {
        if self.eat(container.closer()) {
            Some(Next::End)
        } else if !is_first && !self.eat(b',') {
            None
        } else if container == Container::Array {
            Some(Next::Member(""))
        } else {
            let key = if self.peek()? == b'"' { self.string()? } else { return None };
            self.eat(b':').then_some(Next::Member(key))
        }
    }
}

/// The offset of the first of either byte from `at` on. It looks at eight at a time.
#[inline(always)]
pub fn find_either(bytes: &[u8], mut at: usize, one: u8, other: u8) -> Option<usize> {
    let each = |byte: u8| u64::from_ne_bytes([byte; 8]);
    while let Some(&word) = bytes.get(at..)?.first_chunk() {
        // The lowest of these bits is that of the first byte that is zero.
        let zeros = |word: u64| word.wrapping_sub(each(1)) & !word;
        let word = u64::from_le_bytes(word);
        match (zeros(word ^ each(one)) | zeros(word ^ each(other))) & each(0x80) {
            0 => at += 8,
            found => return Some(at + found.trailing_zeros() as usize / 8),
        }
    }
    bytes[at..].iter().position(|&byte| byte == one || byte == other).map(|found| at + found)
}

/// The characters of a string that is written with its quotes.
pub fn unescaped(string: &str) -> impl Iterator<Item = char> {
    fn code_unit(rest: &mut std::str::Chars) -> Option<u32> {
        let (digits, after) = rest.as_str().split_at_checked(4)?;
        let unit = digits.chars().try_fold(0, |unit, digit| Some(unit << 4 | digit.to_digit(16)?))?;
        *rest = after.chars();
        Some(unit)
    }
    fn code_point(rest: &mut std::str::Chars) -> Option<char> {
        let mut code = code_unit(rest)?;
        if let (0xd800..0xdc00, Some(mut after)) = (code, rest.as_str().strip_prefix("\\u").map(str::chars))
            && let Some(low @ 0xdc00..0xe000) = code_unit(&mut after)
        {
            (code, *rest) = (0x10000 + ((code & 0x3ff) << 10 | low & 0x3ff), after);
        }
        Some(character_of(code))
    }
    let mut rest = string[1..string.len() - 1].chars();
    std::iter::from_fn(move || {
        Some(match rest.next()? {
            '\\' => match rest.next()? {
                'u' => code_point(&mut rest).unwrap_or('u'),
                other => {
                    ESCAPES.iter().find(|(letter, _)| *letter == other).map_or(other, |(_, meant)| *meant)
                }
            },
            plain => plain,
        })
    })
}

/// A step of a path.
#[derive(Clone, Copy)]
pub enum Step<'a> {
    Index(i32),
    Key(&'a str),
}

impl<'a> Step<'a> {
    pub fn of(item: &'a Item) -> Option<Self> {
        match item.get() {
            Element::Integer(index) => Some(Self::Index(index)),
            Element::String(key) | Element::Key(key) => Some(Self::Key(key)),
            _ => None,
        }
    }

    pub fn container(self) -> Container {
        if let Self::Index(_) = self { Container::Array } else { Container::Object }
    }

    /// Whether it names the member of that number and that written key.
    #[inline(always)]
    pub fn selects(self, index: usize, key: &str) -> bool {
        match self {
            Self::Index(wanted) => usize::try_from(wanted) == Ok(index),
            Self::Key(wanted) => spells(key, wanted),
        }
    }
}

/// Whether a string that is written with its quotes has that content.
#[inline(always)]
fn spells(string: &str, content: &str) -> bool {
    #[cold]
    fn with_escapes(string: &str, content: &str) -> bool {
        unescaped(string).eq(content.chars())
    }
    let written = &string.as_bytes()[1..string.len() - 1];
    let same = written.iter().zip(content.bytes()).take_while(|&(&a, b)| a == b && a != b'\\').count();
    match written.get(same) {
        Some(b'\\') => with_escapes(string, content),
        rest => rest.is_none() && same == content.len(),
    }
}

/// How many steps of the path lead to a value, and where the last such value is. `json` is trimmed.
///
/// Of duplicate keys the last counts, so each object on the way is read to its end. Going down as soon as a
/// key matches keeps that to one pass.
pub fn follow(json: &str, path: &[Item]) -> Option<(usize, Range<usize>)> {
    spend_fuel(32 + BYTE_FUEL * json.len());
    if path.is_empty() || Container::of(json).is_none() {
        return Some((0, 0..json.len()));
    }
    let mut cursor = Cursor::new(json);
    // For each container that the path has entered: its step, and how many members were met. Most paths enter one.
    let (mut inner, mut outer) = (None, Vec::<(Step, usize)>::new());
    let (mut depth, mut start, mut is_on_path) = (0, 0, true);
    loop {
        let mut entered = None;
        if is_on_path {
            cursor.peek()?;
            (depth, start) = (outer.len() + usize::from(inner.is_some()), cursor.at);
            entered = path.get(depth).and_then(Step::of).filter(|step| cursor.eat(step.container().opener()));
        }
        match entered {
            Some(step) => outer.extend(inner.replace((step, 0))),
            None => _ = cursor.value()?,
        }
        is_on_path = loop {
            let Some((step, met)) = &mut inner else {
                cursor.is_at_end().then_some(())?;
                let end =
                    if depth == 0 { json.len() } else { start + Cursor::new(&json[start..]).value()?.len() };
                return Some((depth, start..end));
            };
            match cursor.next(step.container(), *met == 0)? {
                Next::Member(key) => {
                    *met += 1;
                    break step.selects(*met - 1, key);
                }
                Next::End => inner = outer.pop(),
            }
        };
    }
}

/// Gives `visit` the number, key and value of each member of a container, as they are written. Says how many
/// there are.
pub fn for_each_member<'a, E>(
    text: &'a str,
    container: Container,
    mut visit: impl FnMut(usize, &'a str, &'a str) -> Result<(), E>,
) -> Result<Option<usize>, E> {
    spend_fuel(BYTE_FUEL * text.len());
    let mut cursor = Cursor::inside(text);
    let mut count = 0;
    loop {
        match cursor.next(container, count == 0) {
            Some(Next::Member(key)) => {
                let Some(value) = cursor.value() else { return Ok(None) };
                visit(count, key, value)?;
            }
            Some(Next::End) if cursor.is_at_end() => return Ok(Some(count)),
            _ => return Ok(None),
        }
        count += 1;
    }
}
