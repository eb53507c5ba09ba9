//! Where a state's lines and faults go: the host's own [`Output`], or else the state's bounded log.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use lunatik_base::report::{LogKind, LogLine};
use lunatik_engine::Location;
use parking_lot::Mutex;

use crate::complaints::Complaints;
use crate::script_id::ScriptId;

/// Receives all that a state says. It is called with the state locked, and must not use that state.
pub trait Output: Send {
    /// A line from a script, or from Lua when there is no `script`.
    fn line(&mut self, script: Option<&Arc<str>>, text: &str);

    /// A script, loaded from the file `origin`, has stopped.
    fn fault(&mut self, script: &Arc<str>, origin: &str, fault: &str);

    /// A builtin has complained of a script's arguments, and the script goes on.
    fn warning(&mut self, script: &Arc<str>, text: &str) {
        self.line(Some(script), &format!("script error: {text}"));
    }

    /// The state is about to wait, or has been busy for a while.
    fn flush(&mut self) {}
}

/// Drops everything.
pub struct Silence;

impl Output for Silence {
    fn line(&mut self, _: Option<&Arc<str>>, _: &str) {}

    fn fault(&mut self, _: &Arc<str>, _: &str, _: &str) {}
}

/// The oldest lines make way once a log holds this much.
const LOG_BYTES: usize = 4 << 20;
/// A longer line is cut.
const LINE_BYTES: usize = 64 << 10;

/// A state's recent lines. It has a lock of its own, so it can be read however busy the state is.
#[derive(Default)]
pub(crate) struct Log(Mutex<Ring>);

#[derive(Default)]
struct Ring {
    records: VecDeque<Record>,
    /// The number of the oldest record, counting all that were ever written.
    first: u64,
    bytes: usize,
}

#[derive(Clone)]
struct Record {
    time: SystemTime,
    kind: LogKind,
    script: Option<Arc<str>>,
    text: Arc<str>,
}

impl Record {
    fn bytes(&self) -> usize {
        size_of::<Self>() + self.text.len()
    }
}

impl Log {
    pub fn push(&self, kind: LogKind, script: Option<&Arc<str>>, text: &str) {
        let text = match text.len() {
            ..=LINE_BYTES => text.into(),
            _ => format!("{}...", &text[..text.floor_char_boundary(LINE_BYTES)]).into(),
        };
        let record = Record { time: SystemTime::now(), kind, script: script.cloned(), text };
        let mut ring = self.0.lock();
        ring.bytes += record.bytes();
        ring.records.push_back(record);
        while ring.bytes > LOG_BYTES
            && let Some(oldest) = ring.records.pop_front()
        {
            ring.bytes -= oldest.bytes();
            ring.first += 1;
        }
    }

    /// The lines from number `cursor` on, after a note of any that were lost. Moves `cursor` past them.
    pub fn read(&self, state: &str, cursor: &mut u64) -> Vec<LogLine> {
        let (lost, records) = {
            let ring = self.0.lock();
            let seen = usize::try_from(cursor.saturating_sub(ring.first)).unwrap_or(usize::MAX);
            let records: Vec<_> = ring.records.range(seen.min(ring.records.len())..).cloned().collect();
            let lost = ring.first.saturating_sub(*cursor);
            *cursor = ring.first + ring.records.len() as u64;
            (lost, records)
        };
        let gap = records.first().filter(|_| lost > 0).map(|next| Record {
            time: next.time,
            kind: LogKind::Gap,
            script: None,
            text: format!("{lost} lines were dropped").into(),
        });
        let line = |record: Record| LogLine {
            time: record.time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs_f64(),
            state: state.into(),
            script: record.script.as_deref().map(Into::into),
            kind: record.kind,
            text: record.text.as_ref().into(),
        };
        gap.into_iter().chain(records).map(line).collect()
    }
}

impl Output for Arc<Log> {
    fn line(&mut self, script: Option<&Arc<str>>, text: &str) {
        self.push(LogKind::Output, script, text);
    }

    fn fault(&mut self, script: &Arc<str>, _origin: &str, fault: &str) {
        self.push(LogKind::Fault, Some(script), fault);
    }
}

/// A longer line is cut on its way to a listener.
const LISTENED_BYTES: usize = 1 << 20;

/// A state's output, and the debuggers that each hear a copy of one script's part in it.
pub struct Outputs {
    main: Box<dyn Output>,
    listeners: Vec<(ScriptId, Arc<str>, Box<dyn Output>)>,
    complaints: Complaints,
}

impl Outputs {
    pub fn new(main: Box<dyn Output>) -> Self {
        Self { main, listeners: Vec::new(), complaints: Complaints::default() }
    }

    pub fn add_listener(&mut self, id: ScriptId, name: Arc<str>, listener: Box<dyn Output>) {
        self.listeners.push((id, name, listener));
    }

    /// Warns of a script's mistake at a place, unless it has made that too often.
    pub(crate) fn complain(
        &mut self,
        script: &Arc<str>,
        (text, location): (&str, Option<Location>),
        now: Duration,
    ) {
        let text = location.map_or_else(|| text.into(), |location| format!("{text} (in {location})"));
        self.complaints.fold(script, text, now).inspect(|text| self.warning(script, text));
    }

    pub(crate) fn remove_listener(&mut self, id: ScriptId) {
        self.listeners.retain(|(known, ..)| *known != id);
    }

    fn tell(&mut self, script: Option<&Arc<str>>, text: &str, tell: impl Fn(&mut dyn Output, &str)) {
        tell(&mut *self.main, text);
        for (.., listener) in self.listeners.iter_mut().filter(|(_, name, _)| Some(name) == script) {
            tell(&mut **listener, &text[..text.floor_char_boundary(LISTENED_BYTES)]);
        }
    }
}

impl Output for Outputs {
    fn line(&mut self, script: Option<&Arc<str>>, text: &str) {
        self.tell(script, text, |output, text| output.line(script, text));
    }

    fn fault(&mut self, script: &Arc<str>, origin: &str, fault: &str) {
        self.tell(Some(script), fault, |output, fault| output.fault(script, origin, fault));
    }

    fn warning(&mut self, script: &Arc<str>, text: &str) {
        self.tell(Some(script), text, |output, text| output.warning(script, text));
    }

    fn flush(&mut self) {
        self.main.flush();
    }
}
