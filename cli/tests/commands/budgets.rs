//! Budgets of real memory, and an object's one share of time, with the world in use.

use crate::support::*;

/// `fill(n)` holds 2 to the `n` bytes.
const FILLER: &str = r#"string held; fill(integer n) { held = "x"; while (n--) held += held; }
    integer count() { return llStringLength(held); }"#;

/// A script named `a` that starts so many copies of itself, each of which does the work.
fn multiplier(copies: u32, work: &str) -> String {
    format!(
        r#"{FILLER} default {{ state_entry() {{
            integer i;
            if (llGetScriptName() != "a") {{ {work}; return; }}
            for (; i < {copies}; ++i) llGiveInventory(llGetKey(), "a");
            for (i = llGetInventoryNumber(INVENTORY_SCRIPT); i--; )
                llSetScriptState(llGetInventoryName(INVENTORY_SCRIPT, i), TRUE);
            llOwnerSay("multiplied");
        }} touch_start(integer n) {{ fill(n); }} }}"#
    )
}

fn faults(shell: &Shell, state: &str) -> Vec<(String, String)> {
    let text = |value: &serde_json::Value| value.as_str().map(String::from);
    let scripts = shell.json(&["list", state, "--json"]);
    scripts.as_array().unwrap().iter().filter_map(|it| text(&it["name"]).zip(text(&it["fault"]))).collect()
}

fn memory(shell: &Shell) -> u64 {
    shell.json(&["status", "--json"])["memory"].as_u64().unwrap()
}

fn write_filler(shell: &Shell) {
    shell.write("filler.lsl", format!("{FILLER} default {{ timer() {{}} }}"));
}

#[test]
fn copies_share_the_budget_of_their_object_also_after_a_restart() {
    let shell = Shell::new();
    let mut daemon = shell.daemon_with(&["--lua-time=1h"]);
    shell.write("a.lsl", multiplier(1000, ""));
    write_filler(&shell);
    shell.ok(&["load", "s", "filler.lsl", "a.lsl"]);
    eventually("it has multiplied", || shell.ok(&["logs", "s"]).contains("multiplied"));
    daemon.terminate();
    daemon = shell.daemon_with(&["--lua-time=1h"]);
    let before = memory(&shell);
    shell.ok(&[
        "eval",
        "s",
        "for _, it in ipairs(require('lsl').scripts()) do it:post('touch_start', 15) end",
    ]);
    eventually("all have run", || shell.json(&["list", "--json"])[0]["activity"] == "idle");
    let faults = faults(&shell, "s");
    assert!((400..900).contains(&faults.len()), "{} have faulted", faults.len());
    assert!(faults.iter().all(|(_, fault)| fault.contains("its object has reached its budget of 16 MiB")));
    assert!(memory(&shell) - before < 18 << 20);
    shell.ok(&["call", "s/filler", "fill", "15"]);
    drop(daemon);
}

#[test]
fn events_cannot_fill_an_object_past_its_budget() {
    let shell = Shell::new();
    let _daemon = shell.daemon_with(&["--lua-time=1h"]);
    let script = multiplier(1000, "").replace(
        "touch_start(integer n) { fill(n); }",
        "link_message(integer a, integer b, string s, key k) { llSleep(1000); }",
    );
    shell.write("a.lsl", script);
    shell.ok(&["load", "s", "a.lsl"]);
    eventually("it has multiplied", || shell.ok(&["logs", "s"]).contains("multiplied"));
    let before = memory(&shell);
    let flood = "for _, it in ipairs(require('lsl').scripts()) do
        for _ = 1, 3 do it:post('link_message', 0, 0, ('x'):rep(30000), '') end end";
    shell.ok(&["eval", "s", flood]);
    assert!((8 << 20..20 << 20).contains(&(memory(&shell) - before)), "{}", memory(&shell) - before);
}

#[test]
fn an_object_at_its_budget_can_make_no_more_scripts() {
    let shell = Shell::new();
    // With these the copies fill the budget before they fill the world's quota.
    let globals: String = (0..10).map(|number| format!("rotation r{number};")).collect();
    shell.write("a.lsl", globals + &multiplier(1800, ""));
    let (_, said) = shell.capped(&["run", "--object-budget=1M", "--clock=virtual", "a.lsl"]);
    assert!(
        said.contains("the object has reached its budget of 1 MiB") && !said.contains("multiplied"),
        "{said:.500}"
    );
}

#[test]
fn the_greediest_object_faults_in_whichever_state_it_is() {
    for (option, victim, who) in [
        (["--budget=4M", "--state-budget=1G"], "far", "the host"),
        (["--budget=1G", "--state-budget=4M"], "near", "the state"),
    ] {
        let shell = Shell::new();
        let _daemon = shell.daemon_with(&[option[0], option[1], "--memory=1M"]);
        write_filler(&shell);
        for (state, bits) in [("far", "19"), ("near", "18")] {
            shell.ok(&["load", state, "filler.lsl", "--as", "hog"]);
            shell.ok(&["call", &format!("{state}/hog"), "fill", bits]);
        }
        shell.ok(&["load", "near", "filler.lsl", "--copies", "200"]);
        let mut filled = (1..=200).map(|n| shell.ok(&["call", &format!("near/filler.{n}"), "fill", "15"]));
        assert!(filled.any(|_| !faults(&shell, victim).is_empty()));
        let all = [faults(&shell, "far"), faults(&shell, "near")].concat();
        let wanted = format!("out of memory: {who} has reached its budget");
        assert!(
            matches!(&all[..], [(name, fault)] if name == "hog" && fault.starts_with(&wanted)),
            "{all:?}"
        );
    }
}

#[test]
fn a_load_past_a_budget_is_refused_and_closing_a_state_makes_room() {
    let shell = Shell::new();
    let _daemon = shell.daemon_with(&["--budget=16M"]);
    write_filler(&shell);
    let load = |state, copies| ["load", state, "filler.lsl", "--copies", copies];
    shell.fails(
        &load("s", "1000000"),
        "the state has reached its budget of 12 MiB of memory, which --state-budget sets",
    );
    shell.ok(&load("s", "20000"));
    shell.fails(
        &load("t", "20000"),
        "the host has reached its budget of 16 MiB of memory, which --budget sets",
    );
    shell.ok(&load("s", "20000"));
    shell.ok(&["close", "s"]);
    shell.ok(&load("t", "20000"));
}

#[test]
fn the_default_budget_respects_a_cap_on_the_process_and_scripts_cannot_pass_it() {
    let shell = Shell::new();
    let _daemon = shell.capped_daemon(&["--memory=1G"]);
    assert_eq!(shell.json(&["status", "--json"])["budget"], 512 << 20);
    shell.load_tally("s");
    shell.write("filler.lsl", format!("{FILLER} default {{ state_entry() {{ fill(29); }} }}"));
    shell.ok(&["load", "s", "filler.lsl", "--copies", "8"]);
    eventually("all have faulted", || faults(&shell, "s").len() == 8);
    assert!(memory(&shell) < 1 << 20 && shell.count("s/tally") == 7);
}

#[test]
fn a_state_that_a_smaller_host_has_no_room_for_is_kept() {
    let shell = Shell::new();
    let daemon = shell.daemon();
    write_filler(&shell);
    shell.ok(&["load", "s", "filler.lsl", "--memory=16M"]);
    shell.ok(&["call", "s/filler", "fill", "23"]);
    shell.load_tally("small");
    daemon.terminate();
    let daemon = shell.daemon_with(&["--budget=1M"]);
    shell.fails(&["list", "s"], "--budget sets), and its records are kept; put that right and restart");
    assert_eq!(shell.count("small/tally"), 7);
    daemon.terminate();
    let _daemon = shell.daemon();
    assert_eq!(shell.count("s/filler"), 1 << 23);
}

#[test]
fn copies_share_the_time_of_their_object_with_or_without_a_policy() {
    // The racer does the work of 1,000 of the copies' rounds. Both loops end in `print`, so that they cost the same fuel.
    let racer =
        r#"default { state_entry() { llSleep(200); integer n; while (++n < 10000000); print("done"); } }"#;
    for (nap, policy) in
        [("", ""), ("llSleep(0.001);", ""), ("", "require('lunatik').policy('schedule', function() end)")]
    {
        let shell = Shell::new();
        let work = format!(
            r#"llSleep(200 - llGetGMTclock()); while (TRUE) {{ for (i = 0; i < 10000; ++i); print(0); {nap} }}"#
        );
        shell.write("a.lsl", multiplier(200, &work));
        shell.write("racer.lsl", racer);
        shell.write("policy.lua", policy);
        let run = ["run", "--clock=virtual", "--seed=1", "--for=215", "policy.lua", "a.lsl", "racer.lsl"];
        let (_, said) = shell.capped(&run);
        let rounds = said.split("done").next().unwrap().matches("0\n").count();
        assert!(
            said.contains("done") && (100..5000).contains(&rounds),
            "{rounds} with {nap:?} and {policy:?}"
        );
    }
}
