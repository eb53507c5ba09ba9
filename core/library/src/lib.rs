//! LSL's casts, operators and pure builtins, as safe functions on the engine's values.
//!
//! A function takes by value what it may change in place, and borrows the rest. Whatever allocates can
//! fail on the script's memory limit, and whatever takes time pays fuel by size. Nothing here knows of a
//! script, a clock or a tier.

#![forbid(unsafe_code)]

pub mod cast;
pub mod checked;
mod decimal;
pub mod encoding;
pub mod find;
pub mod geometry;
pub mod hash;
pub mod json;
pub mod list;
mod long_texts;
pub mod math;
pub mod pattern;
pub mod pieces;
pub mod plain;
mod powers;
pub mod range;
mod scan;
#[cfg(feature = "rsa")]
mod signature;
pub mod sort;
pub mod spatial;
pub mod split;
pub mod text;
pub mod trigonometry;
