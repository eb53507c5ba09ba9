//! `lunatik run` and `lunatik disasm`.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};

use crate::support::*;

#[test]
fn an_image_runs_in_every_tier_and_from_standard_input() {
    let (shell, image) = (Shell::new(), case("language/recursion.lso"));
    let wanted = std::fs::read_to_string(case("language/recursion.out")).unwrap();
    let has_native = cfg!(any(target_arch = "x86_64", target_arch = "aarch64"));
    for tier in ["auto", "interpreter", "native"].into_iter().filter(|&tier| has_native || tier != "native") {
        assert_eq!(shell.ok(&["run", "--tier", tier, &image]), wanted);
    }
    assert_eq!(
        succeeded(shell.command(&["run", "-"]).stdin(File::open(&image).unwrap()).output().unwrap()),
        wanted
    );
}

#[test]
fn a_fault_names_the_file_and_stops_only_that_script() {
    let shell = Shell::new();
    shell.assemble("bad.lso", "on state_entry; PUSHARGI 0; PUSHARGI 1; DIV 11; PRINT 1; RETURN");
    let output = shell.command(&["run", "bad.lso", &case("language/hello.lso")]).output().unwrap();
    let printed = failed(output, "bad.lso: Math Error in state_entry+");
    assert_eq!(printed, "Object: Hello, Tedd!\n");
}

#[test]
fn every_malformed_image_is_refused_before_anything_runs() {
    let shell = Shell::new();
    let images: Vec<_> =
        std::fs::read_dir(case("malformed")).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(images.len() > 50);
    for image in images.iter().map(|image| image.to_str().unwrap()).filter(|image| image.ends_with(".lso")) {
        shell.fails(&["run", &case("language/hello.lso"), image], image);
    }
}

#[test]
fn a_file_that_cannot_be_run_is_named() {
    let shell = Shell::new();
    shell.write("huge.lso", vec![0; (4 << 20) + 1]);
    shell.write("bad.lua", "\nerror('no good')");
    shell.fails(&["run", "missing.lso"], "missing.lso: No such file");
    shell.fails(&["run", "."], "huge.lso: larger than the limit of 4 MiB");
    shell.fails(&["run", "huge.lso"], "huge.lso: larger than the limit of 4 MiB");
    shell.fails(&["run", &case("language/hello.lso"), "bad.lua"], "bad.lua:2: no good");
    shell.fails(&["run", "new\nline\x1b.lso"], "new\\nline\\u001b.lso");
}

#[test]
fn wrong_usage_has_status_two() {
    let shell = Shell::new();
    for arguments in [
        &["run"][..],
        &["run", "--for", "soon", "x.lso"],
        &["run", "--for=-1s", "x.lso"],
        &["run", "--memory", "2G", "x.lso"],
        &["run", "--tier", "fast", "x.lso"],
        &["daemon", "--workers", "0"],
        &["load", "s", "x.lso", "--copies", "0"],
        &["unload", "no-slash"],
    ] {
        let output = shell.command(arguments).output().unwrap();
        assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0), "{arguments:?}");
    }
}

#[test]
fn an_endless_loop_holds_up_nobody_and_for_ends_the_run() {
    let shell = Shell::new();
    shell.assemble("loop.lso", ENDLESS);
    shell.assemble(
        "timer.lso",
        "on state_entry; call llSetTimerEvent { PUSHARGF 1e9 }; RETURN; on timer; RETURN",
    );
    assert_eq!(
        shell.ok(&["run", "--for", "300ms", "loop.lso", &case("language/hello.lso")]),
        "started\nObject: Hello, Tedd!\n"
    );
    assert_eq!(shell.ok(&["run", "--for", "0.1", "timer.lso"]), "");
}

#[test]
fn the_memory_limit_can_be_set() {
    let (shell, image) = (Shell::new(), case("language/recursion.lso"));
    failed(shell.command(&["run", "--memory", "1K", &image]).output().unwrap(), "Stack-Heap Collision");
}

#[test]
fn output_arrives_while_a_script_is_busy_or_asleep() {
    let shell = Shell::new();
    shell.assemble("busy.lso", ENDLESS);
    shell.assemble(
        "asleep.lso",
        r#"on state_entry; PUSHARGS "started"; PRINT 3; call llSleep { PUSHARGF 1e9 }; RETURN"#,
    );
    for image in ["busy.lso", "asleep.lso"] {
        let mut run = Process::spawn(&mut shell.command(&["run", "--for", "1m", image]));
        assert_eq!(run.lines().next().unwrap(), "started");
        assert!(run.0.try_wait().unwrap().is_none());
    }
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let shell = Shell::new();
    shell.assemble("yes.lso", r#"on state_entry; again:; PUSHARGS "y"; PRINT 3; JUMP again"#);
    let (mut run, mut errors) = (Process::spawn(&mut shell.command(&["run", "yes.lso"])), String::new());
    assert_eq!(run.lines().next().unwrap(), "y");
    run.0.stderr.take().unwrap().read_to_string(&mut errors).unwrap();
    assert_eq!((run.0.wait().unwrap().code(), &*errors), (Some(0), ""));
}

#[test]
fn control_characters_are_escaped_only_on_a_terminal() {
    let shell = Shell::new();
    shell.write("noisy.lua", r"print('a\27[2J\r\u{9b}\tb')");
    assert_eq!(shell.ok(&["run", "noisy.lua"]), "a\x1b[2J\r\u{9b}\tb\n");

    let (terminal, mut line) = (nix::pty::openpty(None, None).unwrap(), String::new());
    assert!(
        shell
            .command(&["run", "noisy.lua"])
            .stdout(terminal.slave.try_clone().unwrap())
            .status()
            .unwrap()
            .success()
    );
    BufReader::new(File::from(terminal.master)).read_line(&mut line).unwrap();
    assert_eq!(line, "a\\u001b[2J\\r\\u009b\tb\r\n");
}

#[test]
fn glue_finds_the_scripts_that_come_with_it_in_any_order() {
    let shell = Shell::new();
    shell.write("touch.lua", "require('lsl').script('hello'):post('touch_start', 1)");
    let printed = shell.ok(&["run", "touch.lua", &case("language/hello.lso")]);
    assert_eq!(printed, "Object: Hello, Tedd!\nObject: Object was touched.\n");
}

#[test]
fn disasm_lists_an_image_or_says_why_not() {
    let shell = Shell::new();
    let listing = shell.ok(&["disasm", &case("language/hello.lso")]);
    assert!(["touch_start", "llSay", "Hello, Tedd!"].iter().all(|part| listing.contains(part)), "{listing}");
    shell.fails(&["disasm", &case("malformed/unknown_opcode.lso")], "unknown_opcode.lso: ");
}
