//! Inbound requests: a host's one listener, and the sites on it, each under a path that cannot be guessed.
//!
//! A connection has a thread. While it is the client's turn it may be dropped to make room for a newer one,
//! so slow clients keep nobody out. While it is a site's turn it counts against that site.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use parking_lot::Mutex;
use ureq::http::{StatusCode, Uri};

use super::quota::Quota;
use super::wire::{Connection, Request, Response};
use super::{NetworkSettings, guard};

/// Connections that wait for their clients.
const MOST_WAITING: usize = 128;
const TIME_TO_ANSWER: Duration = Duration::from_secs(30);
/// The pause after a failure to accept, such as for want of a descriptor.
const RESPITE: Duration = Duration::from_millis(50);
const SITES: &str = "/cap/";

/// Requests that wait for an answer in the process, and at each site.
static UNANSWERED: Quota = Quota::new(256, 64);

/// The `http://` or `https://` URL under which clients reach the listener, such as through a proxy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublicUrl(String);

impl FromStr for PublicUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        guard::destination(&text.parse::<Uri>().map_err(|_| "a URL is wanted")?)?;
        if text.contains(['?', '#']) {
            return Err("the URL must have no query or fragment");
        }
        Ok(Self(text.trim_end_matches('/').into()))
    }
}

/// It binds when the first site opens, and listens until it is dropped.
#[derive(Default)]
pub struct Listener(Mutex<Option<Bound>>);

struct Bound {
    base: String,
    is_secure: bool,
    shared: Arc<Shared>,
    /// The accepting thread ends when this is closed.
    _alive: UnixStream,
}

#[derive(Default)]
struct Shared {
    /// The public URL's path, which a proxy may or may not take off.
    prefix: String,
    /// For a [`Page`]: its path, and what makes it.
    page: Option<(&'static str, Box<MakePage>)>,
    sites: Mutex<HashMap<String, Arc<Inbox>>>,
    waiting: Mutex<BTreeMap<u64, Arc<TcpStream>>>,
    last_serial: AtomicU64,
}

type MakePage = dyn Fn() -> Result<Response, StatusCode> + Send + Sync;

/// One page of the host's own, on a listener that has no sites. It is served until this is dropped.
pub struct Page {
    pub url: String,
    _bound: Bound,
}

impl Page {
    /// `make` runs on each connection's thread.
    pub fn serve(
        listen: SocketAddr,
        path: &'static str,
        make: impl Fn() -> Result<Response, StatusCode> + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let bound = bind(&NetworkSettings { listen, ..Default::default() }, Some((path, Box::new(make))))?;
        Ok(Self { url: format!("{}{path}", bound.base), _bound: bound })
    }
}

struct Inbox {
    announce: Box<dyn Fn(u64) + Send + Sync>,
    /// None once the site has closed.
    pending: Mutex<Option<HashMap<u64, Pending>>>,
}

struct Pending {
    request: Option<Request>,
    answer: SyncSender<Response>,
}

/// A URL that takes requests until this is dropped.
pub struct Site {
    pub url: String,
    /// Whether nobody on the way can read its requests: they come by TLS or from this machine.
    pub is_secure: bool,
    secret: String,
    inbox: Arc<Inbox>,
    shared: Arc<Shared>,
}

impl Listener {
    /// `announce` gets each request's serial, on the connection's thread.
    pub fn open(
        &self,
        settings: &NetworkSettings,
        announce: impl Fn(u64) + Send + Sync + 'static,
    ) -> io::Result<Site> {
        let bound = &mut *self.0.lock();
        let Bound { base, is_secure, shared, .. } = match bound {
            Some(bound) => bound,
            None => bound.insert(bind(settings, None)?),
        };
        let mut random = [0; 16];
        getrandom::fill(&mut random).map_err(|error| io::Error::other(error.to_string()))?;
        let hex = format!("{:032x}", u128::from_le_bytes(random));
        let secret = [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-");
        let inbox =
            Arc::new(Inbox { announce: Box::new(announce), pending: Mutex::new(Some(HashMap::new())) });
        shared.sites.lock().insert(secret.clone(), inbox.clone());
        Ok(Site {
            url: format!("{base}{SITES}{secret}"),
            is_secure: *is_secure,
            secret,
            inbox,
            shared: shared.clone(),
        })
    }
}

fn bind(settings: &NetworkSettings, page: Option<(&'static str, Box<MakePage>)>) -> io::Result<Bound> {
    let listener = TcpListener::bind(settings.listen)?;
    listener.set_nonblocking(true)?;
    let mut address = listener.local_addr()?;
    match address {
        _ if !address.ip().is_unspecified() => {}
        SocketAddr::V4(_) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        SocketAddr::V6(_) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
    }
    let (base, is_secure) = match &settings.public_url {
        Some(PublicUrl(url)) => (url.clone(), url.starts_with("https:")),
        None => (format!("http://{address}"), settings.listen.ip().is_loopback()),
    };
    let prefix = base.parse::<Uri>().map(|uri| uri.path().trim_end_matches('/').into()).unwrap_or_default();
    let (shared, (alive, watched)) =
        (Arc::new(Shared { prefix, page, ..Shared::default() }), UnixStream::pair()?);
    let bound = Bound { base, is_secure, shared: shared.clone(), _alive: alive };
    super::spawn("lunatik-listen", move || shared.accept(&listener, &watched)).map(|()| bound)
}

impl Shared {
    fn accept(self: Arc<Self>, listener: &TcpListener, watched: &UnixStream) {
        loop {
            let mut ready = [watched.as_fd(), listener.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
            if poll(&mut ready, PollTimeout::NONE).is_ok() && ready[0].any() != Some(false) {
                return;
            }
            match listener.accept().and_then(|(stream, _)| self.admit(stream)) {
                Err(error) if error.kind() != io::ErrorKind::WouldBlock => std::thread::sleep(RESPITE),
                _ => {}
            }
        }
    }

    fn admit(self: &Arc<Self>, stream: TcpStream) -> io::Result<()> {
        stream.set_nonblocking(false)?;
        let (shared, stream) = (self.clone(), Arc::new(stream));
        let turn = self.await_client(&stream);
        super::spawn("lunatik-serve", move || {
            if let Err(error) = shared.converse(&stream, turn) {
                log::debug!("an HTTP client has gone: {error}");
            }
        })
    }

    fn await_client(self: &Arc<Self>, stream: &Arc<TcpStream>) -> ClientsTurn {
        let (serial, mut waiting) = (self.last_serial.fetch_add(1, Relaxed), self.waiting.lock());
        if waiting.len() == MOST_WAITING
            && let Some((_, oldest)) = waiting.pop_first()
        {
            // It fails only if that client has gone already.
            let _ = oldest.shutdown(Shutdown::Both);
        }
        waiting.insert(serial, stream.clone());
        ClientsTurn { shared: self.clone(), serial }
    }

    fn converse(self: &Arc<Self>, stream: &Arc<TcpStream>, turn: ClientsTurn) -> io::Result<()> {
        let (mut connection, mut turn) = (Connection::new(stream), Some(turn));
        let response = self.answer(&mut connection, &mut turn).unwrap_or_else(Response::from);
        // A client that has been dropped must not take the place of another in turn.
        let _turn = turn.unwrap_or_else(|| self.await_client(stream));
        connection.respond(response)?;
        connection.linger()
    }

    /// Ends the client's turn if the request goes to a site.
    fn answer(
        &self,
        connection: &mut Connection,
        turn: &mut Option<ClientsTurn>,
    ) -> Result<Response, StatusCode> {
        let mut request = connection.read_head()?;
        let target = std::mem::take(&mut request.path);
        if let Some((_, make)) = self.page.as_ref().filter(|(path, _)| *path == target) {
            let is_read = matches!(&*request.method, "GET" | "HEAD");
            return if is_read { make() } else { Err(StatusCode::METHOD_NOT_ALLOWED) };
        }
        let below = target.strip_prefix(&self.prefix).and_then(|path| path.strip_prefix(SITES));
        let below = below.or_else(|| target.strip_prefix(SITES)).ok_or(StatusCode::NOT_FOUND)?;
        let (secret, path) = below.split_at(below.find('/').unwrap_or(below.len()));
        let find = || self.sites.lock().get(secret).cloned().ok_or(StatusCode::NOT_FOUND);
        // A stranger's body is not read, and a slow one does not keep a closed site's inbox.
        find()?;
        (request.body, request.path) = (connection.read_body(&request.headers)?, path.into());
        let _permit = UNANSWERED.take_now(secret).ok_or(StatusCode::SERVICE_UNAVAILABLE)?;
        *turn = None;
        find()?.ask(self.last_serial.fetch_add(1, Relaxed), request)
    }
}

/// A connection's place among those that wait for their clients.
struct ClientsTurn {
    shared: Arc<Shared>,
    serial: u64,
}

impl Drop for ClientsTurn {
    fn drop(&mut self) {
        self.shared.waiting.lock().remove(&self.serial);
    }
}

impl Inbox {
    fn ask(&self, serial: u64, request: Request) -> Result<Response, StatusCode> {
        let (answer, answered) = mpsc::sync_channel(1);
        let pending = Pending { request: Some(request), answer };
        self.pending.lock().as_mut().ok_or(StatusCode::NOT_FOUND)?.insert(serial, pending);
        (self.announce)(serial);
        answered.recv_timeout(TIME_TO_ANSWER).map_err(|error| {
            self.withdraw(serial);
            match error {
                RecvTimeoutError::Timeout => StatusCode::GATEWAY_TIMEOUT,
                RecvTimeoutError::Disconnected => StatusCode::SERVICE_UNAVAILABLE,
            }
        })
    }

    fn withdraw(&self, serial: u64) -> Option<Pending> {
        self.pending.lock().as_mut()?.remove(&serial)
    }
}

impl Site {
    /// The request that was announced, unless its time is over.
    pub fn take(&self, serial: u64) -> Option<Request> {
        self.inbox.pending.lock().as_mut()?.get_mut(&serial)?.request.take()
    }

    /// Returns whether the request still waited.
    pub fn respond(&self, serial: u64, response: Response) -> bool {
        self.inbox.withdraw(serial).is_some_and(|pending| pending.answer.try_send(response).is_ok())
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.shared.sites.lock().remove(&self.secret);
        self.inbox.pending.lock().take();
    }
}
