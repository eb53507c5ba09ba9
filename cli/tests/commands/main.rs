//! The `lunatik` command as a user runs it: real processes, files and sockets.

mod cache;
mod crashes;
mod daemon;
mod damage;
mod example;
mod glue;
mod interrupted_moves;
mod moves;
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
