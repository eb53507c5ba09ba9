//! "The socket". Its connections, and what is held for them, are in `crowds`; its times are in `patience`.

use std::io::Write;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;

use super::{KIB, MIB, check, padded};
use crate::crowds::{daemon_limited_to, greeted, is_done};
use crate::support::*;

fn in_text_mode(shell: &Shell, input: String) -> (bool, String) {
    let _daemon = shell.capped_daemon(&[]);
    let mut stream = UnixStream::connect(shell.path("socket")).unwrap();
    stream.write_all(input.as_bytes()).unwrap();
    stream.shutdown(Shutdown::Write).unwrap();
    let answer = std::io::read_to_string(stream).unwrap();
    (answer == "ok\n42\n", answer)
}

#[test]
fn the_text_mode() {
    check(KIB, "at most 1024 bytes", |shell, n| in_text_mode(shell, padded("open s", n - 1) + "\nreturn 42"));
    check(4 * MIB, "limit of 4 MiB", |shell, n| {
        in_text_mode(shell, format!("open s\n{}", padded("return 42", n)))
    });
}

#[test]
fn a_frame() {
    check(32 * MIB, "limit of 32 MiB", |shell, n| {
        let _daemon = shell.capped_daemon(&[]);
        let (mut stream, piece) = (greeted(shell), n as u32 - 7);
        let start = [&(n as u32).to_be_bytes()[..], b"\x03\0\xfc", &piece.to_le_bytes()].concat();
        let is_sent = stream.write_all(&[start, vec![0; piece as usize]].concat()).is_ok();
        let mut refusal = Vec::new();
        if !is_sent {
            // The daemon has hung up on unread bytes, so the read fails after the answer.
            _ = std::io::Read::read_to_end(&mut stream, &mut refusal);
        }
        (is_sent && is_done(&stream), String::from_utf8_lossy(&refusal).into())
    });
}

#[test]
fn the_files_of_one_load() {
    // Their names take the rest of the frame.
    check(4 * KIB - 1, "limit of 32 MiB", |shell, kib| {
        let _daemon = shell.capped_daemon(&["--no-data"]);
        let files = ["a.lua", "b.lua", "c.lua", "d.lua", "e.lua", "f.lua", "g.lua", "h.lua"];
        files.iter().for_each(|file| shell.write(file, padded("", kib * KIB)));
        shell.capped(&[&["load", "s"], &files[..]].concat())
    });
}

#[test]
fn descriptors() {
    for (given, wanted) in [("100:10241", "10240"), ("100:10239", "10239"), ("10241:10241", "10241")] {
        let shell = Shell::new();
        let daemon = daemon_limited_to(&shell, given);
        let limits = std::fs::read_to_string(format!("/proc/{}/limits", daemon.0.id())).unwrap();
        assert_eq!(limits.split_once("Max open files").unwrap().1.split_whitespace().next(), Some(wanted));
    }
}
