//! One region with its objects and avatars, as plain typed data.
//!
//! `data/` has what is stored. A [`World`] holds that, finds things by key, place and time, and notes every change in
//! a journal. The journal says what a checkpoint must write, and undoes a load that has failed.
//!
//! A script is only a number here. Nothing knows LSL's rules, a clock, Lua or a disk.

#![deny(unsafe_code)]
#![allow(missing_docs, reason = "most fields are named as Second Life names them")]

mod data;
mod ids;
mod key;
mod math;
mod slab;
mod sparse;
mod text;
mod world;

pub use crate::data::*;
pub use crate::ids::{AvatarId, ObjectId, PrimId, ScriptRef, Thing};
pub use crate::key::Key;
pub use crate::math::{Pose, Rotation, Vector};
pub use crate::sparse::Sparse;
pub use crate::text::{Text, Values, cut};
pub use crate::world::{Card, Change, Counters, World};
