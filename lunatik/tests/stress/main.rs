//! Many threads load, call, reload and close at once, and the runtime neither deadlocks nor leaks.
//!
//! This is a binary of its own, with one test, since it counts all that the process holds.

#![cfg(target_os = "linux")]

mod census;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use lunatik::control::{Client, Server, SocketPath};
use lunatik::{Error, Event, LoadOptions, Registry, Result, Settings, Source, State, Tier, Value};

use crate::census::Census;

const THREADS: u64 = 8;
const STEPS: u32 = 150;
/// States that stay open and pass messages round. `glue.lua` has the same number.
const RING: u32 = 4;
/// States that are closed under their users' feet.
const FLEETING: u32 = 3;
const HOPS: u32 = 40;
/// Long enough that only a hang reaches it.
const TIMEOUT: Duration = Duration::from_secs(120);

#[test]
fn many_threads_neither_deadlock_nor_leak() {
    let (_alive, watched) = mpsc::channel::<()>();
    thread::spawn(move || {
        if watched.recv_timeout(TIMEOUT) == Err(RecvTimeoutError::Timeout) {
            use std::io::Write;
            // A panic would end only this thread, and the harness would hide its message.
            let _ =
                writeln!(std::io::stderr(), "deadlock: the stress test is still running after {TIMEOUT:?}");
            std::process::abort();
        }
    });

    // A thread keeps some of the blocks that it frees until it ends, so each round gets its own.
    let round = |seed, tier| thread::spawn(move || storm(seed, tier)).join().unwrap();
    round(0, Tier::Native);
    let warm = Census::at_rest();
    for (seed, tier) in [(1, Tier::Auto), (2, Tier::Native), (3, Tier::Interpreter)] {
        round(seed, tier);
        warm.expect_again();
    }
    thread::spawn(reload_one_state).join().unwrap();
    warm.expect_again();
}

fn source(name: &str) -> Source {
    Source::read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stress").join(name)).unwrap()
}

fn eval(state: &State, code: &str) -> Result<String> {
    let mut lines = Vec::new();
    state.lock()?.eval(code.as_bytes(), ".".as_ref(), &mut lines)?;
    Ok(lines.concat())
}

/// Calls a function of the script `worker`.
fn call(state: &State, name: &str, argument: i32) -> Result<Option<Value>> {
    let locked = state.lock()?;
    let script = locked.find("worker")?;
    let function = locked.program(script)?.image().functions().iter().position(|it| it.name == name).unwrap();
    drop(locked);
    state.call(script, function as u32, &[Value::Integer(argument)], || name == "spin")
}

struct Storm {
    registry: Arc<Registry>,
    socket: SocketPath,
    messages: AtomicU32,
    bounced: AtomicU32,
    awaited: AtomicU32,
}

fn storm(seed: u64, tier: Tier) {
    let folder = tempfile::TempDir::new().unwrap();
    let storm = &Storm {
        registry: Arc::new(
            Registry::new(Settings { workers: 3, tier, world: true, ..Settings::default() }).unwrap(),
        ),
        socket: SocketPath::choose(Some(folder.path().join("socket"))),
        messages: 0.into(),
        bounced: 0.into(),
        awaited: 0.into(),
    };
    let _server = Server::start(storm.registry.clone(), &storm.socket).unwrap();
    let load = |n| storm.registry.load(&format!("ring{n}"), &[source("glue.lua")], &LoadOptions::default());
    let ring: Vec<_> = (0..RING).map(|n| load(n).unwrap().0).collect();

    thread::scope(|scope| {
        for number in 0..THREADS {
            scope.spawn(move || {
                let mut random = Rng::with_seed(seed * THREADS + number);
                for _ in 0..STEPS {
                    match storm.step(&mut random) {
                        Err(error) if !is_a_lost_race(&error) => panic!("seed {seed}: {error}"),
                        _ => {}
                    }
                }
            });
        }
    });

    let shared = |key| eval(&ring[0], &format!("require('lunatik').shared.{key} or 0")).unwrap();
    while shared("home") != storm.messages.load(Relaxed).to_string() {
        for line in ring.iter().flat_map(|state| state.read_log(&mut 0)) {
            assert!(line.script.is_some(), "glue failed in {}: {}", line.state, line.text);
        }
        thread::sleep(Duration::from_millis(5));
    }
    assert_eq!(shared("forbidden"), "0");
    for done in [&storm.messages, &storm.bounced, &storm.awaited] {
        assert!(done.load(Relaxed) >= 20, "too little was done to prove anything");
    }
}

/// Another thread closed the state, replaced the script or its glue, or made the script fault.
fn is_a_lost_race(error: &Error) -> bool {
    // What has crossed Lua or the socket is only text.
    const CAUSES: [&str; 8] = [
        "\" has been closed",
        "no state is named \"fleeting",
        "unloaded or replaced",
        "its glue was reloaded before it answered",
        "reset before the call returned",
        "has stopped on a fault",
        "Math Error",
        "denied by policy: forbidden",
    ];
    CAUSES.iter().any(|cause| error.to_string().contains(cause))
}

impl Storm {
    fn step(&self, random: &mut Rng) -> Result<()> {
        let fleeting = format!("fleeting{}", random.u32(..FLEETING));
        let name = if random.bool() { format!("ring{}", random.u32(..RING)) } else { fleeting.clone() };
        let (state, n) = (|| self.registry.get(&name), random.i32(0..1000));
        let options = LoadOptions::default();
        match random.u32(..100) {
            0..15 => drop(self.registry.load(&name, &[source("glue.lua")], &options)?),
            15..20 => drop(state()?.lock()?.load(&[source("worker.lsl")], &options)?),
            20..25 => self.registry.close(&fleeting)?,
            25..29 => {
                let sources = [source("glue.lua"), Source::new("broken.lua", "error('undone')")];
                refused(state()?.lock()?.load(&sources, &options), "undone")?;
            }
            29..32 => {
                let options = LoadOptions { name: Some("unwelcome".into()), ..options };
                refused(state()?.lock()?.load(&[source("leaf.lsl")], &options), "unwelcome")?;
            }
            32..47 => {
                assert_eq!(call(&state()?, "bounce", n)?, Some(Value::Integer(n + 1)));
                self.bounced.fetch_add(1, Relaxed);
            }
            47..62 => {
                assert_eq!(call(&state()?, "await", n)?, Some(Value::Integer(n + 1)));
                self.awaited.fetch_add(1, Relaxed);
            }
            62..66 => refused(call(&state()?, "trespass", n), "forbidden")?,
            66..70 => refused(call(&state()?, "divide", n), "Math Error")?,
            70 => refused(call(&state()?, "spin", n), "gave up")?,
            71..79 => {
                let state = state()?;
                let locked = state.lock()?;
                locked.post(
                    locked.find("worker")?,
                    Event::by_name("touch_start").unwrap(),
                    &[Value::Integer(n % 3)],
                )?;
            }
            79..90 => {
                let ring = self.registry.get(&format!("ring{}", random.u32(..RING)))?;
                assert_eq!(eval(&ring, &format!("require('lunatik').send('ring0', 0, {HOPS})"))?, "true");
                self.messages.fetch_add(1, Relaxed);
            }
            90..94 => drop(eval(&state()?, &format!("require('lunatik').send('{fleeting}')"))?),
            _ => {
                let answer =
                    Client::connect(&self.socket)?.call(&name, "worker", "await", &[n.to_string()])?;
                assert_eq!(answer, Some((n + 1).to_string()));
            }
        }
        Ok(())
    }
}

fn refused<T>(result: Result<T>, reason: &str) -> Result<()> {
    match result {
        Ok(_) => panic!("it succeeded, where {reason:?} was wanted"),
        Err(error) if error.to_string().contains(reason) => Ok(()),
        Err(error) => Err(error),
    }
}

/// Closing a state frees even what it had lost track of, so this looks for growth in one that stays open.
fn reload_one_state() {
    let registry = Registry::new(Settings { tier: Tier::Interpreter, ..Settings::default() }).unwrap();
    let state = registry.create("ring0").unwrap();
    let reload_here = |times| {
        for n in 0..times {
            state.lock().unwrap().load(&[source("glue.lua")], &LoadOptions::default()).unwrap();
            for function in ["bounce", "await"] {
                assert_eq!(call(&state, function, n).unwrap(), Some(Value::Integer(n + 1)));
            }
        }
        // An object with a finaliser takes two collections.
        eval(&state, "collectgarbage() collectgarbage()").unwrap();
    };
    // On a thread that ends, with the blocks that it has kept.
    let reload = |times| thread::scope(|scope| scope.spawn(move || reload_here(times)).join().unwrap());
    reload(50);
    // What a living Lua holds depends on where its timers fell. A leak of one block a reload is ten times this.
    let warm = Census::at_rest().with_spare_blocks(50);
    reload(500);
    warm.expect_again();
}
