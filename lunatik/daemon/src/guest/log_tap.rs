//! The log of another process or node, as it arrives.

use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use lunatik_base::Result;
use lunatik_base::report::{LogLine, StateInfo};
use lunatik_wire::wire;
use lunatik_wire::wire::{Reply, Request};

use crate::peer::is_readable;

pub(crate) struct LogTap {
    channel: UnixStream,
    is_described: bool,
}

impl LogTap {
    /// Asks a process for the log of the state that it has registered. It describes that state first.
    pub fn of_guest(channel: UnixStream, state: &str, follow: bool) -> Result<Self> {
        wire::send(&channel, &Request::Logs { state: Some(state.into()), follow })
            .map(|()| Self { channel, is_described: false })
    }

    /// Asks another node for the logs of all its states.
    #[cfg(feature = "cluster")]
    pub fn of_all(channel: UnixStream, follow: bool) -> Result<Self> {
        wire::send(&channel, &Request::Logs { state: None, follow })
            .map(|()| Self { channel, is_described: true })
    }

    /// Takes the lines that have begun to arrive, each batch within `patience`. Returns whether the log ended.
    pub fn drain(&mut self, lines: &mut Vec<LogLine>, patience: Duration) -> bool {
        while is_readable(&self.channel, Instant::now() + patience) {
            if !self.is_described {
                self.is_described = true;
                if wire::receive::<StateInfo>(&self.channel).is_err() {
                    return true;
                }
            } else if let Ok(Reply::Log(batch)) = wire::receive(&self.channel) {
                lines.extend(batch);
            } else {
                return true;
            }
        }
        false
    }
}
