//! `lunatik profile`, on files and on a daemon's states.
//!
//! Each workload has one part that costs many times all the rest, in processor time, so load cannot reorder it.

use nix::sys::signal::Signal;
use serde_json::Value;

use crate::support::*;

const TIERS: [&str; 2] = ["interpreter", "native"];

/// `mix` is small enough to be inlined, and has nearly all the work, on line 3.
const HOT: &str = "integer mix(integer h) {
    integer i = 2000;
    while (--i) h = h * 31 + (h >> 7) + i;
    return h;
}
integer cold(integer h) { return h + 1; }
integer work(integer rounds) { integer h; while (rounds--) h = cold(mix(h)); return h; }
default { state_entry() { llOwnerSay((string)work(ROUNDS)); } }";

fn hot(rounds: i32) -> String {
    HOT.replace("ROUNDS", &rounds.to_string())
}

/// What scripts say is on standard error.
#[track_caller]
fn profile(shell: &Shell, arguments: &[&str]) -> Value {
    let output = shell.command(&["profile", "--json"]).args(arguments).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

fn column<'a>(rows: &'a Value, field: &str) -> Vec<&'a Value> {
    rows.as_array().unwrap().iter().map(|row| &row[field]).collect()
}

#[test]
fn a_hot_function_is_first_though_it_is_inlined() {
    let shell = Shell::new();
    shell.write("hot.lsl", hot(20_000));
    assert!(!shell.ok(&["disasm", "--ir", "-f", "work", "hot.lsl"]).contains("Call(mix)"));
    for tier in TIERS {
        let profile = profile(&shell, &["hot.lsl", "--tier", tier]);
        let (first, all) = (&profile["functions"][0], profile["seconds"].as_f64().unwrap());
        assert_eq!(first["name"], "mix", "{profile:#}");
        assert!(first["self_seconds"].as_f64().unwrap() > all / 2.0, "{profile:#}");
        assert_eq!(profile["lines"][0]["place"], "hot.lsl:3");
        let frames = serde_json::json!(["hot.lsl", "state_entry", "work", "mix"]);
        assert_eq!(profile["stacks"][0]["frames"], frames);
        for (rows, field) in [("lines", "seconds"), ("stacks", "seconds"), ("scripts", "seconds")] {
            let sum: f64 = column(&profile[rows], field).iter().map(|it| it.as_f64().unwrap()).sum();
            assert!((sum - all).abs() < all / 1000.0, "the {rows} come to {sum} of {all}");
        }
    }
}

#[test]
fn code_that_never_runs_gets_no_time() {
    let shell = Shell::new();
    let steps = |count| "h = h * 31 + (h >> 7); ".repeat(count);
    let script = format!(
        "integer off; integer never(integer h) {{ {} return h; }}
        integer guard(integer h) {{ if (off) {{ {} }} return h; }}
        integer always(integer h) {{ {} return h; }}
        default {{ state_entry() {{
            integer i = 1000000; integer h = 1; off = llGetUnixTime() == 0;
            while (i--) {{ if (off) h = never(h); h = always(guard(h)); }}
            llOwnerSay((string)h);
        }} }}",
        steps(4),
        steps(400),
        steps(60),
    );
    shell.write("s.lsl", script);
    let ir = shell.ok(&["disasm", "--ir", "-f", "state_entry", "s.lsl"]);
    assert!(!ir.contains("Call(never)") && ir.contains("Call(guard)"));
    for tier in TIERS {
        let profile = profile(&shell, &["s.lsl", "--tier", tier]);
        let names = column(&profile["functions"], "name");
        assert!(names[0] == "always" && !names.contains(&&"never".into()), "{profile:#}");
    }
}

#[test]
fn the_tables_follow_what_the_script_says() {
    let shell = Shell::new();
    shell.write("hot.lsl", hot(5_000));
    let (said, shown) = (shell.ok(&["run", "hot.lsl"]), shell.ok(&["profile", "hot.lsl"]));
    let tables = shown.strip_prefix(&said).unwrap();
    let after = |title| tables.lines().skip_while(|line| !line.contains(title)).nth(1).unwrap();
    assert!(after("FUNCTION").contains(" mix ") && after("LINE").contains(" hot.lsl:3 "), "{tables}");
    assert!(after("PEAK MEMORY").contains(" hot "), "{tables}");
}

#[test]
fn builtins_have_their_own_time_whoever_supplies_them() {
    let shell = Shell::new();
    shell.write(
        "grind.lua",
        "require('lsl').builtin('grind()', function() local n = 0 for i = 1, 20000 do n = n + i end end)",
    );
    let script = |statement| {
        format!(
            "string kept; slow(string text) {{\n {statement}; }}
            default {{ state_entry() {{
                string text = \"0123456789abcdef\"; integer i;
                while (++i < 10) text += text;
                while (++i < 3000) slow(text);
            }} }}"
        )
    };
    for (builtin, statement) in [
        ("grind", "grind()"),
        ("llSHA256String", "kept = llSHA256String(text)"),
        ("llToUpper", "kept = llToUpper(text)"),
    ] {
        shell.write("s.lsl", script(statement));
        for tier in TIERS {
            let profile = profile(&shell, &["grind.lua", "s.lsl", "--tier", tier]);
            assert_eq!(profile["builtins"][0]["name"], builtin, "{profile:#}");
            let stacks = profile["stacks"].as_array().unwrap();
            let stack = stacks.iter().find(|stack| stack["builtin"] == builtin).unwrap();
            assert_eq!(stack["frames"], serde_json::json!(["s.lsl", "state_entry", "slow"]));
            assert_eq!(profile["lines"][0]["place"], "s.lsl:2");
        }
    }
}

#[test]
fn the_peak_counts_memory_that_was_freed_within_the_handler() {
    let shell = Shell::new();
    shell.write(
        "peak.lsl",
        "integer n; default { state_entry() {
            string text = \"x\"; while (++n < 15) text += text; n = llStringLength(text); } }",
    );
    for tier in TIERS {
        let script = &profile(&shell, &["peak.lsl", "--tier", tier])["scripts"][0];
        assert!((16_384..65_536).contains(&script["peak_memory"].as_u64().unwrap()), "{script}");
        assert_eq!(script["events"], 1);
    }
}

#[test]
fn an_image_without_names_is_profiled_by_offset() {
    let shell = Shell::new();
    shell.assemble("bare.lso", ENDLESS);
    let profile = profile(&shell, &["bare.lso", "--for", "2s", "--clock", "virtual", "--no-world"]);
    assert!(profile["lines"][0]["place"].as_str().unwrap().starts_with("bare.lso+0x"), "{profile:#}");
}

#[test]
fn a_script_that_faults_or_is_interrupted_still_has_a_profile() {
    let shell = Shell::new();
    shell.write("fault.lsl", hot(1000).replace("work(1000)", "(work(1000) / cold(-1))"));
    assert!(
        failed(shell.command(&["profile", "fault.lsl"]).output().unwrap(), "Math Error").contains(" mix ")
    );

    shell.write(
        "endless.lsl",
        hot(i32::MAX).replace("llOwnerSay(", "work(1000); llOwnerSay(\"on\"); llOwnerSay("),
    );
    let mut process = Process::spawn(&mut shell.command(&["profile", "endless.lsl"]));
    let mut lines = process.lines();
    assert_eq!(lines.next().unwrap(), "on");
    process.signal(Signal::SIGINT);
    assert!(lines.any(|line| line.contains(" mix ")) && process.0.wait().unwrap().success());
}

#[test]
fn a_live_state_or_one_script_of_it_is_profiled_as_it_goes_on() {
    for tier in TIERS {
        let shell = Shell::new();
        let _daemon = shell.daemon_with(&["--tier", tier]);
        shell.write("hot.lsl", hot(i32::MAX));
        shell.ok(&["load", "s", "hot.lsl", "--copies", "2"]);
        for (place, scripts) in [("s", 2), ("s/hot.2", 1)] {
            eventually("its scripts have run while it was profiled", || {
                let profile = profile(&shell, &[place, "--for", "300ms"]);
                let names = column(&profile["scripts"], "name");
                assert!(names.len() <= scripts);
                names.len() == scripts && profile["functions"][0]["name"] == "mix"
            });
        }
        assert_eq!(shell.activity("s", "hot.1").unwrap(), "running");
        shell.fails(&["profile", "absent"], "absent");
        shell.fails(&["profile", "s/absent"], "absent");
        shell.fails(&["profile", "s", "--tier", "native"], "--tier is for files");
        shell.fails(&["profile", "absent.lsl"], "absent.lsl: ");
    }
}

/// A profile of state `s` that has begun, and would last for an hour.
fn begin_long_profile(shell: &Shell) -> Process {
    let start = || Process::spawn(&mut shell.command(&["profile", "s", "--for", "1h"]));
    let mut process = start();
    eventually("a second profile is refused", || {
        // It may have been refused itself, for one of these.
        if process.0.try_wait().unwrap().is_some() {
            process = start();
        }
        let refusal = shell.command(&["profile", "s", "--for", "1ms"]).output().unwrap().stderr;
        String::from_utf8(refusal).unwrap().contains("is being profiled already")
    });
    process
}

#[test]
fn a_live_profile_ends_with_control_c_with_its_client_or_with_its_state() {
    let shell = Shell::new();
    let _daemon = shell.daemon();
    shell.load_tally("s");
    let reports_the_event = |end: &dyn Fn(&Process)| {
        let mut process = begin_long_profile(&shell);
        shell.ok(&["post", "s/tally", "touch_start", "1"]);
        shell.count("s/tally");
        end(&process);
        assert!(process.lines().any(|line| line.contains(" tally ")) && process.0.wait().unwrap().success());
    };
    reports_the_event(&|process| process.signal(Signal::SIGINT));
    drop(begin_long_profile(&shell));
    eventually("the state is free", || {
        shell.command(&["profile", "s", "--for", "1ms"]).output().unwrap().status.success()
    });
    reports_the_event(&|_| drop(shell.ok(&["close", "s"])));
}

#[test]
fn names_stay_text_in_the_flame_graph() {
    let shell = Shell::new();
    let name = "<script>&\"a;b\" \u{ffff} 1.lsl";
    std::fs::create_dir(shell.path("\x1b[2J\n")).unwrap();
    let path = format!("\x1b[2J\n/{name}");
    shell.write(&path, hot(1000));
    assert!(!shell.ok(&["profile", &path, "--svg", "flame.svg"]).contains('\x1b'));

    let text = std::fs::read_to_string(shell.path("flame.svg")).unwrap();
    let options = roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() };
    let svg = roxmltree::Document::parse_with_options(&text, options).unwrap();
    let named = |tag| svg.descendants().filter(move |node| node.has_tag_name(tag));
    let titles: Vec<_> = named("title").map(|title| title.text().unwrap()).collect();
    let file = r#"\u001b[2J\n/<script>&"a\u003bb" \uffff 1.lsl ("#;
    for frame in [file, "state_entry (", "work (", "mix ("] {
        assert!(titles.iter().any(|title| title.starts_with(frame)), "{frame} is not among {titles:#?}");
    }
    assert!(
        named("script").flat_map(|script| script.children()).all(|it| !it.text().unwrap().contains("1.lsl"))
    );
}

#[test]
fn a_flame_graph_that_cannot_be_written_is_refused_before_anything_runs() {
    let shell = Shell::new();
    shell.write("hot.lsl", hot(1));
    shell.fails(&["profile", "hot.lsl", "--svg", "absent/flame.svg"], "cannot write absent/flame.svg");
    shell.write("flame.svg", "older");
    shell.fails(&["profile", "absent.lsl", "--svg", "flame.svg"], "absent.lsl");
    assert_eq!(std::fs::read_to_string(shell.path("flame.svg")).unwrap(), "older");
}
