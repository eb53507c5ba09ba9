//! What will happen later, kept as data so that it still happens after a restore or a move.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::entry_bytes;
use crate::key::Key;
use crate::text::{Text, Values};

/// A script, in a form that can be stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ScriptAddress {
    pub prim: Key,
    /// Its name in that prim.
    pub name: Text,
}

/// Something that is put off. Each key is a prim's, unless it is said to be an avatar's; it may be gone by then.
#[derive(Clone, Serialize, Deserialize)]
pub enum Action {
    /// An event, by its bit, for all the scripts of a prim.
    PostToPrim {
        prim: Key,
        event: u8,
        arguments: Values,
    },
    PostToScript {
        script: ScriptAddress,
        event: u8,
        arguments: Values,
    },
    /// `dataserver`, for one of the prim's [waiting requests](super::PrimExtras::waiting_requests).
    Answer {
        prim: Key,
        request: Key,
        answer: Text,
    },
    /// `changed`, with the prim's [changes](super::PrimExtras::changes).
    AnnounceChanges {
        prim: Key,
    },
    AnswerPermissions {
        script: ScriptAddress,
        is_granted: bool,
    },
    /// A repeating sensor's.
    Sweep {
        script: ScriptAddress,
    },
    /// Goes on from the script of that index.
    CheckTargets {
        prim: Key,
        first: u32,
    },
    /// `moving_end`, unless the object has moved meanwhile.
    ComeToRest,
    /// Deletes a temporary object.
    Expire,
    /// Ends the moment that an object has for its last `attach`.
    Detach,
    /// Lands one of the region's [blows](super::Region::blows).
    LandBlow {
        number: i32,
    },
    /// Repeats the keys and the click that an avatar holds down.
    RepeatInput {
        avatar: Key,
    },
}

impl Action {
    /// The prim that it is for, unless it is for a whole object or for none.
    fn prim_mut(&mut self) -> Option<&mut Key> {
        match self {
            Self::PostToPrim { prim, .. }
            | Self::Answer { prim, .. }
            | Self::AnnounceChanges { prim }
            | Self::CheckTargets { prim, .. } => Some(prim),
            Self::PostToScript { script, .. }
            | Self::AnswerPermissions { script, .. }
            | Self::Sweep { script } => Some(&mut script.prim),
            Self::ComeToRest
            | Self::Expire
            | Self::Detach
            | Self::LandBlow { .. }
            | Self::RepeatInput { .. } => None,
        }
    }

    fn heap_bytes(&self) -> usize {
        match self {
            Self::PostToPrim { arguments, .. } | Self::PostToScript { arguments, .. } => {
                arguments.heap_bytes()
            }
            Self::Answer { answer, .. } => answer.heap_bytes(),
            _ => 0,
        }
    }
}

/// Names an entry of an agenda, so that it can be cancelled. Those that are due together run in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Appointment(pub(crate) u64);

/// The entries of one object, or of the region. Each is due at a time of the world's clock.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Agenda(pub(crate) BTreeMap<Appointment, (Duration, Action)>);

impl Agenda {
    /// With its place in the world's index.
    pub(crate) fn bytes_of(action: &Action) -> usize {
        entry_bytes::<Appointment, (Duration, Action)>()
            + entry_bytes::<Duration, [u64; 2]>()
            + action.heap_bytes()
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        self.0.values().map(|(_, action)| Self::bytes_of(action)).sum()
    }

    /// Takes out the entries that `is_taken` picks by their prims.
    pub fn take_for(&mut self, is_taken: impl Fn(Option<Key>) -> bool) -> Self {
        Self(self.0.extract_if(.., |_, (_, action)| is_taken(action.prim_mut().copied())).collect())
    }

    pub fn rename_prims(&mut self, rename: impl Fn(Key) -> Key) {
        self.0.values_mut().filter_map(|(_, action)| action.prim_mut()).for_each(|key| *key = rename(*key));
    }

    /// Takes over the entries of an object that is linked in.
    pub fn merge(&mut self, mut other: Self) {
        self.0.append(&mut other.0);
    }

    /// The highest number that it has used.
    pub fn last_serial(&self) -> u64 {
        self.0.last_key_value().map_or(0, |(appointment, _)| appointment.0)
    }

    /// Moves its entries from the clock that shows `from` to the one that shows `to`.
    pub fn rebase(&mut self, from: Duration, to: Duration) {
        self.0.values_mut().for_each(|(due, _)| *due = due.saturating_sub(from).saturating_add(to));
    }
}
