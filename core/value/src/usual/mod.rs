//! The usual cases of the commonest work on texts and lists, on bare handles.
//!
//! Each is short code that makes no call on its way to a result. It gives `None`, having changed nothing, unless it can
//! do just what the general function would: the same result, in a block of the same size, for the same memory and fuel.
//!
//! # Safety
//! Every function here takes the meter that is installed, and live handles. It takes over those that the general
//! function does.

#![allow(clippy::missing_safety_doc, reason = "it is the same for all")]

mod lists;
mod split;
mod texts;

pub use lists::*;
pub use split::*;
pub use texts::*;
