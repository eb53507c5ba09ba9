//! Who runs when: states against each other, and scripts within a state.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::Duration;

use lunatik::report::{LogKind, ScriptActivity};
use lunatik::{Event, LoadOptions, Output, Posted, Value};

use crate::support::*;

/// It takes many slices to print 0.
const COUNTDOWN: &str = "global integer n = 1000000
    on state_entry; again:; PUSHARGI 1; PUSHG n; SUB 11; STOREG n; JUMPIF 1 again; PUSHG n; PRINT 1; RETURN";

/// Calls a closure for each line, from inside the state's work.
struct Probe<F>(F);

impl<F: FnMut() + Send> Output for Probe<F> {
    fn line(&mut self, _: Option<&Arc<str>>, _: &str) {
        (self.0)();
    }

    fn fault(&mut self, _: &Arc<str>, _: &str, fault: &str) {
        panic!("{fault}");
    }
}

fn touch(fixture: &Fixture, name: &str) -> Posted {
    let locked = fixture.state.lock().unwrap();
    locked
        .post(locked.find(name).unwrap(), Event::by_name("touch_start").unwrap(), &[Value::Integer(1)])
        .unwrap()
}

#[test]
fn one_states_work_never_overlaps() {
    const CLIENTS: usize = 16;
    const ROUNDS: usize = 25;
    let fixture = Fixture::with_workers(4);
    let _server = fixture.serve();
    let counts = Arc::new([(); 3].map(|()| AtomicUsize::new(0)));
    let probe = {
        let counts = counts.clone();
        Probe(move || {
            let [inside, overlaps, lines] = &*counts;
            overlaps.fetch_add(inside.fetch_add(1, SeqCst), SeqCst);
            thread::sleep(Duration::from_micros(100));
            lines.fetch_add(1, SeqCst);
            inside.fetch_sub(1, SeqCst);
        })
    };
    fixture.registry.create_with_output("one", Box::new(probe)).unwrap();
    let mut client = fixture.client();
    client.load("one", &[image("c", COUNTER)], &LoadOptions::default()).unwrap();
    client.load("one", &[image("loop", ENDLESS)], &copies(2)).unwrap();

    thread::scope(|scope| {
        for _ in 0..CLIENTS {
            scope.spawn(|| {
                let mut client = fixture.client();
                for _ in 0..ROUNDS {
                    // Read, pause in the probe, write: an overlap would lose an update.
                    client
                        .eval("one", b"local n = total or 0; print(); total = n + 1", &mut Vec::new())
                        .unwrap();
                    client.post("one", "c", "touch_start", &["1"]).unwrap();
                    client.call("one", "c", "add", &["1"]).unwrap();
                }
            });
        }
    });

    let [_, overlaps, lines] = &*counts;
    eventually("every touch is handled", || lines.load(SeqCst) == 2 * CLIENTS * ROUNDS);
    assert_eq!(overlaps.load(SeqCst), 0);
    let mut total = Vec::new();
    client.eval("one", b"total", &mut total).unwrap();
    assert_eq!(total, [(CLIENTS * ROUNDS).to_string()]);
    assert_eq!(
        client.call("one", "c", "get", NO_ARGUMENTS).unwrap(),
        Some((2 * CLIENTS * ROUNDS).to_string())
    );
}

/// Makes states `a` and `b`, whose first lines each wait for the other's. Counts the waits that ended so.
fn rendezvous(fixture: &Fixture) -> Arc<AtomicUsize> {
    let (meeting, met) = (Arc::new((Mutex::new(0), Condvar::new())), Arc::new(AtomicUsize::new(0)));
    for name in ["a", "b"] {
        let (meeting, met) = (meeting.clone(), met.clone());
        let probe = Probe(move || {
            let (arrived, arrival) = &*meeting;
            *arrived.lock().unwrap() += 1;
            arrival.notify_all();
            let (_arrived, wait) =
                arrival.wait_timeout_while(arrived.lock().unwrap(), TIMEOUT, |n| *n < 2).unwrap();
            met.fetch_add(usize::from(!wait.timed_out()), SeqCst);
        });
        fixture.registry.create_with_output(name, Box::new(probe)).unwrap();
    }
    met
}

#[test]
fn two_states_work_overlaps_for_clients() {
    let fixture = Fixture::with_workers(2);
    let (_server, met) = (fixture.serve(), rendezvous(&fixture));
    thread::scope(|scope| {
        for (state, mut client) in [("a", fixture.client()), ("b", fixture.client())] {
            scope.spawn(move || client.eval(state, b"print()", &mut Vec::new()).unwrap());
        }
    });
    assert_eq!(met.load(SeqCst), 2);
}

#[test]
fn two_states_work_overlaps_on_workers_and_a_stalled_worker_is_replaced() {
    for workers in [2, 1] {
        let fixture = Fixture::with_workers(workers);
        let met = rendezvous(&fixture);
        let speaker = [image("speaker", "on state_entry; PUSHARGI 1; PRINT 1; RETURN")];
        for state in ["a", "b"] {
            fixture.registry.load(state, &speaker, &LoadOptions::default()).unwrap();
        }
        eventually("both states are inside at once", || met.load(SeqCst) == 2);
    }
}

#[test]
fn ten_thousand_copies_answer_while_a_hundred_others_loop_forever() {
    let fixture = Fixture::with_workers(2);
    let _server = fixture.serve();
    let mut client = fixture.client();
    client.load("s", &[image("loop", ENDLESS)], &copies(100)).unwrap();
    client.load("s", &[image("c", COUNTER)], &copies(10_000)).unwrap();
    fixture.check("for n = 1, 10000 do assert(lsl.script('c.' .. n):post('touch_start', 1)) end", "");

    eventually("all have answered", || log_of(&fixture.state).len() == 10_000);
    let answered: HashSet<_> = fixture.state.read_log(&mut 0).into_iter().map(|l| l.script).collect();
    assert_eq!(answered.len(), 10_000);
    eventually("only the loops run", || {
        client.scripts("s").unwrap().iter().filter(|it| it.activity == ScriptActivity::Running).count() == 100
    });
    let scripts = client.scripts("s").unwrap();
    assert_eq!((&*scripts[1].name, &*scripts[9].name), ("c.2", "c.10"));
    assert_eq!(client.status().unwrap().programs, 2);
}

#[test]
fn an_event_is_handled_within_two_turns_beside_a_thousand_endless_loops() {
    let fixture = Fixture::with_virtual_clock();
    fixture.state.lock().unwrap().load(&[image("loop", ENDLESS)], &copies(1000)).unwrap();
    fixture.load("c", COUNTER);
    fixture.state.settle().unwrap();
    for round in 1..=20 {
        touch(&fixture, "c");
        let locked = fixture.state.lock().unwrap();
        assert!(locked.turn() && locked.turn());
        assert_eq!(log_of(&fixture.state).len(), round);
    }
}

/// Adds each line to a record that all states share, unless it repeats the last.
struct Speakers(usize, Arc<Mutex<Vec<(usize, String)>>>);

impl Output for Speakers {
    fn line(&mut self, _: Option<&Arc<str>>, text: &str) {
        let (mut record, line) = (self.1.lock().unwrap(), (self.0, text.into()));
        if record.last() != Some(&line) {
            record.push(line);
        }
    }

    fn fault(&mut self, _: &Arc<str>, _: &str, fault: &str) {
        panic!("{fault}");
    }
}

#[test]
fn an_event_or_an_alarm_goes_ahead_of_busy_states_even_in_one_of_them() {
    // Far more than can be visited during the shortest sleep, which is a frame.
    const STATES: usize = 500;
    let (fixture, record) = (Fixture::with_workers(1), Arc::new(Mutex::new(Vec::new())));
    let busy = [image("busy", "on state_entry; again:; PUSHARGI 0; PRINT 1; JUMP again")];
    for number in 0..STATES {
        let output = Box::new(Speakers(number, record.clone()));
        let state = fixture.registry.create_with_output(&format!("s{number}"), output).unwrap();
        state.lock().unwrap().load(&busy, &LoadOptions::default()).unwrap();
    }
    let sleeper =
        "on touch_start; PUSHARGI 1; PRINT 1; call llSleep { PUSHARGF 0.0001 }; PUSHARGI 2; PRINT 1; RETURN";
    let (state, scripts) =
        fixture.registry.load("s0", &[image("sleeper", sleeper)], &LoadOptions::default()).unwrap();
    let mut visits_before = [(); 21].map(|()| {
        let (locked, touch) = (state.lock().unwrap(), Event::by_name("touch_start").unwrap());
        locked.post(scripts[0], touch, &[Value::Integer(1)]).unwrap();
        record.lock().unwrap().clear();
        drop(locked);
        let woke = || record.lock().unwrap().iter().position(|(_, text)| text == "2");
        eventually("the sleeper wakes", || woke().is_some());
        woke().unwrap()
    });
    visits_before.sort();
    assert!(visits_before[10] < STATES / 2, "{visits_before:?}");
    let speakers = || record.lock().unwrap().iter().map(|line| line.0).collect::<HashSet<_>>();
    eventually("every state has its turn", || speakers().len() == STATES);
}

#[test]
fn states_that_always_have_a_message_do_not_starve_a_busy_one() {
    let fixture = Fixture::with_workers(1);
    let echo = b"local lunatik = require 'lunatik'
        local function again() lunatik.send(lunatik.state) end
        lunatik.receive(again); again()";
    for name in ["a", "b", "c"] {
        let state = fixture.registry.create(name).unwrap();
        state.lock().unwrap().eval(echo, "".as_ref(), &mut Vec::new()).unwrap();
    }
    fixture.load("long", COUNTDOWN);
    eventually("the computation ends", || log_of(&fixture.state) == ["0"]);
}

#[test]
fn an_endless_stream_of_events_does_not_starve_a_long_computation() {
    let fixture = Fixture::new();
    fixture.check(
        "lsl.builtin('llGetNumberOfPrims', function(script) script:post('touch', 1) return 1 end)",
        "",
    );
    fixture.load(
        "chatter",
        "on state_entry; call llGetNumberOfPrims; RETURN; on touch; call llGetNumberOfPrims; RETURN",
    );
    fixture.load("long", COUNTDOWN);
    let locked = fixture.state.lock().unwrap();
    let turns = (0..10_000).take_while(|_| locked.turn() && log_of(&fixture.state).is_empty()).count();
    assert_eq!(log_of(&fixture.state), ["0"]);
    drop(locked);
    assert!(turns > 1 && fixture.state.info().events > turns as u64);
}

#[test]
fn one_worker_serves_every_busy_state_and_wakes_for_timers_and_sleeps() {
    let fixture = Fixture::with_workers(1);
    for state in ["a", "b", "c"] {
        fixture.registry.load(state, &[image("loop", ENDLESS)], &copies(3)).unwrap();
    }
    fixture.load(
        "ticker",
        r#"on state_entry; call llSleep { PUSHARGF 0.05 }; call llSetTimerEvent { PUSHARGF 0.03 }; RETURN
           on timer; call llOwnerSay { PUSHARGS "tick" }; RETURN"#,
    );
    eventually("it ticks beside busy states", || log_of(&fixture.state).len() >= 3);
    ["a", "b", "c"].into_iter().for_each(|state| fixture.registry.close(state).unwrap());
    let seen = log_of(&fixture.state).len();
    eventually("it ticks in an idle host", || log_of(&fixture.state).len() >= seen + 3);
}

#[test]
fn sleepers_wake_in_order_and_an_endless_sleep_keeps_its_events_waiting() {
    let fixture = Fixture::new();
    let sleeper = |seconds| {
        format!("on state_entry; call llSleep {{ PUSHARGF {seconds} }}; PUSHARGF {seconds}; PRINT 2; RETURN")
    };
    fixture.load("late", &sleeper("0.5"));
    fixture.load("early", &sleeper("0.03"));
    assert_eq!(fixture.run(), ["0.030000", "0.500000"]);

    let forever = fixture.load("forever", &format!("{}; on touch_start; RETURN", sleeper("1e30")));
    fixture.state.run(Some(Duration::from_millis(10))).unwrap();
    assert!((0..64).all(|_| touch(&fixture, "forever") == Posted::Queued));
    assert_eq!(touch(&fixture, "forever"), Posted::QueueFull);
    let info = fixture.state.lock().unwrap().script(forever).unwrap();
    assert_eq!((info.activity, info.queued), (ScriptActivity::Sleeping, 64));
}

#[test]
fn a_log_is_bounded_and_says_what_it_dropped() {
    let fixture = Fixture::new();
    fixture.eval("for n = 1, 200 do print(n .. ('x'):rep(100000)) end").unwrap();
    let mut cursor = 0;
    let lines = fixture.state.read_log(&mut cursor);
    assert!(lines.iter().map(|line| line.text.len()).sum::<usize>() <= 4 << 20);
    assert_eq!(
        (lines[0].kind, &lines[0].text),
        (LogKind::Gap, &format!("{} lines were dropped", 201 - lines.len()))
    );
    assert!(lines.last().is_some_and(|last| last.text.starts_with("200x") && last.text.ends_with("x...")));
    assert!(fixture.state.read_log(&mut cursor).is_empty());
}

#[test]
fn many_threads_that_load_call_and_close_leave_nothing_behind() {
    let fixture = Fixture::with_workers(2);
    let (registry, answered) = (&fixture.registry, &AtomicUsize::new(0));
    thread::scope(|scope| {
        for seed in 0..8 {
            scope.spawn(move || {
                let mut random = fastrand::Rng::with_seed(seed);
                let sources = [image("c", COUNTER), image("loop", ENDLESS)];
                for _ in 0..100 {
                    let name = ["a", "b"][random.usize(..2)];
                    let (state, scripts) = registry.load(name, &sources, &LoadOptions::default()).unwrap();
                    match state.call(scripts[0], 2, &[Value::Integer(5)], || false) {
                        Ok(result) => {
                            assert_eq!(result, Some(Value::Integer(20)));
                            answered.fetch_add(1, SeqCst);
                        }
                        Err(error) => {
                            assert!(matches!(error, lunatik::Error::Closed(_) | lunatik::Error::Unloaded))
                        }
                    }
                    if random.bool() {
                        // Another thread may have closed it first.
                        registry.close(name).ok();
                    }
                }
            });
        }
    });
    assert!(answered.load(SeqCst) > 0);
    registry.states().iter().for_each(|state| registry.close(state.name()).unwrap());
    eventually("every program is freed", || registry.status().programs == 0);
}
