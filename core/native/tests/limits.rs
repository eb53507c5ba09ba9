//! The limits on a slice and on native code, each at its figure and past it.

#![cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]

mod harness;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use harness::{World, compiled, program, script};
use lunatik_engine::native::{Compiled, Compiler, Unit};
use lunatik_engine::{Fuel, Options, Outcome, Probe, Program, Script, Tier};
use lunatik_lso::{BodyId, Dialect, assemble};

#[test]
fn a_slice_is_250_000_units_of_fuel() {
    let is_preempted = |length: usize, tier| {
        let source = format!(
            "list l = [0.5 {}]; default {{ state_entry() {{
                l = llListSort(l, 1, FALSE); while (l) l = llDeleteSubList(l, -400, -1);
            }} }}",
            ", 1".repeat(length - 1)
        );
        let (program, mut world) = (program(&compiled(&source, Dialect::Mono), tier), World::default());
        assert_eq!(world.settle(&mut script(&program), Fuel::SLICE, |_| {}), None);
        world.preemptions > 0
    };
    // Such a sort costs its length times 52 more than that: 245,340 and 250,325.
    for tier in [Tier::Interpreter, Tier::Native] {
        assert_eq!([470, 475].map(|length| is_preempted(length, tier)), [false, true]);
    }
}

#[test]
fn a_body_of_12_000_instructions_is_compiled() {
    let of_steps = |count: usize| {
        let steps =
            ["PUSH n; BITXOR;", "PUSH n; MUL 11;"].into_iter().cycle().take(count).collect::<String>();
        let listing = format!("function integer f(integer n); PUSHARGI 3; {steps} LOADP -12; POP; RETURN");
        program(&assemble(&listing).unwrap(), Tier::Auto)
    };
    let weight = |program: &Program| {
        let body = program.ir(BodyId(0)).unwrap();
        body.ir.size() + body.sites.iter().map(|site| site.live.len()).sum::<usize>() / 4
    };
    let beside_steps = weight(&of_steps(11_990)) - 11_990;
    for (instructions, native_bodies) in [(12_000, 1), (12_001, 0)] {
        let program = of_steps(instructions - beside_steps);
        program.compile_all().unwrap();
        assert_eq!((weight(&program), program.native_bodies()), (instructions, native_bodies));
    }
}

/// Cranelift, with a count of the batches that it has compiled. It declines those of too many units.
struct Counted {
    count: AtomicUsize,
    most_units: usize,
}

// SAFETY: the entries are Cranelift's own.
unsafe impl Compiler for Counted {
    fn compile(&self, units: &[Unit]) -> Result<Box<dyn Compiled>, String> {
        if units.len() > self.most_units {
            return Err("too many units".into());
        }
        lunatik_native::compiler().unwrap().compile(units).inspect(|_| _ = self.count.fetch_add(1, Relaxed))
    }
}

fn counted(listing: &str, most_units: usize) -> (Arc<Program>, Arc<Counted>) {
    let batches = Arc::new(Counted { count: 0.into(), most_units });
    let options = Options { compiler: Some(batches.clone()), ..Options::default() };
    (program(&assemble(listing).unwrap(), Tier::Interpreter).variant(options), batches)
}

/// How many batches there are once so many handlers have each become hot. `begun` has each in mid-loop.
fn batches_for(handlers: usize, begun: impl Fn(&mut Script)) -> usize {
    let count = "again: PUSHARGI 100000; PUSH 0; PUSHARGI 1; ADD 11; STORE 0; LESS 11; JUMPIF 1 again";
    let state = |next| format!("on state_entry locals 4; {count}; PRINT 1; STATE s{next}; state s{next}\n");
    let listing = (0..handlers).map(state).collect::<String>() + "on timer; RETURN";
    let (program, batches) = counted(&listing, 1);
    let (mut world, mut script) = (World::default(), script(&program));
    while script.has_work() {
        if world.turn(&mut script, Fuel(1000)) == Outcome::Preempted {
            begun(&mut script);
            while world.turn(&mut script, Fuel(20_000)) == Outcome::Preempted {
                if program.take_compile_request() {
                    program.compile_hot();
                }
            }
        }
    }
    assert_eq!(world.output, "100000\n".repeat(handlers));
    batches.count.load(Relaxed)
}

#[test]
fn an_image_has_16_batches() {
    // The fourth would take every body, and is declined. Otherwise only a vast image needs so many.
    assert_eq!([16, 17, 18].map(|handlers| batches_for(handlers, |_| {})), [15, 16, 16]);
}

/// Leaves it at an instruction where its own code has no site.
fn displace(script: &mut Script) {
    let mut probe = Probe::attach(script).unwrap();
    probe.aim(script, &[], true);
    probe.advance(script, &mut Default::default(), &mut World::default(), &mut { Fuel::SLICE }).unwrap();
    probe.detach(script);
}

#[test]
fn restored_frames_have_128_batches() {
    assert_eq!([128, 129].map(|handlers| batches_for(handlers, displace)), [128, 128]);
}

#[test]
fn frames_that_go_native_at_many_places_leave_batches_for_bodies() {
    let listing = format!(
        "function spin() locals 4
             again: PUSHARGI 300000; PUSH 0; PUSHARGI 1; ADD 11; STORE 0; LESS 11; JUMPIF 1 again; POP; RETURN
         on state_entry locals 4; {} RETURN",
        (0..24)
            .map(|at| format!(
                "PUSHARGI 0; STORE 0; PRINT 1
                 l{at}: PUSHARGI 300000; PUSH 0; PUSHARGI 1; ADD 11; STORE 0; LESS 11; JUMPIF 1 l{at}\n"
            ))
            .collect::<String>()
    );
    let (program, batches) = counted(&listing, usize::MAX);
    let (mut world, mut script) = (World::default(), script(&program));
    while world.turn(&mut script, Fuel(0)) == Outcome::Preempted {
        let loops = world.output.len();
        displace(&mut script);
        while world.output.len() == loops && world.turn(&mut script, Fuel(20_000)) == Outcome::Preempted {
            if program.take_compile_request() {
                program.compile_hot();
            }
        }
    }
    assert!(batches.count.load(Relaxed) >= 24, "only {:?} continuations went native", batches.count);
    assert_eq!(program.native_bodies(), 0);
    program.compile_all().unwrap();
    assert_eq!(program.native_bodies(), 2);
}
