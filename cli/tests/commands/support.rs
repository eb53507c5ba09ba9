//! Runs the command in a folder of its own, with a socket, a cache and data of its own.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

pub const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

pub const ENDLESS: &str = r#"on state_entry; call llOwnerSay { PUSHARGS "started" }; again:; JUMP again"#;

/// Adds up what it is touched with, and says why it has `changed`.
pub const TALLY: &str = r#"integer n; integer count() { return n; }
    default { touch_start(integer k) { n += k; } changed(integer what) { llOwnerSay((string)what); } }"#;

/// A file among the conformance cases.
pub fn case(name: &str) -> String {
    format!("{ROOT}/conformance/{name}")
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Lets the tests themselves hold thousands of connections.
pub fn allow_many_descriptors() {
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, most, most).unwrap();
}

/// A process that is killed when the test is done with it.
pub struct Process(pub Child);

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        Self(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap())
    }

    /// Starts a daemon and waits until it listens.
    pub fn daemon(command: &mut Command) -> Self {
        Self::try_daemon(command).unwrap()
    }

    /// Gives what the daemon said if it ends instead.
    pub fn try_daemon(command: &mut Command) -> Result<Self, String> {
        let (mut daemon, mut said) = (Self::spawn(command), String::new());
        let mut errors = BufReader::new(daemon.0.stderr.as_mut().unwrap());
        while !said.contains("lunatik: listening on ") {
            if errors.read_line(&mut said).unwrap() == 0 {
                return Err(said);
            }
        }
        Ok(daemon)
    }

    pub fn descriptors(&self) -> usize {
        std::fs::read_dir(format!("/proc/{}/fd", self.0.id())).unwrap().count()
    }

    pub fn threads_named(&self, name: &str) -> usize {
        let threads = std::fs::read_dir(format!("/proc/{}/task", self.0.id())).unwrap().flatten();
        let names = threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("comm")).ok());
        names.filter(|found| found.trim_end() == name).count()
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.0.id() as i32), signal).unwrap();
    }

    /// Sends SIGTERM, and checks that the process ends well.
    #[track_caller]
    pub fn terminate(mut self) {
        self.signal(Signal::SIGTERM);
        assert!(self.0.wait().unwrap().success());
    }

    pub fn lines(&mut self) -> impl Iterator<Item = String> + use<> {
        BufReader::new(self.0.stdout.take().unwrap()).lines().map(Result::unwrap)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

pub struct Shell {
    pub folder: TempDir,
}

impl Shell {
    pub fn new() -> Self {
        Self { folder: TempDir::new().unwrap() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn assemble(&self, name: &str, listing: &str) {
        self.write(name, lunatik_lso::assemble(listing).unwrap());
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_lunatik"));
        command
            .args(arguments)
            .current_dir(&self.folder)
            .env("LUNATIK_SOCKET", self.path("socket"))
            .env("LUNATIK_CACHE", self.path("cache"))
            .env("LUNATIK_DATA", self.path("data"))
            .env("XDG_STATE_HOME", self.path("state"))
            .stdin(Stdio::null());
        command
    }

    /// The command with 2 GiB of memory and a minute of processor time.
    pub fn capped_command(&self, arguments: &[&str]) -> Command {
        under_caps(&self.command(arguments))
    }

    /// Runs that. Gives whether it ended well, and all that it wrote.
    #[track_caller]
    pub fn capped(&self, arguments: &[&str]) -> (bool, String) {
        outcome(self.capped_command(arguments).output().unwrap())
    }

    pub fn capped_piping(&self, arguments: &[&str], input: &str) -> Output {
        self.feed(self.capped_command(arguments), input)
    }

    pub fn capped_daemon(&self, options: &[&str]) -> Process {
        let mut command = self.capped_command(&["daemon", "--workers=2", "--lua-time=1h", "--log=off"]);
        Process::daemon(command.args(options))
    }

    /// The daemon works in another folder, as it would for a user.
    pub fn daemon(&self) -> Process {
        Process::daemon(self.command(&["daemon", "--workers", "2", "--lua-time", "500ms"]).current_dir("/"))
    }

    pub fn daemon_with(&self, options: &[&str]) -> Process {
        Process::daemon(self.command(&["daemon", "--workers", "2"]).args(options).current_dir("/"))
    }

    pub fn socket(&self) -> String {
        self.path("socket").display().to_string()
    }

    /// Loads [`TALLY`] as `STATE/tally`, and brings its count to 7.
    pub fn load_tally(&self, state: &str) {
        self.write("tally.lsl", TALLY);
        self.ok(&["load", state, "tally.lsl"]);
        self.ok(&["post", &format!("{state}/tally"), "touch_start", "7"]);
    }

    #[track_caller]
    pub fn count(&self, script: &str) -> u32 {
        self.ok(&["call", script, "count"]).trim().parse().unwrap()
    }

    /// What a script is doing, if it is here.
    pub fn activity(&self, state: &str, script: &str) -> Option<String> {
        let listed = self.command(&["list", state, "--json"]).output().unwrap();
        let scripts: Vec<serde_json::Value> = serde_json::from_slice(&listed.stdout).ok()?;
        Some(scripts.iter().find(|it| it["name"] == script)?["activity"].as_str()?.into())
    }

    pub fn problems(&self) -> Vec<String> {
        serde_json::from_value(self.json(&["status", "--json"])["problems"].take()).unwrap()
    }

    #[track_caller]
    pub fn ok(&self, arguments: &[&str]) -> String {
        succeeded(self.command(arguments).output().unwrap())
    }

    #[track_caller]
    pub fn fails(&self, arguments: &[&str], wanted: &str) {
        assert_eq!(failed(self.command(arguments).output().unwrap(), wanted), "");
    }

    pub fn piping(&self, arguments: &[&str], input: &str) -> Output {
        self.feed(self.command(arguments), input)
    }

    fn feed(&self, mut command: Command, input: &str) -> Output {
        self.write("input", input);
        command.stdin(std::fs::File::open(self.path("input")).unwrap()).output().unwrap()
    }

    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> serde_json::Value {
        serde_json::from_str(&self.ok(arguments)).unwrap()
    }
}

pub fn under_caps(plain: &Command) -> Command {
    let mut capped = Command::new("prlimit");
    capped.args(["--data=2147483648", "--cpu=60"]).arg(plain.get_program()).args(plain.get_args());
    capped.envs(plain.get_envs().filter_map(|(name, value)| Some((name, value?))));
    capped.current_dir(plain.get_current_dir().unwrap()).stdin(Stdio::null());
    capped
}

/// Whether a command ended well, and all that it wrote. It must not have been killed.
#[track_caller]
pub fn outcome(output: Output) -> (bool, String) {
    assert!(output.status.code().is_some(), "it ended with {}", output.status);
    (output.status.success(), String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).into())
}

/// Does the work, and checks that it took at least so long.
#[track_caller]
pub fn not_before<T>(seconds: u64, work: impl FnOnce() -> T) -> T {
    let (start, result) = (Instant::now(), work());
    assert!(start.elapsed() >= Duration::from_secs(seconds), "it ended after {:?}", start.elapsed());
    result
}

/// Returns standard output, having checked for status 0 and nothing on standard error.
#[track_caller]
pub fn succeeded(output: Output) -> String {
    assert_eq!((output.status.code(), &*String::from_utf8_lossy(&output.stderr)), (Some(0), ""));
    String::from_utf8(output.stdout).unwrap()
}

/// Returns standard output, having checked for status 1 and one line on standard error that holds `wanted`.
#[track_caller]
pub fn failed(output: Output, wanted: &str) -> String {
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(
        message.contains(wanted) && message.lines().count() == 1,
        "{message:?} is not one line with {wanted:?}"
    );
    assert_eq!(output.status.code(), Some(1));
    String::from_utf8(output.stdout).unwrap()
}
