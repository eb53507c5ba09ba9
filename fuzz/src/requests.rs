//! Decides what the socket target may send: nothing that could reach a file, a socket or the network.
//!
//! A request goes only if it is known to be harmless, so one that the protocol gains is dropped until it is
//! listed here.

use lunatik::control::request::*;
use lunatik::{Allow, Source, SourceKind};

use crate::encoding::take;

pub const GREETING: &[u8] = b"\0lunatik\0\0\0\x02";
/// Stands between requests in an input, in place of their lengths.
pub const NEXT_REQUEST: [u8; 3] = [0xfe, 0xfd, 0xfe];

/// Without these names Lua cannot get at `require`, which is its one way to a file. A name cannot be escaped.
const LUA_DOORS: [&[u8]; 4] = [b"require", b"_G", b"_ENV", b"load"];
/// No request this short can reach the limit on decoded sizes that `take` has.
const SHORT_BYTES: usize = 4 << 10;
const MOST_COPIES: u32 = 16;
const MOST_MEMORY_BYTES: u32 = 1 << 20;

fn is_shut_in(lua: &[u8]) -> bool {
    !LUA_DOORS.iter().any(|door| lua.windows(door.len()).any(|word| word == *door))
}

fn is_harmless_file(source: &Source) -> bool {
    !source.path.as_os_str().as_encoded_bytes().contains(&b'/')
        && match source.kind() {
            SourceKind::Image => true,
            SourceKind::Glue => is_shut_in(&source.bytes),
            SourceKind::Lsl => !source.bytes.contains(&b'#'),
            SourceKind::Object => false,
        }
}

fn is_harmless_load(Load { sources, options, allow, .. }: Load) -> bool {
    allow == Allow::default()
        && options.language.include_folders.is_empty()
        && options.copies <= Some(MOST_COPIES)
        && options.memory <= Some(MOST_MEMORY_BYTES)
        && sources.iter().all(is_harmless_file)
        && options.language.defines.iter().all(|(name, text)| !name.contains('#') && !text.contains('#'))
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
    pub fn passes(&mut self, mut body: &[u8]) -> bool {
        use AnyRequest::{Cluster, Node, Peer, Registry, Session, State};
        use StateRequest as Within;
        // What is short and cannot be decoded here is malformed for the server too.
        let Some(request) = take(&mut body) else { return body.len() <= SHORT_BYTES };
        match request {
            State(Within::Load(load)) => is_harmless_load(load),
            State(Within::Eval(eval)) => eval.folder.is_empty() && is_shut_in(&eval.code),
            Registry(RegistryRequest::Create(create)) => create.allow == Allow::default(),
            Session(SessionRequest::AddPiece(it)) => self.passes_piece(&it.piece),
            Registry(RegistryRequest::Restore(Restore { snapshot, options }))
            | Peer(PeerRequest::Offer(Offer { snapshot, options, .. })) => {
                options.allow == Allow::default()
                    && options.memory <= Some(MOST_MEMORY_BYTES)
                    && self.passes_piece(&snapshot)
            }
            // These name only states, scripts and nodes.
            State(Within::Unload(_) | Within::Post(_) | Within::Call(_) | Within::ListScripts(_))
            | State(Within::Start(_) | Within::Resume(_) | Within::Stop(_) | Within::Reset(_))
            | State(
                Within::ReadLog(_) | Within::Save(_) | Within::RecordProfile(_) | Within::GetOverview(_),
            )
            | State(Within::Attach(_) | Within::DebugCommand(_))
            | Registry(
                RegistryRequest::Close(_) | RegistryRequest::ListStates(_) | RegistryRequest::GetStatus(_),
            )
            | Registry(RegistryRequest::ReadAllLogs(_) | RegistryRequest::GetFullOverview(_))
            | Peer(
                PeerRequest::IssueTicket(_) | PeerRequest::ResolveTicket(_) | PeerRequest::ForgetTicket(_),
            )
            | Session(SessionRequest::PreferNode(_))
            | Cluster(_)
            | Node(_) => true,
            _ => false,
        }
    }

    fn passes_piece(&mut self, piece: &[u8]) -> bool {
        let pieces = [&self.pieces[..], piece].concat();
        is_shut_in(&pieces) && {
            self.pieces = pieces;
            true
        }
    }
}
