//! HTTP in both directions, against servers and clients that the tests start on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use lunatik::{Allow, ClockKind, RestoreOptions, Settings};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::support::{Fixture, TIMEOUT, eventually, fails_with, log_of};

/// A server that gives every request the same bytes, or with none keeps it waiting.
struct Origin {
    address: String,
    heads: Arc<Mutex<Vec<String>>>,
}

impl Origin {
    fn answering(status_and_headers: &str, body: &[u8]) -> Self {
        let head = format!("HTTP/1.1 {status_and_headers}\r\nContent-Length: {}\r\n\r\n", body.len());
        Self::start([head.as_bytes(), body].concat())
    }

    fn redirecting(to: &str) -> Self {
        Self::answering(&format!("302 Found\r\nLocation: {to}"), b"")
    }

    fn start(answer: Vec<u8>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let origin = Self { address: listener.local_addr().unwrap().to_string(), heads: Arc::default() };
        let heads = origin.heads.clone();
        std::thread::spawn(move || {
            let mut open = Vec::new();
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                heads.lock().unwrap().push(head.join("\n"));
                let _ = stream.write_all(&answer);
                open.push(stream);
            }
        });
        origin
    }

    fn url(&self) -> String {
        format!("http://{}/", self.address)
    }

    fn heads(&self) -> Vec<String> {
        self.heads.lock().unwrap().clone()
    }
}

fn online(allowed: &[&Origin]) -> Settings {
    let mut settings = Settings { allow: Allow { net: true, io: false }, ..Settings::default() };
    settings.network.allowed_hosts = allowed.iter().map(|origin| origin.address.parse().unwrap()).collect();
    settings
}

const SHOW: &str =
    "function(r, reason, kind) print(r and r.status .. ' ' .. r.text or kind .. ': ' .. reason) end";

fn fetch(fixture: &Fixture, url: &str, fields: &str) -> String {
    fixture.eval(&format!("lunatik.fetch({{ url = '{url}', {fields} }}, {SHOW})")).unwrap();
    fixture.run().pop().unwrap()
}

/// Sends a request, in which `@` stands for the URL's path.
fn send(url: &str, request: &str) -> TcpStream {
    let (address, path) = url["http://".len()..].split_once('/').unwrap();
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(TIMEOUT)).unwrap();
    stream.write_all(request.replace('@', &format!("/{path}")).as_bytes()).unwrap();
    stream
}

/// The status and the body.
fn ask(url: &str, request: &str) -> String {
    let (mut stream, mut response) = (send(url, request), String::new());
    stream.shutdown(Shutdown::Write).unwrap();
    stream.read_to_string(&mut response).unwrap();
    format!("{} {}", &response[9..12], response.split_once("\r\n\r\n").unwrap().1)
}

const GET: &str = "GET @ HTTP/1.1\r\n\r\n";

#[test]
fn the_grant_is_not_luas_to_give() {
    let (origin, fixture) = (Origin::answering("200 OK", b""), Fixture::new());
    fixture.eval("lunatik.allowed.net = true").unwrap();
    fails_with(fixture.eval(&format!("lunatik.fetch('{}', print)", origin.url())), "--allow net");
    fails_with(fixture.eval("lunatik.serve(print)"), "--allow net");
}

#[test]
fn loopback_is_refused_by_any_name_and_after_a_redirect() {
    let hidden = Origin::answering("200 OK", b"secret");
    let front = Origin::redirecting(&hidden.url());
    let fixture = Fixture::with(online(&[&front]));
    let spelt =
        ["localhost", "2130706433", "[::ffff:127.0.0.1]"].map(|it| hidden.url().replace("127.0.0.1", it));
    for url in spelt.into_iter().chain([hidden.url(), front.url()]) {
        let outcome = fetch(&fixture, &url, "");
        assert!(outcome.starts_with("refused") && outcome.contains("--allow-host"), "{url}: {outcome}");
    }
    assert_eq!((front.heads().len(), hidden.heads().len()), (1, 0));
}

#[test]
fn only_get_follows_redirects_and_only_to_http() {
    let target = Origin::answering("200 OK", b"here");
    let (front, odd) =
        (Origin::redirecting(&target.url()), Origin::redirecting(&target.url().replace("http", "ftp")));
    let endless = Origin::redirecting("/again");
    let fixture = Fixture::with(online(&[&front, &target, &odd, &endless]));
    assert_eq!(fetch(&fixture, &front.url(), ""), "200 here");
    assert_eq!(fetch(&fixture, &front.url(), "method = 'POST', body = 'a'"), "302 ");
    assert!(!fetch(&fixture, &odd.url(), "").starts_with("200"));
    assert_eq!(fetch(&fixture, &endless.url(), ""), "failed: more than 5 redirects");
    assert_eq!(target.heads().len(), 1);
}

#[test]
fn a_redirect_without_a_place_is_an_answer_and_credentials_stay_with_their_server() {
    let (lost, target) = (Origin::answering("302 Found", b"moved"), Origin::answering("200 OK", b""));
    let (front, endless) = (Origin::redirecting(&target.url()), Origin::redirecting("/again"));
    let fixture = Fixture::with(online(&[&lost, &front, &target, &endless]));
    assert_eq!(fetch(&fixture, &lost.url(), ""), "302 moved");
    for origin in [&front, &endless] {
        fetch(&fixture, &origin.url(), "headers = { Authorization = 'Bearer secret' }");
    }
    let secrets = |origin: &Origin| origin.heads().iter().filter(|head| head.contains("secret")).count();
    assert_eq!([&front, &target, &endless].map(secrets), [1, 0, 6]);
}

#[test]
fn a_certificate_is_verified_unless_the_request_says_not_to() {
    let pem = include_bytes!("self_signed.pem");
    let (certificate, key) = (CertificateDer::from_pem_slice(pem), PrivateKeyDer::from_pem_slice(pem));
    #[allow(deprecated, reason = "it finds the one provider that is built in")]
    let config = ServerConfig::builder().with_no_client_auth();
    let config = Arc::new(config.with_single_cert(vec![certificate.unwrap()], key.unwrap()).unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let origin = Origin { address: listener.local_addr().unwrap().to_string(), heads: Arc::default() };
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let mut tls = StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), stream);
            if BufReader::new(&mut tls).lines().map_while(Result::ok).any(|line| line.is_empty()) {
                tls.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi").unwrap();
            }
        }
    });
    let (fixture, url) = (Fixture::with(online(&[&origin])), origin.url().replace("http", "https"));
    let outcome = fetch(&fixture, &url, "");
    assert!(outcome.starts_with("failed") && outcome.contains("certificate"), "{outcome}");
    assert_eq!(fetch(&fixture, &url, "verify = false"), "200 hi");
}

#[test]
fn a_bad_request_is_an_error_and_is_not_sent() {
    let origin = Origin::answering("200 OK", b"");
    let fixture = Fixture::with(online(&[&origin]));
    for (fields, wanted) in [
        (r"headers = { a = '1\r\nb: 2' }", "control character"),
        (r"headers = { ['a\nb'] = '1' }", "not a header's name"),
        ("headers = { Host = 'a' }", "host cannot be set"),
        ("headers = { 'a' }", "by name"),
        ("method = 'CONNECT'", "the method must be"),
        ("timeout = 0/0", "the timeout is"),
        ("max_bytes = -1", "max_bytes is"),
        ("url = 'file://localhost/a'", "http:// or https://"),
        ("colour = 1", "no field colour"),
    ] {
        fails_with(
            fixture.eval(&format!("lunatik.fetch({{ url = '{}', {fields} }}, print)", origin.url())),
            wanted,
        );
    }
    assert!(fixture.run().is_empty() && origin.heads().is_empty());
}

#[test]
fn a_body_is_decoded_by_its_mark_or_charset_and_cut_between_characters() {
    for (charset, body, fields) in [
        ("", &b"\xef\xbb\xbf\xc3\xa9t"[..], ""),
        ("; Charset=\"ISO-8859-1\"", b"\xe9t", ""),
        ("; charset=utf-8", b"\xff\xfe\xe9\0t\0", ""),
        ("", "été".as_bytes(), "max_bytes = 4"),
    ] {
        let origin = Origin::answering(&format!("404 No\r\nContent-Type: text/plain{charset}"), body);
        assert_eq!(fetch(&Fixture::with(online(&[&origin])), &origin.url(), fields), "404 ét");
    }
}

#[test]
fn a_slow_server_delays_only_its_own_requests() {
    let (silent, quick) = (Origin::start(Vec::new()), Origin::answering("200 OK", b"quick"));
    let stalled = Origin::start(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nsome".into());
    let fixture = Fixture::with(Settings { workers: 1, ..online(&[&silent, &quick, &stalled]) });
    let start = |origin: &Origin, count, seconds| {
        let request = format!("{{ url = '{}', timeout = {seconds} }}", origin.url());
        fixture.eval(&format!("for _ = 1, {count} do lunatik.fetch({request}, {SHOW}) end")).unwrap();
    };
    start(&silent, 40, 600.0);
    eventually("the silent server had its share", || silent.heads().len() == 32);
    start(&quick, 40, 600.0);
    eventually("the quick one answered", || log_of(&fixture.state) == ["200 quick"; 40]);
    start(&silent, 1, 0.1);
    start(&stalled, 1, 0.1);
    eventually("both gave up", || {
        log_of(&fixture.state)[40..] == ["timeout: no full answer came in time"; 2]
    });
    assert_eq!(silent.heads().len(), 32);
}

#[test]
fn glue_that_runs_again_for_a_restore_sends_nothing() {
    let origin = Origin::answering("200 OK", b"once");
    let here = Fixture::with(online(&[&origin]));
    here.load_glue("a.lua", &format!("require('lunatik').fetch('{}', {SHOW})", origin.url())).unwrap();
    assert_eq!(here.run(), ["200 once"]);
    let snapshot = here.state.lock().unwrap().save_state().unwrap();
    let there = Fixture::with(online(&[&origin]));
    there.state.lock().unwrap().restore(&snapshot, &RestoreOptions::default()).unwrap();
    assert!(there.run().is_empty() && origin.heads().len() == 1);
}

const ECHO: &str = "server = require('lunatik').serve(function(request)
    assert(request.query ~= 'fail', 'on purpose')
    request:respond(201, table.concat({ request.method, request.path, request.query, request.body }, '|'))
end)";

fn echo() -> (Fixture, String) {
    let fixture = Fixture::with(Settings { workers: 1, seed: Some(1), ..online(&[]) });
    fixture.load_glue("echo.lua", ECHO).unwrap();
    let url = fixture.eval("server.url").unwrap();
    (fixture, url)
}

#[test]
fn a_server_answers_good_requests_and_bad() {
    let (_fixture, url) = echo();
    assert!(url.starts_with("http://127.0.0.1:"));
    assert_ne!(url.rsplit('/').next(), echo().1.rsplit('/').next(), "the seed chose the path");
    let long = format!("GET @ HTTP/1.1\r\nA: {}\r\n\r\n", "a".repeat(40_000));
    for (request, wanted) in [
        ("PUT @/a?b HTTP/1.1\r\nContent-Length: 2\r\n\r\nhi", "201 PUT|/a|b|hi"),
        ("PUT @ HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nh\r\n1\r\ni\r\n0\r\n\r\n", "201 PUT|||hi"),
        ("HEAD @ HTTP/1.0\r\n\r\n", "201 "),
        ("GET @?fail HTTP/1.1\r\n\r\n", "500 Internal Server Error"),
        ("GET @0 HTTP/1.1\r\n\r\n", "404 Not Found"),
        ("PUT @ HTTP/1.1\r\nContent-Length: 3\r\n\r\nhi", "400 Bad Request"),
        ("PUT @ HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nhi", "400 "),
        ("PUT @ HTTP/1.1\r\nContent-Length: 99999999\r\n\r\n", "413 Payload Too Large"),
        (&long, "431 "),
        ("\0\r\n\r\n", "400 "),
    ] {
        assert_eq!(ask(&url, request), wanted, "{request:.80}");
    }
}

#[test]
fn slow_clients_keep_nobody_out() {
    let (_fixture, url) = echo();
    let _slow: Vec<_> = (0..150).map(|_| send(&url, "GET @ HT")).collect();
    assert_eq!(ask(&url, GET), "201 GET|||");
}

#[test]
fn a_server_ends_with_its_file_or_state_but_not_with_a_failed_reload() {
    let (fixture, url) = echo();
    fails_with(fixture.load_glue("echo.lua", "error 'no'"), "no");
    assert_eq!(ask(&url, GET), "201 GET|||");
    fixture.load_glue("echo.lua", ECHO).unwrap();
    assert_eq!(ask(&url, GET), "404 Not Found");
    let url = fixture.eval("server.url").unwrap();
    assert_eq!(ask(&url, GET), "201 GET|||");
    fixture.state.close();
    eventually("the URL lapsed", || ask(&url, GET) == "404 Not Found");
}

#[test]
fn a_server_keeps_a_real_run_alive_and_lets_a_virtual_clock_go_on() {
    let real = Fixture::with(online(&[]));
    real.eval("server = lunatik.serve(function(it) it:respond(200, 'bye'); server:close() end)").unwrap();
    let url = real.eval("server.url").unwrap();
    std::thread::scope(|scope| {
        let run = scope.spawn(|| real.state.run(None).unwrap());
        std::thread::sleep(std::time::Duration::from_millis(100));
        assert!(!run.is_finished());
        assert_eq!(ask(&url, GET), "200 bye");
    });

    let skipping = Fixture::with(Settings { clock: ClockKind::Virtual, ..online(&[]) });
    skipping.eval("lunatik.serve(print); lunatik.after(50, function() print 'later' end)").unwrap();
    assert_eq!(skipping.run(), ["later"]);
}

fn client_of(origin: &Origin) -> String {
    let request = format!(r#"llHTTPRequest("{}é", [HTTP_BODY_MAXLENGTH, 99999], "")"#, origin.url());
    format!(
        r#"default {{
            state_entry() {{ {request}; }}
            http_response(key k, integer status, list cut, string body) {{ llOwnerSay(llList2CSV([status] + cut)); }}
        }}"#
    )
}

#[test]
fn a_script_gets_as_much_of_a_real_response_as_its_dialect_allows() {
    let origin = Origin::answering("200 OK", &[b'a'; 100_000]);
    for (dialect, wanted) in [("mono", "200, 0, 16384"), ("lso", "200, 0, 4096")] {
        let fixture = Fixture::with(Settings { clock: ClockKind::Virtual, ..online(&[&origin]) });
        fixture.write("a.lsl", client_of(&origin));
        fixture.eval(&format!("lsl.load('a.lsl', {{ dialect = '{dialect}' }})")).unwrap();
        assert_eq!(fixture.run(), [wanted]);
    }
    let head = &origin.heads()[0];
    assert!(head.starts_with("GET /%C3%A9 ") && head.contains("x-secondlife-object-name: Object"), "{head}");
}

const SITE: &str = r#"string url; default {
    state_entry() { llRequestURL(); }
    http_request(key id, string method, string body) {
        if (method == URL_REQUEST_GRANTED) url = body;
        else if (method == URL_REQUEST_DENIED) llOwnerSay(method);
        else llHTTPResponse(id, 200, body + llGetHTTPHeader(id, "x-secondlife-owner-key") + llGetHTTPHeader(id, "x-remote-ip"));
    }
}"#;

#[test]
fn without_the_grant_a_script_fails_and_the_log_says_why() {
    let origin = Origin::answering("200 OK", b"");
    for (code, wanted) in [(client_of(&origin), "499"), (SITE.into(), "URL_REQUEST_DENIED")] {
        let fixture = Fixture::with_virtual_clock();
        fixture.load_source("a", &code).unwrap();
        let log = fixture.run();
        assert!(log.len() == 2 && log[0].contains("--allow net") && log[1] == wanted, "{log:?}");
    }
    assert!(origin.heads().is_empty());
}

#[test]
fn a_grant_to_one_state_reaches_its_scripts_and_the_glue_that_comes_later() {
    let origin = Origin::answering("200 OK", b"");
    let fixture =
        Fixture::with(Settings { clock: ClockKind::Virtual, allow: Allow::default(), ..online(&[&origin]) });
    fixture.state.lock().unwrap().allow(Allow { net: true, io: false }).unwrap();
    fixture.load_source("a", &client_of(&origin)).unwrap();
    assert_eq!(fixture.run(), ["200"]);
    fixture.check("lunatik.allowed.net, lunatik.allowed.io", "true\tfalse");
}

#[test]
fn a_script_serves_and_a_restore_loses_its_url_and_ends_its_request() {
    let silent = Origin::start(Vec::new());
    let here = Fixture::with(Settings { workers: 1, ..online(&[&silent]) });
    here.load_source("client", &client_of(&silent)).unwrap();
    here.load_source("site", SITE).unwrap();
    eventually("both began", || {
        here.eval("site.globals.url").unwrap().len() > 9 && silent.heads().len() == 1
    });
    let url = here.eval("site.globals.url").unwrap();
    let forged =
        "POST @ HTTP/1.1\r\nX-SecondLife-Owner-Key: a\r\nX-Remote-IP: b\r\nContent-Length: 3\r\n\r\nhi ";
    assert_eq!(ask(&url, forged), "200 hi 127.0.0.1");

    let snapshot = here.state.lock().unwrap().save_state().unwrap();
    let there = Fixture::with(Settings { clock: ClockKind::Virtual, ..online(&[&silent]) });
    there.state.lock().unwrap().restore(&snapshot, &RestoreOptions::default()).unwrap();
    let log = there.run_for(100.0);
    assert!(log.len() == 1 && log[0].starts_with("499") && silent.heads().len() == 1, "{log:?}");
    there.check("require('world').objects()[1].urls", "{}");
    here.eval("site:unload()").unwrap();
    eventually("the URL lapsed", || ask(&url, GET) == "404 Not Found");
}
