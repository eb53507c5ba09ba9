//! Keeps another process's state in the registry, for as long as its link lasts.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use lunatik_base::Result;
use lunatik_base::report::StateInfo;
use lunatik_wire::wire;
use lunatik_wire::wire::Reply;

use crate::guest::{Guest, link};
use crate::registry::Registry;

/// Keeps `state` in the registry until the process goes or the name is closed.
pub(super) fn host(registry: &Registry, link: &Arc<UnixStream>, state: StateInfo, pid: u32) -> Result<()> {
    let name = state.name.clone();
    let guest = Guest::new(state, registry.engine().next_number(), pid);
    let guest = match registry.host().cluster() {
        Some(cluster) => cluster.add_guest(guest),
        None => registry.add_guest(guest),
    }?;
    let accepted = {
        // No byte of the link may come before this last frame, and none may be refused after it.
        let mut slot = guest.link.lock();
        *slot = Some(link.clone());
        wire::send(&**link, &Reply::Done)
    };
    if accepted.is_ok() && registry.guest(&name).is_some() && link.set_read_timeout(None).is_ok() {
        // The process says nothing more, so whatever ends this read ends the registration.
        let _ = (&**link).read_exact(&mut [0]);
    }
    registry.remove_guest(&guest);
    registry.host().cluster().inspect(|cluster| cluster.release_guest(&name));
    guest.link.lock().take();
    // This reaches even a frozen process, once it wakes. It fails if the process or the daemon is going.
    let _ = (&**link).write_all(&[link::FAREWELL]);
    Ok(())
}
