//! A caller on a Unix socket: how it is read from, written to and watched.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

use lunatik_base::{Error, Result};
use lunatik_wire::frame::{self, Reply};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::{BACKLOG, Connection, Reservation};

/// How long a greeting, or a request that has begun, may take to arrive.
pub const ARRIVAL_TIMEOUT: Duration = Duration::from_secs(10);

impl Connection for UnixStream {
    fn send_part(&self, part: Vec<u8>) -> Result<()> {
        let frame = frame::framed(&Reply::Part(part.into()))?;
        { self }.write_all(&frame).map_err(frame::broken)
    }

    fn hangs_up_within(&self, timeout: Duration) -> bool {
        is_ready_within(self, PollFlags::POLLHUP, timeout)
    }

    fn stops_sending_within(&self, timeout: Duration) -> bool {
        is_readable_within(self, timeout)
    }

    fn hang_up(&self) {
        // It fails only if the other end has gone already.
        let _ = self.shutdown(Shutdown::Both);
    }
}

/// Writes bytes, which count towards the backlog until they have gone.
pub fn write(stream: &Arc<UnixStream>, bytes: &[u8]) -> Result<()> {
    let _unsent = BACKLOG.reserve(stream.clone(), bytes.len())?;
    (&**stream).write_all(bytes).map_err(frame::broken)
}

/// Sends a request's last frame, unless the caller has gone.
pub fn conclude(stream: &Arc<UnixStream>, outcome: Result<()>) -> Result<()> {
    match outcome {
        Err(Error::Abandoned) => outcome,
        outcome => write(stream, &frame::framed(&Reply::last(outcome))?),
    }
}

/// Tells a client why it is turned away, without waiting for one that does not read.
pub fn refuse(stream: &UnixStream, reason: String) {
    let _ = stream.set_nonblocking(true).map(|()| frame::send(stream, &Reply::Refused(reason)));
}

/// Whether bytes, or the end of the stream, arrive within that time.
pub fn is_readable_within(stream: &UnixStream, timeout: Duration) -> bool {
    is_ready_within(stream, PollFlags::POLLIN, timeout)
}

fn is_ready_within(stream: &UnixStream, events: PollFlags, timeout: Duration) -> bool {
    let deadline = Instant::now() + timeout;
    loop {
        let milliseconds = deadline.saturating_duration_since(Instant::now()).as_micros().div_ceil(1000);
        let left = PollTimeout::try_from(milliseconds).unwrap_or(PollTimeout::MAX);
        match poll(&mut [PollFd::new(stream.as_fd(), events)], left) {
            Err(Errno::EINTR) => {}
            ready => return ready.is_ok_and(|count| count > 0),
        }
    }
}

/// Reads what a client sends. All reads share one deadline, so that trickling the bytes gains nothing.
pub struct Incoming<'a> {
    pub stream: &'a UnixStream,
    pub deadline: Instant,
    /// Grows by all that is read.
    pub received: &'a mut Reservation,
}

impl Read for Incoming<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.received.await_client();
        match self.deadline.saturating_duration_since(Instant::now()) {
            Duration::ZERO => return Err(io::ErrorKind::TimedOut.into()),
            left => self.stream.set_read_timeout(Some(left))?,
        }
        let count = self.stream.read(buffer)?;
        self.received.resize(self.received.bytes() + count).map(|()| count)
    }
}
