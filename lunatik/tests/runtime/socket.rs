//! The control socket under clients that misbehave, and its text mode.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;

use lunatik::control::{Client, register, request};
use lunatik::{Error, LoadOptions, Source};

use crate::support::*;

const GREETING: &[u8] = b"\0lunatik\0\0\0\x02";

fn connect(fixture: &Fixture) -> UnixStream {
    let stream = UnixStream::connect(fixture.socket().path()).unwrap();
    stream.set_read_timeout(Some(TIMEOUT)).unwrap();
    stream
}

fn answer(mut stream: &UnixStream) -> String {
    let mut answer = Vec::new();
    // A daemon that hangs up on unread bytes resets the connection, after its answer.
    if let Err(error) = stream.read_to_end(&mut answer) {
        assert_eq!(error.kind(), std::io::ErrorKind::ConnectionReset);
    }
    String::from_utf8_lossy(&answer).into()
}

fn exchange(fixture: &Fixture, parts: &[&[u8]]) -> String {
    let mut stream = connect(fixture);
    stream.write_all(&parts.concat()).unwrap();
    stream.shutdown(Shutdown::Write).unwrap();
    answer(&stream)
}

#[test]
fn the_text_mode_takes_lua_and_images() {
    let fixture = Fixture::with_workers(1);
    let _server = fixture.serve();
    assert_eq!(exchange(&fixture, &[b"open t\nprint('hi')\nreturn 6 * 7\n"]), "ok\nhi\n42\n");
    assert_eq!(exchange(&fixture, &[b"open t New Script\n", &image("c", COUNTER).bytes]), "ok\n");
    assert_eq!(
        exchange(&fixture, &[b"open t\nrequire('lsl').script('New Script'):call('add', 2)"]),
        "ok\n2\n"
    );
    assert_eq!(exchange(&fixture, &[b"open t\nerror('no')"]), "error\neval:1: no\n");
    assert!(exchange(&fixture, &[b"open t x\n\0damaged"]).starts_with("error\nthe image: "));
    assert_eq!(
        exchange(&fixture, &[b"GET / HTTP/1.0\n\n"]),
        "error\nthe first line must be `open STATE [NAME]`\n"
    );
}

#[test]
fn garbage_gets_a_reason_and_the_daemon_carries_on() {
    let fixture = Fixture::with_workers(1);
    let (_server, mut bystander) = (fixture.serve(), fixture.client());
    let cases: [(&[&[u8]], &str); 8] = [
        (&[b"\0nonsense"], "not its greeting"),
        (&[b"\0lun"], "closed halfway"),
        (&[b"\0lunatik\0\0\0\x09"], "version 2 of the protocol and the client version 9"),
        (&[GREETING, b"\xff\xff\xff\xff"], "over the limit of 32 MiB"),
        (&[GREETING, b"\0\0\0\x09\x00\x03a"], "closed halfway"),
        (&[GREETING, b"\0\0\0\x01\x63"], "malformed message"),
        (&[GREETING, b"\0\0\0\x03\x01\x03\x00"], "left over"),
        (&[GREETING, b"\0\0\0\x0b\x01\x00\xfd\xff\xff\xff\xff\xff\xff\xff\x7f"], "malformed message"),
    ];
    for (parts, reason) in cases {
        let answer = exchange(&fixture, parts);
        assert!(answer.contains(reason), "{answer:?} lacks {reason:?}");
    }
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..200 {
        let noise: Vec<u8> = (0..random.usize(1..100)).map(|_| random.u8(..)).collect();
        let start = [&[], GREETING][round % 2];
        // Dropped at once: these also hang up without reading.
        connect(&fixture).write_all(&[start, &noise].concat()).unwrap();
    }
    assert_eq!(bystander.status().unwrap().states, 1);
}

/// Only root can be two users, so for anyone else this checks the file's mode alone.
#[cfg(target_os = "linux")]
#[test]
fn only_the_daemons_own_user_is_admitted() {
    use std::os::unix::fs::PermissionsExt;

    let fixture = Fixture::new();
    let (_server, socket) = (fixture.serve(), fixture.socket());
    assert_eq!(socket.path().metadata().unwrap().permissions().mode() & 0o777, 0o600);
    if !nix::unistd::geteuid().is_root() {
        return;
    }
    for path in [fixture.folder.path(), socket.path()] {
        std::fs::set_permissions(path, PermissionsExt::from_mode(0o777)).unwrap();
    }
    let as_another_user = || {
        // SAFETY: it takes no pointers. Unlike libc's wrapper, the bare call changes this thread alone.
        assert_eq!(unsafe { libc::syscall(libc::SYS_setresuid, -1, 65534, -1) }, 0);
        fails_with(Client::connect(&socket), "belongs to another user");
        answer(&connect(&fixture))
    };
    let answer = std::thread::scope(|scope| scope.spawn(as_another_user).join().unwrap());
    assert!(answer.contains("user 65534 may not use this socket"), "{answer:?}");
}

/// Each request fails through `client` with the variant and the words that it has in `direct`'s own process.
fn check_errors(mut client: Client, state: &str, direct: &Fixture) {
    let id = direct.load("c", COUNTER);
    let (options, broken) = (LoadOptions::default(), [Source::new("/broken.lsl", "default {")]);
    let at_home = direct.state.lock().unwrap().load(&broken, &options).unwrap_err();
    let pairs = [
        (client.load(state, &broken, &options).unwrap_err(), at_home),
        (
            client.eval(state, b"error 'no'", &mut Vec::new()).unwrap_err(),
            direct.eval("error 'no'").unwrap_err(),
        ),
        (client.call(state, "c", "divide", &["0"]).unwrap_err(), {
            client.reset(state, "c").unwrap();
            direct.state.call(id, 2, &[lunatik::Value::Integer(0)], || false).unwrap_err()
        }),
    ];
    for (remote, local) in pairs {
        assert_eq!(format!("{remote:?}"), format!("{local:?}"));
    }
    let missing = client.unload(state, "none").unwrap_err();
    assert!(
        matches!(&missing, Error::NoSuchScript { state: named, name } if **named == *state && name == "none")
    );
}

#[test]
fn a_client_gets_the_error_that_the_daemon_had() {
    let fixture = Fixture::with_workers(1);
    let (_server, mut client) = (fixture.serve(), fixture.client());
    check_errors(fixture.client(), "s", &fixture);
    assert!(matches!(client.scripts("none"), Err(Error::NoSuchState(name)) if name == "none"));
    assert!(matches!(client.create("s"), Err(Error::StateExists(_))));
    assert!(matches!(client.create("a/b"), Err(Error::BadName { what, .. }) if what == "state"));
    assert!(matches!(client.restore(b"junk", &Default::default()), Err(Error::Snapshot(_))));
    assert!(matches!(client.request(request::Take { state: "s".into() }), Err(Error::Protocol(_))));
    assert_eq!(client.status().unwrap().states, 1);
}

#[test]
fn a_client_gets_the_error_that_a_registered_state_had() {
    let (daemon, program) = (Fixture::new(), Fixture::with_workers(1));
    let _server = daemon.serve();
    let _registration = register(&program.state, "mine", &daemon.socket()).unwrap();
    check_errors(daemon.client(), "mine", &program);
    assert!(matches!(register(&program.state, "mine", &daemon.socket()), Err(Error::Registered { .. })));
}

#[test]
fn a_client_learns_which_budget_it_has_reached() {
    let budgets = lunatik::Budgets { state: Some(1 << 20), ..Default::default() };
    let fixture = Fixture::with_only(lunatik::Settings { budgets, ..Default::default() });
    let _server = fixture.serve();
    let loaded = fixture.client().load("s", &[image("c", COUNTER)], &copies(100_000));
    assert!(
        matches!(&loaded, Err(Error::OverBudget { option, .. }) if option == "--state-budget"),
        "{loaded:?}"
    );
}
