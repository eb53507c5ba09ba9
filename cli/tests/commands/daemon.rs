//! The daemon's life: its socket, its rivals and its end.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixDatagram, UnixListener};
use std::process::Command;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::*;

#[test]
fn without_a_daemon_a_request_says_how_to_start_one() {
    Shell::new().fails(&["list"], "socket; start one with `lunatik daemon`");
}

#[test]
fn a_second_daemon_is_refused_and_the_first_carries_on() {
    let shell = Shell::new();
    let daemon = shell.daemon();
    for _ in 0..2 {
        shell.fails(&["daemon"], "a daemon is already running on ");
    }
    assert_eq!(shell.json(&["status", "--json"])["pid"], daemon.0.id());
}

#[test]
fn a_stale_socket_is_taken_over() {
    let shell = Shell::new();
    drop(shell.daemon());
    assert!(shell.path("socket").exists());
    shell.fails(&["status"], "no daemon is listening");
    let _daemon = shell.daemon();
    shell.ok(&["new", "s"]);
}

#[test]
fn what_is_not_a_stale_socket_is_never_removed() {
    let shell = Shell::new();
    shell.write("socket", "precious");
    shell.fails(&["daemon"], "it exists and is not a socket");
    shell.write("other.lock", "precious");
    shell.fails(&["daemon", "--socket", "other"], "it holds something else");
    for name in ["socket", "other.lock"] {
        assert_eq!(std::fs::read_to_string(shell.path(name)).unwrap(), "precious");
    }
    let _listener = UnixListener::bind(shell.path("taken")).unwrap();
    shell.fails(&["daemon", "--socket", "taken"], "another program is listening");
    assert_eq!(std::fs::read_dir(&shell.folder).unwrap().count(), 3);
}

#[test]
fn an_unusable_path_is_explained() {
    let (shell, long) = (Shell::new(), "s".repeat(200));
    shell.fails(&["daemon", "--socket", &long], "200 bytes is too long for a socket");
    shell.fails(&["--socket", &long, "list"], "too long for a socket");
    shell.fails(&["daemon", "--socket", "missing/socket"], "No such file or directory");
}

#[test]
fn a_signal_ends_a_busy_daemon_and_removes_its_files() {
    for signal in [Signal::SIGTERM, Signal::SIGINT] {
        let shell = Shell::new();
        let mut daemon = shell.daemon();
        shell.assemble("loop.lso", ENDLESS);
        shell.ok(&["load", "s", "loop.lso"]);
        let mut follower = Process::spawn(&mut shell.command(&["logs", "-f"]));
        assert_eq!(follower.lines().next().unwrap(), "s/loop: started");

        kill(Pid::from_raw(daemon.0.id() as i32), signal).unwrap();
        assert!(daemon.0.wait().unwrap().success());
        assert!(!shell.path("socket").exists() && !shell.path("socket.lock").exists());
        eventually("the follower ends", || follower.0.try_wait().unwrap().is_some());
    }
}

/// A daemon that only a signal makes write, and that inherits what `env` is told about signals.
fn daemon_under_env(shell: &Shell, option: &str) -> Process {
    let plain = shell.command(&["daemon", "--checkpoint=1h", "--log=debug"]);
    let mut command = Command::new("env");
    command.arg(option).arg(plain.get_program()).args(plain.get_args());
    Process::daemon(command.envs(plain.get_envs().filter_map(|(name, value)| Some((name, value?)))))
}

#[test]
fn a_hang_up_or_a_quit_loses_nothing_though_the_pipes_have_gone() {
    for signal in [Signal::SIGHUP, Signal::SIGQUIT] {
        let shell = Shell::new();
        let mut daemon = daemon_under_env(&shell, "--default-signal");
        (daemon.0.stdout, daemon.0.stderr) = (None, None);
        shell.load_tally("s");
        daemon.signal(signal);
        assert!(daemon.0.wait().unwrap().success());
        let _daemon = shell.daemon();
        assert_eq!(shell.count("s/tally"), 7);
    }
}

#[test]
fn a_daemon_that_was_started_ignoring_a_hang_up_or_a_quit_runs_on() {
    let shell = Shell::new();
    let daemon = daemon_under_env(&shell, "--ignore-signal=HUP,QUIT");
    for round in 0..5 {
        daemon.signal(Signal::SIGHUP);
        daemon.signal(Signal::SIGQUIT);
        shell.load_tally(&format!("s{round}"));
    }
    daemon.terminate();
}

#[test]
fn a_service_manager_is_told_when_the_states_are_back() {
    use std::os::linux::net::SocketAddrExt;
    use std::os::unix::net::SocketAddr;
    let shell = Shell::new();
    let first = shell.daemon();
    shell.load_tally("s");
    first.terminate();

    let path = shell.path("notify").display().to_string();
    let addresses = [SocketAddr::from_pathname(&path), SocketAddr::from_abstract_name(&path)];
    for (address, name) in addresses.into_iter().zip([path.clone(), format!("@{path}")]) {
        let manager = UnixDatagram::bind_addr(&address.unwrap()).unwrap();
        manager.set_nonblocking(true).unwrap();
        let daemon = Process::spawn(shell.command(&["daemon"]).env("NOTIFY_SOCKET", name));
        let mut message = [0; 64];
        eventually("the daemon reports", || manager.recv(&mut message).is_ok());
        assert!(message.starts_with(b"READY=1\n"));
        assert_eq!(shell.count("s/tally"), 7);
        daemon.terminate();
    }
}

#[test]
fn the_default_socket_is_in_a_private_folder() {
    for variable in ["XDG_RUNTIME_DIR", "TMPDIR"] {
        let (shell, elsewhere) = (Shell::new(), Shell::new());
        let command = |name| {
            let mut command = shell.command(&[name]);
            command
                .env("LUNATIK_DATA", elsewhere.path("data"))
                .env_remove("LUNATIK_SOCKET")
                .env_remove("XDG_RUNTIME_DIR")
                .env(variable, shell.folder.path());
            command
        };
        let daemon = Process::daemon(&mut command("daemon"));
        succeeded(command("status").output().unwrap());
        drop(daemon);

        let folder = std::fs::read_dir(&shell.folder).unwrap().next().unwrap().unwrap().path();
        assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o777, 0o700);
        std::fs::set_permissions(&folder, PermissionsExt::from_mode(0o755)).unwrap();
        failed(command("daemon").output().unwrap(), "open to other users (mode 755)");

        std::fs::rename(&folder, shell.path("elsewhere")).unwrap();
        std::os::unix::fs::symlink("elsewhere", &folder).unwrap();
        failed(command("daemon").output().unwrap(), "a real folder that you own");
    }
}
