//! Outbound requests. Each has a connection of its own, so none outlasts the guard's verdict on it.

use std::error::Error;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use std::{io, iter};

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::body::Bytes;
use hyper::client::conn::http1;
use hyper::header::{ACCEPT, AUTHORIZATION, CONTENT_LENGTH, HOST, USER_AGENT};
use hyper::{Method, Uri};
use percent_encoding::percent_decode_str;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout, timeout_at};

use super::message::{Fields, HEADER_BYTES, Headers, Outgoing, read_body};
use super::quota::Quota;
use super::socket::Socket;
use super::{guard, redirect, runtime, tls};
use crate::AllowedHost;

const MAX_REDIRECTS: u32 = 5;
const URL_BYTES: usize = 16 << 10;
const BODY_BYTES: usize = 4 << 20;
const MAX_TIMEOUT: Duration = Duration::from_secs(600);

/// Requests under way in the process, and for each caller. One more fails at once.
static REQUESTS: Quota = Quota::new(2048, 1000);
/// Connections in the process, and from one caller to one server. Other requests wait their turn, so a slow
/// server delays only its own.
static CONNECTIONS: Quota = Quota::new(384, 32);

/// An outbound request.
pub struct Fetch {
    uri: Uri,
    method: Method,
    /// The headers to send.
    pub headers: Headers,
    body: Bytes,
    timeout: Duration,
    max_bytes: usize,
    /// If false, any certificate is accepted.
    pub verifies_certificate: bool,
}

/// The response to a [`Fetch`].
pub struct Fetched {
    /// Where the last redirect led.
    pub url: String,
    /// Such as 200.
    pub status: u16,
    /// Its headers.
    pub headers: Fields,
    /// Its body, up to the request's limit.
    pub body: Vec<u8>,
    /// Whether the body was longer than that.
    pub is_truncated: bool,
}

/// Why a [`Fetch`] got no response.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The guard does not let it reach its server.
    #[error("{0}")]
    Refused(String),
    /// Its time ran out.
    #[error("no full answer came in time")]
    Timeout,
    /// It was not started.
    #[error("too many requests are under way")]
    Busy,
    /// The lookup, the connection or the server failed.
    #[error("{0}")]
    Failed(String),
}

/// Includes the causes, since hyper's own message names only the step that failed.
fn failed(error: impl Error) -> Failure {
    let causes = iter::successors(Some(&error as &dyn Error), |&it| it.source());
    Failure::Failed(causes.map(ToString::to_string).collect::<Vec<_>>().join(": "))
}

impl Fetch {
    /// Checks the method, the URL and the body. By default it waits 60 s, and reads 1 MiB.
    pub fn new(method: &[u8], url: &[u8], body: &[u8]) -> Result<Self, String> {
        if url.len() > URL_BYTES || body.len() > BODY_BYTES {
            let (url, body) = (URL_BYTES >> 10, BODY_BYTES >> 20);
            return Err(format!("a URL is at most {url} KiB, and a body {body} MiB"));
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
        let body = Bytes::copy_from_slice(body);
        Ok(Self { uri, method, headers, body, timeout, max_bytes, verifies_certificate: true })
    }

    /// Sets the time for everything, from waiting for a connection to the body's last byte.
    pub fn set_timeout(&mut self, seconds: f64) -> Result<(), String> {
        let timeout = Duration::try_from_secs_f64(seconds).ok().filter(|&it| it <= MAX_TIMEOUT);
        self.timeout =
            timeout.ok_or(format!("the timeout is from 0 to {} seconds", MAX_TIMEOUT.as_secs()))?;
        Ok(())
    }

    /// Sets how much of the response's body is read.
    pub fn set_max_bytes(&mut self, bytes: i64) -> Result<(), String> {
        let bytes = usize::try_from(bytes).ok().filter(|&bytes| bytes <= BODY_BYTES);
        self.max_bytes = bytes.ok_or(format!("max_bytes is from 0 to {BODY_BYTES}"))?;
        Ok(())
    }

    /// Returns at once. `done` is called once, unless this fails to start the network's thread.
    pub fn start(
        self,
        caller: &str,
        allowed: &[AllowedHost],
        done: impl FnOnce(Result<Fetched, Failure>) + Send + 'static,
    ) -> io::Result<()> {
        let Some(permit) = REQUESTS.try_acquire(caller) else {
            done(Err(Failure::Busy));
            return Ok(());
        };
        let (runtime, deadline) = (runtime::handle()?, Instant::now() + self.timeout);
        let request = self.run(caller.into(), allowed.into(), deadline);
        // A task of its own makes a panic a failure. tokio panics if the system refuses a lookup's thread.
        let task = runtime.spawn(async move { timeout_at(deadline, request).await });
        runtime.spawn(async move {
            let outcome = task.await.map_err(failed).and_then(|it| it.unwrap_or(Err(Failure::Timeout)));
            drop(permit);
            done(outcome);
        });
        Ok(())
    }

    async fn run(
        mut self,
        caller: String,
        allowed: Vec<AllowedHost>,
        deadline: Instant,
    ) -> Result<Fetched, Failure> {
        let (host, port) = self.destination()?;
        let permit = Arc::new(CONNECTIONS.acquire(&format!("{caller} {}:{port}", host.to_lowercase())).await);
        for _ in 0..=MAX_REDIRECTS {
            let (host, port) = self.destination()?;
            let addresses = guard::resolve((host, port), &allowed, permit.clone()).await.map_err(failed)?;
            let refusal = || format!("{host} has no public address; it needs --allow-host {host}:{port}");
            let stream = connect(&addresses, deadline).await.ok_or_else(|| Failure::Refused(refusal()))??;
            let stream: Box<dyn Stream> = if self.uri.scheme_str() == Some("https") {
                let stream = tls::connect(stream, host.trim_matches(['[', ']']), self.verifies_certificate);
                Box::new(stream.await.map_err(failed)?)
            } else {
                Box::new(stream)
            };
            if let Some(fetched) = self.exchange(stream).await? {
                return Ok(fetched);
            }
        }
        Err(Failure::Failed(format!("more than {MAX_REDIRECTS} redirects")))
    }

    fn destination(&self) -> Result<(&str, u16), Failure> {
        guard::destination(&self.uri).map_err(|reason| Failure::Refused(reason.into()))
    }

    /// Sends the request and reads the response. Gives `None` if that has redirected the request.
    async fn exchange(&mut self, stream: Box<dyn Stream>) -> Result<Option<Fetched>, Failure> {
        let handshake = http1::Builder::new().max_header_size(HEADER_BYTES).handshake(Socket(stream));
        let (mut sender, connection) = handshake.await.map_err(failed)?;
        let response = sender.send_request(self.to_request().map_err(failed)?);
        let receive = async {
            let response = response.await.map_err(failed)?;
            if let Some(location) = redirect::location(&response).filter(|_| self.method == Method::GET) {
                redirect::follow(&mut self.uri, &mut self.headers.map, location).map_err(Failure::Failed)?;
                return Ok(None);
            }
            let (status, headers) = (response.status().as_u16(), Fields::new(response.headers()));
            let (body, is_truncated) =
                read_body(response.into_body(), self.max_bytes).await.map_err(failed)?;
            Ok(Some(Fetched { url: self.uri.to_string(), status, headers, body, is_truncated }))
        };
        // The connection's errors reach `receive`, which may still have bytes to read when it has ended.
        let drive = async {
            _ = connection.await;
            std::future::pending().await
        };
        runtime::race(drive, receive).await
    }

    fn to_request(&self) -> hyper::http::Result<hyper::Request<Outgoing>> {
        let query = self.uri.query().map(|query| format!("?{query}")).unwrap_or_default();
        let request = hyper::Request::builder().method(&self.method).uri(self.uri.path().to_owned() + &query);
        let mut request = request.body(Outgoing(self.body.clone()))?;
        let host = self.uri.authority().and_then(|it| it.as_str().rsplit('@').next()).unwrap_or_default();
        let headers = request.headers_mut();
        headers.insert(HOST, host.try_into()?);
        headers.insert(USER_AGENT, concat!("Lunatik/", env!("CARGO_PKG_VERSION")).try_into()?);
        headers.insert(ACCEPT, "*/*".try_into()?);
        if matches!(self.method, Method::POST | Method::PUT | Method::PATCH) {
            headers.insert(CONTENT_LENGTH, self.body.len().into());
        }
        if let Some(user) = redirect::user_of(&self.uri) {
            let colon = if user.contains(':') { "" } else { ":" };
            let credentials = Vec::from_iter(percent_decode_str(user).chain(colon.bytes()));
            headers
                .insert(AUTHORIZATION, format!("Basic {}", BASE64_STANDARD.encode(credentials)).try_into()?);
        }
        // The caller's headers replace those of the same name.
        headers.extend(self.headers.map.clone());
        Ok(request)
    }
}

/// TCP or TLS. As one type, they need only one copy of hyper's client.
trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

/// Tries the addresses in turn, each with its share of the time that is left. Gives `None` if there are none.
async fn connect(addresses: &[SocketAddr], deadline: Instant) -> Option<Result<TcpStream, Failure>> {
    let mut failure = None;
    for (tried, address) in addresses.iter().enumerate() {
        let share = (deadline - Instant::now()) / (addresses.len() - tried) as u32;
        match timeout(share, TcpStream::connect(address)).await {
            Ok(Ok(stream)) => return Some(stream.set_nodelay(true).map(|()| stream).map_err(failed)),
            Ok(Err(error)) => failure = Some(failed(error)),
            Err(_) => failure = Some(Failure::Timeout),
        }
    }
    failure.map(Err)
}
