//! A daemon under many clients that say nothing, stall or never read.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::process::Command;

use lunatik::control::{Client, SocketPath};

use crate::support::*;

pub const GREETING: &[u8] = b"\0lunatik\0\0\0\x02";
const DONE: [u8; 5] = [0, 0, 0, 1, 0];

/// A daemon that starts with these soft and hard limits on its descriptors.
pub fn daemon_limited_to(shell: &Shell, descriptors: &str) -> Process {
    let mut command = Command::new("prlimit");
    command.arg(format!("--nofile={descriptors}")).arg(env!("CARGO_BIN_EXE_lunatik"));
    Process::daemon(command.args(["daemon", "--no-data", "--no-cache", "--socket", &shell.socket()]))
}

pub fn connect(shell: &Shell) -> lunatik::Result<Client> {
    Client::connect(&SocketPath::choose(Some(shell.path("socket"))))
}

/// Sends a frame, given in parts.
pub fn send(mut stream: &UnixStream, parts: &[&[u8]]) {
    stream.write_all(&(parts.iter().map(|part| part.len() as u32).sum::<u32>()).to_be_bytes()).unwrap();
    parts.iter().for_each(|part| stream.write_all(part).unwrap());
}

pub fn is_done(mut stream: &UnixStream) -> bool {
    let mut reply = [0; DONE.len()];
    stream.read_exact(&mut reply).is_ok() && reply == DONE
}

pub fn greeted(shell: &Shell) -> UnixStream {
    let mut stream = UnixStream::connect(shell.path("socket")).unwrap();
    stream.write_all(GREETING).unwrap();
    assert!(is_done(&stream));
    stream
}

/// A client that has asked for the scripts of state `s`, and reads only the start of the answer.
pub fn deaf_client(shell: &Shell) -> UnixStream {
    let mut stream = greeted(shell);
    send(&stream, &[b"\0\x05\x01s"]);
    stream.read_exact(&mut [0]).unwrap();
    stream
}

#[test]
fn idle_connections_take_no_threads_and_are_refused_only_past_the_limit() {
    allow_many_descriptors();
    for (descriptors, limit) in [("1024:", 4096), ("200:200", 100)] {
        let shell = Shell::new();
        let daemon = daemon_limited_to(&shell, descriptors);
        let before = daemon.descriptors();
        let mut clients: Vec<_> = (0..limit).map(|_| connect(&shell).unwrap()).collect();
        shell.fails(&["status"], &format!("{limit} connections open"));
        eventually("no client has a thread", || daemon.threads_named("lunatik-client") == 0);
        clients.iter_mut().step_by(10).for_each(|client| assert_eq!(client.status().unwrap().states, 0));

        clients.pop();
        eventually("there is room again", || connect(&shell).is_ok());
        clients.clear();
        eventually("all is given back", || {
            daemon.descriptors() == before && daemon.threads_named("lunatik-client") == 0
        });
    }
}

#[test]
fn clients_that_never_read_hold_up_neither_their_state_nor_the_daemons_end() {
    let shell = Shell::new();
    let daemon = shell.daemon();
    shell.load_tally("s");
    shell.ok(&["load", "s", "tally.lsl", "--copies", "20000"]);
    let _deaf: Vec<_> = (0..10).map(|_| deaf_client(&shell)).collect();
    assert_eq!(shell.count("s/tally"), 7);
    assert_eq!(connect(&shell).unwrap().scripts("s").unwrap().len(), 20_001);
    shell.ok(&["close", "s"]);
    daemon.terminate();
}

#[test]
fn the_clients_that_have_stalled_for_longest_are_dropped_once_too_much_is_held() {
    const PIECE_BYTES: u32 = 31 << 20;
    let shell = Shell::new();
    let _daemon = shell.daemon();
    let (piece, mut idle) = (vec![0; PIECE_BYTES as usize], connect(&shell).unwrap());
    let stall = |_| {
        let stream = greeted(&shell);
        send(&stream, &[b"\x03\0\xfc", &PIECE_BYTES.to_le_bytes(), &piece]);
        assert!(is_done(&stream));
        stream
    };
    // 49 of them fit in 1.5 GiB.
    let stalled: Vec<_> = (0..51).map(stall).collect();
    let is_served =
        |mut stream: &UnixStream| stream.write_all(b"\0\0\0\x03\x03\0\0").is_ok() && is_done(stream);
    assert_eq!(stalled.iter().map(is_served).collect::<Vec<_>>(), [&[false; 2][..], &[true; 49]].concat());
    assert_eq!(idle.status().unwrap().states, 0);
}
