//! Decides what the socket target may send: nothing that could reach a file, a socket or the network.
//!
//! A request goes only if it is known to be harmless, so one that the protocol gains is dropped until it is
//! listed here. The numbers and layouts are those of lunatik-socket(5).

use lunatik::{Allow, RestoreOptions, Source, SourceKind};
use serde::{Deserialize, Serialize};

use crate::encoding::take;

pub const GREETING: &[u8] = b"\0lunatik\0\0\0\x02";
/// Stands between requests in an input, in place of their lengths.
pub const NEXT_REQUEST: [u8; 3] = [0xfe, 0xfd, 0xfe];

pub const NEW: u8 = 0;
pub const LOAD: u8 = 2;
pub const EVAL: u8 = 6;
pub const PIECE: u8 = 16;
pub const RESTORE: u8 = 17;

/// Without these names Lua cannot get at `require`, which is its one way to a file. A name cannot be escaped.
const LUA_DOORS: [&[u8]; 4] = [b"require", b"_G", b"_ENV", b"load"];
const MOST_COPIES: u32 = 16;
const MOST_MEMORY_BYTES: u32 = 1 << 20;

#[derive(Default, Serialize, Deserialize)]
pub struct Load {
    pub state: String,
    /// The label, path and content of each, and whether it is from disk.
    pub files: Vec<(String, String, Vec<u8>, bool)>,
    pub name: Option<String>,
    pub copies: Option<u32>,
    pub memory: Option<u32>,
    pub is_lso: bool,
    pub include_folders: Vec<String>,
    pub defines: Vec<(String, String)>,
    pub allow: Allow,
    pub keep: bool,
}

fn is_shut_in(lua: &[u8]) -> bool {
    !LUA_DOORS.iter().any(|door| lua.windows(door.len()).any(|word| word == *door))
}

fn is_harmless_file(path: &str, bytes: &[u8]) -> bool {
    !path.contains('/')
        && match Source::new(path, bytes).kind() {
            SourceKind::Image => true,
            SourceKind::Glue => is_shut_in(bytes),
            SourceKind::Lsl => !bytes.contains(&b'#'),
            SourceKind::Object => false,
        }
}

fn is_harmless_load(load: Load) -> bool {
    load.allow == Allow::default()
        && load.include_folders.is_empty()
        && load.copies <= Some(MOST_COPIES)
        && load.memory <= Some(MOST_MEMORY_BYTES)
        && load.files.iter().all(|(_, path, bytes, _)| is_harmless_file(path, bytes))
        && load.defines.iter().all(|(name, text)| !name.contains('#') && !text.contains('#'))
}

/// Whether all that a client writes in the text mode may go.
pub fn is_harmless_text(text: &[u8]) -> bool {
    text.first() != Some(&0) && is_shut_in(text)
}

/// Judges the requests of one input in turn.
#[derive(Default)]
pub struct Sieve {
    /// The pieces of snapshots that have passed, as a name in their glue may lie across two.
    pieces: Vec<u8>,
}

impl Sieve {
    /// Whether a frame with that body may go.
    pub fn passes(&mut self, request: &[u8]) -> bool {
        let Some((&number, mut fields)) = request.split_first() else { return true };
        match number {
            NEW => take(&mut fields)
                .is_some_and(|(_, _, allow): (String, bool, Allow)| allow == Allow::default()),
            LOAD => take(&mut fields).is_some_and(is_harmless_load),
            EVAL => take(&mut fields).is_some_and(|(_, code, folder): (String, Vec<u8>, String)| {
                folder.is_empty() && is_shut_in(&code)
            }),
            PIECE => take(&mut fields).is_some_and(|piece| self.passes_piece(piece)),
            RESTORE => take(&mut fields).is_some_and(|(piece, options): (Vec<u8>, RestoreOptions)| {
                options.allow == Allow::default()
                    && options.memory <= Some(MOST_MEMORY_BYTES)
                    && self.passes_piece(piece)
            }),
            // These name only states, scripts and nodes. 14 registers a state, and 18 migrates one.
            1 | 3..=5 | 7..=13 | 15 | 19..=31 => true,
            _ => false,
        }
    }

    fn passes_piece(&mut self, piece: Vec<u8>) -> bool {
        let pieces = [&self.pieces[..], &piece].concat();
        is_shut_in(&pieces) && {
            self.pieces = pieces;
            true
        }
    }
}
