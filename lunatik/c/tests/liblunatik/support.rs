//! Builds the libraries and the command, compiles C against them, and runs processes.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, mpsc};
use std::time::{Duration, Instant};
use std::{env, thread};

use tempfile::TempDir;

/// Long enough that only a hang reaches it.
const TIMEOUT: Duration = Duration::from_secs(120);

pub fn tree(path: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// Gives standard output.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{command:?}: {}\n{}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < TIMEOUT, "it never happened");
        thread::sleep(Duration::from_millis(10));
    }
}

/// The folder with both libraries and the command, none of which `cargo test` builds for this package.
pub fn built() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = env::current_exe().unwrap().ancestors().nth(2).unwrap().to_owned();
        let profile = folder.file_name().filter(|&name| name != "debug").unwrap_or("test".as_ref());
        // The whole workspace, with `--examples` to bring in the dev-dependencies, has the features that
        // `cargo test` has. So every dependency is already built.
        let mut cargo = Command::new(env!("CARGO"));
        // ring's build script watches these, so with this package's values all that uses ring would be built again.
        for (name, _) in env::vars_os() {
            if ["CARGO_PKG_", "CARGO_MANIFEST_", "OUT_DIR"]
                .iter()
                .any(|start| name.to_string_lossy().starts_with(start))
            {
                cargo.env_remove(name);
            }
        }
        cargo.args(["build", "--offline", "--workspace", "--lib", "--bins", "--examples", "--profile"]);
        let target = target_folder(folder.parent().unwrap());
        succeed(cargo.arg(profile).arg("--target-dir").arg(&target));
        target.join(folder.file_name().unwrap())
    });
    &FOLDER
}

/// Where cargo puts what it has finished in `build_folder`. That is the same folder unless `build.build-dir` is set.
fn target_folder(build_folder: &Path) -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    let metadata = succeed(cargo.args(["metadata", "--offline", "--no-deps", "--format-version=1"]));
    let field = |name| Some(Path::new(metadata.split_once(&format!("\"{name}\":\""))?.1.split_once('"')?.0));
    let configured = field("target_directory").filter(|_| field("build_directory") == Some(build_folder));
    configured.unwrap_or(build_folder).to_owned()
}

/// The folder with the generated header and Lua's.
pub fn headers() -> &'static Path {
    Path::new(concat!(env!("OUT_DIR"), "/include"))
}

#[derive(Clone, Copy, Debug)]
pub enum Library {
    Shared,
    Static,
}

/// Uses the options that the manual gives.
pub fn compile(source: impl AsRef<Path>, library: Library, folder: &Path) -> PathBuf {
    let program = folder.join(format!("{library:?}"));
    let mut cc = Command::new("cc");
    cc.args(["-Wall", "-Wextra", "-Wpedantic", "-Werror", "-g", "-pthread", "-o"]).arg(&program);
    cc.arg(tree(source)).arg("-I").arg(headers());
    succeed(match library {
        Library::Shared => {
            cc.arg("-L").arg(built()).arg("-llunatik").arg(format!("-Wl,-rpath,{}", built().display()))
        }
        Library::Static => cc.arg(built().join("liblunatik.a")).args(["-lm", "-ldl", "-Wl,--gc-sections"]),
    });
    program
}

/// A process that is spoken to in lines, and killed if a test fails.
pub struct Session {
    child: Child,
    lines: mpsc::Receiver<String>,
}

impl Session {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (output, (sender, lines)) = (BufReader::new(child.stdout.take().unwrap()), mpsc::channel());
        thread::spawn(move || output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Self { child, lines }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    #[track_caller]
    pub fn read_line(&self) -> String {
        self.lines.recv_timeout(TIMEOUT).unwrap()
    }

    pub fn write_line(&mut self, line: &str) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    #[track_caller]
    pub fn ask(&mut self, line: &str) -> String {
        self.write_line(line);
        self.read_line()
    }

    /// Ends its input, and expects it to succeed.
    #[track_caller]
    pub fn finish(mut self) {
        self.child.stdin = None;
        eventually(|| self.child.try_wait().unwrap().is_some());
        assert_eq!(self.child.wait().unwrap().code(), Some(0));
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A daemon with a socket and a home of its own.
pub struct Daemon {
    process: Option<Session>,
    folder: TempDir,
}

impl Daemon {
    pub fn start() -> Self {
        let mut daemon = Self { process: None, folder: TempDir::new().unwrap() };
        daemon.process = Some(Session::start(&mut daemon.command("daemon")));
        eventually(|| UnixStream::connect(daemon.socket()).is_ok());
        daemon
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn socket(&self) -> PathBuf {
        self.folder().join("socket")
    }

    pub fn command(&self, name: &str) -> Command {
        let mut command = Command::new(built().join("lunatik"));
        command.arg(name).env_clear().env("HOME", self.folder()).env("LUNATIK_SOCKET", self.socket());
        command
    }
}
