//! `lunatik debug --dap`: bad messages here, and whole sessions in `tests/dap` through VS Code's test client.

use std::process::Command;

use serde_json::{Value, json};

use crate::debug::{SPIN, SUM};
use crate::support::*;

pub fn framed(body: &str) -> String {
    format!("Content-Length: {}\r\n\r\n{body}", body.len())
}

pub fn request(command: &str, arguments: Value) -> String {
    framed(&json!({ "seq": 1, "type": "request", "command": command, "arguments": arguments }).to_string())
}

/// The message of each response, or "ok".
pub fn answers(shell: &Shell, input: &str) -> Vec<String> {
    let output = succeeded(shell.capped_piping(&["debug", "--dap"], input));
    let (mut rest, mut answers) = (&*output, Vec::new());
    while let Some((header, after)) = rest.split_once("\r\n\r\n") {
        let body;
        (body, rest) = after.split_at(header.strip_prefix("Content-Length: ").unwrap().parse().unwrap());
        let message: Value = serde_json::from_str(body).unwrap();
        if message["type"] == "response" {
            answers.push(message["message"].as_str().unwrap_or("ok").into());
        }
    }
    answers
}

#[test]
fn a_bad_message_is_answered_and_the_session_goes_on() {
    let shell = Shell::new();
    shell.write("sum.lsl", SUM);
    let huge = json!({ "memoryReference": "0x100000000", "instructionCount": u32::MAX });
    let cases = [
        (framed("{ not JSON"), "the message is not a request"),
        (framed("{\"seq\": 1}"), "missing field `command`"),
        (framed(&"[".repeat(100_000)), "the message is not a request"),
        (framed(&"x".repeat(5 << 20)), "a message is at most 4 MiB"),
        ("Content-Length: 99999999999999\r\n\r\n".into(), "a message is at most 4 MiB"),
        ("Content-Length: -1\r\n\r\n{}".into(), "must be a number of bytes"),
        ("hello\r\nthere\r\n\r\n".into(), "must begin with Content-Length"),
        ("y".repeat((16 << 10) - 5), "a header is at most 8 KiB"),
        (request("dance", json!({})), "not a request that this adapter knows"),
        (request("launch", json!({ "program": "sum.lsl" })), "already being debugged"),
        (request("scopes", json!({ "frameId": "top" })), "bad arguments"),
        (request("variables", json!({ "variablesReference": 9 })), "no variables have the reference 9"),
        (request("source", json!({ "sourceReference": 99 })), "none of the script's code"),
        (request("disassemble", huge), "at most 65536 instructions"),
    ];
    let (launch, sound) =
        (request("launch", json!({ "program": "sum.lsl" })), request("threads", Value::Null));
    for (bad, wanted) in cases {
        let answers = answers(&shell, &format!("{launch}{bad}{sound}"));
        assert!(
            matches!(&answers[..], [a, b, c] if a == "ok" && b.contains(wanted) && c == "ok"),
            "{wanted}: {answers:?}"
        );
    }
    assert!(answers(&shell, "Content-Length: 9\r\n\r\n{")[0].contains("cut short"));
    assert!(answers(&shell, &request("next", json!({})))[0].contains("before launch or attach"));
    assert!(answers(&shell, &request("launch", json!({ "program": "-" })))[0].contains("name a file"));
}

#[test]
#[ignore = "needs Node, and `npm ci --prefix cli/tests/dap`"]
fn whole_sessions_run_through_the_node_client() {
    let shell = Shell::new();
    shell.write("sum.lsl", SUM);
    shell.write("spin.lsl", SPIN);
    shell.assemble("bare.lso", ENDLESS);
    let _daemon = shell.daemon_with(&["--tier", "native"]);
    let lunatik = shell.command(&[]);
    let output = Command::new("node")
        .args(["--test", &format!("{ROOT}/cli/tests/dap/sessions.test.js")])
        .envs(lunatik.get_envs().filter_map(|(name, value)| Some((name, value?))))
        .env("LUNATIK", lunatik.get_program())
        .current_dir(&shell.folder)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
}
