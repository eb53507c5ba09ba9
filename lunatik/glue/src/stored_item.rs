//! One key or value of glue's stored data, as it is written. lunatik-snapshot(5) gives the bytes.

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(crate) enum Item<'a> {
    /// In a key's place: the table has no more pairs.
    End,
    Boolean(bool),
    Integer(i64),
    Float(f64),
    Seen(u32),
    Text(#[serde(with = "serde_bytes")] &'a [u8]),
    /// Its pairs come after those of all tables before it.
    Table,
    Key(&'a str),
    Vector([f32; 3]),
    Rotation([f32; 4]),
    Script {
        name: &'a str,
        is_loaded: bool,
    },
    /// The script that waits on it, if that still does.
    Token(Option<&'a str>),
    /// A handle of the world's.
    Thing {
        key: &'a str,
        is_avatar: bool,
    },
}
