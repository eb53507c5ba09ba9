//! Where a move goes, and how to get there: to a socket, or through ssh to `lunatik relay` on another machine.

use std::io::Read;
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::process::Command;
use std::str::FromStr;
use std::sync::Arc;
use std::{fmt, io};

use lunatik_base::{Error, Result, threads};

use super::Client;
use crate::socket::{self, SocketPath};

/// Another daemon: the path of its socket, or `ssh://[USER@]HOST[:PORT][/SOCKET]`.
///
/// `$LUNATIK_SSH` is the command in place of `ssh`, and `$LUNATIK_SSH_PROGRAM` the path of `lunatik` there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Destination {
    /// `[USER@]HOST[:PORT]`.
    login: Option<String>,
    socket: Option<PathBuf>,
    /// A socket that leads there, in place of an ssh of this process's own.
    tunnel: Option<PathBuf>,
}

impl FromStr for Destination {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let refuse = |reason| Error::Argument(format!("{text:?} is not an address: {reason}"));
        let Some(rest) = text.strip_prefix("ssh://") else {
            if text.contains("://") {
                return Err(refuse("give the path of a socket, or ssh://HOST"));
            }
            let socket = std::path::absolute(text).map_err(|_| refuse("it is empty"))?;
            return Ok(Self { login: None, socket: Some(socket), tunnel: None });
        };
        let (login, socket) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-@:[]%".contains(c);
        if !login.chars().all(is_allowed) || login.split('@').any(|it| it.is_empty() || it.starts_with('-')) {
            return Err(refuse("write ssh://[USER@]HOST[:PORT][/SOCKET]"));
        }
        Ok(Self {
            login: Some(login.into()),
            socket: (socket.len() > 1).then(|| socket.into()),
            tunnel: None,
        })
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.login.iter().try_for_each(|login| write!(out, "ssh://{login}"))?;
        self.socket.iter().try_for_each(|socket| socket.display().fmt(out))
    }
}

impl Destination {
    #[doc(hidden)]
    pub fn is_remote(&self) -> bool {
        self.login.is_some()
    }

    #[doc(hidden)]
    pub fn through(self, tunnel: Option<PathBuf>) -> Self {
        Self { tunnel, ..self }
    }

    fn error(&self, reason: impl fmt::Display) -> Error {
        Error::Protocol(format!("cannot reach {self}: {reason}"))
    }

    #[doc(hidden)]
    pub fn connect(&self) -> Result<Client> {
        let stream = match (&self.tunnel, &self.login) {
            (None, None) => {
                return Client::connect_to_peer(SocketPath::choose(self.socket.clone()).connect()?);
            }
            (Some(tunnel), _) => SocketPath::choose(Some(tunnel.clone())).connect()?,
            (None, Some(_)) => {
                let (ours, theirs) = UnixStream::pair().map_err(|error| self.error(error))?;
                self.start_ssh(theirs, &["-o", "BatchMode=yes"]).map(|()| ours)?
            }
        };
        Client::connect_to_peer(stream).map_err(|error| match error {
            Error::Protocol(_) => self.error("ssh did not lead to a daemon; its own message says why"),
            refused => refused,
        })
    }

    /// Joins `stream` to the daemon there. ssh ends when the stream does.
    fn start_ssh(&self, stream: UnixStream, options: &[&str]) -> Result<()> {
        let variable = |name, default: &str| {
            std::env::var(name).ok().filter(|value| !value.is_empty()).unwrap_or_else(|| default.into())
        };
        let ssh = shlex::split(&variable("LUNATIK_SSH", "ssh")).filter(|words| !words.is_empty());
        let ssh = ssh.ok_or_else(|| self.error("$LUNATIK_SSH is not a command"))?;
        let (program, socket) = (variable("LUNATIK_SSH_PROGRAM", "lunatik"), self.socket.as_deref());
        let socket = socket.map(|path| format!("--socket={}", path.display()));
        // ssh hands its command to a shell.
        let remote = shlex::try_join([&*program, "relay"].into_iter().chain(socket.as_deref()));
        let remote = remote.map_err(|error| self.error(error))?;

        let mut command = Command::new(&ssh[0]);
        let login = format!("ssh://{}", self.login.as_deref().unwrap_or_default());
        command.args(&ssh[1..]).args(options).args(["-T", "--", &login, &remote]);
        let started = stream
            .try_clone()
            .and_then(|input| command.stdin(OwnedFd::from(input)).stdout(OwnedFd::from(stream)).spawn());
        let mut child =
            started.map_err(|error| self.error(format_args!("cannot run {}: {error}", ssh[0])))?;
        threads::spawn("lunatik-ssh", move || drop(child.wait())).map(drop)
    }
}

/// A socket that leads to a remote [`Destination`] through an ssh of this process, which has the user's agent
/// and terminal where a daemon has neither. It takes one connection.
pub(crate) struct Tunnel {
    pub socket: PathBuf,
    /// Its thread starts no ssh once this has gone.
    wanted: Option<Arc<()>>,
    _folder: tempfile::TempDir,
}

impl Drop for Tunnel {
    fn drop(&mut self) {
        self.wanted = None;
        // Ends the thread if nobody has come, and otherwise fails.
        let _ = UnixStream::connect(&self.socket);
    }
}

impl Tunnel {
    /// None for a destination on this machine.
    pub fn open(to: &Destination) -> Result<Option<Self>> {
        if !to.is_remote() {
            return Ok(None);
        }
        let folder = tempfile::tempdir().map_err(|error| to.error(error))?;
        let (socket, to) = (folder.path().join("ssh"), to.clone());
        let listener = UnixListener::bind(&socket).map_err(|error| to.error(error))?;
        let wanted = Arc::new(());
        let owner = Arc::downgrade(&wanted);
        threads::spawn("lunatik-tunnel", move || {
            let accepted = listener.accept().map_err(|error| to.error(error)).and_then(|(stream, _)| {
                let is_foreign = socket::foreign_user(&stream).map_or(true, |user| user.is_some());
                if owner.strong_count() == 0 {
                    Ok(())
                } else if is_foreign {
                    Err(to.error("another user took the tunnel"))
                } else {
                    to.start_ssh(stream, &[])
                }
            });
            accepted.unwrap_or_else(|error| log::warn!("{error}"));
        })?;
        Ok(Some(Self { socket, wanted: Some(wanted), _folder: folder }))
    }
}

/// Joins standard input and output to a daemon's socket, until the daemon hangs up.
pub fn relay(socket: &SocketPath) -> Result<()> {
    let failed = |error: io::Error| Error::Protocol(format!("the relay failed: {error}"));
    let stream = socket.connect()?;
    let mut upward = stream.try_clone().map_err(failed)?;
    threads::spawn("lunatik-relay", move || {
        // However that ends, the daemon hears that nothing more is coming.
        let _ = io::copy(&mut io::stdin(), &mut upward);
        let _ = upward.shutdown(Shutdown::Write);
    })?;
    // `Stdout` would hold bytes back until a line ends.
    let mut output = std::fs::File::from(io::stdout().as_fd().try_clone_to_owned().map_err(failed)?);
    // Between bare descriptors `copy` splices, which locks ssh out of the pipe while it waits for the daemon.
    io::copy(&mut &stream as &mut dyn Read, &mut output).map(drop).map_err(failed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_reads_back_as_it_was_written() {
        for text in ["/run/a.sock", "ssh://sim", "ssh://me@sim.example:2222/run/a b;c", "ssh://[::1]:22"] {
            assert_eq!(text.parse::<Destination>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn a_host_cannot_be_an_option_or_a_command() {
        for text in
            ["ssh://", "ssh://-oProxyCommand=x", "ssh://me@-v", "ssh://a b", "ssh://$(id)", "tcp://a", ""]
        {
            assert!(text.parse::<Destination>().is_err(), "{text}");
        }
    }
}
