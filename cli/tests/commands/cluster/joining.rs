//! Credentials, TLS, and each reason for which a daemon cannot join.

use std::net::TcpStream;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use super::*;

#[track_caller]
fn refused(command: &mut Command, wanted: &str) {
    let output = command.output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(1) && said.lines().last().unwrap().contains(wanted), "{said}");
    assert!(!said.contains("s3cr"), "a secret was shown: {said}");
}

#[test]
fn a_server_that_is_not_there_is_named() {
    let (mut nats, a) = (Nats::start(""), Node::new("a"));
    nats.kill();
    let url = nats.url().replace("//", "//ann:s3cret@");
    refused(&mut a.joining(&url, LONG), &format!("cannot reach the NATS server at {}", nats.url()));
    refused(&mut a.joining("http://ann:s3cret@127.0.0.1", LONG), "write nats://HOST");
    refused(&mut a.joining(&url, "1ms"), "a lease lasts from 500ms");
    refused(&mut Node::new("a.b").joining(&url, LONG), r#""a.b" cannot name a node"#);
}

#[test]
fn a_password_or_a_token_comes_from_the_address_or_the_environment() {
    let (nats, a) = (Nats::start(r#"authorization { user: ann, password: "s3cr/t" }"#), Node::new("a"));
    let with = |nats: &Nats, secret: &str| a.joining(&nats.url().replace("//", &format!("//{secret}")), LONG);
    refused(&mut with(&nats, ""), "refused the credentials");
    refused(&mut with(&nats, "ann:s3cret@"), "refused the credentials");
    Process::daemon(with(&nats, "").env("NATS_USER", "ann").env("NATS_PASSWORD", "s3cr/t")).terminate();
    let daemon = Process::daemon(&mut with(&nats, "ann:s3cr%2Ft@"));
    assert_eq!(a.json(&["status", "--json"])["data"], format!("cluster lunatik at {}", nats.url()));
    daemon.terminate();

    let nats = Nats::start("authorization { token: s3cret }");
    refused(with(&nats, "").env("NATS_TOKEN", "s3crat"), "refused the credentials");
    Process::daemon(with(&nats, "").env("NATS_TOKEN", "s3cret")).terminate();
    Process::daemon(&mut with(&nats, "s3cret@")).terminate();
    a.write("wrong.creds", "s3cret");
    refused(with(&nats, "").arg("--nats-creds").arg(a.path("wrong.creds")), "wrong.creds");
}

#[test]
fn both_ends_of_tls_are_verified() {
    let a = Node::new("a");
    let certify = |name: &str, more: &str| {
        let words = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} \
             -keyout {name}.key -out {name}.pem {more}"
        );
        let made = Command::new("openssl").args(words.split_whitespace()).current_dir(&a.folder).output();
        assert!(made.unwrap().status.success());
        [".pem", ".key"].map(|extension| a.path(&format!("{name}{extension}")))
    };
    let ([authority, _], [other_authority, _]) = (certify("ca", ""), certify("other", ""));
    let leaf =
        "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1";
    let ([certificate, key], own) = (certify("server", leaf), certify("client", leaf));
    let nats = Nats::start(&format!(
        "tls {{ cert_file: {certificate:?}, key_file: {key:?}, ca_file: {authority:?}, verify: true, timeout: 30 }}"
    ));
    let trusting = |authority| {
        let mut command = a.joining(&nats.url(), LONG);
        command.env("NATS_CA", authority);
        command
    };
    refused(&mut trusting(&other_authority), "certificate");
    refused(&mut trusting(&authority), "the NATS server at");
    let _daemon = Process::daemon(trusting(&authority).env("NATS_CERT", &own[0]).env("NATS_KEY", &own[1]));
    a.load_tally("s");

    let plain = Nats::start("");
    refused(Node::new("b").joining(&plain.url(), LONG).env("NATS_CA", &authority), "the NATS server at");
}

#[test]
fn a_name_is_refused_while_its_node_lives_and_waited_for_when_it_has_died() {
    let nats = Nats::start("");
    let (mut a, twin) = (Node::new("a").start(&nats.url(), SHORT), Node::new("a"));
    a.load_tally("s");
    a.ok(&["load", "s", "tally.lsl", "--as", "other"]);
    refused(&mut twin.joining(&nats.url(), SHORT), "a node named a is already running");
    let apart = Process::daemon(twin.joining(&nats.url(), SHORT).args(["--cluster-name", "apart"]));
    twin.fails(&["list", "s"], "no state is named");
    apart.terminate();
    a.process = None;
    assert_eq!(twin.start(&nats.url(), SHORT).count("s/tally"), 7);
}

#[test]
fn a_node_of_another_protocol_is_refused_while_it_lives() {
    let (nats, a) = (Nats::start(""), Node::new("a"));
    Process::daemon(&mut a.joining(&nats.url(), SHORT)).terminate();
    let renew = || nats.request("$KV.lunatik-nodes.newer", r#"{"protocol": 99, "lease_ms": 3000}"#);
    renew();
    std::thread::scope(|scope| {
        let (_alive, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            while ended.recv_timeout(Duration::from_millis(100)) == Err(RecvTimeoutError::Timeout) {
                renew();
            }
        });
        refused(&mut a.joining(&nats.url(), SHORT), "node newer speaks version 99 of the cluster's protocol");
    });
    assert_eq!(a.start(&nats.url(), SHORT).roll(), ["a serving 0"]);
}

#[test]
fn a_server_is_refused_where_its_version_would_lose_states() {
    let nats = Nats::start(
        "accounts { A { jetstream { max_file: 1MB }, users [{ user: ann }] } }\nno_auth_user: ann",
    );
    let greeting = BufReader::new(TcpStream::connect(("127.0.0.1", nats.port)).unwrap()).lines().next();
    let a = Node::new("a");
    if !greeting.unwrap().unwrap().contains(r#""version":"2.9."#) {
        return assert_eq!(a.start(&nats.url(), LONG).roll(), ["a serving 0"]);
    }
    refused(&mut a.joining(&nats.url(), LONG), "in an account that has a limit on its storage; use 2.10.11");
    let nats = Nats::start("");
    refused(a.joining(&nats.url(), LONG).args(["--replicas", "3"]), "streams are replicated; use 2.10.11");
}
