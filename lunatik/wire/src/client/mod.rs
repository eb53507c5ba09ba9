//! The client's end of the framed protocol.

mod address;
mod nodes;
mod observing;

use std::io::BufReader;
use std::net::Shutdown;
use std::ops::ControlFlow::{Break, Continue};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};

use lunatik_base::moves::Ticket;
use lunatik_base::options::{Allow, LoadOptions, RestoreOptions};
use lunatik_base::report::{LogLine, ScriptInfo, StateInfo, Status};
use lunatik_base::snapshot::append;
use lunatik_base::{Error, Result};
use lunatik_files::Source;
use lunatik_lso::Dialect;

use self::address::Tunnel;
pub use self::address::{Destination, relay};
use crate::socket::SocketPath;
use crate::wire;
use crate::wire::{File, PIECE_BYTES, Reply, Request};

const START_LIMIT: Duration = Duration::from_millis(500);
/// A daemon greets at once, whatever its states are doing. A request may rightly take any time.
const GREETING_LIMIT: Duration = Duration::from_secs(10);
/// How long one daemon waits for each answer of another. A user may be typing a password meanwhile.
const PEER_LIMIT: Duration = Duration::from_secs(120);

/// A connection to a daemon, on which requests are made one after another.
pub struct Client {
    stream: BufReader<UnixStream>,
}

/// Ends a [`Client`]'s connection from another thread, and with it the call, evaluation or log in progress.
pub struct HangUp(UnixStream);

impl HangUp {
    /// The client's request fails at once, as do all its later ones.
    pub fn hang_up(&self) {
        // It fails only if the connection has ended already.
        let _ = self.0.shutdown(Shutdown::Both);
    }

    /// Ends a [profile](Client::profile) early, with what it has. The client can make no further request.
    pub fn ask_no_more(&self) {
        let _ = self.0.shutdown(Shutdown::Write);
    }
}

impl Client {
    /// Connects to the daemon on `socket`, which must belong to this user. One that was started just before
    /// is given half a second to claim its socket.
    pub fn connect(socket: &SocketPath) -> Result<Self> {
        let deadline = Instant::now() + START_LIMIT;
        loop {
            match socket.connect() {
                Err(Error::NoDaemon(_)) if Instant::now() < deadline => std::thread::sleep(START_LIMIT / 50),
                connected => return Self::over(BufReader::new(connected?), socket),
            }
        }
    }

    /// A daemon's own connection to another, on which no wait is unbounded.
    pub(crate) fn connect_to_peer(stream: UnixStream) -> Result<Self> {
        stream.set_write_timeout(Some(PEER_LIMIT)).map_err(wire::broken)?;
        let mut client = Self { stream: BufReader::new(stream) };
        client.greet(PEER_LIMIT).map(|()| client)
    }

    /// Registers a state, and returns the link.
    #[doc(hidden)]
    pub fn register(socket: &SocketPath, state: StateInfo) -> Result<UnixStream> {
        // Unbuffered, since what follows the last frame is not for this reader.
        let mut client = Self::over(BufReader::with_capacity(0, socket.connect()?), socket)?;
        client.stream.get_ref().set_read_timeout(Some(GREETING_LIMIT)).map_err(wire::broken)?;
        client.request(&Request::Register { state, pid: std::process::id() }, |_| None)?;
        Ok(client.stream.into_inner())
    }

    /// A way for another thread to end this connection.
    pub fn hang_up_handle(&self) -> Result<HangUp> {
        self.stream.get_ref().try_clone().map(HangUp).map_err(wire::broken)
    }

    fn over(stream: BufReader<UnixStream>, socket: &SocketPath) -> Result<Self> {
        let mut client = Self { stream };
        client.greet(GREETING_LIMIT).map_err(|error| match error {
            Error::Protocol(reason) => socket.error(reason),
            refused => refused,
        })?;
        client.stream.get_ref().set_read_timeout(None).map_err(wire::broken)?;
        Ok(client)
    }

    fn greet(&mut self, limit: Duration) -> Result<()> {
        self.stream.get_ref().set_read_timeout(Some(limit)).map_err(wire::broken)?;
        // If this fails the daemon has turned us away, and its reason is waiting to be read.
        let _ = wire::greet(self.stream.get_ref());
        self.receive(|_| None)
    }

    /// Hands each reply to `take`, which returns `None` for one that does not belong, until the last.
    fn receive(&mut self, mut take: impl FnMut(Reply) -> Option<()>) -> Result<()> {
        loop {
            let lost = |error| Error::Protocol(format!("no answer from the daemon: {error}"));
            match wire::receive(&mut self.stream).map(Reply::into_outcome).map_err(lost)? {
                Break(outcome) => return outcome,
                Continue(reply) => take(reply).ok_or_else(unexpected)?,
            }
        }
    }

    #[doc(hidden)]
    pub fn request(&mut self, request: &Request, take: impl FnMut(Reply) -> Option<()>) -> Result<()> {
        wire::send(self.stream.get_ref(), request)?;
        self.receive(take)
    }

    fn collect<T>(
        &mut self,
        request: &Request,
        into: &mut Vec<T>,
        rows: fn(Reply) -> Option<Vec<T>>,
    ) -> Result<()> {
        self.request(request, |reply| rows(reply).map(|rows| into.extend(rows)))
    }

    /// Makes an empty state.
    pub fn create(&mut self, state: &str) -> Result<()> {
        self.create_with(state, false, Allow::default())
    }

    /// Makes an empty state, which may have a worker of its own, and whose glue may use more.
    pub fn create_with(&mut self, state: &str, dedicated: bool, allow: Allow) -> Result<()> {
        self.request(&Request::New { state: state.into(), dedicated, allow }, |_| None)
    }

    /// Closes a state, with all its scripts. Of a state that another process registered, only the name goes.
    pub fn close(&mut self, state: &str) -> Result<()> {
        self.request(&Request::Close { state: state.into() }, |_| None)
    }

    /// Loads files into a state, which is made if need be. Each new script has had a turn on return.
    pub fn load(&mut self, state: &str, sources: &[Source], options: &LoadOptions) -> Result<()> {
        self.load_allowing(state, sources, options, Allow::default())
    }

    /// Opens more to the state's glue, and then [loads](Self::load). The grant outlasts a load that fails.
    pub fn load_allowing(
        &mut self,
        state: &str,
        sources: &[Source],
        options: &LoadOptions,
        allow: Allow,
    ) -> Result<()> {
        let file = |source: &Source| File {
            label: source.label.clone(),
            path: absolute(&source.path),
            bytes: source.bytes.clone(),
            is_from_disk: source.is_from_disk,
        };
        let LoadOptions { name, copies, memory, language, keep } = options.clone();
        let language = wire::Language {
            is_lso: language.dialect == Dialect::Lso,
            include_folders: language.include_folders.iter().map(|folder| absolute(folder)).collect(),
            defines: language.defines,
        };
        let files = sources.iter().map(file).collect();
        self.request(
            &Request::Load { state: state.into(), files, name, copies, memory, language, allow, keep },
            |_| None,
        )
    }

    /// Removes a script.
    pub fn unload(&mut self, state: &str, script: &str) -> Result<()> {
        self.request(&Request::Unload { state: state.into(), script: script.into() }, |_| None)
    }

    /// Lets a stopped script go on.
    pub fn start(&mut self, state: &str, script: &str) -> Result<()> {
        self.request(&Request::Start { state: state.into(), script: script.into() }, |_| None)
    }

    /// Holds a script where it is.
    pub fn stop(&mut self, state: &str, script: &str) -> Result<()> {
        self.request(&Request::Stop { state: state.into(), script: script.into() }, |_| None)
    }

    /// Starts the scripts that came back stopped, as [`Locked::resume`](crate::Locked::resume) does.
    pub fn resume(&mut self, state: &str) -> Result<()> {
        self.start(state, "")
    }

    /// Starts a script afresh.
    pub fn reset(&mut self, state: &str, script: &str) -> Result<()> {
        self.request(&Request::Reset { state: state.into(), script: script.into() }, |_| None)
    }

    /// Posts an event, whose arguments are read by type. An event that the script drops is an error.
    pub fn post(
        &mut self,
        state: &str,
        script: &str,
        event: &str,
        arguments: &[impl AsRef<str>],
    ) -> Result<()> {
        let (state, script, event, arguments) = (state.into(), script.into(), event.into(), owned(arguments));
        self.request(&Request::Post { state, script, event, arguments }, |_| None)
    }

    /// Calls a function by name or number. Returns its result as `(string)` would give it.
    pub fn call(
        &mut self,
        state: &str,
        script: &str,
        function: &str,
        arguments: &[impl AsRef<str>],
    ) -> Result<Option<String>> {
        let (state, script, function, arguments) =
            (state.into(), script.into(), function.into(), owned(arguments));
        let mut result = Vec::new();
        self.collect(&Request::Call { state, script, function, arguments }, &mut result, lines_of)?;
        Ok(result.pop())
    }

    /// Runs Lua, which finds files from this process's working folder.
    /// What it prints, and then a line of its results if it has any, are added to `lines`.
    pub fn eval(&mut self, state: &str, code: &[u8], lines: &mut Vec<String>) -> Result<()> {
        let request =
            Request::Eval { state: state.into(), code: code.into(), folder: absolute(".".as_ref()) };
        self.collect(&request, lines, lines_of)
    }

    /// A snapshot of a script, or of the whole state.
    pub fn save(&mut self, state: &str, script: Option<&str>) -> Result<Vec<u8>> {
        let (request, mut snapshot) =
            (Request::Save { state: state.into(), script: script.map(Into::into) }, Vec::new());
        self.request(&request, |r| {
            if let Reply::Piece(piece) = r { append(&mut snapshot, &piece).ok() } else { None }
        })?;
        Ok(snapshot)
    }

    /// Brings a snapshot into the daemon, as [`Registry::restore`](crate::Registry::restore) does.
    /// Returns the state's [problems](crate::State::problems).
    pub fn restore(&mut self, snapshot: &[u8], options: &RestoreOptions) -> Result<Vec<String>> {
        self.upload(snapshot, options, None)
    }

    fn upload(
        &mut self,
        snapshot: &[u8],
        options: &RestoreOptions,
        ticket: Option<Ticket>,
    ) -> Result<Vec<String>> {
        let mut pieces = snapshot.chunks(PIECE_BYTES);
        let last_piece = pieces.next_back().unwrap_or_default().into();
        pieces.try_for_each(|piece| self.request(&Request::Piece(piece.into()), |_| None))?;
        let (request, mut problems) =
            (Request::Restore { last_piece, options: options.clone(), ticket }, Vec::new());
        self.collect(
            &request,
            &mut problems,
            |r| if let Reply::Lines(rows) = r { Some(rows) } else { None },
        )?;
        Ok(problems)
    }

    /// Has the daemon move a script or a whole state, as [`State::migrate`](crate::State::migrate) does.
    /// A remote daemon is reached through an ssh that this process runs.
    pub fn migrate(
        &mut self,
        state: &str,
        script: Option<&str>,
        to: &Destination,
        options: &RestoreOptions,
    ) -> Result<()> {
        let own_tunnel = Tunnel::open(to)?;
        let tunnel = own_tunnel.as_ref().map(|tunnel| absolute(tunnel.socket()));
        let (state, script, address, options) =
            (state.into(), script.map(Into::into), to.to_string(), options.clone());
        self.request(&Request::Migrate { state, script, address, tunnel, options }, |_| None)
    }

    #[doc(hidden)]
    pub fn expect(&mut self) -> Result<Ticket> {
        self.ask(&Request::Expect, |r| if let Reply::Ticket(ticket) = r { Some(ticket) } else { None })
    }

    #[doc(hidden)]
    pub fn offer(&mut self, ticket: Ticket, snapshot: &[u8], options: &RestoreOptions) -> Result<()> {
        self.upload(snapshot, options, Some(ticket)).map(drop)
    }

    #[doc(hidden)]
    pub fn resolve(&mut self, ticket: Ticket) -> Result<bool> {
        self.ask(&Request::Resolve(ticket), |r| if let Reply::Arrived(has) = r { Some(has) } else { None })
    }

    #[doc(hidden)]
    pub fn forget(&mut self, ticket: Ticket) -> Result<()> {
        self.request(&Request::Forget(ticket), |_| None)
    }

    #[doc(hidden)]
    pub fn ask<T>(&mut self, request: &Request, read: fn(Reply) -> Option<T>) -> Result<T> {
        let mut answer = None;
        self.request(request, |reply| read(reply).map(|value| answer = Some(value)))?;
        answer.ok_or_else(unexpected)
    }

    /// Describes every state.
    pub fn states(&mut self) -> Result<Vec<StateInfo>> {
        let mut states = Vec::new();
        self.collect(&Request::States, &mut states, |r| {
            if let Reply::States(rows) = r { Some(rows) } else { None }
        })?;
        Ok(states)
    }

    /// Describes a state's scripts.
    pub fn scripts(&mut self, state: &str) -> Result<Vec<ScriptInfo>> {
        let (request, mut scripts) = (Request::Scripts { state: state.into() }, Vec::new());
        self.collect(
            &request,
            &mut scripts,
            |r| if let Reply::Scripts(rows) = r { Some(rows) } else { None },
        )?;
        Ok(scripts)
    }

    /// Describes the daemon.
    pub fn status(&mut self) -> Result<Status> {
        self.ask(&Request::Status, |r| if let Reply::Status(status) = r { Some(status) } else { None })
    }

    /// Hands over the log of one state or of all, a batch at a time. With `follow` it goes on with new
    /// lines, until that one state is closed or the daemon stops.
    pub fn logs(
        &mut self,
        state: Option<&str>,
        follow: bool,
        mut take: impl FnMut(Vec<LogLine>),
    ) -> Result<()> {
        self.request(&Request::Logs { state: state.map(Into::into), follow }, |reply| {
            let Reply::Log(lines) = reply else { return None };
            take(lines);
            Some(())
        })
    }
}

fn lines_of(reply: Reply) -> Option<Vec<String>> {
    if let Reply::Lines(lines) = reply { Some(lines) } else { None }
}

fn unexpected() -> Error {
    Error::Protocol("the daemon's reply does not fit the request".into())
}

fn owned(arguments: &[impl AsRef<str>]) -> Vec<String> {
    arguments.iter().map(|argument| argument.as_ref().into()).collect()
}

/// The daemon has a working folder of its own.
fn absolute(path: &Path) -> String {
    std::path::absolute(path).as_deref().unwrap_or(path).display().to_string()
}
