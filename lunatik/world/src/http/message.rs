//! Requests and responses as plain data, and what glue can put in the network's place.

use std::collections::BTreeMap;
use std::time::Duration;

use lunatik_base::Result;
use lunatik_state::Context;
use lunatik_world_model::{Key, Text, cut};

/// By name in lower case.
pub type Headers = BTreeMap<String, String>;

/// The bytes of a body that a script gets, unless it asks for more.
pub(crate) const BODY_BYTES: usize = 2048;
/// How long a script's request may take.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(60);

/// What a script has sent.
pub struct Request {
    /// What llHTTPRequest returned.
    pub key: Key,
    pub method: &'static str,
    pub url: String,
    pub headers: Headers,
    pub body: String,
    pub prim: Key,
    /// Its script's name in that prim.
    pub script: Text,
    pub time: Duration,
}

/// What comes to a script's URL.
pub(crate) struct Inbound {
    pub method: String,
    /// What follows the script's URL, and what follows the `?`.
    pub path: String,
    pub query: String,
    pub headers: Headers,
    pub body: String,
    pub address: String,
}

pub struct Response {
    pub status: i32,
    pub content_type: Option<String>,
    pub body: String,
    /// Whether the server had more to send.
    pub is_truncated: bool,
}

/// Glue's stand-ins for servers and for clients. Each method may enter the state and the world.
pub trait Mocks: Sync {
    /// The number of the fake server that takes requests for that URL.
    fn find(&self, cx: Context, url: &str) -> Result<Option<usize>>;
    /// What that fake answers, if it ever does.
    fn ask(&self, cx: Context, fake: usize, request: &Request) -> Option<Response>;
    /// Takes the response to the [call](crate::rules::http::visits::call) of that number.
    fn take_response(&self, cx: Context, call: u64, response: &Response);
}

impl Request {
    /// Those of its texts that can be long.
    pub(crate) fn bytes(&self) -> usize {
        self.url.len() + self.body.len()
    }
}

/// As much of a text as a script gets: up to a NUL, and whole characters.
pub(crate) fn fit(text: &str, bytes: usize) -> &str {
    cut(text, bytes).split('\0').next().unwrap_or_default()
}
