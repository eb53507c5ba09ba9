//! Bounds the bytes that a process holds for all its clients together: requests, and replies not yet taken.
//!
//! At the limit, the client that has stalled for longest is disconnected, so that it cannot make the requests
//! of others fail. Small messages are not counted, and take no lock.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use lunatik_base::{MAX_SNAPSHOT_BYTES, Result, next_serial};
use lunatik_wire::frame;
use parking_lot::Mutex;

use super::Connection;

/// A message may be this large without being counted.
const FREE_BYTES: usize = 64 << 10;

pub(crate) static BACKLOG: Backlog = Backlog::new(MAX_SNAPSHOT_BYTES + MAX_SNAPSHOT_BYTES / 2);

pub(crate) struct Backlog {
    max_bytes: usize,
    entries: Mutex<BTreeMap<u64, Entry>>,
}

struct Entry {
    bytes: usize,
    client: Arc<dyn Connection>,
    /// Set while the process waits for the client. The lowest has waited for longest.
    wait: Option<u64>,
}

/// Bytes that are held for one client, until this is dropped.
pub(crate) struct Reservation {
    backlog: &'static Backlog,
    client: Arc<dyn Connection>,
    bytes: usize,
    /// Its key among the entries, if it is large enough to have one.
    serial: Option<u64>,
}

impl Backlog {
    const fn new(max_bytes: usize) -> Self {
        Self { max_bytes, entries: Mutex::new(BTreeMap::new()) }
    }

    pub fn empty_reservation(&'static self, client: Arc<dyn Connection>) -> Reservation {
        Reservation { backlog: self, client, bytes: 0, serial: None }
    }

    /// Counts bytes that wait for the client to read them.
    pub fn reserve(&'static self, client: Arc<dyn Connection>, bytes: usize) -> Result<Reservation> {
        let mut reservation = self.empty_reservation(client);
        reservation.resize(bytes).map_err(frame::broken)?;
        reservation.await_client();
        Ok(reservation)
    }

    fn enter(&self, bytes: usize, client: &Arc<dyn Connection>) -> io::Result<u64> {
        let mut entries = self.entries.lock();
        let wait_of = |entry: &Entry| entry.wait.filter(|_| !Arc::ptr_eq(&entry.client, client));
        let in_use = entries.values().filter(|entry| wait_of(entry).is_none()).map(|entry| entry.bytes);
        if in_use.sum::<usize>() + bytes > self.max_bytes {
            let most = self.max_bytes >> 20;
            return Err(io::Error::other(format!("the requests in progress hold the limit of {most} MiB")));
        }
        while entries.values().map(|entry| entry.bytes).sum::<usize>() + bytes > self.max_bytes
            && let Some((_, serial)) = entries.iter().filter_map(|(&n, it)| Some((wait_of(it)?, n))).min()
            && let Some(stalled) = entries.remove(&serial)
        {
            log::warn!("dropped a stalled client, to free the {} bytes that were held for it", stalled.bytes);
            stalled.client.hang_up();
        }
        let serial = next_serial();
        entries.insert(serial, Entry { bytes, client: client.clone(), wait: None });
        Ok(serial)
    }
}

impl Reservation {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Holds that many bytes in all, for the process to work on.
    pub fn resize(&mut self, bytes: usize) -> io::Result<()> {
        if !self.release() {
            return Err(io::Error::other("it stalled while memory was short"));
        }
        self.serial = (bytes > FREE_BYTES).then(|| self.backlog.enter(bytes, &self.client)).transpose()?;
        self.bytes = bytes;
        Ok(())
    }

    /// From now until the next [`resize`](Self::resize), the client may be dropped to free memory.
    pub fn await_client(&self) {
        if let Some(serial) = self.serial {
            let wait = Some(next_serial());
            self.backlog.entries.lock().entry(serial).and_modify(|entry| entry.wait = wait);
        }
    }

    /// Returns false if the client has been dropped. It must then not evict another.
    fn release(&mut self) -> bool {
        self.serial.take().is_none_or(|serial| self.backlog.entries.lock().remove(&serial).is_some())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.release();
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixStream;
    use std::time::Duration;

    use super::*;

    const MIB: usize = 1 << 20;

    /// A connection's reservation, and the client's end.
    fn hold(backlog: &'static Backlog, bytes: usize) -> io::Result<(Reservation, Arc<UnixStream>)> {
        let (ours, theirs) = UnixStream::pair()?;
        let mut reservation = backlog.empty_reservation(Arc::new(ours));
        reservation.resize(bytes).map(|()| (reservation, Arc::new(theirs)))
    }

    #[test]
    fn only_a_message_over_64_kib_is_counted() {
        static FULL: Backlog = Backlog::new(0);
        assert_eq!([64 << 10, (64 << 10) + 1].map(|bytes| hold(&FULL, bytes).is_ok()), [true, false]);
    }

    #[test]
    fn room_is_made_by_dropping_the_client_that_has_stalled_for_longest() {
        static SMALL: Backlog = Backlog::new(3 * MIB);
        let clients = [(); 3].map(|()| hold(&SMALL, MIB).unwrap());
        [1, 2, 1].into_iter().for_each(|number| clients[number].0.await_client());
        let dropped = || clients.each_ref().map(|(_, end)| end.hangs_up_within(Duration::ZERO));

        assert!(hold(&SMALL, 2 * MIB + 1).is_err_and(|error| error.to_string().contains("limit of 3 MiB")));
        assert!(hold(&SMALL, FREE_BYTES).is_ok());
        assert_eq!(dropped(), [false; 3]);
        assert!(hold(&SMALL, MIB).is_ok() && hold(&SMALL, MIB).is_ok());
        assert_eq!(dropped(), [false, false, true]);
        assert_eq!(clients.map(|(mut reservation, _)| reservation.resize(MIB).is_ok()), [true, true, false]);
    }
}
