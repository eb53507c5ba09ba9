use std::time::Instant;

use crate::support::{Scratch, TIMEOUT, script, shipped};

/// A made-up machine, whose CPUs 0 and 1 share a clock.
fn machine() -> Scratch {
    let scratch = Scratch::new(env!("CARGO_BIN_EXE_governor"));
    for (policy, cpus) in [("policy0", "0 1"), ("policy2", "2"), ("policy10", "")] {
        for (name, content) in [
            ("affected_cpus", cpus),
            ("scaling_cur_freq", "2000000"),
            ("scaling_min_freq", "1000000"),
            ("scaling_max_freq", "3000000"),
            ("scaling_governor", "userspace"),
            ("scaling_setspeed", "2000000"),
        ] {
            scratch.write(&format!("cpufreq/{policy}/{name}"), format!("{content}\n"));
        }
    }
    scratch.write("cpufreq/boost", "1\n");
    set_ticks(&scratch, [(10, 90), (25, 75), (90, 10)]);
    scratch.write("script.lsl", std::fs::read(shipped("governor/ondemand.lsl")).unwrap());
    scratch
}

fn set_ticks(scratch: &Scratch, cpus: [(u32, u32); 3]) {
    let lines = (0..).zip(cpus).map(|(n, (busy, idle))| format!("cpu{n} {busy} 0 0 {idle} 0 0 0 0 0 0\n"));
    scratch.write("stat", format!("cpu  1 1 1 1 1 1 1 1 0 0\n{}ctxt 5\n", lines.collect::<String>()));
}

fn speeds(scratch: &Scratch) -> [u32; 2] {
    let read = |n| String::from_utf8(scratch.read(&format!("cpufreq/policy{n}/scaling_setspeed"))).unwrap();
    [0, 2].map(|policy| read(policy).trim().parse().unwrap())
}

fn decide(scratch: &Scratch, body: &str) {
    let head = "integer frequency(integer policy, float load, integer now, integer lowest, integer highest)";
    scratch.write("script.lsl", script(&format!("{head} {{ {body} }}")));
}

const REPORT: &[&str] = &["script.lsl", "cpufreq", "--stat=stat", "--rounds=1"];
const WRITE: &[&str] = &["script.lsl", "cpufreq", "--stat=stat", "--rounds=1", "--write"];

#[test]
fn it_only_reports_unless_told_to_write() {
    let scratch = machine();
    assert_eq!(
        scratch.run(REPORT, 0).0,
        "policy0: load 25% at 2000000 kHz, would set 1500000 kHz\n\
         policy2: load 90% at 2000000 kHz, would set 3000000 kHz\n\
         policy10: offline\n"
    );
    assert_eq!(speeds(&scratch), [2_000_000; 2]);
    scratch.run(WRITE, 0);
    assert_eq!(speeds(&scratch), [1_500_000, 3_000_000]);
}

#[test]
fn later_rounds_go_by_the_load_since_the_last() {
    let scratch = machine();
    let running = scratch.start(&["script.lsl", "cpufreq", "--stat=stat", "--interval=5"]);
    assert!(running.line().starts_with("policy0: load 25%"));
    set_ticks(&scratch, [(60, 140), (25, 175), (90, 110)]);
    let start = Instant::now();
    while running.line() != "policy0: load 50% at 2000000 kHz, would set 2000000 kHz" {
        assert!(start.elapsed() < TIMEOUT);
    }
    assert_eq!(running.line(), "policy2: load 0% at 2000000 kHz, would set 1000000 kHz");
}

#[test]
fn a_wild_answer_is_kept_within_the_limits_and_a_failed_one_changes_nothing() {
    let scratch = machine();
    decide(&scratch, "return 1 / policy;");
    scratch.fails_with(WRITE, "policy0 is left as it is");
    assert_eq!(speeds(&scratch), [2_000_000, 1_000_000]);
    decide(&scratch, "while (policy); return 0x7fffffff;");
    scratch.fails_with(WRITE, "policy2 is left as it is: frequency took too long");
    assert_eq!(speeds(&scratch), [3_000_000, 1_000_000]);
}

#[test]
fn a_folder_that_does_not_suit_is_explained() {
    for (file, content, wanted) in [
        ("cpufreq/policy2/scaling_governor", "schedutil", "is \"schedutil\"; --write needs \"userspace\""),
        ("cpufreq/policy0/scaling_cur_freq", "<unknown>", "scaling_cur_freq: \"<unknown>\" is not a number"),
        ("stat", "cpu0 1 2", "stat: cpu0 needs eight counts of ticks"),
        ("stat", "", "stat: no line describes a CPU"),
    ] {
        let scratch = machine();
        scratch.write(file, content);
        scratch.fails_with(WRITE, wanted);
        assert_eq!(speeds(&scratch)[0], 2_000_000);
    }
    machine().fails_with(&["script.lsl", ".", "--stat=stat"], "no policyN folder is there");
}
