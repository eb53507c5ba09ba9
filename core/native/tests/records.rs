//! A script's record as a format: its bytes are pinned, and no other bytes can harm a host.
//!
//! The files in `records/` come with their images, which are kept as they were compiled. They must open in every
//! later release, so they are never rewritten. `LUNATIK_WRITE_RECORDS=1` writes one that is missing.

mod harness;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use harness::{World, options, program, record_of, restore, script};
use lunatik_engine::{Fuel, Outcome, Program, RestoreError, Script, Tier};
use lunatik_lso::{BodyId, Dialect, Event, Value, assemble, verify};
use lunatik_value::layout::TEXT_COST;
use lunatik_value::live_objects;

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/records").join(name)
}

fn kept(name: &str, make: impl FnOnce() -> Vec<u8>) -> Vec<u8> {
    if !path(name).exists() && std::env::var_os("LUNATIK_WRITE_RECORDS").is_some() {
        fs::write(path(name), make()).unwrap();
    }
    fs::read(path(name)).unwrap()
}

fn traveller() -> Vec<u8> {
    let source = fs::read_to_string(path("traveller.lsl")).unwrap();
    kept("traveller.lso", || harness::compiled(&source, Dialect::Mono))
}

/// One turn, with `llKey2Name` answered in the next. Says whether the script has more to do.
fn step(world: &mut World, script: &mut Script) -> bool {
    if script.awaited().is_some() {
        return script.answer(Some(&"Ada Lovelace".into())).is_ok();
    }
    match (script.run(&mut Default::default(), world, &mut Fuel(0)), script.wake_at()) {
        (Outcome::Idle | Outcome::Sleeping, Some(time)) => world.now = world.now.max(time),
        (Outcome::Idle, None) => return false,
        _ => {}
    }
    true
}

/// The record before each turn of the traveller's life, with what it prints from then on.
fn life(program: &Arc<Program>) -> Vec<(Vec<u8>, String)> {
    let (mut world, mut script, mut moments) = (World::default(), script(program), Vec::new());
    script.seed(|| 0x0123_4567_89ab_cdef);
    let long = Value::from(&*"long ".repeat(14));
    let message = [7.into(), (-300).into(), long.clone(), long];
    script.post(Event::by_name("link_message").unwrap(), &message).unwrap();
    script.announce(256);
    loop {
        moments.push((record_of(&mut script, Some(world.now)), world.output.len()));
        if !step(&mut world, &mut script) {
            return moments.into_iter().map(|(record, at)| (record, world.output[at..].to_owned())).collect();
        }
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Each line has a record in hexadecimal, and what the script goes on to print.
fn golden_in(name: &str) -> Vec<(Vec<u8>, String)> {
    let lines = kept(name, || {
        let line =
            |(record, rest): &(Vec<u8>, String)| format!("{} {}\n", hex(record), rest.replace('\n', "|"));
        life(&program(&traveller(), Tier::Interpreter)).iter().map(line).collect::<String>().into()
    });
    let parse = |line: &str| {
        let (digits, rest) = line.split_once(' ').unwrap_or((line, ""));
        let byte = |at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap();
        ((0..digits.len()).step_by(2).map(byte).collect(), rest.replace('|', "\n"))
    };
    String::from_utf8(lines).unwrap().lines().map(parse).collect()
}

/// The last has the records that are written today. Earlier releases stopped at other places.
const GOLDEN_FILES: [&str; 3] = ["traveller.records", "traveller-2.records", "traveller-3.records"];

fn golden() -> Vec<(Vec<u8>, String)> {
    GOLDEN_FILES.map(golden_in).concat()
}

#[test]
fn golden_records_restore_and_run_and_are_what_is_written() {
    let (image, golden) = (traveller(), golden());
    for tier in [Tier::Interpreter, Tier::Native] {
        let program = program(&image, tier);
        for (record, rest) in &golden {
            let mut world = World { now: Duration::from_secs(1), ..World::default() };
            let mut script = restore(&program, record, Some(world.now)).unwrap();
            while step(&mut world, &mut script) {}
            assert_eq!(&world.output, rest, "{}", hex(record));
            assert_eq!(script.fault().unwrap().to_string(), "Math Error in away.timer at test.lsl:39");
        }
        assert_eq!(life(&program), golden_in(GOLDEN_FILES[2]));
    }
}

/// Version 0.1.0 wrote both under a limit of 4,096 bytes, which their frames now pass.
#[test]
fn frames_that_no_longer_fit_restore_whole_and_unwind_and_are_saved_on_the_way() {
    for (name, most_used, printed) in [("operands", 3224, "4016\n"), ("inlined", 4172, "23\n")] {
        let [image, first] =
            ["lso", "record"].map(|ending| fs::read(path(&format!("{name}.{ending}"))).unwrap());
        for (tier, optimise) in [(Tier::Interpreter, true), (Tier::Native, true), (Tier::Interpreter, false)]
        {
            let (program, mut world) =
                (program(&image, tier).variant(options(tier, optimise)), World::default());
            let revive = |record: &[u8], now| {
                Script::restore(program.clone(), "".into(), 4096, record, Some(now), Duration::ZERO).unwrap()
            };
            let mut script = revive(&first, world.now);
            assert_eq!(script.memory_used(), most_used);
            assert_eq!(record_of(&mut script, Some(world.now))[1..], first[1..]);
            assert!(script.footprint() < 16 * 4096, "{}", script.footprint());
            script.rebind(program.clone());
            while step(&mut world, &mut script) {
                script = revive(&record_of(&mut script, Some(world.now)), world.now);
            }
            assert_eq!((world.output.as_str(), script.fault()), (printed, None));
        }
    }
}

#[test]
fn a_small_script_has_a_small_record() {
    let source = r#"integer count; float level = 0.5; string name = "a door"; list seen;
        integer inner(integer n) { llSleep(5); return n + 1; }
        integer outer(integer n) { return 2 * inner(n + count) + n; }
        default { state_entry() { count = 1000; level = 0.7; seen = [count, "open"]; print(outer(3)); } }"#;
    let mut script = script(&program(&harness::compiled(source, Dialect::Mono), Tier::Interpreter));
    assert_eq!(World::default().turn(&mut script, Fuel::SLICE), Outcome::Sleeping);
    let length = record_of(&mut script, Some(Duration::ZERO)).len();
    assert!(length <= 90, "{length} bytes");
}

#[test]
fn the_manuals_example_is_a_record() {
    let listing = "global integer a = 9; global integer b
        on state_entry locals 4; NOOP; NOOP; NOOP; PUSH 0; PRINT 1; RETURN";
    let program = program(&assemble(listing).unwrap(), Tier::Interpreter);
    let record = [0, 0, 0, 1, 6, 0, 3, 0, 0, 1, 0, 3, 0x20, 1, 1, 0];
    let (mut world, mut script) = (World::default(), restore(&program, &record, None).unwrap());
    assert_eq!(record_of(&mut script, None), record);
    world.settle(&mut script, Fuel::SLICE, |_| {});
    assert_eq!(
        (&*world.output, script.global(0), script.global(1)),
        ("-1\n", Some(9.into()), Some(3.into()))
    );
}

#[test]
fn a_record_that_is_cut_short_or_goes_on_is_refused() {
    let (program, alive) = (program(&traveller(), Tier::Interpreter), live_objects());
    for (record, _) in golden() {
        (0..record.len()).for_each(|length| _ = restore(&program, &record[..length], None).unwrap_err());
        let error = restore(&program, &[&record[..], &[0]].concat(), None).unwrap_err();
        assert!(error.to_string().contains("there are bytes after its end"), "{error}");
    }
    assert_eq!(live_objects(), alive);
}

/// Runs a record in both programs, if it is accepted. What was accepted can be saved and restored again.
fn is_accepted(programs: &[Arc<Program>; 2], record: &[u8]) -> bool {
    let alive = live_objects();
    let [first, second] = programs.each_ref().map(|program| {
        let mut world = World::default();
        let mut script = restore(program, record, Some(world.now)).ok()?;
        restore(program, &record_of(&mut script, Some(world.now)), None).unwrap();
        _ = (0..30).all(|_| step(&mut world, &mut script));
        Some(world.output)
    });
    assert_eq!(live_objects(), alive, "{} leaks", hex(record));
    assert_eq!(first, second, "{}", hex(record));
    first.is_some()
}

/// `MUTATIONS` in the environment makes a longer run.
#[test]
fn mutated_records_are_refused_or_run_alike_in_both_tiers_and_leak_nothing() {
    let rounds = std::env::var("MUTATIONS").map_or(30_000, |count| count.parse().unwrap());
    let (image, golden) = (traveller(), golden());
    let both = || [Tier::Interpreter, Tier::Native].map(|tier| program(&image, tier));
    let (mut random, mut programs, mut accepted) = (fastrand::Rng::with_seed(6), both(), 0);
    for round in 0..rounds {
        if round % 3000 == 0 {
            programs = both();
        }
        let [mut record, other] = [(); 2].map(|()| golden[random.usize(..golden.len())].0.clone());
        for _ in 0..random.usize(1..4) {
            let (at, from) = (random.usize(..record.len()), random.usize(..other.len()));
            match random.u8(..7) {
                0 => record[at] = random.u8(..),
                1 => record[at] = record[at].wrapping_add([1, 4, 252, 255][random.usize(..4)]),
                2 => record[at] ^= 1 << random.u8(..8),
                3 => record[at] = random.u8(..8),
                4 => record.insert(at, other[from]),
                5 if record.len() > 1 => _ = record.remove(at),
                _ => _ = record.splice(at.., other[from..].iter().copied()),
            }
        }
        accepted += usize::from(is_accepted(&programs, &record));
    }
    println!("{accepted} were accepted");
    assert!(accepted > rounds / 20 && accepted < rounds / 2, "{accepted} were accepted");
}

fn number(mut number: u32) -> Vec<u8> {
    let mut bytes = Vec::new();
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
    bytes
}

/// A script whose globals have their first values, preempted in frames of zeros at those bodies and offsets.
fn preempted_in(program: &Program, frames: &[(u32, u32)]) -> Vec<u8> {
    let words: usize = program.image().globals().iter().map(|global| global.ty.size() as usize / 4).sum();
    let frame = |&(body, offset): &(u32, u32)| [number(body), number(offset), vec![0]].concat();
    let start = [vec![0; 3 + words], vec![3, 0, 0], number(frames.len() as u32)].concat();
    start.into_iter().chain(frames.iter().flat_map(frame)).collect()
}

fn offsets(program: &Program, body: u32, wanted: impl Fn(&lunatik_lso::Action) -> bool) -> Vec<u32> {
    let verified = verify(program.image().clone()).unwrap();
    let steps = &verified.body(BodyId(body)).unwrap().steps;
    steps.iter().filter(|step| wanted(&step.action)).map(|step| step.offset).collect()
}

fn calls(program: &Program, body: u32) -> Vec<u32> {
    offsets(program, body, |action| matches!(action, lunatik_lso::Action::Call(_)))
}

#[test]
fn a_frame_may_rest_at_any_instruction() {
    let mut places = 0;
    for case in harness::cases("conformance/assembled", "lso").iter().chain([&path("traveller.lso")]) {
        let optimised = program(&fs::read(case).unwrap(), Tier::Interpreter);
        let programs = [optimised.variant(options(Tier::Native, true)), optimised];
        let Some(entry) = script(&programs[0]).handler(Event::STATE_ENTRY) else { continue };
        for offset in offsets(&programs[0], entry.0, |_| true) {
            assert!(is_accepted(&programs, &preempted_in(&programs[0], &[(entry.0, offset)])));
            places += 1;
        }
    }
    assert!(places > 200, "{places}");
}

#[test]
fn frames_must_be_a_chain_of_real_calls_that_fits() {
    let listing = "function f(); call f; RETURN; function g(); RETURN; on state_entry; call f; RETURN";
    let program = program(&assemble(listing).unwrap(), Tier::Interpreter);
    let (entry, again) = ((2, calls(&program, 2)[0]), (0, calls(&program, 0)[0]));
    let refusal =
        |frames: &[_]| restore(&program, &preempted_in(&program, frames), None).unwrap_err().to_string();
    restore(&program, &preempted_in(&program, &[entry, again, (0, 0)]), None).unwrap();
    for (frames, why) in [
        (&[][..], "a handler has no frame"),
        (&[(0, 0)], "its first frame is not a handler"),
        (&[entry, (1, 0)], "not of the function that the one before it calls"),
        (&[(2, 0), (0, 0)], "state_entry+0x0: the instruction there does not wait"),
        (&[(2, entry.1 + 1)], "no reachable instruction starts there"),
        (
            &[&[entry][..], &[again; 100_000]].concat(),
            "at least 65544 bytes of memory, and the limit here is 65536",
        ),
    ] {
        assert!(refusal(frames).contains(why), "{}", refusal(frames));
    }
}

#[test]
fn frames_at_many_places_of_their_own_code_need_no_more_code() {
    let listing = format!(
        "function f(); {} RETURN; on state_entry; call f; RETURN",
        "call f; call llGetUnixTime; PRINT 1;".repeat(300)
    );
    let program = program(&assemble(&listing).unwrap(), Tier::Interpreter);
    let (entry, inner) = ((1, calls(&program, 1)[0]), calls(&program, 0));
    let frames: Vec<_> = [entry].into_iter().chain(inner.iter().map(|&offset| (0, offset))).collect();
    let record = preempted_in(&program, &[&frames[..], &[(0, 0)]].concat());
    assert_eq!(record_of(&mut restore(&program, &record, None).unwrap(), None), record);
}

#[test]
fn one_record_can_make_only_so_much_be_lifted_and_a_full_program_still_takes_frames() {
    // The code knows that the local is 1, so frames of zeros fit none of its sites.
    let listing = format!(
        "function f() locals 4; PUSHARGI 1; LOADP 0; {} POP; RETURN; on state_entry; call f; RETURN",
        "call f; PUSH 0; PRINT 1;".repeat(400)
    );
    let fresh = || program(&assemble(&listing).unwrap(), Tier::Interpreter);
    let program = fresh();
    let (entry, inner) = ((1, calls(&program, 1)[0]), calls(&program, 0));
    let frames: Vec<_> = [entry].into_iter().chain(inner.iter().map(|&offset| (0, offset))).collect();
    let error = restore(&program, &preempted_in(&program, &frames), None).unwrap_err();
    let RestoreError::TooManyPlaces { weight, limit } = error else { panic!("{error}") };
    let steps: usize = (0..2).map(|body| offsets(&program, body, |_| true).len()).sum();
    assert_eq!(limit, 400_000 + 16 * steps);
    assert!(weight > limit && weight < limit + limit / 20, "{weight}");

    let end = *offsets(&program, 0, |_| true).last().unwrap();
    let record = preempted_in(&program, &[entry, frames[400], frames[400], (0, end)]);
    let mut world = World::default();
    assert_eq!(world.settle(&mut restore(&program, &record, None).unwrap(), Fuel::SLICE, |_| {}), None);
    assert_eq!(world.output, "0\n0\n");
}

#[test]
fn frames_of_zeros_cannot_take_memory_without_bound() {
    let listing = format!(
        "function f(); {} call f; {} RETURN; on state_entry; call f; RETURN",
        "call llGetUnixTime;".repeat(500),
        "PRINT 1;".repeat(500)
    );
    let program = program(&assemble(&listing).unwrap(), Tier::Interpreter);
    let restored = |depth| {
        let frames =
            [vec![(1, calls(&program, 1)[0])], vec![(0, calls(&program, 0)[0]); depth], vec![(0, 0)]];
        restore(&program, &preempted_in(&program, &frames.concat()), None)
    };
    assert!(restored(1100).unwrap().footprint() < 80 * 65_536);
    assert!(matches!(restored(1300), Err(RestoreError::Memory { .. })));
}

#[test]
fn constants_stay_free_when_other_records_have_filled_the_pool_but_not_without_bound() {
    let source = r#"string s; list l; default { state_entry() { s = (string)1.5; l = [s, <1, 2, 3>]; l = [1, "a literal text"]; } }"#;
    let image = harness::compiled(source, Dialect::Mono);
    let full = program(&image, Tier::Interpreter);
    let forged = |text: &str| {
        let record = [&[0, 0, 0x13], &number(text.len() as u32)[..], text.as_bytes(), &[0, 0, 0]].concat();
        let script =
            Script::restore(full.clone(), "".into(), 1 << 20, &record, None, Duration::ZERO).unwrap();
        assert_eq!(script.global(0), Some(text.into()));
        (script.memory_used() - 8, script.footprint() > text.len())
    };
    // The first is the program's, the second the script's own, and the third counts.
    let room = 65_536 + 4 * image.len() - TEXT_COST;
    assert_eq!(forged(&"a".repeat(room)), (0, false));
    assert_eq!(forged(&"b".repeat(room)), (0, true));
    assert_eq!(forged(&"c".repeat(2 * room)), ((2 * room + TEXT_COST) as u32, true));

    let mut script = script(&program(&image, Tier::Interpreter));
    World::default().settle(&mut script, Fuel::SLICE, |_| {});
    let (record, used) = (record_of(&mut script, None), script.memory_used());
    let mut moved = Script::restore(full.clone(), "".into(), used, &record, None, Duration::ZERO).unwrap();
    assert_eq!((used, record_of(&mut moved, None)), (8, record));
}
