//! The numbers, times and texts of which a record is made.

use std::time::Duration;

use super::{RestoreError, Result};

pub(super) trait Put {
    fn number(&mut self, number: impl Into<u64>);
    fn integer(&mut self, integer: i32);
    fn floats(&mut self, floats: &[f32]);
    fn duration(&mut self, duration: Duration);
    fn text(&mut self, text: &str);
}

impl Put for Vec<u8> {
    #[inline]
    fn number(&mut self, number: impl Into<u64>) {
        let mut rest = number.into();
        while rest >= 0x80 {
            self.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        self.push(rest as u8);
    }

    #[inline]
    fn integer(&mut self, integer: i32) {
        self.number((integer << 1 ^ integer >> 31) as u32);
    }

    #[inline]
    fn floats(&mut self, floats: &[f32]) {
        floats.iter().for_each(|float| self.extend_from_slice(&float.to_le_bytes()));
    }

    fn duration(&mut self, duration: Duration) {
        self.number(u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX));
    }

    #[inline]
    fn text(&mut self, text: &str) {
        self.number(text.len() as u64);
        self.extend_from_slice(text.as_bytes());
    }
}

pub(super) struct Input<'a> {
    rest: &'a [u8],
    length: usize,
}

impl<'a> Input<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, length: bytes.len() }
    }

    #[cold]
    pub fn damaged(&self, why: &'static str) -> Box<RestoreError> {
        Box::new(RestoreError::Damaged { offset: self.length - self.rest.len(), why })
    }

    #[inline]
    pub fn ensure(&self, holds: bool, why: &'static str) -> Result {
        if holds { Ok(()) } else { Err(self.damaged(why)) }
    }

    pub fn end(&self) -> Result {
        self.ensure(self.rest.is_empty(), "there are bytes after its end")
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (first, rest) = self.rest.split_first_chunk().ok_or_else(|| self.damaged("it ends too soon"))?;
        self.rest = rest;
        Ok(*first)
    }

    #[inline]
    pub fn byte(&mut self) -> Result<u8> {
        self.array().map(|[byte]| byte)
    }

    /// Takes the next byte if it is that one.
    #[inline]
    pub fn skip(&mut self, byte: u8) -> bool {
        self.rest.strip_prefix(&[byte]).inspect(|rest| self.rest = rest).is_some()
    }

    #[inline]
    pub fn number<T: TryFrom<u64>>(&mut self) -> Result<T> {
        let first = self.byte()?;
        let number = if first < 0x80 { first.into() } else { self.long_number(first)? };
        T::try_from(number).map_err(|_| self.damaged("a number is too large"))
    }

    fn long_number(&mut self, first: u8) -> Result<u64> {
        let mut number = u64::from(first & 0x7f);
        for shift in (7..63).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        let last = self.byte()?;
        self.ensure(last <= 1, "a number is too large")?;
        Ok(number | u64::from(last) << 63)
    }

    /// How many things follow, each of at least one byte.
    #[inline]
    pub fn count(&mut self) -> Result<usize> {
        let count = self.number()?;
        self.ensure(count <= self.rest.len(), "it ends too soon").map(|()| count)
    }

    #[inline]
    pub fn integer(&mut self) -> Result<i32> {
        self.number().map(|folded: u32| (folded >> 1) as i32 ^ -((folded & 1) as i32))
    }

    #[inline]
    pub fn floats<const N: usize>(&mut self) -> Result<[f32; N]> {
        let mut floats = [0.0; N];
        for float in &mut floats {
            *float = f32::from_le_bytes(self.array()?);
        }
        Ok(floats)
    }

    pub fn duration(&mut self) -> Result<Duration> {
        self.number().map(Duration::from_nanos)
    }

    #[inline]
    pub fn text(&mut self) -> Result<&'a str> {
        let length = self.count()?;
        let (text, rest) = self.rest.split_at(length);
        let text = str::from_utf8(text).map_err(|_| self.damaged("a text is not UTF-8"))?;
        self.rest = rest;
        Ok(text)
    }
}
