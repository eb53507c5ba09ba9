//! LSL source: compiling, checking, running and loading it, with includes and what glue declares.

use std::fs;

use crate::support::*;

fn on_entry(statements: &str) -> String {
    format!("default\n{{\n    state_entry()\n    {{\n        {statements}\n    }}\n}}\n")
}

/// The exit status and standard error.
fn complaint(shell: &Shell, arguments: &[&str]) -> (i32, String) {
    let output = shell.command(arguments).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
}

const GLUE: &str = r#"
    local lsl = require "lsl"
    lsl.builtin("float hostLoad(integer cpu)", function(_, cpu) return cpu / 4 end)
    lsl.builtin("hostLog(string format, ...)", function(_, format, ...) print(format:format(...)) end)
    lsl.constant("HOST_CPUS", 8)
    lsl.event("packet(string source, integer port)")
"#;

const USES_GLUE: &str = r#"default {
    state_entry() { hostLog("up"); hostLog("%d cpus at %.2f, %s", HOST_CPUS, hostLoad(3), <1, 2, 3>); }
    packet(string source, integer port) { hostLog("%s:%d", source, port); }
}"#;

const STARTS: &str = "up\n8 cpus at 0.75, <1.00000, 2.00000, 3.00000>\n";

#[test]
fn source_runs_in_either_dialect_and_so_does_its_image() {
    let shell = Shell::new();
    shell.write("my door (v2).txt", on_entry("llOwnerSay((string)1234.5678);"));
    assert_eq!(shell.ok(&["run", "my door (v2).txt"]), "1234.568000\n");
    assert_eq!(shell.ok(&["run", "--dialect", "lso", "my door (v2).txt"]), "1234.567749\n");
    shell.ok(&["compile", "my door (v2).txt"]);
    assert_eq!(shell.ok(&["run", "my door (v2).lso"]), "1234.568000\n");
    shell.ok(&["compile", "--dialect", "lso", &case("language/hello.lsl"), "-o", "hello.lso"]);
    assert_eq!(fs::read(shell.path("hello.lso")).unwrap(), fs::read(case("language/hello.lso")).unwrap());
}

#[test]
fn a_fault_shows_files_and_lines() {
    let shell = Shell::new();
    shell.write("ratio.lsl", "integer ratio(integer a, integer b)\n{\n    return a / b;\n}\n");
    shell.write("main.lsl", format!("#include \"ratio.lsl\"\n{}", on_entry("ratio(1, 0);")));
    shell.fails(
        &["run", "main.lsl"],
        "Math Error in ratio at ratio.lsl:3, called from state_entry at main.lsl:6",
    );
}

#[test]
fn errors_come_with_their_source_lines_from_every_command() {
    let shell = Shell::new();
    let _daemon = shell.daemon();
    shell.write("bad.lsl", on_entry("llOwnersay(\"x\");\n        integer n = \"y\";"));
    shell.write("bad.lso", "kept");
    shell.write("loader.lua", "require('lsl').load('bad.lsl')");
    for command in [&["check"][..], &["compile"], &["run"], &["disasm"], &["load", "s"]] {
        let (status, errors) = complaint(&shell, &[command, &["bad.lsl"]].concat());
        assert_eq!(status, 1);
        for wanted in ["bad.lsl:5:9", "llOwnersay(\"x\");", "llOwnerSay", "bad.lsl:6:"] {
            assert!(errors.contains(wanted), "{command:?} gave no {wanted:?} in {errors}");
        }
    }
    assert!(complaint(&shell, &["run", "loader.lua"]).1.contains("bad.lsl:6:"));
    assert_eq!(fs::read_to_string(shell.path("bad.lso")).unwrap(), "kept");
    assert_eq!(shell.json(&["list", "--json"]), serde_json::json!([]));
}

#[test]
fn check_goes_through_every_file_and_fails_only_on_errors() {
    let shell = Shell::new();
    shell.write("warned.lsl", on_entry("integer unused;"));
    shell.write("bad.lsl", on_entry("missing();"));
    let (status, warnings) = complaint(&shell, &["check", "warned.lsl"]);
    assert!(status == 0 && warnings.starts_with("warning"), "{warnings}");

    let output = shell.command(&["check", "--json", "bad.lsl", "absent.lsl", "warned.lsl"]).output().unwrap();
    let reports: serde_json::Value = serde_json::from_str(&failed(output, "absent.lsl")).unwrap();
    let place =
        |report: &serde_json::Value| format!("{} {} {}", report["severity"], report["file"], report["line"]);
    let places: Vec<_> = reports.as_array().unwrap().iter().map(place).collect();
    assert_eq!(places, [r#""error" "bad.lsl" 5"#, r#""warning" "warned.lsl" 5"#]);
}

#[test]
fn an_image_never_overwrites_its_source() {
    let shell = Shell::new();
    shell.write("a.lsl", on_entry(""));
    shell.fails(&["compile", "a.lsl", "-o", "./a.lsl"], "overwrite its own source");
}

#[test]
fn includes_and_defines_reach_a_daemon_that_works_elsewhere() {
    let shell = Shell::new();
    let _daemon = shell.daemon();
    ["scripts", "library", "common"].iter().for_each(|folder| fs::create_dir(shell.path(folder)).unwrap());
    shell.write("library/scale", "#pragma once\n#define SCALE(n) ((n) * FACTOR)\n");
    shell.write("common/offset.lsl", "integer offset = 2;\n");
    let script = "#include <scale>\n#include \"..\\common\\offset.lsl\"\ninteger f(integer n) { return SCALE(n) + offset; }\n";
    shell.write("scripts/main.lsl", script.to_owned() + &on_entry(""));
    shell.ok(&["load", "s", "scripts/main.lsl", "-I", "library", "-D", "FACTOR=10"]);
    assert_eq!(shell.ok(&["call", "s/main", "f", "4"]), "42\n");
}

#[test]
fn a_script_cannot_include_a_file_that_is_neither_its_own_nor_lsl() {
    let shell = Shell::new();
    fs::create_dir(shell.path("uploads")).unwrap();
    shell.write("secret", "\"the password\"");
    shell.write("uploads/.env", "\"the password\"");
    std::os::unix::fs::symlink(shell.path("secret"), shell.path("uploads/link.lsl")).unwrap();
    for name in ["../secret", "secret", "link.lsl", ".env", shell.path("secret").to_str().unwrap()] {
        shell.write(
            "uploads/thief.lsl",
            format!("string loot =\n#include \"{name}\"\n;{}", on_entry("print(loot);")),
        );
        let (status, errors) = complaint(&shell, &["run", "uploads/thief.lsl"]);
        assert!(status == 1 && errors.contains("-I") && !errors.contains("password"), "{errors}");
    }
}

#[test]
fn standard_input_includes_only_from_a_folder_that_is_named() {
    let shell = Shell::new();
    let _daemon = shell.daemon();
    shell.write("text.lsl", "\"the password\"");
    let script =
        format!("string loot =\n#include \"{}\"\n;{}", shell.path("text.lsl").display(), on_entry(""));
    for input in ["-", "/dev/stdin"] {
        for command in [&["run"][..], &["check"], &["disasm"], &["compile", "-o", "out.lso"], &["load", "s"]]
        {
            let refused = shell.piping(&[command, &[input]].concat(), &script);
            let (is_ok, said) = outcome(refused);
            assert!(!is_ok && said.contains("not read from a file") && said.contains("-I"), "{said}");
            let (is_ok, said) = outcome(shell.piping(&[command, &[input, "-I", "."]].concat(), &script));
            assert!(is_ok, "{said}");
        }
    }
    assert!(outcome(shell.piping(&["debug", "/dev/stdin"], &script)).1.contains("not read from a file"));
}

#[test]
fn what_glue_declares_is_known_whichever_file_comes_first() {
    let shell = Shell::new();
    shell.write("host.lua", format!("{GLUE} lsl.script('probe'):post('packet', 'gateway', 53)"));
    shell.write("probe.lsl", USES_GLUE);
    for files in [["host.lua", "probe.lsl"], ["probe.lsl", "host.lua"]] {
        assert_eq!(shell.ok(&["run", files[0], files[1]]), format!("{STARTS}gateway:53\n"));
    }
}

#[test]
fn an_image_needs_its_imports_in_the_state() {
    let shell = Shell::new();
    let _daemon = shell.daemon();
    shell.write("host.lua", GLUE);
    shell.write("other.lua", GLUE.replace("integer cpu", "string cpu"));
    shell.write("probe.lsl", USES_GLUE);
    assert_eq!(complaint(&shell, &["check", "probe.lsl"]).0, 1);
    shell.ok(&["check", "--glue", "host.lua", "probe.lsl"]);
    shell.ok(&["compile", "--glue", "host.lua", "probe.lsl"]);
    shell.fails(&["load", "s", "probe.lso"], "probe.lso: the script needs the builtin hostLog(");
    shell.fails(&["load", "s", "other.lua", "probe.lso"], "declares float hostLoad(string cpu)");

    shell.ok(&["load", "s", "host.lua"]);
    shell.ok(&["load", "s", "probe.lso"]);
    shell.ok(&["load", "s", "probe.lsl", "--as", "second"]);
    shell.ok(&["post", "s/second", "packet", "gateway", "53"]);
    shell.fails(&["post", "s/second", "packet", "gateway"], "takes 2 arguments");
    assert_eq!(shell.ok(&["logs", "s"]), format!("{STARTS}{STARTS}gateway:53\n"));

    shell.ok(&["eval", "s", "require('lsl').builtin('hostLog', nil)"]);
    shell.ok(&["post", "s/probe", "packet", "gateway", "53"]);
    assert!(shell.ok(&["logs", "s"]).contains("hostLog: glue has withdrawn it"));
}

#[test]
fn a_declaration_cannot_take_a_name_that_is_in_use() {
    let shell = Shell::new();
    for (declaration, cause) in [
        ("lsl.constant('PI', 3)", "LSL itself has the name PI"),
        ("lsl.constant('two words', 3)", "not a name"),
        ("lsl.constant('hostLoad', 3)", "already declared hostLoad"),
        ("lsl.builtin('integer llGetPos()', print)", "stays vector llGetPos()"),
        ("lsl.builtin('hostNew', print)", "give its signature"),
        ("lsl.event('integer asked()')", "no result"),
    ] {
        shell.write("host.lua", format!("{GLUE} {declaration}"));
        shell.fails(&["run", "host.lua"], cause);
    }
}

#[test]
fn a_seed_repeats_randomness_and_no_seed_does_not() {
    let shell = Shell::new();
    let draws = "print(llFrand(1)); print(llGenerateKey()); print(llList2CSV(llListRandomize([1, 2, 3, 4, 5, 6], 2)));";
    shell.write("dice.lsl", on_entry(draws));
    shell.write("dice.lua", "print(math.random(1 << 40))");
    let run = |options: &[&str]| shell.ok(&[&["run", "dice.lsl", "dice.lua"], options].concat());
    assert_eq!(run(&["--seed", "7"]), run(&["--seed", "7", "--tier", "interpreter"]));
    assert_ne!(run(&["--seed", "7"]), run(&["--seed", "8"]));
    assert_ne!(run(&[]).lines().nth(2), run(&[]).lines().nth(2));
}

#[test]
fn a_virtual_clock_skips_waits_and_still_moves_under_a_busy_script() {
    let shell = Shell::new();
    shell.write(
        "slow.lsl",
        r#"default {
            state_entry() {
                integer start = llGetUnixTime();
                llSleep(86400); llXorBase64Strings("", "");
                print(llGetUnixTime() - start >= 86400); print(llRound(10 * llGetAndResetTime()));
                llSetTimerEvent(3600);
            }
            timer() { print(llGetTime()); }
        }"#,
    );
    let printed = shell.ok(&["run", "--clock", "virtual", "--for", "26.5h", "slow.lsl"]);
    assert_eq!(printed, "1\n864003\n3600.000000\n7200.000000\n");
    shell.write("busy.lsl", on_entry("while (llGetTime() < 0.01); llSleep(1e30); print(1);"));
    assert_eq!(shell.ok(&["run", "--clock", "virtual", "busy.lsl"]), "1\n");
}

#[test]
fn a_builtins_complaint_goes_to_standard_error_and_the_script_goes_on() {
    let shell = Shell::new();
    shell.write("hash.lsl", on_entry(r#"print(llComputeHash("x", "crc") + "done");"#));
    let output = shell.command(&["run", "hash.lsl"]).output().unwrap();
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(0), &b"done\n"[..]));
    assert!(String::from_utf8(output.stderr).unwrap().contains("script error"));
}

#[test]
fn an_image_that_standard_output_cannot_take_is_a_failure() {
    let shell = Shell::new();
    shell.write("s.lsl", "default { timer() {} }");
    let full = fs::File::options().write(true).open("/dev/full").unwrap();
    failed(shell.command(&["compile", "s.lsl", "-o", "-"]).stdout(full).output().unwrap(), "No space left");
}
