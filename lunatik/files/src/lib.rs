//! Sources as users give them: files, what they include, and objects' folders.
//!
//! Every file that a load needs is read here. Nothing here knows a state.

#![allow(missing_docs, reason = "the facade documents what programs use; the rest is for its sibling crates")]

mod compile;
pub mod disk;
mod includes;
pub mod object;
pub mod read;
mod source;

#[cfg(feature = "objects")]
mod folder;

pub use crate::source::{Source, SourceKind};
