//! liblunatik: the C interface.
//!
//! No panic and no Lua error leaves a function: each runs inside [`status::report`]. Null is refused
//! wherever a pointer is needed. The doc comments of exported items become the header's, in the order of the
//! modules here.

#![allow(non_camel_case_types, non_snake_case, reason = "the names are C's")]
#![allow(clippy::missing_safety_doc, reason = "one rule holds for all: a pointer is null or valid")]

// What crosses the boundary.
mod arguments;
mod growable;
mod handle;
mod retained;
mod status;
mod user_data;
mod value_ref;

// What states share.
mod engine;
mod linker;
mod module;

// Builtins.
mod builtin;
mod caller;
mod provider;
mod token;

// States.
mod lent;
mod run;
mod script_data;
mod state;
mod state_options;

// Scripts by handle.
mod event;
mod function;
mod instance;
mod instance_info;

// Scripts by name, and Lua.
mod lua;
mod scripts;
mod snapshots;
mod value;
