//! The client's stable methods, which take borrowed arguments. A new request needs none.

use std::path::Path;
use std::time::Duration;

use lunatik_base::observe::{Column, Overview, Profile};
use lunatik_base::report::{LogLine, NodeInfo, ScriptInfo, StateInfo, Status};
use lunatik_base::snapshot::append;
use lunatik_base::{Allow, LoadOptions, RestoreOptions, Result};
use lunatik_files::Source;

use super::Client;
use super::destination::{Destination, Tunnel};
use crate::request::*;

/// Methods that make one request, whose fields are their arguments and any that are given after its name.
macro_rules! methods {
    ($(
        #[doc = $doc:literal]
        $method:ident($($field:ident: $type:ty),*) -> $reply:ty = $via:ident $request:ident $({ $($more:tt)+ })?;
    )+) => {
        impl Client {$(
            #[doc = $doc]
            pub fn $method(&mut self, $($field: $type),*) -> Result<$reply> {
                self.$via($request { $($field: $field.into(),)* $($($more)+)? })
            }
        )+}
    };
}

methods! {
    /// Closes a state, with all its scripts. Of a state that another process registered, only the name goes.
    close(state: &str) -> () = request Close;
    /// Removes a script.
    unload(state: &str, script: &str) -> () = request Unload;
    /// Lets a stopped script go on.
    start(state: &str, script: &str) -> () = request Start;
    /// Holds a script where it is.
    stop(state: &str, script: &str) -> () = request Stop;
    /// Starts the scripts that came back stopped because their glue failed.
    resume(state: &str) -> () = request Resume;
    /// Starts a script afresh.
    reset(state: &str, script: &str) -> () = request Reset;
    /// Describes the daemon.
    status() -> Status = request GetStatus;
    /// Describes every node of the daemon's cluster.
    nodes() -> Vec<NodeInfo> = request ListNodes;
    /// Has this client's later requests make their states on that node, and not on the least loaded.
    prefer_node(node: &str) -> () = request PreferNode;
    /// Moves a state to another node, in mid-run. If that fails, it runs on where it was.
    hand_over(state: &str, node: &str) -> () = request HandOver;
    /// Makes an empty state.
    create(state: &str) -> () = request Create { dedicated: false, allow: Allow::default() };
    /// Makes an empty state, which may have a worker of its own, and whose glue may use more.
    create_with(state: &str, dedicated: bool, allow: Allow) -> () = request Create;
    /// Describes every state.
    states() -> Vec<StateInfo> = collect ListStates;
    /// Describes a state's scripts.
    scripts(state: &str) -> Vec<ScriptInfo> = collect ListScripts;
    /// Moves every state off a node, which then takes none until it is restarted or [`Self::undrain`]ed.
    drain(node: &str) -> () = request Drain { cancel: false };
    /// Lets a node that was drained take states again.
    undrain(node: &str) -> () = request Drain { cancel: true };
}

impl Client {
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
        let (mut sources, mut options) = (sources.to_vec(), options.clone());
        let paths = sources.iter_mut().map(|source| &mut source.path);
        paths.chain(&mut options.language.include_folders).for_each(|path| *path = absolute(path).into());
        self.request(Load { state: state.into(), sources, options, allow })
    }

    /// Posts an event, whose arguments are read by type. An event that the script drops is an error.
    pub fn post(
        &mut self,
        state: &str,
        script: &str,
        event: &str,
        arguments: &[impl AsRef<str>],
    ) -> Result<()> {
        let arguments = owned(arguments);
        self.request(Post { state: state.into(), script: script.into(), event: event.into(), arguments })
    }

    /// Calls a function by name or number. Returns its result as `(string)` would give it.
    pub fn call(
        &mut self,
        state: &str,
        script: &str,
        function: &str,
        arguments: &[impl AsRef<str>],
    ) -> Result<Option<String>> {
        let (function, arguments) = (function.into(), owned(arguments));
        self.request(Call { state: state.into(), script: script.into(), function, arguments })
    }

    /// Runs Lua, which finds files from this process's working folder.
    /// What it prints, and then a line of its results if it has any, are added to `lines`.
    pub fn eval(&mut self, state: &str, code: &[u8], lines: &mut Vec<String>) -> Result<()> {
        let request =
            Eval { state: state.into(), code: code.to_vec().into(), folder: absolute(".".as_ref()) };
        self.stream(request, |batch| lines.extend(batch))
    }

    /// A snapshot of a script, or of the whole state.
    pub fn save(&mut self, state: &str, script: Option<&str>) -> Result<Vec<u8>> {
        let (mut snapshot, mut fits) = (Vec::new(), Ok(()));
        self.stream(Save { state: state.into(), script: script.map(Into::into) }, |pieces| {
            if fits.is_ok() {
                fits = pieces.iter().try_for_each(|piece| append(&mut snapshot, piece));
            }
        })?;
        fits.map(|()| snapshot)
    }

    /// Brings a snapshot into the daemon, as `Registry::restore` does. Returns the state's problems.
    pub fn restore(&mut self, snapshot: &[u8], options: &RestoreOptions) -> Result<Vec<String>> {
        let snapshot = self.send_ahead(snapshot)?;
        self.collect(Restore { snapshot, options: options.clone() })
    }

    /// Has the daemon move a script or a whole state, as `State::migrate` does.
    /// A remote daemon is reached through an ssh that this process runs.
    pub fn migrate(
        &mut self,
        state: &str,
        script: Option<&str>,
        to: &Destination,
        options: &RestoreOptions,
    ) -> Result<()> {
        let tunnel = Tunnel::open(to)?;
        self.request(Migrate {
            state: state.into(),
            script: script.map(Into::into),
            address: to.to_string(),
            tunnel: tunnel.as_ref().map(|tunnel| absolute(&tunnel.socket)),
            options: options.clone(),
        })
    }

    /// Hands over the log of one state or of all, a batch at a time. With `follow` it goes on with new
    /// lines, until that one state is closed or the daemon stops.
    pub fn logs(&mut self, state: Option<&str>, follow: bool, take: impl FnMut(Vec<LogLine>)) -> Result<()> {
        match state {
            Some(state) => self.stream(ReadLog { state: state.into(), follow }, take),
            None => self.stream(ReadAllLogs { follow }, take),
        }
    }

    /// Profiles a state, or one script of it, for that long or until the state is closed.
    pub fn profile(&mut self, state: &str, script: Option<&str>, time: Duration) -> Result<Profile> {
        self.request(RecordProfile { state: state.into(), script: script.map(Into::into), time })
    }

    /// The leading rows of one state or of all. Rates are zero at first; ask again within five seconds.
    pub fn overview(&mut self, state: Option<&str>, by: Column, rows: u32) -> Result<Overview> {
        match state {
            Some(state) => self.request(GetOverview { state: state.into(), by, rows }),
            None => self.request(GetFullOverview { by, rows }),
        }
    }
}

fn owned(arguments: &[impl AsRef<str>]) -> Vec<String> {
    arguments.iter().map(|argument| argument.as_ref().into()).collect()
}

/// The daemon has a working folder of its own.
fn absolute(path: &Path) -> String {
    std::path::absolute(path).as_deref().unwrap_or(path).display().to_string()
}
