//! The `lunatik` command as a user runs it: real processes, files and sockets.

mod architecture;
mod builtins;
mod cache;
#[cfg(feature = "cluster")]
mod cluster;
mod console;
mod crashes;
mod crowds;
mod daemon;
mod damage;
mod dap;
mod debug;
mod example;
mod glue;
mod hostile;
mod http;
mod interrupted_moves;
mod kills;
mod limits;
mod monitoring;
mod moves;
mod native_code;
mod profile;
mod python;
mod registration;
mod requests;
mod restarts;
mod run;
mod shell;
mod snapshots;
mod source;
mod ssh;
mod states;
mod support;
mod terminal;
mod testing;
