//! The limits on real time, all waited for at once. None may end early, and each must end.

use std::io::{Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::Duration;

use super::http::{Site, response, send};
use crate::crowds::{GREETING, connect};
use crate::support::*;

/// Sends a byte now and then, until the other end has closed.
fn trickle(mut stream: impl Write) {
    eventually("it has closed", || stream.write_all(b" ").is_err());
}

#[test]
#[ignore = "takes two minutes"]
fn the_daemons_patience() {
    let (shell, site) = (Shell::new(), Site::new());
    let (_daemon, url) = (shell.capped_daemon(&[]), site.open());
    let (mut idle, _mute) = (connect(&shell).unwrap(), UnixListener::bind(shell.path("mute")).unwrap());
    shell.load_tally("s");
    let begun = |start: &[u8]| {
        let mut stream = UnixStream::connect(shell.path("socket")).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(600))).unwrap();
        stream.write_all(start).map(|()| stream).unwrap()
    };
    let is_told = |start: &[u8]| {
        let mut answer = Vec::new();
        begun(start).read_to_end(&mut answer).unwrap();
        String::from_utf8_lossy(&answer).contains("timed out")
    };
    let status = |url: &str, rest| response(&send(url, rest)).unwrap()[..3].to_owned();
    let mute = shell.path("mute").display().to_string();
    let waits: [(u64, &(dyn Fn() + Sync)); 10] = [
        (10, &|| assert!(!is_told(b""))),
        (10, &|| assert!(is_told(&GREETING[..4]))),
        (10, &|| assert!(is_told(&[GREETING, b"\0\0"].concat()))),
        (10, &|| assert!(is_told(b"open s\nprint("))),
        (10, &|| trickle(begun(b"open s\n"))),
        (10, &|| assert_eq!(status(&url, ""), "408")),
        (10, &|| assert_eq!(status(&url, "content-length: 2\r\n\r\nx"), "408")),
        (10, &|| trickle(send(&format!("{url}?1000000"), "\r\n"))),
        (30, &|| assert_eq!(status(&format!("{url}?hold"), "\r\n"), "504")),
        (120, &|| shell.fails(&["migrate", "s/tally", "--to", &mute], "timed out")),
    ];
    std::thread::scope(|scope| {
        for (seconds, wait) in waits {
            scope.spawn(move || not_before(seconds, wait));
        }
    });
    assert_eq!((idle.states().unwrap().len(), shell.count("s/tally")), (1, 7));
}
