//! A request's target as its client wrote it.
//!
//! People put vectors and JSON in a query without escaping them, which hyper refuses. So hyper is shown `_` in
//! place of those characters, and the handler is given the real ones.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use hyper::Uri;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

#[derive(Default)]
pub(super) struct Target {
    written: Vec<u8>,
    /// The spaces that have passed. The target lies between the first two.
    spaces: u8,
}

impl Target {
    fn note(&mut self, bytes: &mut [u8]) {
        for byte in bytes {
            match (self.spaces, *byte) {
                (2, _) => return,
                (_, b' ') => self.spaces += 1,
                (1, written) => {
                    self.written.push(written);
                    *byte = if b"<>\"`".contains(&written) { b'_' } else { written };
                }
                _ => {}
            }
        }
    }

    /// The real path and query of what hyper took for `uri`.
    pub fn path_and_query(&self, uri: &Uri) -> String {
        let whole = self.written.split(|&byte| byte == b'#').next().unwrap_or_default();
        let length = uri.path_and_query().map_or(0, |it| it.as_str().len());
        String::from_utf8_lossy(&whole[whole.len().saturating_sub(length)..]).into()
    }
}

/// A stream whose target is noted as it is read. hyper's limit on a head bounds that.
pub(super) struct Tapped<'a>(pub &'a mut TcpStream, pub &'a Mutex<Target>);

impl AsyncRead for Tapped<'_> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.0).poll_read(context, buffer))?;
        self.1.lock().note(&mut buffer.filled_mut()[before..]);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Tapped<'_> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}
