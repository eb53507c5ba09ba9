//! The world's use of `lunatik-net`. What comes from the network reaches the world through its state's inbox.

use std::sync::{Arc, Weak};

use lunatik_base::{Error, Result};
pub use lunatik_net::Network;
use lunatik_net::{Fetch, Fetched, Headers};
use lunatik_state::{Context, Operation};

use super::message::{Inbound, Request, Response, TIMEOUT};

/// A byte of UTF-8 may come from this many bytes of another charset.
const WIDEST_CHARACTER: usize = 4;

pub(crate) struct Gateway {
    network: Arc<Network>,
    /// All the world's sites share it, and it keeps the state waiting for as long as there are any.
    serving: Weak<Operation>,
}

pub(crate) struct Site(Arc<lunatik_net::Site>);

/// A client that waits for its response.
pub(crate) struct Guest(Arc<lunatik_net::Site>, u64);

impl Gateway {
    pub fn new(network: Arc<Network>) -> Self {
        Self { network, serving: Weak::new() }
    }

    /// Unless this fails, the state later runs `done` with enough of the response for `body_bytes`, or with why there
    /// is none.
    pub fn fetch(
        &self,
        cx: Context,
        request: &Request,
        body_bytes: usize,
        verifies_certificate: bool,
        done: impl FnOnce(Context, Result<Response, String>) + Send + 'static,
    ) -> Result<()> {
        cx.check_http().and_then(|()| cx.check_presence())?;
        let prepare = || {
            let mut fetch =
                Fetch::new(request.method.as_bytes(), request.url.as_bytes(), request.body.as_bytes())?;
            request
                .headers
                .iter()
                .try_for_each(|(name, it)| fetch.headers.add(name.as_bytes(), it.as_bytes()))?;
            fetch.verifies_certificate = verifies_certificate;
            fetch.set_timeout(TIMEOUT.as_secs_f64())?;
            fetch.set_max_bytes(((body_bytes + 1) * WIDEST_CHARACTER) as i64).map(|()| fetch)
        };
        let (fetch, operation) = (prepare().map_err(Error::Argument)?, cx.state.begin_operation(|_| {}));
        let sent = self.network.fetch(fetch, cx.state.name(), move |outcome| {
            let outcome = outcome.map(response_of).map_err(|failure| failure.to_string());
            operation.send(move |cx| done(cx, outcome));
        });
        sent.map_err(Error::Thread)
    }

    /// Opens a URL. The state runs `announce` with the number of each request, for [`Site::take`].
    pub fn open(
        &mut self,
        cx: Context,
        must_be_secure: bool,
        announce: impl Fn(Context, u64) + Copy + Send + Sync + 'static,
    ) -> Result<Site> {
        cx.check_http()?;
        let serving = self.serving.upgrade().unwrap_or_else(|| {
            let mut operation = cx.state.begin_operation(|_| {});
            operation.make_open_ended();
            Arc::new(operation)
        });
        self.serving = Arc::downgrade(&serving);
        let site = self.network.open(move |number| serving.send(move |cx| announce(cx, number)));
        match site.map_err(Error::Argument)? {
            site if must_be_secure && !site.is_secure => Err(Error::Argument(
                "a secure URL needs a proxy for TLS, named by --public-url https://...".into(),
            )),
            site => Ok(Site(site.into())),
        }
    }
}

fn response_of(Fetched { status, mut headers, body, is_truncated, .. }: Fetched) -> Response {
    let body = headers.text_of(&body, !is_truncated);
    Response { status: status.into(), content_type: headers.0.remove("content-type"), body, is_truncated }
}

impl Site {
    pub fn url(&self) -> &str {
        &self.0.url
    }

    /// The request of that number, unless its time is over.
    pub fn take(&self, number: u64) -> Option<(Inbound, Guest)> {
        let lunatik_net::Request { method, path, query, headers, body, address } = self.0.take(number)?;
        let (body, mut headers) = (headers.text_of(&body, true), headers.0);
        // Scripts trust these to come from a region.
        headers.retain(|name, _| !name.starts_with("x-secondlife"));
        let inbound = Inbound { method, path, query, headers, body, address: address.to_string() };
        Some((inbound, Guest(self.0.clone(), number)))
    }
}

impl Guest {
    /// A response that cannot be sent leaves the client to its timeout.
    pub fn respond(self, Response { status, content_type, body, .. }: Response) {
        let mut headers = Headers::default();
        let typed = content_type.map_or(Ok(()), |it| headers.add(b"content-type", it.as_bytes()));
        if let Ok(it) =
            typed.and_then(|()| lunatik_net::Response::new(status.into(), headers, body.as_bytes()))
        {
            self.0.respond(self.1, it);
        }
    }
}
