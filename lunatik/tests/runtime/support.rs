//! Scripts and hosts that several tests use.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use lunatik::control::{Client, Server, SocketPath};
use lunatik::{ClockKind, LoadOptions, Registry, Result, ScriptId, Settings, Source, State};
use tempfile::TempDir;

/// Long enough that only a hang reaches it.
pub const TIMEOUT: Duration = Duration::from_secs(60);

pub const NO_ARGUMENTS: &[&str] = &[];

pub const ENDLESS: &str = "on state_entry; again:; JUMP again";

pub const COUNTER: &str = r#"
    global integer count
    function integer get(); PUSHG count; LOADP -12; RETURN
    function integer add(integer n); PUSH n; PUSHG count; ADD 11; STOREG count; LOADP -12; RETURN
    function integer divide(integer n); PUSH n; PUSHARGI 100; DIV 11; LOADP -12; RETURN
    function spin(); again:; PUSHARGI 1; PUSHG count; ADD 11; LOADGP count; JUMP again
    function integer nap(float seconds)
        PUSHARGI -1; LOADGP count; call llSleep { PUSH seconds }; PUSHARGI 7; LOADP -12; RETURN
    function integer prims(); call llGetNumberOfPrims; LOADP -12; RETURN
    function restart(); call llResetScript; RETURN
    on touch_start
        PUSHARGI 1; PUSHG count; ADD 11; LOADGP count; call llOwnerSay { PUSHARGS "touched" }; RETURN
"#;

pub fn image(name: &str, listing: &str) -> Source {
    Source::new(format!("{name}.lso"), lunatik_lso::assemble(listing).unwrap())
}

pub fn copies(count: u32) -> LoadOptions {
    LoadOptions { copies: Some(count), ..LoadOptions::default() }
}

pub fn log_of(state: &State) -> Vec<String> {
    state.read_log(&mut 0).into_iter().map(|line| line.text).collect()
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < TIMEOUT, "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[track_caller]
pub fn fails_with<T>(result: Result<T>, wanted: &str) {
    let Err(error) = result else { panic!("it succeeded, where {wanted:?} was wanted") };
    let message = error.to_string();
    assert!(
        message.contains(wanted) && !message.contains('\n'),
        "{message:?} is not one line with {wanted:?}"
    );
}

/// A registry with one state, `s`, in whose Lua `lsl` and `lunatik` are globals; and a folder for files.
pub struct Fixture {
    pub registry: Arc<Registry>,
    pub state: State,
    pub folder: TempDir,
}

impl Fixture {
    /// With no workers, so that scripts run only when the test says.
    pub fn new() -> Self {
        Self::with(Settings::default())
    }

    /// With a virtual clock, and no world to supply what glue does not.
    pub fn without_world() -> Self {
        Self::with_only(Settings { clock: ClockKind::Virtual, ..Settings::default() })
    }

    /// With no workers, and a clock that skips the waits.
    pub fn with_virtual_clock() -> Self {
        Self::with(Settings { clock: ClockKind::Virtual, ..Settings::default() })
    }

    pub fn with_workers(workers: usize) -> Self {
        Self::with(Settings { workers, ..Settings::default() })
    }

    /// With these settings, and the world.
    pub fn with(settings: Settings) -> Self {
        Self::with_only(Settings { world: true, ..settings })
    }

    pub fn with_only(settings: Settings) -> Self {
        let registry = Arc::new(Registry::new(settings).unwrap());
        let fixture =
            Self { state: registry.create("s").unwrap(), registry, folder: TempDir::new().unwrap() };
        fixture.eval("lsl, lunatik = require 'lsl', require 'lunatik'").unwrap();
        fixture
    }

    pub fn load(&self, name: &str, listing: &str) -> ScriptId {
        self.state.lock().unwrap().load(&[image(name, listing)], &LoadOptions::default()).unwrap()[0]
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    pub fn load_glue(&self, name: &str, code: &str) -> Result<()> {
        self.state.lock()?.load(&[Source::read(&self.write(name, code))?], &LoadOptions::default()).map(drop)
    }

    /// Compiles and loads source, and sets the Lua global of that name to the script.
    pub fn load_source(&self, name: &str, code: &str) -> Result<ScriptId> {
        let source = Source::new(format!("{name}.lsl"), code.as_bytes().to_vec());
        let id = self.state.lock()?.load(&[source], &LoadOptions::default())?[0];
        self.eval(&format!("{name} = lsl.script '{name}'")).map(|_| id)
    }

    pub fn eval(&self, code: &str) -> Result<String> {
        let mut lines = Vec::new();
        self.state.lock()?.eval(code.as_bytes(), self.folder.path(), &mut lines)?;
        Ok(lines.join("\n"))
    }

    #[track_caller]
    pub fn check(&self, code: &str, wanted: &str) {
        assert_eq!(self.eval(code).unwrap(), wanted, "{code}");
    }

    /// Runs the state until nothing more can happen, and returns its log.
    pub fn run(&self) -> Vec<String> {
        self.state.run(Some(TIMEOUT)).unwrap();
        log_of(&self.state)
    }

    pub fn run_for(&self, seconds: f64) -> Vec<String> {
        self.state.run(Some(Duration::from_secs_f64(seconds))).unwrap();
        log_of(&self.state)
    }

    /// Whether anything has needed the state's world yet.
    pub fn has_world(&self) -> bool {
        let snapshot = self.state.lock().unwrap().save_state().unwrap();
        !lunatik_base::snapshot::Snapshot::parse(&snapshot).unwrap().world.is_empty()
    }

    pub fn socket(&self) -> SocketPath {
        SocketPath::choose(Some(self.folder.path().join("socket")))
    }

    pub fn serve(&self) -> Server {
        Server::start(self.registry.clone(), &self.socket()).unwrap()
    }

    pub fn client(&self) -> Client {
        Client::connect(&self.socket()).unwrap()
    }
}
