//! The Python client does what its README says.

use std::process::Command;

use crate::support::*;

#[test]
fn the_python_client_loads_and_evaluates() {
    let shell = Shell::new();
    let _daemon = shell.daemon();
    let client = |arguments: &[&str]| {
        let mut python = Command::new("python3");
        python.arg(format!("{ROOT}/examples/python-client/lunatik_client.py")).args(arguments);
        python.env("LUNATIK_SOCKET", shell.path("socket")).current_dir(&shell.folder);
        python.output().expect("this test needs python3")
    };
    shell.ok(&["compile", &case("language/recursion.lsl"), "-o", "recursion.lso"]);
    let call = r#"require("lsl").script("recursion"):call("fib", 20)"#;
    assert_eq!(succeeded(client(&["--load", "recursion.lso", "demo", call])), "6765\n");
    assert_eq!(succeeded(client(&["demo", r"print('é\27') return 1"])), "é\\x1b\n1\n");
    failed(client(&["demo", "error('no')"]), "eval:1: no");
    failed(client(&["two words", "1"]), "one word");
}
