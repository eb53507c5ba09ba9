//! States that other processes register. The other process is this test program, started again.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use lunatik::control::{SocketPath, register};
use lunatik::{Settings, State};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::Pid;

use crate::support::*;

const SCRIPT: &str = r#"
    integer pid() { return hostPid(); }
    integer slow() { llOwnerSay("begun"); hostPause(5); return 7; }
    spin() { llOwnerSay("spinning"); while (TRUE); }
    default { touch_start(integer n) { llOwnerSay("touched " + (string)n); } }"#;

#[test]
#[ignore = "the program that the other tests start"]
fn program() {
    let Some(path) = std::env::var_os("REGISTER_AT") else { return };
    let settings = Settings { workers: 1, lua_time: Duration::from_secs(600), ..Settings::default() };
    let state = State::standalone(settings).unwrap();
    let locked = state.lock().unwrap();
    locked.builtin("hostPid", || std::process::id() as i32).unwrap();
    locked
        .builtin("hostPause", |seconds: i32| std::thread::sleep(Duration::from_secs(seconds as u64)))
        .unwrap();
    drop(locked);
    let _registration = register(&state, "guest", &SocketPath::choose(Some(path.into()))).unwrap();
    std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
    // No destructor runs, so it is the system that ends the registration.
    std::process::exit(0)
}

fn names(shell: &Shell) -> Vec<String> {
    let states = shell.json(&["list", "--json"]);
    states.as_array().unwrap().iter().map(|state| state["name"].as_str().unwrap().into()).collect()
}

/// Starts the program, and loads `SCRIPT` as guest/s.
fn start_program(shell: &Shell) -> Process {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "registration::program", "--ignored"]).env("REGISTER_AT", shell.path("socket"));
    let program = Process::spawn(command.stdin(Stdio::piped()));
    eventually("it has registered", || names(shell).contains(&"guest".into()));
    shell.write("s.lsl", SCRIPT);
    shell.ok(&["load", "guest", "s.lsl"]);
    program
}

fn freeze(program: &Process) -> Pid {
    let pid = Pid::from_raw(program.0.id() as i32);
    kill(pid, Signal::SIGSTOP).unwrap();
    waitpid(pid, Some(WaitPidFlag::WUNTRACED)).unwrap();
    pid
}

/// Waits for a command that must fail, and returns its message.
fn complaint(mut command: Process) -> String {
    let message = std::io::read_to_string(command.0.stderr.take().unwrap()).unwrap();
    assert_eq!(command.0.wait().unwrap().code(), Some(1));
    message
}

#[test]
fn every_command_reaches_a_registered_state() {
    let shell = Shell::new();
    let _daemon = shell.daemon();
    let mut all_logs = Process::spawn(&mut shell.command(&["logs", "-f"]));
    let mut program = start_program(&shell);
    let pid = program.0.id();

    let listed = &shell.json(&["list", "--json"])[0];
    assert_eq!((&listed["pid"], &listed["scripts"]), (&pid.into(), &1.into()));
    assert!(shell.ok(&["list"]).ends_with(&format!("process {pid}\n")));
    assert_eq!(shell.ok(&["call", "guest/s", "pid"]), format!("{pid}\n"));
    shell.ok(&["post", "guest/s", "touch_start", "3"]);
    assert_eq!(shell.ok(&["logs", "guest"]), "touched 3\n");
    assert_eq!(shell.ok(&["logs"]), "guest/s: touched 3\n");
    assert_eq!(all_logs.lines().next().unwrap(), "guest/s: touched 3");
    shell.ok(&["eval", "guest", "x = 6"]);
    assert_eq!(succeeded(shell.piping(&["0"], "x * 7")), "42\n");
    assert!(shell.ok(&["top", "guest"]).contains("\nguest/s "));
    assert!(shell.ok(&["profile", "guest/s", "--for", "1ms"]).contains("of processor time"));
    shell.ok(&["stop", "guest/s"]);
    assert_eq!(shell.json(&["list", "guest", "--json"])[0]["activity"], "stopped");
    shell.fails(&["unload", "guest/t"], r#"state "guest" has no script named "t""#);
    shell.fails(&["load", "guest", "s.lsl", "--allow", "io"], "the program that registered it decides");

    let mut device = UnixStream::connect(shell.path("socket")).unwrap();
    device.write_all(b"open guest\nx + 1").unwrap();
    device.shutdown(std::net::Shutdown::Write).unwrap();
    assert_eq!(std::io::read_to_string(device).unwrap(), "ok\n7\n");

    let mut log = Process::spawn(&mut shell.command(&["logs", "guest", "-f"]));
    let mut lines = log.lines();
    assert_eq!(lines.next().unwrap(), "touched 3");
    drop(program.0.stdin.take());
    assert_eq!((lines.next(), log.0.wait().unwrap().code()), (None, Some(0)));
    eventually("the name has gone", || names(&shell).is_empty());
}

#[test]
fn a_script_is_saved_and_moves_out_under_the_registered_name() {
    let (shell, there) = (Shell::new(), Shell::new());
    let _daemons = (shell.daemon(), there.daemon());
    let _program = start_program(&shell);
    shell.write("plain.lsl", "default { timer() {} }");
    shell.ok(&["load", "guest", "plain.lsl"]);
    shell.ok(&["save", "guest/plain", "-o", &there.path("plain.snapshot").display().to_string()]);
    there.ok(&["restore", "plain.snapshot"]);
    assert_eq!(names(&there), ["guest"]);
    there.ok(&["close", "guest"]);
    shell.ok(&["migrate", "guest/plain", "--to", &there.socket()]);
    assert_eq!(names(&there), ["guest"]);
    shell.fails(&["stop", "guest/plain"], "guest/plain has moved to");
}

#[test]
fn a_killed_process_loses_its_name_and_fails_its_calls() {
    let shell = Shell::new();
    let _daemon = shell.daemon();
    let program = start_program(&shell);
    let call = Process::spawn(&mut shell.command(&["call", "guest/s", "spin"]));
    eventually("the call runs", || shell.ok(&["logs", "guest"]) == "spinning\n");
    drop(program);
    assert!(complaint(call).contains(r#"state "guest" has gone"#));
    eventually("the name is free", || shell.command(&["new", "guest"]).output().unwrap().status.success());
}

#[test]
fn a_client_that_hangs_up_ends_its_work_in_the_other_process() {
    let shell = Shell::new();
    let _daemon = shell.daemon();
    let _program = start_program(&shell);
    for (arguments, log) in [
        (["call", "guest/s", "spin"], "spinning\n"),
        (["eval", "guest", "print('looping') while true do end"], "looping\n"),
    ] {
        let client = Process::spawn(&mut shell.command(&arguments));
        eventually("it runs", || shell.ok(&["logs", "guest"]).ends_with(log));
        drop(client);
        assert_ne!(shell.ok(&["call", "guest/s", "pid"]), "");
    }
}

#[test]
fn the_name_comes_back_when_the_daemon_does() {
    let shell = Shell::new();
    let daemon = shell.daemon();
    let program = start_program(&shell);
    drop(daemon);
    let _daemon = shell.daemon();
    eventually("the name is back", || names(&shell) == ["guest"]);
    assert_eq!(shell.ok(&["call", "guest/s", "pid"]), format!("{}\n", program.0.id()));
}

#[test]
fn a_frozen_process_times_out_and_holds_up_nobody() {
    let shell = Shell::new();
    let _daemon = shell.daemon();
    let program = start_program(&shell);
    let begun = Process::spawn(&mut shell.command(&["call", "guest/s", "spin"]));
    eventually("the call runs", || shell.ok(&["logs", "guest"]) == "spinning\n");
    let pid = freeze(&program);
    let asked = Instant::now();
    let later = Process::spawn(&mut shell.command(&["eval", "guest", "late = true"]));

    shell.ok(&["new", "other"]);
    assert_eq!(shell.ok(&["eval", "other", "1 + 1"]), "2\n");
    for _ in 0..2 {
        assert_eq!(shell.json(&["list", "--json"])[0]["activity"], "frozen");
    }
    assert_eq!(shell.ok(&["logs"]), format!("guest: (process {pid} does not answer)\n"));
    for command in [begun, later] {
        assert!(complaint(command).contains(&format!("timed out: process {pid}")));
    }

    assert!(asked.elapsed() >= Duration::from_secs(3));

    kill(pid, Signal::SIGCONT).unwrap();
    assert_eq!(shell.ok(&["eval", "guest", "late"]), "nil\n");
    eventually("it is idle", || shell.json(&["list", "--json"])[0]["activity"] == "idle");
}

#[test]
fn a_call_that_outlasts_the_time_out_is_answered() {
    let shell = Shell::new();
    let _daemon = shell.daemon();
    let _program = start_program(&shell);
    assert_eq!(shell.ok(&["call", "guest/s", "slow"]), "7\n");
}

#[test]
fn a_name_has_one_owner_until_it_is_given_up() {
    let shell = Shell::new();
    let (socket, state) =
        (SocketPath::choose(Some(shell.path("socket"))), State::standalone(Settings::default()).unwrap());
    let refusal = |name| register(&state, name, &socket).err().unwrap().to_string();
    assert!(refusal("mine").contains("no daemon is listening"));

    let _daemon = shell.daemon();
    shell.ok(&["new", "theirs"]);
    assert!(refusal("theirs").contains("already exists"));
    assert!(refusal("a/b").contains("it holds a slash"));
    let registration = register(&state, "mine", &socket).unwrap();
    let taken = format!("process {} has registered it", std::process::id());
    assert!(refusal("mine").contains(&taken));
    shell.fails(&["new", "mine"], &taken);
    drop(registration);
    assert_eq!(names(&shell), ["theirs"]);

    let _closed_by_client = register(&state, "mine", &socket).unwrap();
    shell.ok(&["close", "mine"]);
    eventually("the name has gone", || names(&shell) == ["theirs"]);
    // Long enough for several attempts to register again, were there any.
    std::thread::sleep(Duration::from_secs(1));
    assert_eq!(names(&shell), ["theirs"]);

    let _closed_by_program = register(&state, "mine", &socket).unwrap();
    assert_eq!(shell.ok(&["eval", "mine", "1"]), "1\n");
    state.close();
    eventually("the name has gone", || names(&shell) == ["theirs"]);
}
