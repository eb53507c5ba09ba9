//! A host's one listener and the sites on it, each under a path that cannot be guessed.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;

use hyper::StatusCode;
use hyper::body::Incoming;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::message::{Fields, Request, Response};
use super::quota::Quota;
use super::server::{Client, Server};
use crate::NetworkSettings;

const RESPONSE_TIMEOUT: Duration = Duration::from_secs(30);
const SITES: &str = "/cap/";

/// Requests that wait for a response in the process, and at each site.
static UNANSWERED: Quota = Quota::new(256, 64);

/// Binds when the first site opens, and listens until it is dropped.
#[derive(Default)]
pub struct Listener(Mutex<Option<(Server, Arc<Router>)>>);

#[derive(Default)]
struct Router {
    /// The public URL's path, which a proxy may or may not take off.
    prefix: String,
    /// By secret.
    sites: Mutex<HashMap<String, Arc<Inbox>>>,
}

/// A request, until its site takes it.
type Untaken = Mutex<Option<Request>>;

struct Inbox {
    announce: Box<dyn Fn(u64) + Send + Sync>,
    next_serial: AtomicU64,
    /// By serial.
    pending: Mutex<HashMap<u64, Pending>>,
}

struct Pending {
    /// Its connection owns it, so one that has ended leaves no body behind.
    request: Weak<Untaken>,
    reply: oneshot::Sender<Response>,
}

/// A URL that receives requests until this is dropped.
pub struct Site {
    /// Where clients reach it.
    pub url: String,
    /// Whether nobody on the way can read its requests: they come by TLS or from this machine.
    pub is_secure: bool,
    secret: String,
    inbox: Arc<Inbox>,
    router: Arc<Router>,
}

impl Listener {
    /// Opens a site. `announce` gets each request's serial, for [`Site::take`] and [`Site::respond`].
    pub fn open(
        &self,
        settings: &NetworkSettings,
        announce: impl Fn(u64) + Send + Sync + 'static,
    ) -> io::Result<Site> {
        let public_url = settings.public_url.as_ref().map(|url| &url.0);
        let mut bound = self.0.lock();
        let (server, router) = match &mut *bound {
            Some(bound) => bound,
            vacant => {
                let path = public_url.and_then(|url| url.splitn(4, '/').nth(3));
                let prefix = path.map(|path| format!("/{path}")).unwrap_or_default();
                let router = Arc::new(Router { prefix, ..Router::default() });
                let shared = router.clone();
                let server = Server::bind(settings.listen, move |it, client| {
                    Box::pin(shared.clone().handle(it, client))
                })?;
                vacant.insert((server, router))
            }
        };
        let mut random = [0; 16];
        getrandom::fill(&mut random).map_err(|error| io::Error::other(error.to_string()))?;
        let hex = format!("{:032x}", u128::from_le_bytes(random));
        let secret = [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-");
        let inbox = Arc::new(Inbox {
            announce: Box::new(announce),
            next_serial: 0.into(),
            pending: Mutex::default(),
        });
        router.sites.lock().insert(secret.clone(), inbox.clone());
        Ok(Site {
            url: format!("{}{SITES}{secret}", public_url.unwrap_or(&server.url)),
            is_secure: public_url.map_or(settings.listen.ip().is_loopback(), |url| url.starts_with("https:")),
            secret,
            inbox,
            router: router.clone(),
        })
    }
}

impl Router {
    async fn handle(
        self: Arc<Self>,
        request: hyper::Request<Incoming>,
        client: &Client,
    ) -> Result<Response, StatusCode> {
        let (head, body) = request.into_parts();
        let target = client.target.lock().path_and_query(&head.uri);
        let (path, query) = target.split_once('?').unwrap_or((&target, ""));
        let below = path.strip_prefix(&self.prefix).and_then(|path| path.strip_prefix(SITES));
        let below = below.or(path.strip_prefix(SITES)).ok_or(StatusCode::NOT_FOUND)?;
        let (secret, path) = below.split_at(below.find('/').unwrap_or(below.len()));
        let inbox = || self.sites.lock().get(secret).cloned().ok_or(StatusCode::NOT_FOUND);
        // A stranger's body is not read, and a slow body does not keep a closed site's inbox.
        inbox()?;
        let body = client.read_body(body).await?;
        let request = Arc::new(Mutex::new(Some(Request {
            method: head.method.to_string(),
            path: path.into(),
            query: query.into(),
            headers: Fields::new(&head.headers),
            body,
            address: client.address,
        })));
        let _permit = UNANSWERED.try_acquire(secret).ok_or(StatusCode::SERVICE_UNAVAILABLE)?;
        client.protect();
        let response = inbox()?.deliver(&request);
        let response = tokio::time::timeout(RESPONSE_TIMEOUT, response).await;
        response.or(Err(StatusCode::GATEWAY_TIMEOUT))?.or(Err(StatusCode::SERVICE_UNAVAILABLE))
    }
}

impl Inbox {
    /// The receiver fails if the site closes first, which drops this inbox.
    fn deliver(&self, request: &Arc<Untaken>) -> oneshot::Receiver<Response> {
        let (serial, (reply, response)) = (self.next_serial.fetch_add(1, Relaxed), oneshot::channel());
        self.pending.lock().retain(|_, pending| !pending.reply.is_closed());
        self.pending.lock().insert(serial, Pending { request: Arc::downgrade(request), reply });
        (self.announce)(serial);
        response
    }
}

impl Site {
    /// The request that was announced, unless its time is over.
    pub fn take(&self, serial: u64) -> Option<Request> {
        self.inbox.pending.lock().get(&serial)?.request.upgrade()?.lock().take()
    }

    /// Returns whether the request was still waiting.
    pub fn respond(&self, serial: u64, response: Response) -> bool {
        self.inbox.pending.lock().remove(&serial).is_some_and(|it| it.reply.send(response).is_ok())
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.router.sites.lock().remove(&self.secret);
    }
}
