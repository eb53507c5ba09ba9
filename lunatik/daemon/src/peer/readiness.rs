//! Waits until a socket has something to say, or a deadline passes, whatever signals come meanwhile.

use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::Instant;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

pub fn is_readable(channel: &UnixStream, deadline: Instant) -> bool {
    is_any_ready(&mut [PollFd::new(channel.as_fd(), PollFlags::POLLIN)], deadline)
}

pub fn is_any_ready(watched: &mut [PollFd], deadline: Instant) -> bool {
    loop {
        let left = deadline.saturating_duration_since(Instant::now());
        match poll(watched, PollTimeout::try_from(left).unwrap_or(PollTimeout::MAX)) {
            Err(Errno::EINTR) => {}
            ready => return ready.is_ok_and(|count| count > 0),
        }
    }
}
