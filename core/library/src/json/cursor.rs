//! Steps through JSON text, and follows a path into it. `None` always means that the text is malformed.

use std::ops::Range;

use lunatik_value::{CHUNK, Element, Item, places_in_chunk, spend_fuel};

use super::{BYTE_FUEL, Container, ESCAPES};
use crate::text::{character_of, is_space};

pub struct Cursor<'a> {
    text: &'a str,
    at: usize,
}

/// What comes next in a container.
enum Next {
    /// A value, after this key.
    Member(Key),
    End,
}

struct Key {
    /// With its quotes. In an array that is empty.
    written: Range<usize>,
    has_escape: bool,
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

    /// Passes the string whose quote is next, and says whether it has an escape.
    #[inline(always)]
    fn skip_string(&mut self) -> Option<bool> {
        let (bytes, mut at, mut has_escape) = (self.text.as_bytes(), self.at + 1, false);
        loop {
            at = find_any(bytes, at, b"\"\\")?;
            if bytes.get(at) == Some(&b'"') {
                self.at = at + 1;
                return Some(has_escape);
            }
            std::hint::cold_path();
            (at, has_escape) = (at + 2, true);
        }
    }

    /// Passes the string whose quote is next.
    #[inline(always)]
    pub fn string(&mut self) -> Option<&'a str> {
        let start = self.at;
        self.skip_string()?;
        self.text.get(start..self.at)
    }

    /// Passes any value, and gives it as it is written.
    #[inline(always)]
    pub fn value(&mut self) -> Option<&'a str> {
        self.skip_value().and_then(|value| self.text.get(value))
    }

    #[inline(always)]
    fn skip_value(&mut self) -> Option<Range<usize>> {
        let (first, start, bytes) = (self.peek()?, self.at, self.text.as_bytes());
        match first {
            b'"' => _ = self.skip_string()?,
            b'[' | b'{' => self.skip_container()?,
            _ => {
                self.at = find_any(bytes, start, b",]}").unwrap_or(bytes.len());
                while self.at > start && is_space(bytes[self.at - 1]) {
                    self.at -= 1;
                }
            }
        }
        Some(start..self.at)
    }

    #[inline(always)]
    fn skip_container(&mut self) -> Option<()> {
        let (bytes, mut depth) = (self.text.as_bytes(), 1usize);
        self.at += 1;
        while depth > 0 {
            self.at = find_any(bytes, self.at, b"\"[]{}")?;
            match bytes[self.at] {
                b'"' => _ = self.skip_string()?,
                b'[' | b'{' => (depth, self.at) = (depth + 1, self.at + 1),
                _ => (depth, self.at) = (depth - 1, self.at + 1),
            }
        }
        Some(())
    }

    /// Moves to the value of the next member of a container, or past its end.
    #[inline(always)]
    fn next(&mut self, container: Container, is_first: bool) -> Option<Next> {
        let byte = self.peek()?;
        if byte == container.closer() {
            self.at += 1;
            return Some(Next::End);
        } else if !is_first {
            (byte == b',').then(|| self.at += 1)?;
        }
        if container == Container::Array {
            return Some(Next::Member(Key { written: self.at..self.at, has_escape: false }));
        }
        let start = (self.peek()? == b'"').then_some(self.at)?;
        let has_escape = self.skip_string()?;
        let key = Key { written: start..self.at, has_escape };
        self.eat(b':').then_some(Next::Member(key))
    }

    /// Moves to the value of the next member that the step names, and says whether there is one before the container's
    /// end. `met` counts the members.
    #[inline(always)]
    fn seek(&mut self, step: Step, met: &mut usize) -> Option<bool> {
        match step {
            Step::Index(_) => self.seek_in(Container::Array, met, |index, _| step.selects(index, "")),
            Step::Key(wanted) => {
                let text = self.text;
                self.seek_in(Container::Object, met, |_, Key { written, has_escape }| {
                    (has_escape || written.end - written.start == wanted.len() + 2)
                        && spells(&text[written], wanted)
                })
            }
        }
    }

    #[inline(always)]
    fn seek_in(
        &mut self,
        container: Container,
        met: &mut usize,
        is_wanted: impl Fn(usize, Key) -> bool,
    ) -> Option<bool> {
        while let Next::Member(key) = self.next(container, *met == 0)? {
            *met += 1;
            if is_wanted(*met - 1, key) {
                return Some(true);
            }
            self.skip_value()?;
        }
        Some(false)
    }
}

/// The offset of the first of those bytes from `at` on.
#[inline(always)]
pub fn find_any(bytes: &[u8], mut at: usize, wanted: &[u8]) -> Option<usize> {
    while let Some(&chunk) = bytes.get(at..at + CHUNK).and_then(<[u8]>::first_chunk) {
        match places_in_chunk([chunk], wanted) {
            [0] => at += CHUNK,
            [places] => return Some(at + places.trailing_zeros() as usize),
        }
    }
    let rest = bytes.get(at..)?;
    let Some(&last) = bytes.last_chunk() else {
        return rest.iter().position(|byte| wanted.iter().any(|it| it == byte)).map(|found| at + found);
    };
    let places = u32::from(places_in_chunk([last], wanted)[0]) >> (CHUNK - rest.len());
    (places != 0).then(|| at + places.trailing_zeros() as usize)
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
    // The last value on the path. One that was entered has no end yet.
    let (mut depth, mut start, mut end);
    loop {
        cursor.peek()?;
        (depth, start, end) = (outer.len() + usize::from(inner.is_some()), cursor.at, None);
        match path.get(depth).and_then(Step::of).filter(|step| cursor.eat(step.container().opener())) {
            Some(step) => inner.replace((step, 0)).into_iter().for_each(|left| outer.push(left)),
            None => end = Some(cursor.skip_value()?.end),
        }
        loop {
            let Some((step, mut met)) = inner else {
                cursor.is_at_end().then_some(())?;
                let end = end.or((depth == 0).then_some(json.len()));
                let end = end.or_else(|| Some(start + Cursor::new(&json[start..]).value()?.len()))?;
                return Some((depth, start..end));
            };
            if cursor.seek(step, &mut met)? {
                inner = Some((step, met));
                break;
            }
            inner = outer.pop();
        }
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
                visit(count, &text[key.written], value)?;
            }
            Some(Next::End) if cursor.is_at_end() => return Ok(Some(count)),
            _ => return Ok(None),
        }
        count += 1;
    }
}
