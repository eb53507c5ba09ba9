//! Native code outside the process: kept between runs, and named for `perf`.

#![allow(missing_docs, reason = "the facade documents what programs use; the rest is for its sibling crates")]

mod build_id;
mod code_cache;
mod folder;
pub mod perf_map;

pub use crate::code_cache::{Cache, default_cache_folder};
