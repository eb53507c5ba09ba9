//! The list of builtins.

use crate::support::*;

#[test]
fn builtins_are_listed_with_their_kinds() {
    let shell = Shell::new();
    assert_eq!(
        shell.ok(&["builtins", "LLSQRT"]).split_whitespace().take(2).collect::<Vec<_>>(),
        ["engine", "float"]
    );
    assert_eq!(shell.ok(&["builtins", "stopsound"]).lines().last(), Some("recorded   llStopSound()"));
    let missing = shell.ok(&["builtins", "missing"]);
    assert!(missing.contains("llOpenFloater") && missing.lines().all(|line| line.starts_with("missing")));
    shell.fails(&["builtins", "no such"], "no builtin's name or kind matches");

    let all = shell.json(&["builtins", "--json"]);
    assert_eq!(all.as_array().unwrap().len(), lunatik_lso::Builtin::all().count());
    let water = serde_json::json!({"name": "llWater", "signature": "float llWater(vector offset)", "kind": "described"});
    assert!(all.as_array().unwrap().contains(&water));
}
