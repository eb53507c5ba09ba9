//! Sends logs to a caller: one state's, or those of all states, wherever they live, merged by time.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};
use lunatik_base::report::{LogKind, LogLine};
use lunatik_base::{Error, Result, threads};
use lunatik_state::State;
use lunatik_wire::frame;
use lunatik_wire::request::{ReadAllLogs, ReadLog, Request, Stream};

use crate::caller::{Caller, Connection};
use crate::registered::{LISTING_TIMEOUT, RegisteredState};
use crate::registry::Registry;

/// How often a followed log is looked at. Polling keeps all cost away from the scripts that write it.
const FOLLOW_INTERVAL: Duration = Duration::from_millis(50);
/// Batches of one remote log that wait to be merged.
const QUEUED_BATCHES: usize = 16;

/// Sends the log of `state`, under the name by which the caller knows it. Following ends when it closes.
pub(super) fn of_one(state: &State, caller: &Caller, request: &ReadLog) -> Result<()> {
    let mut cursor = 0;
    loop {
        // Asked first, so that its last lines are not missed.
        let is_open = !state.is_closed();
        let mut lines = state.read_log(&mut cursor);
        lines.iter_mut().for_each(|line| line.state.clone_from(&request.state));
        if !send_and_wait(caller, request, lines, request.follow && is_open)? {
            return Ok(());
        }
    }
}

/// Sends the logs of all states. Following takes in the states, processes and nodes that come later.
pub fn of_all(
    registry: &Registry,
    caller: &Caller,
    request: &ReadAllLogs,
    other_nodes: impl Fn() -> Vec<RemoteLog>,
) -> Result<()> {
    let mut cursors: HashMap<u64, (State, u64)> = HashMap::new();
    let mut readers: HashMap<(String, u64), Reader> = HashMap::new();
    let follow = request.follow;
    loop {
        let mut lines = Vec::new();
        for state in registry.states() {
            cursors.entry(state.number()).or_insert((state, 0));
        }
        cursors.retain(|_, (state, cursor)| {
            let is_open = !state.is_closed();
            lines.extend(state.read_log(cursor));
            is_open
        });
        let registered = registry.all_registered().into_iter().map(|it| RemoteLog::of_registered(it, follow));
        let mut earlier = std::mem::take(&mut readers);
        for log in registered.chain(other_nodes()) {
            let id = (log.name.clone(), log.number);
            let reader = match earlier.remove(&id) {
                Some(reader) if reader.has_failed => Reader::start(log, reader.newest_time),
                Some(reader) => reader,
                None => Reader::start(log, f64::NEG_INFINITY),
            };
            readers.insert(id, reader);
        }
        readers.values_mut().chain(earlier.values_mut()).for_each(|reader| reader.drain(follow, &mut lines));
        lines.sort_by(|a, b| a.time.total_cmp(&b.time));
        if !send_and_wait(caller, request, lines, follow)? {
            return Ok(());
        }
    }
}

/// Returns whether to go on.
fn send_and_wait(
    caller: &Caller,
    request: &impl Request<Reply = Stream<LogLine>>,
    lines: Vec<LogLine>,
    follow: bool,
) -> Result<bool> {
    caller.stream(request, lines).map_err(|_| Error::Abandoned)?;
    if follow && caller.connection.hangs_up_within(FOLLOW_INTERVAL) {
        Err(Error::Abandoned)
    } else {
        Ok(follow)
    }
}

/// Asks for a log, and forwards its replies.
type Read = Box<dyn FnOnce(&Caller) -> Result<()> + Send>;

/// The log of a registered state, or the logs of another node.
pub struct RemoteLog {
    /// The state's or the node's.
    pub name: String,
    /// Tells it from an earlier one of that name.
    pub number: u64,
    /// Who keeps it, such as `process 12`.
    pub keeper: String,
    /// How long a listing waits for each batch.
    pub batch_timeout: Duration,
    pub read: Read,
}

impl RemoteLog {
    fn of_registered(state: Arc<RegisteredState>, follow: bool) -> Self {
        let request = ReadLog { state: state.name.clone(), follow }.into();
        Self {
            name: state.name.clone(),
            number: state.number,
            keeper: format!("process {}", state.pid),
            batch_timeout: LISTING_TIMEOUT,
            read: Box::new(move |caller| state.forward(caller, &request)),
        }
    }
}

/// Reads a remote log on a thread of its own, so that one that is silent holds up no other.
struct Reader {
    batches: Receiver<Result<Vec<LogLine>>>,
    /// Dropping it ends the thread.
    _interest: Sender<Infallible>,
    batch_timeout: Duration,
    /// What a listing shows if the log does not arrive.
    gap: LogLine,
    has_failed: bool,
    /// A log that is asked for again starts with its oldest line. Those up to this time have been sent.
    skip_until: f64,
    newest_time: f64,
}

/// The thread's end of a [`Reader`].
struct ReaderConnection {
    batches: Sender<Result<Vec<LogLine>>>,
    interest: Receiver<Infallible>,
}

impl Reader {
    fn start(RemoteLog { name, keeper, batch_timeout, read, .. }: RemoteLog, skip_until: f64) -> Self {
        let ((sender, batches), (_interest, interest)) = (bounded(QUEUED_BATCHES), bounded(0));
        let connection = Arc::new(ReaderConnection { batches: sender, interest });
        let spawned = threads::spawn("lunatik-log", move || {
            _ = read(&Caller::new(connection.clone()))
                .map_err(|error| connection.batches.send(Err(error)).ok());
        });
        let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
        let text = format!("{keeper} does not answer");
        let gap = LogLine { time, state: name, script: None, kind: LogKind::Gap, text };
        let has_failed = spawned.is_err();
        Self { batches, _interest, batch_timeout, gap, has_failed, skip_until, newest_time: skip_until }
    }

    /// Takes the lines that have arrived, or for a listing all that there are.
    fn drain(&mut self, follow: bool, lines: &mut Vec<LogLine>) {
        while !self.has_failed {
            match self.batches.recv_timeout(if follow { Duration::ZERO } else { self.batch_timeout }) {
                Ok(Ok(batch)) => {
                    self.newest_time = batch.iter().map(|line| line.time).fold(self.newest_time, f64::max);
                    lines.extend(batch.into_iter().filter(|line| line.time > self.skip_until));
                }
                Err(error) if follow || error == RecvTimeoutError::Disconnected => return,
                Ok(Err(_)) | Err(_) => self.has_failed = true,
            }
        }
        lines.extend((!follow).then(|| self.gap.clone()));
    }
}

impl Connection for ReaderConnection {
    fn send_part(&self, part: Vec<u8>) -> Result<()> {
        self.batches.send(frame::decode(&part)).map_err(|_| Error::Abandoned)
    }

    fn hangs_up_within(&self, timeout: Duration) -> bool {
        self.interest.recv_timeout(timeout) == Err(RecvTimeoutError::Disconnected)
    }

    /// A reader stalls only when its own caller does, and ends when that one is dropped.
    fn hang_up(&self) {}
}
