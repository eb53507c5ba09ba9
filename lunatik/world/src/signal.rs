//! What the world tells glue of, as plain data.

use std::sync::Arc;
use std::time::Duration;

use lunatik_lso::Event;
use lunatik_state::Context;
use lunatik_world_model::{Dialog, Item, Key, RecordedCall, ScriptRef, Text};

use crate::http::Request;

/// Is given each signal that it wants, between a script's builtins. It may enter the state and the world.
pub type Listener = fn(Context, &Signal);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    Animation,
    Call,
    Chat,
    Dialog,
    Dropped,
    Gift,
    Http,
    Payment,
    Request,
}

impl Topic {
    /// With the names that glue knows them by.
    pub const ALL: &[(Self, &str)] = &[
        (Self::Animation, "world.animation"),
        (Self::Call, "world.call"),
        (Self::Chat, "world.chat"),
        (Self::Dialog, "world.dialog"),
        (Self::Dropped, "world.dropped"),
        (Self::Gift, "world.gift"),
        (Self::Http, "world.http"),
        (Self::Payment, "world.payment"),
        (Self::Request, "world.request"),
    ];
}

pub enum Signal {
    Animation {
        avatar: Key,
        name: Text,
        is_started: bool,
    },
    Call(RecordedCall),
    Chat(Line),
    Dialog {
        avatar: Key,
        dialog: Dialog,
    },
    /// An event has found a script's queue full.
    Dropped {
        script: ScriptRef,
        event: Event,
    },
    Gift {
        receiver: Key,
        item: Item,
    },
    /// A script has sent a request.
    Http(Arc<Request>),
    Payment {
        payer: Key,
        payee: Key,
        amount: i32,
    },
    /// A script waits for an avatar to grant permissions.
    Request {
        avatar: Key,
        script: ScriptRef,
        mask: i32,
    },
}

/// Something that a script or an avatar has said.
pub struct Line {
    pub voice: Voice,
    pub channel: i32,
    /// The speaker's name and key.
    pub name: Text,
    pub key: Key,
    pub text: Text,
    /// Whom it is for, if not for all.
    pub to: Option<Key>,
    /// There is none if an avatar spoke.
    pub script: Option<ScriptRef>,
    pub time: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Voice {
    Whisper,
    Say,
    Shout,
    Region,
    To,
    Owner,
    InstantMessage,
    Error,
}

impl Voice {
    /// As glue knows it.
    pub fn name(self) -> &'static str {
        ["whisper", "say", "shout", "region", "to", "owner", "im", "error"][self as usize]
    }

    /// How far listens hear it.
    pub fn metres(self) -> f32 {
        match self {
            Self::Whisper => 10.0,
            Self::Say | Self::Error => 20.0,
            Self::Shout => 100.0,
            Self::Region => f32::INFINITY,
            Self::To | Self::Owner | Self::InstantMessage => 0.0,
        }
    }
}
