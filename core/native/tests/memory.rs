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

const GREEDY: [&str; 4] = [
    "down(llGetDate());",
    "s = \"12345678\"; while (TRUE) s += s;",
    "while (TRUE) l += ++i;",
    "while (TRUE) l += <++i, 0, 0>;",
];

/// Scripts that take as much real memory for what they count as they can, until they collide.
fn hostile_sources() -> Vec<String> {
    let nested =
        |inner: &str, added: &str, count| "(".repeat(count) + inner + &format!(" + {added})").repeat(count);
    let distinct = (1..150).map(|n| format!("g = g ^ (x * {n} + y);")).collect::<String>();
    let recursions = [
        "f() { llSleep(0); f(); }".to_owned(),
        format!("integer f() {{ llSleep(0); return {}; }}", nested("f()", "(++g)", 38)),
        format!("rotation f() {{ llSleep(0); return {}; }}", nested("f()", "(r = r * r)", 20)),
        // Many registers in a branch that is never taken, in its own body and in one that is inlined.
        format!("f() {{ if (g) g = {}; llSleep(0); f(); }}", nested("g", "(++g)", 280)),
        format!(
            "h() {{ if (g) r = {}; }} f() {{ do h(); while (g); llSleep(0); f(); }}",
            nested("r", "(r = r * r)", 40)
        ),
        // Results that could serve again after the call.
        format!("f() {{ integer x = g; integer y = g / 3; {distinct} llSleep(0); f(); {distinct} }}"),
        "f() { string own = (string)(100000000 + ++g); llSleep(0); f(); s = own; }".to_owned(),
        "f() { list one = [++g]; llSleep(0); f(); l = one; }".to_owned(),
    ];
    let grown = |count: usize| {
        format!("f() {{ list own; while ((own != []) < {count}) own += ++g; llSleep(0); f(); l = own; }}")
    };
    let loops = [
        "l += (string)(100000000 + ++g);",
        "l += llChar(200 + ++g % 100);",
        "l += <++g, 0, 0>;",
        "s += (string)(++g);",
    ];
    let shrunk = "f() { list own; while ((own != []) < 127) own += ++g; own = llDeleteSubList(own, KEPT, -1); llSleep(0); f(); l = own; }";
    let functions = (recursions.into_iter())
        .chain(loops.map(|growth| format!("f() {{ while (TRUE) {{ {growth} llSleep(0); }} }}")))
        .chain([7, 15, 31].map(grown))
        .chain(["1", "5", "32", "85"].map(|kept| shrunk.replace("KEPT", kept)));
    let whole =
        |f| format!("integer g; rotation r; string s; list l; {f} default {{ state_entry() {{ f(); }} }}");
    functions.map(whole).collect()
}

#[test]
fn a_script_takes_at_most_4_times_its_limit_and_no_more_once_restored() {
    for (source, tier) in hostile_sources().iter().flat_map(|source| TIERS.map(|tier| (source, tier))) {
        let (program, mut world) = (built(source, tier), World::default());
        // The first run makes the code, and the machine's own working space.
        let mut turns = 0;
        world.settle(&mut script(&program), Fuel(50), |_| turns += 1);

        let (before, mut script) = (LIVE.get(), script(&program));
        PEAK.set(before);
        // Short of the turn in which it collides.
        (1..turns).for_each(|_| _ = world.turn(&mut script, Fuel(50)));
        let peak = PEAK.get() - before;
        assert!(script.memory_used() > 63_000 && peak <= 4 * 65_536, "{peak} bytes: {source}");

        let moved = restore(&program, &record_of(&mut script, None), None).unwrap();
        assert_eq!(moved.memory_used(), script.memory_used(), "{source}");
        let [real, restored] = [script, moved].map(real_bytes);
        assert!(restored <= real + 16_384, "{restored} bytes after {real}: {source}");
    }
}

#[test]
fn a_sleeping_script_keeps_no_registers_for_a_branch_that_it_did_not_take() {
    let items = vec!["++g"; 3000].join(", ");
    let source = format!(
        "integer g; default {{ state_entry() {{ if (g) print([{items}]); llSleep(1); print(g); }} }}"
    );
    let program = built(&source, Tier::Native);
    let [mut script, mut other] = [(); 2].map(|()| script(&program));
    assert_eq!([run(&mut script), run(&mut other)], [Outcome::Sleeping, Outcome::Sleeping]);
    assert!(real_bytes(other) < 5000);
    let mut world = World::default();
    assert_eq!((world.settle(&mut script, Fuel::SLICE, |_| {}), world.output.as_str()), (None, "0\n"));
}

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
            assert!((1 << 20..(3 << 20) + (1 << 18)).contains(&taken), "{taken}: {handler}");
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
