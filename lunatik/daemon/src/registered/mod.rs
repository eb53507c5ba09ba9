//! The daemon's side of a registration: a state that lives in another process.
//!
//! Requests are forwarded on the client's own thread, and no wait for the process is unbounded. A request
//! may take any time so long as the process answers probes, which need no lock of its state.

pub(crate) mod link;

use std::io;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

use lunatik_base::report::{StateActivity, StateInfo};
use lunatik_base::{Error, Result};
use lunatik_wire::frame::{self, Reply};
use lunatik_wire::request::AnyRequest;
use parking_lot::Mutex;

use crate::caller::Caller;
use crate::caller::socket::is_readable_within;

/// A process that leaves a probe unanswered for this long fails the request that waits for it.
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);
/// How long a request may be silent before the process is probed.
const PROBE_INTERVAL: Duration = Duration::from_secs(1);
/// How often a silent request looks whether its caller has hung up.
const HANG_UP_INTERVAL: Duration = Duration::from_millis(20);
/// How long a listing of all states waits for all processes together.
pub(crate) const LISTING_TIMEOUT: Duration = Duration::from_millis(500);

pub(crate) struct RegisteredState {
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
pub(crate) fn describe(states: &[Arc<RegisteredState>]) -> Vec<StateInfo> {
    let deadline = Instant::now() + LISTING_TIMEOUT;
    let probes: Vec<_> = states.iter().map(|registered| registered.start_listing_probe()).collect();
    let finish = |(registered, probe): (&Arc<RegisteredState>, Option<UnixStream>)| match probe {
        Some(probe) if is_readable_within(&probe, deadline.saturating_duration_since(Instant::now())) => {
            registered.read_description(&probe).ok()
        }
        silent => {
            if silent.is_some() {
                *registered.overdue_probe.lock() = silent;
            }
            let last_seen = registered.labelled(registered.last_seen.lock().clone());
            Some(StateInfo { activity: StateActivity::Frozen, ..last_seen })
        }
    };
    states.iter().zip(probes).filter_map(finish).collect()
}

impl RegisteredState {
    pub fn new(state: StateInfo, number: u64, pid: u32) -> Self {
        let (name, (link, overdue_probe)) = (state.name.clone(), Default::default());
        Self { name, number, pid, link, last_seen: Mutex::new(state), overdue_probe }
    }

    /// Ends the registration. The state itself is its program's to close.
    pub fn unregister(&self) {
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
            _ => frame::broken(error),
        })?;
        channel.set_read_timeout(Some(PROBE_TIMEOUT)).map_err(frame::broken)?;
        channel.set_write_timeout(Some(PROBE_TIMEOUT)).map_err(frame::broken)?;
        Ok(channel)
    }

    fn start_listing_probe(&self) -> Option<UnixStream> {
        let mut overdue = self.overdue_probe.lock();
        overdue.take_if(|probe| is_readable_within(probe, Duration::ZERO));
        if overdue.is_some() { None } else { self.open(link::PROBE).ok() }
    }

    fn labelled(&self, state: StateInfo) -> StateInfo {
        StateInfo { name: self.name.clone(), number: self.number, pid: Some(self.pid), ..state }
    }

    /// A channel breaks when its process goes, and times out when the process stops in mid-frame.
    fn diagnose(&self, channel: &UnixStream) -> Error {
        if is_readable_within(channel, Duration::ZERO) { self.gone() } else { self.frozen() }
    }

    fn read_description(&self, channel: &UnixStream) -> Result<StateInfo> {
        let state: StateInfo = frame::receive(channel).map_err(|_| self.diagnose(channel))?;
        *self.last_seen.lock() = state.clone();
        Ok(self.labelled(state))
    }

    /// Has the process perform a request, and passes on its replies.
    pub fn forward(&self, caller: &Caller, request: &AnyRequest) -> Result<()> {
        match self.exchange(caller, request) {
            Err(Error::Unregistered { .. }) if request.route().follows_state => Ok(()),
            outcome => outcome,
        }
    }

    fn exchange(&self, caller: &Caller, request: &AnyRequest) -> Result<()> {
        let channel = self.open(link::REQUEST)?;
        // Sent only once the process has answered, so that a frozen one does not perform it on waking.
        self.read_description(&channel)?;
        frame::send(&channel, request).map_err(|_| self.diagnose(&channel))?;
        loop {
            self.await_reply(&channel, caller)?;
            let reply: Reply = frame::receive(&channel).map_err(|_| self.diagnose(&channel))?;
            let Some(part) = reply.into_part()? else { return Ok(()) };
            caller.forward(part).map_err(|_| Error::Abandoned)?;
        }
    }

    fn await_reply(&self, channel: &UnixStream, caller: &Caller) -> Result<()> {
        let mut heard = Instant::now();
        while !caller.has_hung_up() {
            if caller.connection.stops_sending_within(Duration::ZERO) {
                // It fails only if the process has gone, which the next read finds.
                let _ = channel.shutdown(Shutdown::Write);
            }
            if is_readable_within(channel, HANG_UP_INTERVAL) {
                return Ok(());
            } else if heard.elapsed() >= PROBE_INTERVAL {
                self.read_description(&self.open(link::PROBE)?)?;
                heard = Instant::now();
            }
        }
        Err(Error::Abandoned)
    }
}
