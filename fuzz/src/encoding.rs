//! The encoding that snapshots and the socket's frames share.

use serde::Serialize;
use serde::de::DeserializeOwned;

pub fn encoded(value: impl Serialize) -> Vec<u8> {
    bincode::serde::encode_to_vec(value, bincode::config::standard()).unwrap()
}

/// Reads a value from the front of `input`.
pub fn take<T: DeserializeOwned>(input: &mut &[u8]) -> Option<T> {
    let config = bincode::config::standard().with_limit::<{ 1 << 20 }>();
    let (value, used) = bincode::serde::decode_from_slice(input, config).ok()?;
    *input = &input[used..];
    Some(value)
}
