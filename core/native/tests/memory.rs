//! The real memory of a script, as an allocator sees it.

mod harness;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::collections::HashSet;
use std::sync::Arc;

use harness::{World, compiled, program, record_of, restore, script};
use lunatik_engine::{FaultKind, Fuel, Outcome, Program, Script, Tier};
use lunatik_lso::{Dialect, Event, Value};
use lunatik_value::{keep_no_blocks, live_objects};

thread_local! {
    static LIVE: Cell<isize> = const { Cell::new(0) };
    static PEAK: Cell<isize> = const { Cell::new(0) };
    /// An allocation that would take `LIVE` past this is refused, as under `RLIMIT_AS`.
    static CEILING: Cell<isize> = const { Cell::new(isize::MAX) };
}

struct Counting;

// SAFETY: the blocks are the system's own.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let live = LIVE.get() + layout.size() as isize;
        if live > CEILING.get() {
            return std::ptr::null_mut();
        }
        LIVE.set(live);
        PEAK.set(PEAK.get().max(live));
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        LIVE.set(LIVE.get() - layout.size() as isize);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

const TIERS: [Tier; 2] = [Tier::Interpreter, Tier::Native];

fn built(source: &str, tier: Tier) -> Arc<Program> {
    keep_no_blocks();
    program(&compiled(source, Dialect::Mono), tier)
}

fn large(program: &Arc<Program>) -> Script {
    Script::new(program.clone(), "large".into(), 1 << 30)
}

/// Runs it until it sleeps, is idle or faults.
fn run(script: &mut Script) -> Outcome {
    let mut world = World::default();
    loop {
        match world.turn(script, Fuel::SLICE) {
            Outcome::Preempted | Outcome::Done | Outcome::Builtin(..) => {}
            outcome => return outcome,
        }
    }
}

/// What dropping it gives back.
fn real_bytes(script: Script) -> usize {
    let (_name, before) = (script.name().clone(), LIVE.get());
    drop(script);
    (before - LIVE.get()) as usize
}

#[test]
fn the_footprint_is_what_is_allocated_or_somewhat_more() {
    let handlers = [
        "",
        "for (; i < 2000; ++i) s += (string)i;",
        "for (; i < 500; ++i) l += [<i, 0, 0>, \"number \" + (string)i];",
        "for (; i < 4000; ++i) l += i; l = llDeleteSubList(l, 100, -1);",
        "down(3000);",
    ];
    for (handler, events) in handlers.into_iter().flat_map(|handler| [(handler, 0), (handler, 40)]) {
        let source = format!(
            "string s; list l; down(integer n) {{ if (n) down(n - 1); else llSleep(1); }}
            default {{ state_entry() {{ integer i; {handler} }} dataserver(key k, string text) {{}} }}"
        );
        let program = built(&source, Tier::Interpreter);
        let mut script = script(&program);
        run(&mut script);
        for _ in 0..events {
            let text = Value::from(&*"x".repeat(1000));
            script.post(Event::by_name("dataserver").unwrap(), &["".into(), text]).unwrap();
        }
        let moved = restore(&program, &record_of(&mut script, None), None).unwrap();
        for script in [script, moved] {
            let (footprint, real) = (script.footprint(), real_bytes(script));
            assert!((real..=3 * real).contains(&footprint), "{footprint} for {real}: {handler}");
        }
    }
}

const GREEDY: [&str; 3] =
    ["s = \"12345678\"; while (TRUE) s += s;", "while (TRUE) l += ++i;", "while (TRUE) l += <++i, 0, 0>;"];

fn greedy(handler: &str, tier: Tier) -> Arc<Program> {
    let source = format!(
        "string s; list l; down(string held) {{ down(held); }}
        default {{ state_entry() {{ integer i; {handler} }} }}"
    );
    let program = built(&source, tier);
    // Its code is made on the first run.
    run(&mut script(&program));
    program
}

#[test]
fn a_capped_script_faults_before_it_allocates_and_gives_its_memory_back() {
    for (handler, tier) in GREEDY.into_iter().flat_map(|handler| TIERS.map(|tier| (handler, tier))) {
        let (program, alive) = (greedy(handler, tier), live_objects());
        let mut script = large(&program);
        script.cap_growth(Some(3 << 20));
        for _ in 0..2 {
            PEAK.set(LIVE.get());
            let Outcome::Faulted(fault) = run(&mut script) else { panic!("{handler}") };
            assert!(fault.to_string().starts_with("the host is short of memory in "), "{fault}");
            let taken = PEAK.get() - LIVE.get();
            assert!((1 << 20..(3 << 20) + 65_536).contains(&taken), "{taken}: {handler}");
            assert_eq!((live_objects(), script.memory_used()), (alive, 8), "{handler}");
            let moved = restore(&program, &record_of(&mut script, None), None).unwrap();
            assert_eq!(moved.fault(), Some(&fault));
            script.reset();
        }
    }
}

#[test]
fn a_cap_is_not_seen_by_the_script_nor_saved() {
    let program =
        built("integer free; default { state_entry() { free = llGetFreeMemory(); } }", Tier::Native);
    let [capped, uncapped] = [Some(0), None].map(|cap| {
        let mut script = script(&program);
        script.cap_growth(cap);
        run(&mut script);
        record_of(&mut script, None)
    });
    assert_eq!(capped, uncapped);
}

#[test]
fn a_script_faults_when_the_system_refuses_it_memory() {
    for (handler, tier) in GREEDY.into_iter().flat_map(|handler| TIERS.map(|tier| (handler, tier))) {
        let (program, alive) = (greedy(handler, tier), live_objects());
        for spare in [2_500_000, 3 << 20, 5_000_000] {
            let mut script = large(&program);
            CEILING.set(LIVE.get() + spare);
            run(&mut script);
            CEILING.set(isize::MAX);
            assert_eq!(script.fault().map(|fault| &fault.kind), Some(&FaultKind::Budget), "{handler}");
            assert_eq!((live_objects(), script.memory_used()), (alive, 8), "{handler}");
        }
    }
}

#[test]
fn copies_that_are_reseeded_in_mid_loop_share_no_key() {
    let source = "default { state_entry() { integer i; for (; i < 200; ++i) print(llGenerateKey()); } }";
    for tier in TIERS {
        let (program, mut world) = (built(source, tier), World::default());
        let mut script = script(&program);
        script.reseed(50);
        assert_eq!(world.turn(&mut script, Fuel(5000)), Outcome::Preempted);
        let (record, before) = (record_of(&mut script, None), world.output.lines().count());
        for seed in 0..50 {
            let mut copy = restore(&program, &record, None).unwrap();
            copy.reseed(seed);
            world.settle(&mut copy, Fuel::SLICE, |_| {});
        }
        assert_eq!(world.output.lines().collect::<HashSet<_>>().len(), before + 50 * (200 - before));
    }
}
