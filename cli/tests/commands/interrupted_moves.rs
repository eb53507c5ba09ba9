//! Moves in which a daemon is killed. The test stands between the two, and passes on each message itself.

use std::io::{Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};

use crate::support::*;

/// The greeting, the ticket, the snapshot and the receipt's release, with their replies.
const IS_FROM_SENDER: [bool; 9] = [true, false, true, false, false, true, false, true, false];
const SNAPSHOT: usize = 5;
const GREETING_BYTES: usize = 12;

/// One connection between a sender and a receiver.
struct Proxy {
    ends: [UnixStream; 2],
    step: usize,
}

impl Proxy {
    fn accept(listener: UnixListener, receiver: &Shell) -> Self {
        Self {
            ends: [listener.accept().unwrap().0, UnixStream::connect(receiver.socket()).unwrap()],
            step: 0,
        }
    }

    fn take(&self) -> Vec<u8> {
        let read = |length| {
            let mut bytes = vec![0; length];
            (&self.ends[usize::from(!IS_FROM_SENDER[self.step])]).read_exact(&mut bytes).unwrap();
            bytes
        };
        if self.step == 0 {
            return read(GREETING_BYTES);
        }
        let header = read(4);
        let body = read(u32::from_be_bytes(header[..].try_into().unwrap()) as usize);
        [header, body].concat()
    }

    fn deliver(&mut self, message: &[u8]) {
        (&self.ends[usize::from(IS_FROM_SENDER[self.step])]).write_all(message).unwrap();
        self.step += 1;
    }

    /// Passes on the messages before `step`, and returns that one.
    fn run_to(&mut self, step: usize) -> Vec<u8> {
        while self.step < step {
            self.deliver(&self.take());
        }
        self.take()
    }
}

fn runs(shell: &Shell, state: &str) -> bool {
    shell.command(&["call", &format!("{state}/tally"), "count"]).output().unwrap().status.success()
}

fn kill_at_each_step(suffix: &str, kills_sender: bool) {
    let (sender, receiver) = (Shell::new(), Shell::new());
    let (victim, survivor) = if kills_sender { (&sender, &receiver) } else { (&receiver, &sender) };
    let (mut daemon, _survivor) = (victim.daemon(), survivor.daemon());
    for (step, is_from_sender) in IS_FROM_SENDER.into_iter().enumerate() {
        // The victim's last words may still arrive.
        for is_delivered in [false, true].into_iter().filter(|&it| !it || is_from_sender == kills_sender) {
            let state = &format!("step{step}-{is_delivered}");
            sender.load_tally(state);
            // Makes the count durable, even if the move never begins.
            sender.ok(&["load", state, "tally.lsl", "--keep"]);
            let listener = UnixListener::bind(sender.path(state)).unwrap();
            let what = format!("{state}{suffix}");
            let mut command = Process::spawn(&mut sender.command(&["migrate", &what, "--to", state]));
            let mut proxy = Proxy::accept(listener, &receiver);
            let message = proxy.run_to(step);
            drop(daemon);
            if is_delivered {
                proxy.deliver(&message);
                if kills_sender {
                    proxy.take();
                }
            }
            drop(proxy);
            let is_acknowledged = command.0.wait().unwrap().success();
            daemon = victim.daemon();

            let has_arrived = step + usize::from(is_delivered) > SNAPSHOT;
            assert!(has_arrived || !is_acknowledged, "{state}");
            assert_eq!(runs(&receiver, state), has_arrived, "{state}");
            assert!(!(has_arrived && runs(&sender, state)), "{state} runs twice");

            // Only now can the two reach each other.
            std::fs::remove_file(sender.path(state)).unwrap();
            std::os::unix::fs::symlink(receiver.socket(), sender.path(state)).unwrap();
            let (home, other) = if has_arrived { (&receiver, &sender) } else { (&sender, &receiver) };
            eventually(state, || runs(home, state) && other.activity(state, "tally").is_none());
            assert_eq!(home.count(&format!("{state}/tally")), 7, "{state}");
        }
    }
    assert!(sender.problems().is_empty() && receiver.problems().is_empty());
}

#[test]
fn a_script_runs_in_one_place_whenever_its_sender_is_killed() {
    kill_at_each_step("/tally", true);
}

#[test]
fn a_script_runs_in_one_place_whenever_its_receiver_is_killed() {
    kill_at_each_step("/tally", false);
}

#[test]
fn a_state_runs_in_one_place_whenever_its_sender_is_killed() {
    kill_at_each_step("", true);
}

#[test]
fn a_state_runs_in_one_place_whenever_its_receiver_is_killed() {
    kill_at_each_step("", false);
}

#[test]
fn migrate_settles_a_move_that_the_daemon_cannot_ask_about() {
    for (what, step) in
        [("s/tally", SNAPSHOT), ("s/tally", SNAPSHOT + 1), ("s", SNAPSHOT), ("s", SNAPSHOT + 1)]
    {
        let (sender, receiver) = (Shell::new(), Shell::new());
        // As when only the user has the key, the daemon's own ssh leads nowhere.
        let _daemons =
            (Process::daemon(sender.command(&["daemon"]).env("LUNATIK_SSH", "false")), receiver.daemon());
        let (way, address) = (sender.path("way"), format!("ssh://sim{}", sender.path("way").display()));
        let migrate = || {
            let mut command = sender.command(&["migrate", what, "--to", &address]);
            command.env("LUNATIK_SSH", r#"sh -c 'eval "exec $4"' ssh"#);
            command.env("LUNATIK_SSH_PROGRAM", env!("CARGO_BIN_EXE_lunatik"));
            command
        };
        sender.load_tally("s");
        let listener = UnixListener::bind(&way).unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| Proxy::accept(listener, &receiver).run_to(step));
            failed(migrate().output().unwrap(), &format!("it is not known whether {what} has arrived"));
        });
        sender.fails(&["call", "s/tally", "count"], &format!("{what} is moving to {address}"));

        std::fs::remove_file(&way).unwrap();
        std::os::unix::fs::symlink(receiver.socket(), &way).unwrap();
        succeeded(migrate().output().unwrap());
        assert_eq!((sender.activity("s", "tally"), receiver.count("s/tally")), (None, 7));
    }
}
