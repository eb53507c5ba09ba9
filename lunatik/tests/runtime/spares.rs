//! The workers that a host starts when its own are stalled in states.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, RwLock};
use std::thread::{self, ThreadId};
use std::time::Duration;

use lunatik::{LoadOptions, Source};

use crate::support::*;

/// Makes states whose one event runs `work`. Gives the thread of each that has begun it.
fn start(
    fixture: &Fixture,
    name: &str,
    states: usize,
    work: impl Fn() + Clone + Send + 'static,
) -> Arc<Mutex<Vec<ThreadId>>> {
    let threads = Arc::<Mutex<Vec<_>>>::default();
    for number in 0..states {
        let (state, threads, work) =
            (fixture.registry.create(&format!("{name}{number}")).unwrap(), threads.clone(), work.clone());
        let locked = state.lock().unwrap();
        let note = move || {
            threads.lock().unwrap().push(thread::current().id());
            work();
        };
        locked.builtin("work", note).unwrap();
        let source = Source::new("w.lsl", "default { state_entry() { work(); } }");
        locked.load(&[source], &LoadOptions::default()).unwrap();
    }
    threads
}

#[test]
fn stuck_states_bring_sixteen_spares_and_no_more() {
    let (fixture, gate) = (Fixture::with_workers(1), Arc::new(RwLock::new(())));
    let (shut, passage) = (gate.write().unwrap(), gate.clone());
    let threads = start(&fixture, "stuck", 20, move || drop(passage.read()));
    eventually("17 states are stuck", || threads.lock().unwrap().len() >= 17);
    // Twice as long as the next spare would take to come.
    thread::sleep(Duration::from_secs(2));
    assert_eq!(threads.lock().unwrap().len(), 17);
    drop(shut);
    eventually("the rest have their turn", || threads.lock().unwrap().len() == 20);
}

#[test]
fn no_spare_comes_while_a_worker_is_free() {
    let (fixture, gate) = (Fixture::with_workers(2), Arc::new(RwLock::new(())));
    let (_shut, passage) = (gate.write().unwrap(), gate.clone());
    let stuck = start(&fixture, "stuck", 1, move || drop(passage.read()));
    eventually("one state is stuck", || stuck.lock().unwrap().len() == 1);
    thread::sleep(Duration::from_millis(300));
    let served = start(&fixture, "quick", 50, || {});
    eventually("the others are served", || served.lock().unwrap().len() == 50);
    assert_eq!(served.lock().unwrap().iter().collect::<HashSet<_>>().len(), 1);
}
