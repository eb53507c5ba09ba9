//! HTTP for glue, outbound and inbound.
//!
//! All waiting happens on threads of this module's own, whose number, time and memory are bounded. Nothing
//! here knows Lua or a state: the caller checks the grant, and gives a function for each result.

#![allow(missing_docs, reason = "the facade documents what programs use; the rest is for its sibling crates")]

mod client;
mod guard;
mod message;
mod quota;
mod redirect;
mod server;
mod timed;
mod wire;

use std::net::{Ipv4Addr, SocketAddr};

pub use self::client::{Failure, Fetch, Fetched};
pub use self::guard::AllowedHost;
pub use self::message::{Fields, Headers};
pub use self::server::PublicUrl;
pub use self::server::{Listener, Page, Site};
pub use self::wire::{Request, Response};

/// Where glue that has the network may reach, and be reached.
#[derive(Clone, Debug)]
pub struct NetworkSettings {
    /// Hosts that may be reached although their addresses are not public.
    pub allowed_hosts: Vec<AllowedHost>,
    /// Where requests are taken, from the first time that glue serves. Port 0 is any that is free.
    pub listen: SocketAddr,
    /// How clients reach that address, if not directly.
    pub public_url: Option<PublicUrl>,
}

impl Default for NetworkSettings {
    fn default() -> Self {
        Self { allowed_hosts: Vec::new(), listen: (Ipv4Addr::LOCALHOST, 0).into(), public_url: None }
    }
}

/// Room for TLS and the system's resolver. No script runs on these threads.
const STACK_BYTES: usize = 512 << 10;

fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    std::thread::Builder::new().name(name.into()).stack_size(STACK_BYTES).spawn(work).map(drop)
}
