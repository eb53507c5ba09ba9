//! The list of builtins, and OpenSimulator's.

use crate::support::*;

#[test]
fn builtins_are_listed_with_their_kinds() {
    let shell = Shell::new();
    assert_eq!(
        shell.ok(&["builtins", "LLSQRT"]).split_whitespace().take(2).collect::<Vec<_>>(),
        ["engine", "float"]
    );
    assert_eq!(shell.ok(&["builtins", "stopsound"]).lines().last(), Some("recorded   llStopSound()"));
    let recorded = shell.ok(&["builtins", "recorded"]);
    assert!(recorded.contains("llOpenFloater") && recorded.lines().all(|line| line.starts_with("recorded")));
    shell.fails(&["builtins", "no such"], "no builtin's name or kind matches");

    let all = shell.json(&["builtins", "--json"]);
    assert_eq!(all.as_array().unwrap().len(), lunatik_lso::Builtin::all().count());
    let water = serde_json::json!({"name": "llWater", "signature": "float llWater(vector offset)", "kind": "described"});
    assert!(all.as_array().unwrap().contains(&water));
}

#[test]
fn a_recorded_builtin_that_could_be_waited_for_says_so_once() {
    let shell = Shell::new();
    let calls = "llStopSound();\nllMoveToTarget(llGetPos(), 1);\nllMoveToTarget(llGetPos(), 2);";
    shell.write("lift.lsl", format!("default {{ state_entry() {{ {calls} }} }}"));
    let errors = String::from_utf8(shell.command(&["run", "lift.lsl"]).output().unwrap().stderr).unwrap();
    assert_eq!(errors.lines().count(), 1, "{errors}");
    assert!(errors.contains("llMoveToTarget is only recorded") && errors.contains("lift.lsl:2"), "{errors}");
}

#[test]
fn ossl_is_declared_only_when_asked_for() {
    let shell = Shell::new();
    shell.write("grid.lsl", "default { state_entry() { llOwnerSay(osGetGridName()); } }");
    shell.write(
        "grid_test.lua",
        "local world, test = require 'world', require 'test'
        test('grid', function() test.equal(test.eval(world.rez {}, 'osGetGridName()'), 'Lunatik') end)",
    );
    assert_eq!(shell.command(&["check", "grid.lsl"]).output().unwrap().status.code(), Some(1));
    shell.ok(&["check", "--ossl", "grid.lsl"]);
    shell.ok(&["compile", "--ossl", "grid.lsl"]);
    shell.ok(&["test", "--ossl", "grid_test.lua"]);
    assert_eq!(shell.ok(&["run", "--ossl", "grid.lso"]), "Lunatik\n");

    let _daemon = shell.daemon();
    for name in ["one", "two"] {
        shell.ok(&["load", "--ossl", "--as", name, "demo", "grid.lsl"]);
    }
    eventually("both speak", || shell.ok(&["logs", "demo"]) == "Lunatik\nLunatik\n");
}
