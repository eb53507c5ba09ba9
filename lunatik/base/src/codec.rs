//! The encoding that snapshots, stored records and messages between nodes share.

use bincode::error::DecodeError;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// Appends a value.
#[inline]
pub fn put(out: &mut Vec<u8>, value: &impl Serialize) {
    bincode::serde::encode_into_std_write(value, out, bincode::config::standard())
        .expect("plain data can be written to memory");
}

pub fn encoded(value: &impl Serialize) -> Vec<u8> {
    let mut out = Vec::new();
    put(&mut out, value);
    out
}

/// The same in one allocation, which has room for a checksum. It is for many values in a row.
pub fn encoded_in(scratch: &mut Vec<u8>, value: &impl Serialize) -> Vec<u8> {
    scratch.clear();
    put(scratch, value);
    let mut out = Vec::with_capacity(scratch.len() + size_of::<u32>());
    out.extend_from_slice(scratch);
    out
}

/// Reads a value from the front of `input`. Text and bytes must be borrowed, so that a false length allocates nothing.
#[inline]
pub fn take<'a, T: Deserialize<'a>>(input: &mut &'a [u8]) -> Result<T> {
    let (value, used) = bincode::serde::borrow_decode_from_slice(input, bincode::config::standard())
        .map_err(|error| match error {
            DecodeError::UnexpectedEnd { .. } => malformed("it ends too soon"),
            other => malformed(other),
        })?;
    *input = &input[used..];
    Ok(value)
}

/// Reads a value that is all of `input`.
pub fn decoded<'a, T: Deserialize<'a>>(mut input: &'a [u8]) -> Result<T> {
    take(&mut input).and_then(|value| expect_end(input).map(|()| value))
}

pub fn expect_end(input: &[u8]) -> Result<()> {
    match input.len() {
        0 => Ok(()),
        left => Err(malformed(format_args!("{left} bytes are left over"))),
    }
}

#[cold]
pub fn malformed(reason: impl std::fmt::Display) -> Error {
    Error::Snapshot(format!("the snapshot is malformed: {reason}"))
}
