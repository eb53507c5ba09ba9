//! Adapters between TCP, TLS and hyper.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use hyper::rt::ReadBufCursor;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

/// A stream as hyper wants it. Its writes are never vectored.
///
/// A vectored write to a closed socket raises `SIGPIPE`, and a plain one does not. So this also goes between
/// TLS and its socket.
pub(super) struct Socket<S>(pub S);

type Polled<T> = Poll<io::Result<T>>;

impl<S: AsyncRead + Unpin> AsyncRead for Socket<S> {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Polled<()> {
        Pin::new(&mut self.0).poll_read(context, buffer)
    }
}

impl<S: AsyncRead + Unpin> hyper::rt::Read for Socket<S> {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context, mut cursor: ReadBufCursor) -> Polled<()> {
        let mut bytes = [std::mem::MaybeUninit::uninit(); 16 << 10];
        let mut buffer = ReadBuf::uninit(&mut bytes[..cursor.remaining().min(16 << 10)]);
        Poll::Ready(match ready!(AsyncRead::poll_read(self, context, &mut buffer)) {
            // Many servers close without ending TLS first. hyper still notices a body that is too short.
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(()),
            result => result.map(|()| cursor.put_slice(buffer.filled())),
        })
    }
}

macro_rules! forward_writes {
    ($($write:path),*) => {$(
        impl<S: AsyncWrite + Unpin> $write for Socket<S> {
            fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Polled<usize> {
                Pin::new(&mut self.0).poll_write(context, bytes)
            }

            fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Polled<()> {
                Pin::new(&mut self.0).poll_flush(context)
            }

            fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Polled<()> {
                Pin::new(&mut self.0).poll_shutdown(context)
            }
        }
    )*};
}

forward_writes!(AsyncWrite, hyper::rt::Write);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_to_a_closed_socket_raises_no_signal() {
        // SAFETY: this installs no handler. It restores the default that a C program has, which is to die.
        unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        crate::http::runtime::handle().unwrap().block_on(async {
            let stream = tokio::net::TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
            let (mut socket, parts) = (Socket(stream), [io::IoSlice::new(b"a"); 2]);
            drop(listener.accept().unwrap());
            let mut write =
                |context: &mut Context| Pin::new(&mut socket).poll_write_vectored(context, &parts);
            while !std::future::poll_fn(&mut write)
                .await
                .is_err_and(|it| it.kind() == io::ErrorKind::BrokenPipe)
            {}
        });
    }
}
