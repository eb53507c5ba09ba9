//! A request's target as its client wrote it.
//!
//! People put vectors and JSON in a query without escaping them, which hyper refuses. So hyper is shown `_` in
//! place of those characters, and the handler is given the real ones.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use hyper::Uri;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, ReadBuf};
use tokio::net::tcp::ReadHalf;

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

/// Records the target as the request is read. hyper's limit on a request's head bounds its size.
pub(super) struct Tapped<'a>(pub ReadHalf<'a>, pub &'a Mutex<Target>);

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
