//! The client and the server against each other, and against plain sockets on loopback.

use std::io::{BufRead, BufReader, Write, read_to_string};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use lunatik_net::{Failure, Fetch, Fetched, Headers, Listener, NetworkSettings, Page, Response, Site};

const TIMEOUT: Duration = Duration::from_secs(60);

fn start(fetch: Fetch) -> Receiver<Result<Fetched, Failure>> {
    let (sender, outcome) = mpsc::channel();
    let allowed = ["127.0.0.1", "localhost"].map(|host| host.parse().unwrap());
    fetch.start("test", &allowed, move |it| sender.send(it).unwrap()).unwrap();
    outcome
}

fn fetch(method: &str, url: &str) -> Result<Fetched, Failure> {
    start(Fetch::new(method.as_bytes(), url.as_bytes(), b"").unwrap()).recv_timeout(TIMEOUT).unwrap()
}

/// A server that sends these bytes to one client and closes. Gives its port, and the head that it got.
fn origin(response: impl Into<String>) -> (u16, JoinHandle<Vec<String>>) {
    let (listener, response) = (TcpListener::bind("127.0.0.1:0").unwrap(), response.into());
    let port = listener.local_addr().unwrap().port();
    let serve = move || {
        let (mut stream, _) = listener.accept().unwrap();
        let head =
            BufReader::new(&stream).lines().map(Result::unwrap).take_while(|it| !it.is_empty()).collect();
        _ = stream.write_all(response.as_bytes());
        head
    };
    (port, thread::spawn(serve))
}

fn site() -> (Listener, Site, Receiver<u64>) {
    let (listener, (sender, serials)) = (Listener::default(), mpsc::channel());
    let site =
        listener.open(&NetworkSettings::default(), move |serial| sender.send(serial).unwrap()).unwrap();
    (listener, site, serials)
}

/// Sends a request line for the URL, and then `rest`.
fn send(url: &str, rest: &str) -> TcpStream {
    let (address, path) = url["http://".len()..].split_once('/').unwrap();
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(TIMEOUT)).unwrap();
    write!(stream, "PUT /{path} HTTP/1.1\r\n{rest}").unwrap();
    stream
}

#[test]
fn both_directions_work_inside_another_tokio_runtime() {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        let (_listener, site, serials) = site();
        let outcome = start(Fetch::new(b"PUT", format!("{}/a?b", site.url).as_bytes(), b"ping").unwrap());
        let serial = serials.recv_timeout(TIMEOUT).unwrap();
        let request = site.take(serial).unwrap();
        assert_eq!((&*request.path, &*request.query, &*request.body), ("/a", "b", &b"ping"[..]));
        assert!(site.respond(serial, Response::new(201, Headers::default(), b"pong").unwrap()));
        let fetched = outcome.recv_timeout(TIMEOUT).unwrap().unwrap();
        assert_eq!((fetched.status, &*fetched.body), (201, &b"pong"[..]));
    });
}

#[test]
fn a_request_names_its_host_and_carries_the_credentials_of_its_url() {
    let (port, head) = origin("HTTP/1.1 204 No Content\r\n\r\n");
    assert_eq!(fetch("POST", &format!("http://me:p%40ss@localhost:{port}?q#top")).unwrap().status, 204);
    let (head, host) = (head.join().unwrap(), format!("host: localhost:{port}"));
    for line in ["POST /?q HTTP/1.1", &host, "authorization: Basic bWU6cEBzcw==", "content-length: 0"] {
        assert!(head.iter().any(|it| it == line), "{head:?} lacks {line}");
    }
}

#[test]
fn a_get_has_no_body() {
    let (port, head) = origin("HTTP/1.1 204 No Content\r\n\r\n");
    fetch("GET", &format!("http://127.0.0.1:{port}/")).unwrap();
    let head = head.join().unwrap().join("\n");
    assert!(!head.contains("content-length") && !head.contains("transfer-encoding"), "{head}");
}

#[test]
fn a_response_is_read_however_it_is_framed_and_a_broken_one_fails() {
    let huge_head = format!("HTTP/1.1 200 OK\r\na: {}\r\n\r\n", "b".repeat(32 << 10));
    for (response, wanted) in [
        ("HTTP/1.0 200 OK\r\n\r\nhi", Some("hi")),
        (
            "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n1\r\nh\r\n1\r\ni\r\n0\r\na: b\r\n\r\n",
            Some("hi"),
        ),
        ("HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nhi", Some("hi")),
        ("HTTP/1.1 200 OK\r\ncontent-length: 3\r\n\r\nhi", None),
        ("HTTP/1.1 302 Found\r\nlocation: mailto:me\r\n\r\n", None),
        ("hello\r\n\r\n", None),
        ("", None),
        (&huge_head, None),
    ] {
        match fetch("GET", &format!("http://127.0.0.1:{}/", origin(response).0)) {
            Ok(fetched) => assert_eq!(str::from_utf8(&fetched.body).ok(), wanted, "{response:.80}"),
            Err(failure) => assert!(wanted.is_none() && matches!(failure, Failure::Failed(_)), "{failure}"),
        }
    }
}

#[test]
fn a_request_that_waits_when_its_site_closes_gets_503() {
    let (_listener, site, serials) = site();
    let client = send(&site.url, "\r\n");
    serials.recv_timeout(TIMEOUT).unwrap();
    drop(site);
    assert!(read_to_string(client).unwrap().starts_with("HTTP/1.1 503"));
}

#[test]
fn a_client_that_stops_in_its_head_or_body_gets_408_after_ten_seconds() {
    let ((_listener, site, _serials), began) = (site(), Instant::now());
    for client in ["", "content-length: 2\r\n\r\nx"].map(|rest| send(&site.url, rest)) {
        assert!(read_to_string(client).unwrap().starts_with("HTTP/1.1 408"));
        assert!(began.elapsed() >= Duration::from_secs(10));
    }
}

#[test]
fn a_page_can_only_be_read_and_only_at_its_path() {
    let render = || Ok(Response::of_type("text/html", "hi".into()));
    let page = Page::serve(NetworkSettings::default().listen, "/page", render).unwrap();
    let answers = [("GET", ""), ("HEAD", ""), ("PUT", ""), ("GET", "s")].map(|(method, suffix)| {
        let fetched = fetch(method, &format!("{}{suffix}", page.url)).unwrap();
        format!("{} {}", fetched.status, fetched.headers.text_of(&fetched.body, true))
    });
    assert_eq!(answers, ["200 hi", "200 ", "405 Method Not Allowed", "404 Not Found"]);
}

#[test]
fn a_vector_or_json_in_a_url_arrives_as_it_was_written() {
    let (_listener, site, serials) = site();
    let _client = send(&format!("{}/`a`?v=<1,2,3>&j={{\"a\":1}}#end", site.url), "\r\n");
    let request = site.take(serials.recv_timeout(TIMEOUT).unwrap()).unwrap();
    assert_eq!((&*request.path, &*request.query), ("/`a`", "v=<1,2,3>&j={\"a\":1}"));
}
