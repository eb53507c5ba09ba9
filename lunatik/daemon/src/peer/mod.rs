//! The client at the other end of a connection, as a request sees it: how it is read from and written to.
//!
//! All that is held for it meanwhile counts towards the [backlog](super::backlog).

mod backlog;
mod readiness;
mod timed;

use std::cell::RefCell;
use std::io;
use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;

use lunatik_base::{Error, Result};
use lunatik_wire::wire;
use lunatik_wire::wire::Reply;
use nix::poll::{PollFd, PollFlags, poll};

pub(crate) use self::backlog::{BACKLOG, Holding};
pub(crate) use self::readiness::{is_any_ready, is_readable};
use self::timed::Timed;

/// How long a greeting or a request may take to arrive, once it is due.
pub(crate) const ARRIVAL_LIMIT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
pub(crate) struct Peer<'a> {
    stream: &'a Arc<UnixStream>,
    /// In the text mode, where lines wait until the outcome is known.
    held_lines: Option<&'a RefCell<Vec<String>>>,
    /// Whether it is another node of the cluster.
    is_node: bool,
    /// Where it wants its new states.
    #[cfg_attr(not(feature = "cluster"), expect(dead_code, reason = "only a cluster has nodes"))]
    named_node: Option<&'a str>,
    /// Gives up what others may be waiting for, since the client may never take its reply.
    before_reply: Option<&'a dyn Fn()>,
}

impl<'a> Peer<'a> {
    pub fn framed(stream: &'a Arc<UnixStream>) -> Self {
        Self { stream, held_lines: None, is_node: false, named_node: None, before_reply: None }
    }

    pub fn with_nodes(self, is_node: bool, named_node: Option<&'a str>) -> Self {
        Self { is_node, named_node, ..self }
    }

    #[cfg(feature = "cluster")]
    pub fn before_replying(self, leave: &'a dyn Fn()) -> Self {
        Self { before_reply: Some(leave), ..self }
    }

    pub fn is_node(self) -> bool {
        self.is_node
    }

    #[cfg(feature = "cluster")]
    pub fn named_node(self) -> Option<&'a str> {
        self.named_node
    }

    /// The files of another node's machine.
    #[cfg(feature = "cluster")]
    pub fn disk(self) -> lunatik_files::disk::Remote {
        let stream = self.stream.clone();
        Box::new(move |query, path| {
            wire::send(&*stream, &Reply::Wants(query, path.display().to_string()))?;
            wire::receive(Incoming::due(&stream, &mut BACKLOG.holding(&stream)))
        })
    }

    pub fn holding(self, lines: &'a RefCell<Vec<String>>) -> Self {
        Self { held_lines: Some(lines), ..self }
    }

    pub fn send(self, reply: Reply) -> Result<()> {
        match (self.held_lines, reply) {
            (Some(held), Reply::Lines(lines)) => held.borrow_mut().extend(lines),
            (_, reply) => {
                let frame = wire::frame(&reply)?;
                drop(reply);
                self.write(&frame)?;
            }
        }
        Ok(())
    }

    /// Sends the parts of an answer that takes so many bytes in all.
    pub fn send_parts(self, bytes: usize, mut parts: impl Iterator<Item = Reply>) -> Result<()> {
        let unsent = self.hold(bytes)?;
        parts.try_for_each(|part| {
            unsent.await_client();
            self.send(part)
        })
    }

    fn hold(self, bytes: usize) -> Result<Holding> {
        let mut holding = BACKLOG.holding(self.stream);
        holding.hold(bytes).map(|()| holding).map_err(wire::broken)
    }

    /// Sends a request's last reply, unless the client has gone.
    pub fn conclude(self, outcome: Result<()>) -> Result<()> {
        self.send(match outcome {
            Ok(()) => Reply::Done,
            Err(Error::Abandoned) => return Err(Error::Abandoned),
            Err(Error::Compile { summary, rendered }) => Reply::NotCompiled { summary, rendered },
            Err(Error::Elsewhere(reason)) => Reply::Elsewhere(reason),
            Err(error) => Reply::Failed(error.to_string()),
        })
    }

    pub fn write(self, bytes: &[u8]) -> Result<()> {
        self.before_reply.inspect(|leave| leave());
        let unsent = self.hold(bytes.len())?;
        unsent.await_client();
        (&**self.stream).write_all(bytes).map_err(wire::broken)
    }

    /// Becomes ready when the client closes its end. Closing only its writing side is not that.
    pub fn hang_up(self) -> PollFd<'a> {
        PollFd::new(self.stream.as_fd(), PollFlags::POLLHUP)
    }

    pub fn hangs_up_within(self, milliseconds: u16) -> bool {
        poll(&mut [self.hang_up()], milliseconds).is_ok_and(|ready| ready > 0)
    }

    /// Whether the client writes more, closes its writing side or hangs up.
    pub fn stirs_within(self, milliseconds: u16) -> bool {
        let mut watched = [PollFd::new(self.stream.as_fd(), PollFlags::POLLIN)];
        poll(&mut watched, milliseconds).is_ok_and(|ready| ready > 0)
    }

    /// Lets another thread ask whether the client has hung up.
    pub fn hang_up_check(self) -> impl Fn() -> bool + Send + 'static {
        let stream = self.stream.clone();
        move || Peer::framed(&stream).hangs_up_within(0)
    }
}

/// What a client sends, within a deadline.
pub(crate) struct Incoming<'a> {
    pub timed: Timed<&'a UnixStream>,
    /// Grows by all that is read.
    pub received: &'a mut Holding,
}

impl<'a> Incoming<'a> {
    pub fn due(stream: &'a UnixStream, received: &'a mut Holding) -> Self {
        Self { timed: Timed::new(stream, ARRIVAL_LIMIT), received }
    }
}

impl Read for Incoming<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.received.await_client();
        let count = self.timed.read(buffer)?;
        self.received.hold(self.received.bytes() + count).map(|()| count)
    }
}
