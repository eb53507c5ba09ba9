//! The runtime through its public interface, with real threads and sockets.

mod callbacks;
mod calls;
mod crossings;
mod fence;
mod glue;
mod hooks;
mod includes;
mod library;
mod loading;
mod network;
mod objects;
mod policies;
mod scheduling;
mod shares;
mod snapshots;
mod socket;
mod spares;
mod supervision;
mod support;
mod sweeps;
mod world_records;
