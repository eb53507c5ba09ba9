//! Where a daemon keeps its states, unless it is told.

use std::path::PathBuf;

use lunatik_base::environment;
use lunatik_wire::SocketPath;
use sha2::{Digest, Sha256};

/// Where the daemon on `socket` keeps its data: `$LUNATIK_DATA`, else a folder under `$XDG_STATE_HOME` or
/// `~/.local/state`. A socket that the user has named gets a folder of its own.
pub fn default_data_folder(socket: &SocketPath) -> Option<PathBuf> {
    environment::path("LUNATIK_DATA").or_else(|| {
        let shared = environment::base_folder("XDG_STATE_HOME", ".local/state")?;
        if socket.is_default() {
            return Some(shared.join("lunatik/data"));
        }
        let hash = Sha256::digest(std::path::absolute(socket.path()).ok()?.as_os_str().as_encoded_bytes());
        Some(shared.join(format!("lunatik/data-{:016x}", u64::from_be_bytes(*hash.first_chunk()?))))
    })
}
