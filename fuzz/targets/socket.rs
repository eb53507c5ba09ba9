//! Frames and text to a real server, on a socket in a temporary folder. Whatever it is sent, it answers in
//! the protocol and goes on serving others.
//!
//! An input that starts with a NUL is a greeting and requests, and any other is for the text mode. Only what
//! [`lunatik_fuzz::requests`] finds harmless is sent.

#![no_main]

use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;

use libfuzzer_sys::fuzz_target;
use lunatik::control::{Client, Server, SocketPath};
use lunatik::{Registry, Settings, Tier};
use lunatik_fuzz::requests::{GREETING, NEXT_REQUEST, Sieve, is_harmless_text};

const MOST_REQUESTS: usize = 12;
/// A request that takes longer, as a followed log does, keeps its connection while the rest use another.
const REPLY_TIMEOUT: Duration = Duration::from_millis(60);
const DONE: u8 = 0;
const REFUSED: u8 = 1;
const FAILED: u8 = 3;

fn connect(socket: &SocketPath, opening: &[u8]) -> UnixStream {
    let mut stream = UnixStream::connect(socket.path()).unwrap();
    // The server may hang up on a bad opening before it has all of it.
    _ = stream.write_all(opening);
    stream
}

fn reply(mut stream: &UnixStream) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let mut body = vec![0; u32::from_be_bytes(length) as usize];
    stream.read_exact(&mut body).map(|()| body)
}

fn greeted(socket: &SocketPath) -> UnixStream {
    let stream = connect(socket, GREETING);
    assert_eq!(reply(&stream).unwrap(), [DONE]);
    stream.set_read_timeout(Some(REPLY_TIMEOUT)).unwrap();
    stream
}

/// Whether the connection is ready for another request.
fn ask(mut stream: &UnixStream, request: &[u8]) -> bool {
    stream.write_all(&[&(request.len() as u32).to_be_bytes(), request].concat()).unwrap();
    loop {
        match reply(stream).as_deref() {
            Ok([DONE] | [FAILED, ..]) => return true,
            // The server hangs up on what it cannot decode.
            Ok([REFUSED, ..]) => return false,
            Ok(_) => {}
            Err(error) if error.kind() == ErrorKind::WouldBlock => return false,
            Err(error) => panic!("the server hangs up without a reason: {error}"),
        }
    }
}

fn split_request(input: &[u8]) -> (&[u8], &[u8]) {
    let end = input.windows(NEXT_REQUEST.len()).position(|bytes| bytes == NEXT_REQUEST);
    end.map_or((input, &[]), |end| (&input[..end], &input[end + NEXT_REQUEST.len()..]))
}

fn send_frames(socket: &SocketPath, mut input: &[u8]) {
    let (mut sieve, mut stream, mut busy) = (Sieve::default(), greeted(socket), Vec::new());
    for _ in 0..MOST_REQUESTS {
        let request;
        (request, input) = split_request(input);
        if sieve.passes(request) && !ask(&stream, request) {
            busy.push(std::mem::replace(&mut stream, greeted(socket)));
        }
        if input.is_empty() {
            return;
        }
    }
    // Of the rest only a length goes, for a frame that never comes.
    _ = stream.write_all(&input[..input.len().min(4)]);
}

/// All that the server says to a client that has written only this.
fn answer_to(socket: &SocketPath, opening: &[u8]) -> Vec<u8> {
    let (mut stream, mut answer) = (connect(socket, opening), Vec::new());
    _ = stream.shutdown(Shutdown::Write);
    // A server that hangs up on unread bytes resets the connection, after its answer.
    _ = stream.read_to_end(&mut answer);
    answer
}

fuzz_target!(|input: &[u8]| {
    let folder = tempfile::tempdir().unwrap();
    let socket = SocketPath::choose(Some(folder.path().join("socket")));
    let settings = Settings { workers: 1, tier: Tier::Interpreter, ..lunatik_fuzz::settings() };
    let _server = Server::start(Arc::new(Registry::new(settings).unwrap()), &socket).unwrap();
    if let Some(requests) = input.strip_prefix(GREETING) {
        send_frames(&socket, requests);
    } else if input.first() == Some(&0) {
        let answer = answer_to(&socket, &input[..input.len().min(GREETING.len())]);
        assert_eq!(answer.get(4), Some(&REFUSED), "a wrong greeting is not refused");
    } else if !input.is_empty() && is_harmless_text(input) {
        let answer = String::from_utf8(answer_to(&socket, input)).unwrap();
        assert!(answer.starts_with("ok\n") || answer.starts_with("error\n"), "{answer:?}");
    }
    let mut bystander = Client::connect(&socket).unwrap();
    for state in bystander.states().unwrap() {
        // A load that is still under way may fail, and take its state with it.
        _ = bystander.close(&state.name);
    }
    bystander.status().unwrap();
});
