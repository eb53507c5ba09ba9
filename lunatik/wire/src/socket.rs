//! The socket as a file: where it is, who may use it, and which daemon owns it.
//!
//! A daemon owns a path by holding a lock on `PATH.lock`, which the system releases however the daemon
//! ends. Only the lock's holder removes a socket, and nothing that is not a socket is ever removed.

use std::fs::{DirBuilder, File, Metadata, Permissions, TryLockError};
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::{fs, io};

use lunatik_base::{Error, Result, environment};
use nix::unistd::geteuid;

/// Where a control socket is.
#[derive(Clone, Debug)]
pub struct SocketPath {
    path: PathBuf,
    /// The folder is ours to make, and must be closed to other users.
    private_folder: bool,
}

impl SocketPath {
    /// The given path, else `$LUNATIK_SOCKET`, else one in a private folder under `$XDG_RUNTIME_DIR` or
    /// the temporary directory.
    pub fn choose(given: Option<PathBuf>) -> Self {
        if let Some(path) = given.or_else(|| environment::path("LUNATIK_SOCKET")) {
            return Self { path, private_folder: false };
        }
        let folder = match environment::path("XDG_RUNTIME_DIR") {
            Some(runtime) => runtime.join("lunatik"),
            None => std::env::temp_dir().join(format!("lunatik-{}", geteuid())),
        };
        Self { path: folder.join("control.sock"), private_folder: true }
    }

    /// The socket's file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    #[doc(hidden)]
    pub fn is_default(&self) -> bool {
        self.private_folder
    }

    #[doc(hidden)]
    pub fn error(&self, reason: impl ToString) -> Error {
        Error::Socket { path: self.path.clone(), reason: reason.to_string() }
    }

    fn address(&self) -> Result<SocketAddr> {
        SocketAddr::from_pathname(&self.path).map_err(|_| {
            let bytes = self.path.as_os_str().len();
            self.error(format!(
                "this path of {bytes} bytes is too long for a socket, which takes about 100; \
                 give a shorter one with --socket or $LUNATIK_SOCKET"
            ))
        })
    }

    fn prepare_private_folder(&self) -> Result<()> {
        let Some(folder) = self.path.parent().filter(|_| self.private_folder) else { return Ok(()) };
        let refuse = |reason: String| Error::Socket { path: folder.into(), reason };
        match DirBuilder::new().mode(0o700).create(folder) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(refuse(error.to_string())),
            _ => {}
        }
        let found = folder.symlink_metadata().map_err(|error| refuse(error.to_string()))?;
        if !found.is_dir() || found.uid() != geteuid().as_raw() {
            Err(refuse("the socket's folder must be a real folder that you own".into()))
        } else if found.mode() & 0o077 != 0 {
            Err(refuse(format!(
                "the socket's folder is open to other users (mode {:o}); make it 700",
                found.mode() & 0o777
            )))
        } else {
            Ok(())
        }
    }

    /// Connects to a daemon of this user.
    pub(crate) fn connect(&self) -> Result<UnixStream> {
        let stream = UnixStream::connect_addr(&self.address()?).map_err(|error| match error.kind() {
            ErrorKind::NotFound | ErrorKind::ConnectionRefused => Error::NoDaemon(self.path.clone()),
            _ => self.error(error),
        })?;
        match foreign_user(&stream).map_err(|error| self.error(error))? {
            Some(user) => Err(self.error(format!("the daemon there belongs to another user ({user})"))),
            None => Ok(stream),
        }
    }
}

/// The user at the other end, unless that is this process's own.
pub fn foreign_user(stream: &UnixStream) -> io::Result<Option<u32>> {
    #[cfg(any(target_os = "linux", target_os = "android"))]
    let user = nix::sys::socket::getsockopt(stream, nix::sys::socket::sockopt::PeerCredentials)?.uid();
    #[cfg(not(any(target_os = "linux", target_os = "android")))]
    let user = nix::unistd::getpeereid(stream)?.0.as_raw();
    Ok(Some(user).filter(|&user| user != geteuid().as_raw()))
}

/// A file of ours, which is removed on drop unless another has taken its place.
struct OwnFile {
    path: PathBuf,
    identity: (u64, u64),
}

impl OwnFile {
    fn new(path: PathBuf, metadata: &Metadata) -> Self {
        Self { path, identity: (metadata.dev(), metadata.ino()) }
    }

    fn is_in_place(&self) -> bool {
        self.path.symlink_metadata().is_ok_and(|found| (found.dev(), found.ino()) == self.identity)
    }
}

impl Drop for OwnFile {
    fn drop(&mut self) {
        if self.is_in_place()
            && let Err(error) = fs::remove_file(&self.path)
        {
            log::warn!("cannot remove {}: {error}", self.path.display());
        }
    }
}

/// Ownership of a socket's path. The fields drop in order, so both files are gone before the lock is.
pub struct Claim {
    _socket: Option<OwnFile>,
    _lock_file: OwnFile,
    _lock: File,
}

impl Claim {
    fn take(socket: &SocketPath) -> Result<Self> {
        let path = socket.path.with_added_extension("lock");
        let failed = |error: io::Error| socket.error(format!("cannot lock {}: {error}", path.display()));
        loop {
            let mut options = File::options();
            options.write(true).create(true).mode(0o600).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
            let file = options.open(&path).map_err(failed)?;
            file.try_lock().map_err(|error| match error {
                TryLockError::WouldBlock => Error::DaemonRunning(socket.path.clone()),
                TryLockError::Error(error) => failed(error),
            })?;
            let metadata = file.metadata().map_err(failed)?;
            if !metadata.is_file() || metadata.len() > 0 {
                return Err(failed(io::Error::other("it holds something else")));
            }
            // The last holder may have removed the file between our opening it and locking it.
            let name = OwnFile::new(path.clone(), &metadata);
            if name.is_in_place() {
                return Ok(Self { _socket: None, _lock_file: name, _lock: file });
            }
        }
    }
}

/// Takes over the path, clearing away a socket that a dead daemon left, and listens on it.
pub fn listen(socket: &SocketPath) -> Result<(UnixListener, Claim)> {
    let (address, failed) = (socket.address()?, |error: io::Error| socket.error(error));
    socket.prepare_private_folder()?;
    let claim = Claim::take(socket)?;
    match socket.path.symlink_metadata() {
        Ok(found) if !found.file_type().is_socket() => {
            return Err(socket.error("it exists and is not a socket"));
        }
        Ok(_) => match UnixStream::connect_addr(&address) {
            Ok(_) => return Err(socket.error("another program is listening on it")),
            Err(error) if error.kind() == ErrorKind::ConnectionRefused => {
                fs::remove_file(&socket.path).map_err(failed)?
            }
            Err(error) => return Err(failed(error)),
        },
        Err(_) => {}
    }
    let listener = UnixListener::bind_addr(&address).map_err(failed)?;
    let file = OwnFile::new(socket.path.clone(), &socket.path.symlink_metadata().map_err(failed)?);
    // Whoever connects before this takes effect is still turned away by their credentials.
    fs::set_permissions(&socket.path, Permissions::from_mode(0o600)).map_err(failed)?;
    Ok((listener, Claim { _socket: Some(file), ..claim }))
}
