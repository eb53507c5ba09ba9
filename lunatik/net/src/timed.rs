//! A socket with one deadline for all that is done with it, so that trickling the bytes gains nothing.

use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use nix::sys::socket::{setsockopt, sockopt};
use nix::sys::time::{TimeVal, TimeValLike};

/// Past its deadline it fails with `TimedOut` or `WouldBlock`.
pub(crate) struct Timed<S> {
    pub stream: S,
    deadline: Option<Instant>,
}

impl<S> Timed<S> {
    pub fn new(stream: S, time: Duration) -> Self {
        Self { stream, deadline: Some(Instant::now() + time) }
    }

    /// Gives it so long from now, or else any time.
    pub fn allow(&mut self, time: Option<Duration>) {
        self.deadline = time.map(|time| Instant::now() + time);
    }

    /// As a socket's timeout, for which zero means none.
    fn left(&self) -> io::Result<TimeVal> {
        match self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now())) {
            None => Ok(TimeVal::zero()),
            Some(Duration::ZERO) => Err(io::ErrorKind::TimedOut.into()),
            Some(left) => Ok(TimeVal::microseconds(left.as_micros() as i64 + 1)),
        }
    }
}

impl<S: AsFd + Read> Read for Timed<S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        setsockopt(&self.stream, sockopt::ReceiveTimeout, &self.left()?)?;
        self.stream.read(buffer)
    }
}

impl<S: AsFd + Write> Write for Timed<S> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        setsockopt(&self.stream, sockopt::SendTimeout, &self.left()?)?;
        self.stream.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}
