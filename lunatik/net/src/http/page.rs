//! One read-only page on an address of its own, such as the host's metrics.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use hyper::{Method, StatusCode};
use tokio::task::spawn_blocking;

use super::message::Response;
use super::server::Server;

/// A page that is served until this is dropped.
pub struct Page {
    /// Where this machine reaches it.
    pub url: String,
    _server: Server,
}

impl Page {
    /// Calls `render` for each request. It runs off the network's thread, so it may block.
    pub fn serve(
        listen: SocketAddr,
        path: &'static str,
        render: impl Fn() -> Result<Response, StatusCode> + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let render = Arc::new(render);
        let server = Server::bind(listen, move |request, _| {
            let render = render.clone();
            Box::pin(async move {
                match *request.method() {
                    _ if request.uri().path() != path => Err(StatusCode::NOT_FOUND),
                    Method::GET | Method::HEAD => {
                        spawn_blocking(move || render()).await.or(Err(StatusCode::INTERNAL_SERVER_ERROR))?
                    }
                    _ => Err(StatusCode::METHOD_NOT_ALLOWED),
                }
            })
        })?;
        Ok(Self { url: format!("{}{path}", server.url), _server: server })
    }
}
