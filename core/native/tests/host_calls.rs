//! Builtins that the host answers from inside running code.

mod harness;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use harness::{options, record_of, restore, script};
use lunatik_compiler::{Declarations, NoIncludes, compile, parse_signature};
use lunatik_engine::{
    BuiltinCall, Clocks, Fuel, Host, HostFunction, Links, Machine, Options, Probe, Program, Reply, Sampler,
    Status, Tier, ValueRef,
};
use lunatik_lso::{Builtin, BuiltinRef, Dialect, Image, Value, verify};
use lunatik_value::live_objects;

const IMPORTS: &[&str] = &[
    "vector scaled(vector v, float by)",
    "list echo(integer i, float f, string s, key k, vector v, rotation r, list l)",
    "string repeated(string s, integer times)",
    "key asKey(string s)",
    "float asFloat(integer i)",
    "string nap(integer seconds)",
    "string later(string s, list l)",
    "string declined(string s, list l)",
    "string misbehave(string how)",
    "work(integer fuel)",
];

#[derive(Default)]
struct Recorder {
    now: Duration,
    lines: Vec<String>,
    calls: usize,
    links: HashMap<*const Program, Links>,
}

impl Host for Recorder {
    fn now(&mut self) -> Duration {
        self.now
    }

    fn print(&mut self, line: &str) {
        self.lines.push(line.into());
    }

    fn links(&mut self, program: &Arc<Program>) -> Option<&mut Links> {
        Some(self.links.entry(Arc::as_ptr(program)).or_insert_with(|| Links::new(program)))
    }

    fn bind(&mut self, _: &Arc<Program>, _: BuiltinRef) -> Option<HostFunction> {
        // SAFETY: only a recorder binds this.
        Some(HostFunction::new(|call| unsafe { &mut *call.host().cast::<Self>() }.reply(call)))
    }
}

impl Recorder {
    fn reply(&mut self, call: &mut BuiltinCall) -> Reply {
        use ValueRef::{Float, Integer, List, String, Vector};
        self.calls += 1;
        match (&*call.signature().name, &call.arguments().collect::<Vec<_>>()[..]) {
            ("scaled", &[Vector(v), Float(by)]) => call.set_result(Vector(v.map(|member| member * by))),
            ("echo", [first @ .., List(last)]) => {
                let all = first.iter().copied().chain(last.iter());
                call.set_result(&Value::List(all.map(|value| value.to_value()).collect()));
            }
            ("repeated", &[String(text), Integer(times)]) => {
                call.set_result(String(&text.repeat(times as usize)))
            }
            ("asKey" | "asFloat", &[value]) => call.set_result(value),
            ("nap", &[Integer(seconds)]) => {
                call.set_result(String("rested well enough"));
                return Reply::Sleep(Duration::from_secs(seconds as u64));
            }
            ("later" | "declined", _) => {
                call.set_result(String("this result is never used"));
                return if call.signature().name == "later" { Reply::Later } else { Reply::Declined };
            }
            ("misbehave", [String("refuse")]) => return Reply::Fault("not today".into()),
            ("misbehave", [String("panic")]) => std::panic::resume_unwind(Box::new("oops")),
            ("misbehave", [String("wrong")]) => call.set_result(Integer(1)),
            ("work", &[Integer(fuel)]) => call.spend(fuel as u32),
            ("llGetScriptName", []) => call.set_result(String(&call.script_name().to_uppercase())),
            _ => {}
        }
        Reply::Done
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Plain,
    Saved,
    Sampled,
    Probed,
}

/// What the script prints, how often the host is called, and how often the script is preempted.
fn run(program: &Arc<Program>, way: Way, slice: Fuel) -> (String, usize, usize) {
    let (mut host, mut machine, mut preemptions) = (Recorder::default(), Machine::new(), 0);
    let (alive, mut script) = (live_objects(), script(program));
    let mut sampler = Sampler::new(program.clone(), Clocks { processor: || 0, quick: || 0 });
    let mut probe = (way == Way::Probed).then(|| Probe::attach(&mut script).unwrap());
    loop {
        let fuel = &mut { slice };
        let status = match (&mut probe, way) {
            (Some(probe), _) => {
                probe.advance(&mut script, &mut machine, &mut host, fuel).err().unwrap_or(Status::Preempted)
            }
            (_, Way::Sampled) => {
                script.resume_observed(&mut machine, &mut host, fuel, &mut 0, Some(&mut sampler))
            }
            _ => script.resume(&mut machine, &mut host, fuel),
        };
        if way == Way::Saved {
            script = restore(program, &record_of(&mut script, Some(host.now)), Some(host.now)).unwrap();
        }
        match status {
            Status::Idle => break,
            Status::Preempted => preemptions += 1,
            Status::Faulted => host.print(&script.fault().unwrap().kind.to_string()),
            Status::Sleeping => {
                host.now = script.wake_at().unwrap();
                host.print(&format!("slept until {:.1}", host.now.as_secs_f32()));
            }
            Status::Waiting => {
                let kept = format!("{:?}", script.awaited_arguments().unwrap());
                script.answer(Some(&Value::String(kept.into()))).unwrap();
            }
            Status::Builtin(_) => {
                let copied = Value::String(format!("{:?}", machine.values()).into());
                script.answer_with_delay(Some(&copied), Duration::from_secs(7)).unwrap();
            }
            _ => {}
        }
    }
    drop(script);
    assert_eq!(live_objects(), alive, "texts or lists leak");
    (host.lines.join("\n"), host.calls, preemptions)
}

/// Checks what the source prints and how often it calls the host, in every way. Gives its preemptions.
#[track_caller]
fn check(functions: &str, statements: &str, expected: &str, calls: usize) -> usize {
    let imports = IMPORTS.iter().map(|import| parse_signature(import).unwrap());
    let builtins = imports.map(|declared| (declared.signature.name.clone(), declared)).collect();
    let declarations = Declarations { builtins, ..Declarations::default() };
    let source = format!("{functions} default {{ state_entry() {{ {statements} }} }}");
    let dialect =
        lunatik_compiler::Options { dialect: Dialect::Mono, declarations: &declarations, defines: &[] };
    let compiled = compile("test.lsl", source.as_bytes(), &dialect, &mut NoIncludes);
    let image = compiled.image.unwrap_or_else(|| panic!("{:?}", compiled.diagnostics));
    let programs = [Tier::Interpreter, Tier::Native, Tier::Auto].map(|tier| {
        let hosted = [Builtin::by_name("llGetScriptName").unwrap()].into();
        Program::new(
            verify(Image::parse(&image).unwrap()).unwrap(),
            Options { hosted, ..options(tier, true) },
        )
    });
    for slice in [Fuel::SLICE, Fuel(300), Fuel(0)] {
        let plain = run(&programs[0], Way::Plain, slice);
        assert_eq!((&*plain.0, plain.1), (expected, calls), "with {slice:?}");
        for program in &programs {
            for way in [Way::Plain, Way::Saved, Way::Sampled, Way::Probed] {
                let mut found = run(program, way, slice);
                if way == Way::Probed || way != Way::Plain && slice != Fuel::SLICE {
                    found.2 = plain.2;
                }
                assert_eq!(found, plain, "{way:?} with {slice:?} in {:?}", program.options().tier);
            }
        }
    }
    run(&programs[1], Way::Plain, Fuel::SLICE).2
}

#[test]
fn every_type_goes_to_the_host_and_comes_back() {
    check(
        "",
        r#"list l = echo(-1, 2.5, "a string that is " + "long", "k", <1, 2, 3>, <4, 5, 6, 7>, [8, "nine"]);
           print(llList2CSV(l)); print(llGetListEntryType(l, 3)); print(asFloat(3));
           print(llGetListEntryType([asKey("x")], 0));"#,
        "-1, 2.500000, a string that is long, k, <1.000000, 2.000000, 3.000000>, \
         <4.000000, 5.000000, 6.000000, 7.000000>, 8, nine\n4\n3.000000\n4",
        3,
    );
}

#[test]
fn a_call_from_deep_in_a_recursion_keeps_every_frame() {
    check(
        r#"string f(integer n, string s) { if (!n) return s; return f(n - 1, repeated(s, 1)) + repeated("-", n & 1); }"#,
        r#"print(llStringLength(f(300, llToUpper("0123456789"))));"#,
        "160",
        600,
    );
}

#[test]
fn a_loop_of_calls_is_preempted_and_pays_what_the_host_spends() {
    let vectors =
        "vector v = <1, 2, 3>; integer i; for (; i < 8000; ++i) v = scaled(v, -1); print((integer)v.z);";
    assert!(check("", vectors, "3", 8000) > 0);
    assert_eq!(check("", "work(300000); work(300000); work(1); print(1);", "1", 3), 2);
}

#[test]
fn the_host_is_offered_only_what_the_engine_leaves_to_it() {
    check("", "llGetUsedMemory(); llAbs(1); print(llGetScriptName());", "TEST", 1);
}

#[test]
fn a_forced_delay_follows_unless_the_host_gives_its_own() {
    let statements = "llSetPos(ZERO_VECTOR); print(nap(0)); print(nap(5));";
    check("", statements, "slept until 0.2\nrested well enough\nslept until 5.2\nrested well enough", 3);
}

#[test]
fn a_call_that_is_not_answered_in_place_has_copies_of_its_arguments() {
    check(
        "",
        r#"print(later(llToUpper("a longer text"), [1])); print(declined("b", [2]));"#,
        "[String(\"A LONGER TEXT\"), List([Integer(1)])]\nslept until 7.0\n[String(\"b\"), List([Integer(2)])]",
        2,
    );
}

#[test]
fn a_host_that_refuses_panics_or_gives_a_bad_result_faults_the_script() {
    for (how, why) in [
        ("refuse", "not today"),
        ("panic", "the host panicked: oops"),
        ("wrong", "the result must be of type string, not integer"),
        ("forget", "the result must be of type string, but there is none"),
    ] {
        check("", &format!(r#"misbehave("{how}"); print(1);"#), &format!("misbehave: {why}"), 1);
    }
}

#[test]
fn a_result_must_fit_once_the_arguments_are_freed() {
    check("", r#"print(llStringLength(repeated(repeated("x", 20000), 3)));"#, "60000", 2);
    for times in [66_000, 1_000_000] {
        check("", &format!(r#"string s = repeated("x", {times}); print(s);"#), "Stack-Heap Collision", 1);
    }
}
