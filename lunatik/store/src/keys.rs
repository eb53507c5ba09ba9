//! The keys of the store. A state's records share a prefix, and need no others.

use lunatik_base::snapshot::Digest;

/// Its value starts with the version of the store.
pub const STORE: &[u8] = b"!";
pub const STATES: &[u8] = b"s";
pub const RECEIPTS: &[u8] = b"r";
pub const FORWARDS: &[u8] = b"f";
pub const SHARED_TABLE: &[u8] = b"t";

/// Which of a state's records a key names.
#[derive(Clone, Copy)]
pub enum Part<'a> {
    Head,
    Glue,
    Data,
    Image(&'a Digest),
    Script(&'a str),
    /// With the world's own key for it.
    World(&'a [u8]),
}

/// No name holds a slash.
pub(crate) fn of_state(state: &str) -> Vec<u8> {
    [STATES, state.as_bytes(), b"/"].concat()
}

pub fn state_of_prefix(prefix: &[u8]) -> Option<&str> {
    str::from_utf8(prefix.strip_prefix(STATES)?.strip_suffix(b"/")?).ok()
}

pub fn of_part(state: &str, part: Part) -> Vec<u8> {
    let (kind, rest): (&[u8], &[u8]) = match part {
        Part::Head => (b"/h", b""),
        Part::Glue => (b"/g", b""),
        Part::Data => (b"/d", b""),
        Part::Image(digest) => (b"/i", digest),
        Part::Script(name) => (b"/s", name.as_bytes()),
        Part::World(key) => (b"/w", key),
    };
    [STATES, state.as_bytes(), kind, rest].concat()
}

pub fn parse(key: &[u8]) -> Option<(&str, Part<'_>)> {
    let key = key.strip_prefix(STATES)?;
    let (state, rest) = key.split_at(key.iter().position(|&byte| byte == b'/')?);
    let part = match &rest[1..] {
        b"h" => Part::Head,
        b"g" => Part::Glue,
        b"d" => Part::Data,
        [b'i', digest @ ..] => Part::Image(digest.try_into().ok()?),
        [b's', name @ ..] => Part::Script(str::from_utf8(name).ok()?),
        [b'w', key @ ..] => Part::World(key),
        _ => return None,
    };
    Some((str::from_utf8(state).ok()?, part))
}

pub fn of_receipt(ticket: u128) -> Vec<u8> {
    [RECEIPTS, &ticket.to_be_bytes()].concat()
}

pub fn ticket_in(key: &[u8]) -> Option<u128> {
    Some(u128::from_be_bytes(key.strip_prefix(RECEIPTS)?.try_into().ok()?))
}

pub fn of_forward(name: &str) -> Vec<u8> {
    [FORWARDS, name.as_bytes()].concat()
}
