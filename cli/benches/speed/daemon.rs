//! A daemon that a benchmark has started, with a socket and a cache of its own.

use std::error::Error;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use lunatik::control::{Client, SocketPath};

/// It is killed when this is dropped.
pub struct Daemon {
    pub process: Child,
    pub client: Client,
}

impl Daemon {
    /// Runs `$LUNATIK_BINARY`, or else this build's, on the socket `name` in `folder`.
    pub fn start(folder: &Path, name: &str, options: &[&str], log: Stdio) -> Result<Self, Box<dyn Error>> {
        let binary = std::env::var_os("LUNATIK_BINARY").unwrap_or(env!("CARGO_BIN_EXE_lunatik").into());
        let (socket, mut command) = (folder.join(name), Command::new(binary));
        command.arg("daemon").arg("--socket").arg(&socket).args(options).stderr(log);
        // The daemon allocates with jemalloc, but glibc maps an arena for each of its first threads, which looks like a leak.
        command.env("MALLOC_ARENA_MAX", "1");
        let mut process = command.env("LUNATIK_CACHE", folder.join("cache")).spawn()?;
        loop {
            if let Ok(client) = Client::connect(&SocketPath::choose(Some(socket.clone()))) {
                return Ok(Self { process, client });
            } else if process.try_wait()?.is_some() {
                return Err(format!("{command:?} failed").into());
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
