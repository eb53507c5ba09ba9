//! The daemon's side of a registration: a state that lives in another process.
//!
//! Requests are relayed on the client's own thread, and no wait for the process is unbounded. A request
//! may take any time so long as the process answers probes, which need no lock of its state.

pub(crate) mod link;
mod log_tap;

use std::io;
use std::net::Shutdown;
use std::ops::ControlFlow::{Break, Continue};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

use lunatik_base::report::{StateActivity, StateInfo};
use lunatik_base::{Error, Result};
use lunatik_wire::wire;
use lunatik_wire::wire::{Reply, Request};
use nix::poll::{PollFd, PollFlags};
use parking_lot::Mutex;

pub(crate) use self::log_tap::LogTap;
use crate::peer::{Peer, is_any_ready, is_readable};

/// A process that leaves a probe unanswered for this long fails the request that waits for it.
const ANSWER_LIMIT: Duration = Duration::from_secs(3);
/// How long a request may be silent before the process is probed.
const PROBE_INTERVAL: Duration = Duration::from_secs(1);
/// How long a listing of all states waits for all processes together.
pub(crate) const LISTING_LIMIT: Duration = Duration::from_millis(500);

pub(crate) struct Guest {
    pub name: String,
    pub number: u64,
    pub pid: u32,
    /// Locked only to send a byte, which never waits.
    pub link: Mutex<Option<Arc<UnixStream>>>,
    last_seen: Mutex<StateInfo>,
    /// A listing's probe that is still unanswered. While it is, later listings do not wait.
    overdue_probe: Mutex<Option<UnixStream>>,
}

/// Describes states of other processes. One that is slow to answer is shown as it was last seen.
pub(crate) fn describe(guests: &[Arc<Guest>]) -> Vec<StateInfo> {
    let deadline = Instant::now() + LISTING_LIMIT;
    let probes: Vec<_> = guests.iter().map(|guest| guest.start_listing_probe()).collect();
    let finish = |(guest, probe): (&Arc<Guest>, Option<UnixStream>)| match probe {
        Some(probe) if is_readable(&probe, deadline) => guest.read_description(&probe).ok(),
        silent => {
            if silent.is_some() {
                *guest.overdue_probe.lock() = silent;
            }
            Some(StateInfo {
                activity: StateActivity::Frozen,
                ..guest.labelled(guest.last_seen.lock().clone())
            })
        }
    };
    guests.iter().zip(probes).filter_map(finish).collect()
}

impl Guest {
    pub fn new(state: StateInfo, number: u64, pid: u32) -> Self {
        let (name, (link, overdue_probe)) = (state.name.clone(), Default::default());
        Self { name, number, pid, link, last_seen: Mutex::new(state), overdue_probe }
    }

    /// Ends the registration. The state itself is its program's to close.
    pub fn dismiss(&self) {
        if let Some(link) = self.link.lock().take() {
            // It fails only if the process has gone already.
            let _ = link.shutdown(Shutdown::Read);
        }
    }

    fn frozen(&self) -> Error {
        Error::Frozen { name: self.name.clone(), pid: self.pid }
    }

    fn gone(&self) -> Error {
        Error::Unregistered { name: self.name.clone(), pid: self.pid }
    }

    fn open(&self, purpose: u8) -> Result<UnixStream> {
        let opened = link::open_channel(self.link.lock().as_ref().ok_or_else(|| self.gone())?, purpose);
        let channel = opened.map_err(|error| match error.kind() {
            io::ErrorKind::WouldBlock => self.frozen(),
            io::ErrorKind::BrokenPipe => self.gone(),
            _ => wire::broken(error),
        })?;
        channel.set_read_timeout(Some(ANSWER_LIMIT)).map_err(wire::broken)?;
        channel.set_write_timeout(Some(ANSWER_LIMIT)).map_err(wire::broken)?;
        Ok(channel)
    }

    fn start_listing_probe(&self) -> Option<UnixStream> {
        let mut overdue = self.overdue_probe.lock();
        overdue.take_if(|probe| is_readable(probe, Instant::now()));
        if overdue.is_some() { None } else { self.open(link::PROBE).ok() }
    }

    fn labelled(&self, state: StateInfo) -> StateInfo {
        StateInfo { name: self.name.clone(), number: self.number, pid: Some(self.pid), ..state }
    }

    /// A channel breaks when its process goes, and times out when the process stops in mid-frame.
    fn blame(&self, channel: &UnixStream) -> Error {
        if is_readable(channel, Instant::now()) { self.gone() } else { self.frozen() }
    }

    fn read_description(&self, channel: &UnixStream) -> Result<StateInfo> {
        let state: StateInfo = wire::receive(channel).map_err(|_| self.blame(channel))?;
        *self.last_seen.lock() = state.clone();
        Ok(self.labelled(state))
    }

    /// Has the process perform a request, and passes on its replies.
    pub fn relay(&self, peer: Peer, request: &Request) -> Result<()> {
        let channel = self.open(link::REQUEST)?;
        // Sent only once the process has answered, so that a frozen one does not perform it on waking.
        self.read_description(&channel)?;
        wire::send(&channel, request).map_err(|_| self.blame(&channel))?;
        loop {
            self.await_reply(&channel, peer)?;
            match wire::receive(&channel).map(Reply::into_outcome).map_err(|_| self.blame(&channel))? {
                Break(outcome) => return outcome,
                Continue(reply) => peer.send(reply).map_err(|_| Error::Abandoned)?,
            }
        }
    }

    fn await_reply(&self, channel: &UnixStream, peer: Peer) -> Result<()> {
        loop {
            let mut watched = [PollFd::new(channel.as_fd(), PollFlags::POLLIN), peer.hang_up()];
            if !is_any_ready(&mut watched, Instant::now() + PROBE_INTERVAL) {
                self.read_description(&self.open(link::PROBE)?)?;
            } else if watched[1].any() == Some(false) {
                return Ok(());
            } else {
                return Err(Error::Abandoned);
            }
        }
    }

    /// Asks for the state's log without waiting for an answer.
    pub fn tap_log(&self, follow: bool) -> Result<LogTap> {
        LogTap::of_guest(self.open(link::REQUEST)?, &self.name, follow)
    }
}
