//! HTTP/1 in both directions: `Fetch` sends a request, and a `Listener` receives them.
//!
//! No call waits for the network. Results go to callbacks, which run on this crate's one thread and so must
//! not block. Nothing here knows a state or Lua: the caller checks that the network has been granted.

#[cfg(feature = "http")]
mod http;
mod settings;

#[cfg(feature = "http")]
pub use crate::http::*;
pub use crate::settings::{AllowedHost, NetworkSettings, PublicUrl};
