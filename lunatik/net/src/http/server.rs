//! A listening socket and its connections, each of which carries one request.
//!
//! A connection that waits for its client may be dropped for a newer one, so slow clients keep nobody out.

use std::collections::VecDeque;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use hyper::StatusCode;
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy, join, sink};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::task::{AbortHandle, yield_now};
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::message::{HEADER_BYTES, Response, SERVED_BODY_BYTES, read_body};
use super::runtime::{self, race};
use super::socket::Socket;
use super::target::{Tapped, Target};

const MAX_SLOW_CLIENTS: usize = 128;
/// A client has this long to send its whole request, and as long again to take the response.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(10);
/// The pause after a failure to accept, such as for want of a descriptor.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(50);
/// hyper can respond only to a request whose head has arrived.
const HEAD_TIMED_OUT: &[u8] =
    b"HTTP/1.1 408 Request Timeout\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";

/// Decides a [`Server`]'s response. An error is sent as a response with that status.
type Handler = dyn Fn(hyper::Request<Incoming>, &Client) -> Handling + Send + Sync;
type Handling<'a> = Pin<Box<dyn Future<Output = Result<Response, StatusCode>> + Send + 'a>>;

/// Accepts connections until it is dropped.
pub(super) struct Server {
    /// Where this machine reaches it.
    pub url: String,
    task: AbortHandle,
}

impl Server {
    pub fn bind(
        listen: SocketAddr,
        handler: impl Fn(hyper::Request<Incoming>, &Client) -> Handling + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let runtime = runtime::handle()?;
        let _context = runtime.enter();
        let listener = std::net::TcpListener::bind(listen)?;
        listener.set_nonblocking(true)?;
        let mut address = listener.local_addr()?;
        match address {
            _ if !address.ip().is_unspecified() => {}
            SocketAddr::V4(_) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
            SocketAddr::V6(_) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        }
        let task = runtime.spawn(accept(TcpListener::from_std(listener)?, Arc::new(handler))).abort_handle();
        Ok(Self { url: format!("http://{address}"), task })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn accept(listener: TcpListener, handler: Arc<Handler>) {
    let slow_clients = Arc::default();
    loop {
        let Ok((stream, peer)) = listener.accept().await else {
            sleep(ACCEPT_BACKOFF).await;
            continue;
        };
        let (address, slow_clients) = (peer.ip().to_canonical(), Arc::clone(&slow_clients));
        let (deadline, handler) = (Instant::now() + CLIENT_TIMEOUT, handler.clone());
        let client =
            Client { address, target: Mutex::default(), deadline, evicted: Arc::default(), slow_clients };
        client.make_evictable();
        tokio::spawn(async move { race(client.evicted.notified(), serve(stream, &client, handler)).await });
        // Let it read its request, or a burst of connections would evict clients that are not slow.
        yield_now().await;
    }
}

/// The other end of a connection.
pub(super) struct Client {
    pub address: IpAddr,
    pub target: Mutex<Target>,
    /// When its whole request must have arrived.
    deadline: Instant,
    evicted: Arc<Notify>,
    /// The `evicted` of each client that the server is waiting for, oldest first.
    slow_clients: Arc<Mutex<VecDeque<Arc<Notify>>>>,
}

impl Client {
    fn make_evictable(&self) {
        self.protect();
        let mut slow_clients = self.slow_clients.lock();
        if slow_clients.len() == MAX_SLOW_CLIENTS {
            slow_clients.pop_front().inspect(|oldest| oldest.notify_one());
        }
        slow_clients.push_back(self.evicted.clone());
    }

    /// Keeps the connection until it has a response. The handler must itself limit how many it protects.
    pub fn protect(&self) {
        self.slow_clients.lock().retain(|other| !Arc::ptr_eq(other, &self.evicted));
    }

    pub async fn read_body(&self, body: Incoming) -> Result<Vec<u8>, StatusCode> {
        if body.size_hint().lower() > SERVED_BODY_BYTES as u64 {
            return Err(StatusCode::PAYLOAD_TOO_LARGE);
        }
        match timeout_at(self.deadline, read_body(body, SERVED_BODY_BYTES)).await {
            Ok(Ok((body, false))) => Ok(body),
            Ok(Ok((_, true))) => Err(StatusCode::PAYLOAD_TOO_LARGE),
            Ok(Err(_)) => Err(StatusCode::BAD_REQUEST),
            Err(_) => Err(StatusCode::REQUEST_TIMEOUT),
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.protect();
    }
}

async fn serve(mut stream: TcpStream, client: &Client, handler: Arc<Handler>) {
    // The request is handled beside hyper, and not inside it, so that each step can have its own deadline.
    let (sender, mut requests) = mpsc::unbounded_channel();
    let service = service_fn(move |request| {
        let (reply, response) = oneshot::channel();
        _ = sender.send((request, reply));
        response
    });
    let mut builder = http1::Builder::new();
    builder.keep_alive(false).half_close(true).max_header_size(HEADER_BYTES);
    let (reader, writer) = stream.split();
    let connection = builder.serve_connection(Socket(join(Tapped(reader, &client.target), writer)), service);
    let mut deadline = client.deadline;
    let respond = async {
        let Ok(Some((request, reply))) = timeout_at(deadline, requests.recv()).await else {
            deadline += CLIENT_TIMEOUT;
            return Some(HEAD_TIMED_OUT);
        };
        _ = reply.send(handler(request, client).await.unwrap_or_else(Response::of_status).0);
        client.make_evictable();
        deadline = Instant::now() + CLIENT_TIMEOUT;
        sleep_until(deadline).await;
        None
    };
    if let Some(response) = race(async { connection.await.ok().and(None) }, respond).await {
        _ = stream.try_write(response);
    }
    _ = timeout_at(deadline, linger(stream)).await;
}

/// Reads until the client closes. Closing with bytes unread would reset the connection and lose the response.
async fn linger(mut stream: TcpStream) -> io::Result<()> {
    stream.shutdown().await?;
    copy(&mut stream.take(4 * SERVED_BODY_BYTES as u64), &mut sink()).await.map(drop)
}
