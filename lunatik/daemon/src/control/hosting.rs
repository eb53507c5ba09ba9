//! Keeps another process's state in the registry, for as long as its link lasts.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use lunatik_base::Result;
use lunatik_wire::frame::{self, Reply};
use lunatik_wire::request::Register;

use crate::registered::{RegisteredState, link};
use crate::registry::Registry;

/// Keeps the state in the registry until the process goes or the name is closed.
pub(super) fn host(registry: &Registry, link: &Arc<UnixStream>, request: Register) -> Result<()> {
    let name = request.state.name.clone();
    let registered = RegisteredState::new(request.state, registry.engine.next_number(), request.pid);
    let registered = match registry.cluster() {
        Some(cluster) => cluster.add_registered(registered),
        None => registry.add_registered(registered),
    }?;
    let accepted = {
        // No byte of the link may come before this last frame, and none may be refused after it.
        let mut slot = registered.link.lock();
        *slot = Some(link.clone());
        frame::send(&**link, &Reply::Done)
    };
    if accepted.is_ok() && registry.registered(&name).is_some() && link.set_read_timeout(None).is_ok() {
        // The process says nothing more, so whatever ends this read ends the registration.
        let _ = (&**link).read_exact(&mut [0]);
    }
    registry.remove_registered(&registered);
    registry.cluster().inspect(|cluster| cluster.release_registered(&name));
    registered.link.lock().take();
    // This reaches even a frozen process, once it wakes. It fails if the process or the daemon is going.
    let _ = (&**link).write_all(&[link::CLOSED]);
    Ok(())
}
