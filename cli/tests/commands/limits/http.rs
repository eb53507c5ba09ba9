//! "HTTP": scripts' limits in `http_test.lua`, and the host's against servers and clients on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::{Input, KIB, MIB, check, run};
use crate::support::*;

const ONLINE: [&str; 2] = ["--allow=net", "--allow-host=127.0.0.1"];

/// Starts a server and gives its URL. It reads each request whole, and then asks what to send for that path.
fn origin(answer: impl Fn(&str) -> String + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let mut open = Vec::new();
        for mut stream in listener.incoming().flatten().map(BufReader::new) {
            let lines = stream.by_ref().lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else { continue };
            let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            _ = stream.read_exact(&mut vec![0; length.unwrap_or(0)]);
            _ = stream.get_mut().write_all(answer(&path[1..]).as_bytes());
            open.push(stream);
        }
    });
    url
}

fn page(bytes: usize) -> String {
    format!("HTTP/1.1 200 OK\r\nContent-Length: {bytes}\r\n\r\n{}", "x".repeat(bytes))
}

/// Succeeds if a whole page comes. In `fields`, `URL` is the server's and `N` is the number.
fn fetch(shell: &Shell, url: &str, fields: &str, n: usize) -> (bool, String) {
    let code = format!(
        "local URL, N = '{url}', {n}
        local function headers(count) local all = {{}} for i = 1, count do all['h' .. i] = 'v' end return all end
        require('lunatik').fetch({{ url = URL, {fields} }}, function(it, reason)
            assert(it, reason)
            assert(not it.truncated, 'cut to ' .. #it.body)
            assert(it.status == 200)
        end)"
    );
    run(shell, "a.lua", code, &ONLINE)
}

#[test]
fn scripts_requests_and_urls() {
    let shell = Shell::new();
    shell.write("http_test.lua", include_str!("http_test.lua"));
    let (is_passed, report) = shell.capped(&["test", "--memory=4M", "--timeout=1h", "--lua-time=60s"]);
    assert!(is_passed, "{report:.5000}");
}

#[test]
fn a_fetch() {
    let url = origin(|path| match path.split_once('=') {
        Some(("bytes", bytes)) => page(bytes.parse().unwrap()),
        Some(("hops", hops)) if hops != "0" => {
            let left = hops.parse::<u8>().unwrap() - 1;
            format!("HTTP/1.1 302 Found\r\nLocation: /hops={left}\r\nContent-Length: 0\r\n\r\n")
        }
        _ => page(0),
    });
    for (limit, refusal, fields) in [
        (16 * KIB, "a URL is at most 16 KiB", "url = URL .. ('a'):rep(N - #URL)"),
        (4 * MIB, "a body 4 MiB", "method = 'PUT', body = ('a'):rep(N)"),
        (4 * MIB, "cut to 4194304", "url = URL .. 'bytes=' .. N, max_bytes = 4 << 20"),
        (4 * MIB, "from 0 to 4194304", "max_bytes = N"),
        (600, "from 0 to 600 seconds", "timeout = N"),
        (5, "more than 5 redirects", "url = URL .. 'hops=' .. N"),
        (100, "at most 100 headers", "headers = headers(N)"),
        (32 * KIB, "of 32 KiB", "headers = { a = ('b'):rep(N - 1) }"),
    ] {
        check(limit, refusal, |shell, n| fetch(shell, &url, fields, n));
    }
}

/// A daemon, and servers that never answer.
struct Stall {
    _daemon: Process,
    shell: Shell,
    connections: Arc<AtomicUsize>,
}

impl Stall {
    fn new() -> Self {
        let shell = Shell::new();
        Self { _daemon: shell.capped_daemon(&ONLINE[1..]), shell, connections: Arc::default() }
    }

    fn server(&self) -> String {
        let connections = self.connections.clone();
        origin(move |_| {
            connections.fetch_add(1, SeqCst);
            String::new()
        })
    }

    /// Makes a state, whose log says how each of its requests has ended.
    fn begin(&self, state: &str, url: &str, requests: usize, seconds: u32) {
        let request = format!("{{ url = '{url}', timeout = {seconds} }}");
        let begin = format!("require('lunatik').fetch({request}, function(_, _, kind) print(kind) end)");
        self.shell.write("begin.lua", format!("for _ = 1, {requests} do {begin} end"));
        self.shell.ok(&["load", state, "begin.lua", ONLINE[0]]);
    }

    #[track_caller]
    fn ended(&self, state: &str, wanted: &str) {
        eventually("a request has ended", || !self.shell.ok(&["logs", state]).is_empty());
        assert_eq!(self.shell.ok(&["logs", state]), wanted);
    }

    #[track_caller]
    fn connected(&self, wanted: usize) {
        eventually("they have connected", || self.connections.load(SeqCst) >= wanted);
        assert_eq!(self.connections.load(SeqCst), wanted);
    }
}

#[test]
fn requests_under_way() {
    let stall = Stall::new();
    let url = stall.server();
    for (state, requests) in [("a", 1001), ("b", 1001), ("c", 49)] {
        stall.begin(state, &url, requests, 600);
        stall.ended(state, "busy\n");
    }
    stall.connected(3 * 32);
}

#[test]
fn connections_of_requests() {
    allow_many_descriptors();
    let stall = Stall::new();
    (0..12).for_each(|state| stall.begin(&format!("s{state}"), &stall.server(), 33, 600));
    stall.connected(384);
    stall.begin("late", &stall.server(), 1, 1);
    stall.ended("late", "timeout\n");
    stall.connected(384);
}

#[test]
fn a_states_servers() {
    check(20_000, "at most 20000 servers", |shell, n| {
        run(shell, "a.lua", format!("for _ = 1, {n} do require('lunatik').serve(print) end"), &ONLINE)
    });
}

/// It answers with as many bytes as the query says, or else says how many came. `?hold` gets no answer.
const SITE: &str = "held = {}
    function open()
        return require('lunatik').serve(function(request)
            if request.query == 'hold' then return table.insert(held, request) end
            local bytes = tonumber(request.query)
            request:respond(200, bytes and ('x'):rep(bytes) or tostring(#request.body))
        end).url
    end";

/// A daemon whose state `s` serves.
pub struct Site {
    _daemon: Process,
    shell: Shell,
}

impl Site {
    pub fn new() -> Self {
        let shell = Shell::new();
        let daemon = shell.capped_daemon(&[]);
        shell.write("site.lua", SITE);
        shell.ok(&["load", "s", "site.lua", ONLINE[0]]);
        Self { _daemon: daemon, shell }
    }

    pub fn open(&self) -> String {
        self.shell.ok(&["eval", "s", "open()"]).trim().into()
    }
}

/// Sends a request line for the URL, and then `rest`.
pub fn send(url: &str, rest: &str) -> TcpStream {
    let (address, path) = url["http://".len()..].split_once('/').unwrap();
    let mut stream = TcpStream::connect(address).unwrap();
    write!(stream, "PUT /{path} HTTP/1.1\r\n{rest}").unwrap();
    stream
}

/// The status and the body, unless the client is dropped.
pub fn response(stream: &TcpStream) -> Option<String> {
    let text = std::io::read_to_string(stream).ok()?;
    Some(format!("{} {}", text.get(9..12)?, text.split_once("\r\n\r\n")?.1))
}

#[test]
fn what_is_served() {
    let site = Site::new();
    let url = site.open();
    let line = "PUT  HTTP/1.1\r\n".len() + url.len() - url.find("/cap/").unwrap();
    let chunk = |bytes| format!("{bytes:x}\r\n{}\r\n", "x".repeat(bytes));
    let cases: [(usize, &str, &str, Input); 4] = [
        (100, "200 0", "431", &|n| "a: b\r\n".repeat(n) + "\r\n"),
        (32 * KIB, "200 0", "431", &|n| format!("a: {}\r\n\r\n", "b".repeat(n - line - 7))),
        (MIB, "200 1048576", "413", &|n| format!("content-length: {n}\r\n\r\n{}", "x".repeat(n))),
        (MIB, "200 1048576", "413", &|n| {
            format!("transfer-encoding: chunked\r\n\r\n{}{}0\r\n\r\n", chunk(n - 1), chunk(1))
        }),
    ];
    for (limit, taken, refused, request) in cases {
        assert_eq!(response(&send(&url, &request(limit))).unwrap(), taken);
        assert_eq!(response(&send(&url, &request(limit + 1))).unwrap()[..3], *refused);
    }
    let of_size = |bytes| response(&send(&format!("{url}?{bytes}"), "\r\n")).unwrap();
    assert!(of_size(MIB) == format!("200 {}", "x".repeat(MIB)) && of_size(MIB + 1).starts_with("500"));
    eventually("the log says why", || site.shell.ok(&["logs", "s"]).contains("body is at most 1 MiB"));
}

#[test]
fn slow_clients() {
    for (clients, is_oldest_kept) in [(128, true), (129, false)] {
        let site = Site::new();
        let url = site.open();
        let slow: Vec<_> = (0..clients).map(|_| send(&url, "")).collect();
        let is_answered = |index: usize| {
            _ = (&slow[index]).write_all(b"\r\n");
            response(&slow[index]).is_some()
        };
        if is_oldest_kept {
            // Once the last is answered, all have been admitted.
            assert!(is_answered(clients - 1) && is_answered(0));
        } else {
            assert_eq!(response(&slow[0]), None);
        }
        assert!((1..clients - 1).all(is_answered));
    }
}

#[test]
fn unanswered_requests() {
    allow_many_descriptors();
    let site = Site::new();
    let (urls, mut waiting) = ([(); 5].map(|()| site.open()), Vec::new());
    let status = |url: &str| response(&send(url, "\r\n")).unwrap()[..3].to_owned();
    for url in &urls[..4] {
        assert_eq!(status(&urls[4]), "200");
        waiting.extend((0..64).map(|_| send(&format!("{url}?hold"), "\r\n")));
        eventually("all wait", || site.shell.ok(&["eval", "s", "#held"]) == format!("{}\n", waiting.len()));
        assert_eq!(status(url), "503");
    }
    assert_eq!(status(&urls[4]), "503");
    site.shell.ok(&["eval", "s", "for _, request in ipairs(held) do request:respond(200, 'late') end"]);
    assert!(waiting.iter().all(|stream| response(stream).unwrap() == "200 late"));
}
