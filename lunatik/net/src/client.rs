//! Outbound requests, each on a thread of its own and through the guard.

use std::io::Read;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ureq::http::{self, Method, Uri};
use ureq::tls::TlsConfig;
use ureq::unversioned::transport::DefaultConnector;
use ureq::{Agent, Body, ResponseExt};

use super::guard::{self, AllowedHost, Guard, Refusal};
use super::message::{Fields, HEADER_BYTES, Headers};
use super::quota::Quota;
use super::redirect;

const MOST_REDIRECTS: u32 = 5;
const URL_BYTES: usize = 16 << 10;
const BODY_BYTES: usize = 4 << 20;
const LONGEST_TIMEOUT: Duration = Duration::from_secs(600);

/// Requests under way in the process, and for each caller. One more fails at once.
static THREADS: Quota = Quota::new(2048, 1000);
/// Of those, the ones that have a socket, and for each caller and server. The rest wait their turn, so a slow
/// server delays only its own requests.
static SOCKETS: Quota = Quota::new(384, 32);

pub struct Fetch {
    uri: Uri,
    method: Method,
    pub headers: Headers,
    body: Vec<u8>,
    timeout: Duration,
    max_bytes: usize,
    pub verifies_certificate: bool,
}

pub struct Fetched {
    /// Where the last redirect led.
    pub url: String,
    pub status: u16,
    pub headers: Fields,
    pub body: Vec<u8>,
    pub is_truncated: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    Refused(String),
    #[error("no full answer came in time")]
    Timeout,
    #[error("too many requests are under way")]
    Busy,
    #[error("{0}")]
    Failed(String),
}

impl From<ureq::Error> for Failure {
    fn from(error: ureq::Error) -> Self {
        match error {
            ureq::Error::Timeout(_) => Self::Timeout,
            ureq::Error::Other(error) if error.is::<Refusal>() => Self::Refused(error.to_string()),
            ureq::Error::TooManyRedirects => Self::Failed(format!("more than {MOST_REDIRECTS} redirects")),
            ureq::Error::Io(error) => Self::Failed(error.to_string()),
            other => Self::Failed(other.to_string()),
        }
    }
}

impl Fetch {
    pub fn new(method: &[u8], url: &[u8], body: &[u8]) -> Result<Self, String> {
        if url.len() > URL_BYTES || body.len() > BODY_BYTES {
            return Err(format!(
                "a URL is at most {} KiB, and a body {} MiB",
                URL_BYTES >> 10,
                BODY_BYTES >> 20
            ));
        }
        let uri = Uri::try_from(url).map_err(|error| format!("the URL is not valid: {error}"))?;
        guard::destination(&uri)?;
        let method = match Method::from_bytes(method) {
            Ok(it @ (Method::POST | Method::PUT | Method::PATCH | Method::DELETE)) => it,
            Ok(it @ (Method::GET | Method::HEAD | Method::OPTIONS)) if body.is_empty() => it,
            Ok(it @ (Method::GET | Method::HEAD | Method::OPTIONS)) => {
                return Err(format!("{it} takes no body"));
            }
            _ => return Err("the method must be GET, HEAD, POST, PUT, PATCH, DELETE or OPTIONS".into()),
        };
        let (timeout, max_bytes, headers) = (Duration::from_secs(60), 1 << 20, Headers::default());
        Ok(Self { uri, method, headers, body: body.into(), timeout, max_bytes, verifies_certificate: true })
    }

    /// Sets the time for everything, from waiting for a socket to the body's last byte.
    pub fn set_timeout(&mut self, seconds: f64) -> Result<(), String> {
        let timeout = Duration::try_from_secs_f64(seconds).ok().filter(|&it| it <= LONGEST_TIMEOUT);
        self.timeout =
            timeout.ok_or(format!("the timeout is from 0 to {} seconds", LONGEST_TIMEOUT.as_secs()))?;
        Ok(())
    }

    /// Sets how much of the response's body is read.
    pub fn set_max_bytes(&mut self, bytes: i64) -> Result<(), String> {
        let bytes = usize::try_from(bytes).ok().filter(|&bytes| bytes <= BODY_BYTES);
        self.max_bytes = bytes.ok_or(format!("max_bytes is from 0 to {BODY_BYTES}"))?;
        Ok(())
    }

    /// Returns at once. `done` is called once, unless no thread can be started.
    pub fn start(
        self,
        caller: &str,
        allowed: &[AllowedHost],
        done: impl FnOnce(Result<Fetched, Failure>) + Send + 'static,
    ) -> std::io::Result<()> {
        let Some(thread) = THREADS.take_now(caller) else {
            done(Err(Failure::Busy));
            return Ok(());
        };
        let (deadline, guard) = (Instant::now() + self.timeout, Guard(allowed.to_vec()));
        let (host, port) = guard::destination(&self.uri).unwrap_or_default();
        let lane = format!("{caller} {}:{port}", host.to_ascii_lowercase());
        super::spawn("lunatik-fetch", move || {
            let socket = SOCKETS.take_by(&lane, deadline).ok_or(Failure::Timeout);
            let outcome = socket.and_then(|_socket| Ok(self.run(guard, deadline)?));
            drop(thread);
            done(outcome);
        })
    }

    /// An agent serves one request, so that no connection outlasts the guard's verdict on it.
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is far quicker to build")]
    fn agent(&self, guard: Guard, deadline: Instant) -> Agent {
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
            .disable_verification(!self.verifies_certificate);
        let config = Agent::config_builder()
            // A proxy named by the environment would look up names itself, out of the guard's sight.
            .proxy(None)
            .tls_config(tls.build())
            .http_status_as_error(false)
            .max_redirects(0)
            .max_response_header_size(HEADER_BYTES)
            .max_idle_connections(0)
            .user_agent(concat!("Lunatik/", env!("CARGO_PKG_VERSION")))
            .timeout_global(Some(deadline.saturating_duration_since(Instant::now())));
        Agent::with_parts(config.build(), DefaultConnector::default(), guard)
    }

    fn send(&self, guard: &Guard, deadline: Instant) -> Result<http::Response<Body>, ureq::Error> {
        let agent = self.agent(Guard(guard.0.clone()), deadline);
        let has_body =
            !self.body.is_empty() || matches!(self.method, Method::POST | Method::PUT | Method::PATCH);
        let mut request = http::Request::builder().method(&self.method).uri(&self.uri).body(())?;
        *request.headers_mut() = self.headers.map.clone();
        if has_body { agent.run(request.map(|()| &self.body[..])) } else { agent.run(request) }
    }

    /// Only a GET follows redirects. A 3xx that names no place is an answer like any other.
    fn follow(&mut self, guard: &Guard, deadline: Instant) -> Result<http::Response<Body>, ureq::Error> {
        for _ in 0..=MOST_REDIRECTS {
            let response = self.send(guard, deadline)?;
            match redirect::location(&response).filter(|_| self.method == Method::GET) {
                Some(location) => redirect::follow(&mut self.uri, &mut self.headers.map, location)?,
                None => return Ok(response),
            }
        }
        Err(ureq::Error::TooManyRedirects)
    }

    fn run(mut self, guard: Guard, deadline: Instant) -> Result<Fetched, ureq::Error> {
        let mut response = self.follow(&guard, deadline)?;
        let mut body = Vec::new();
        response.body_mut().as_reader().take(self.max_bytes as u64 + 1).read_to_end(&mut body)?;
        let is_truncated = body.len() > self.max_bytes;
        body.truncate(self.max_bytes);
        let lines = response.headers().iter().map(|(name, value)| (name.as_str(), value.as_bytes()));
        let (url, status) = (response.get_uri().to_string(), response.status().as_u16());
        Ok(Fetched { url, status, headers: Fields::new(lines), body, is_truncated })
    }
}
