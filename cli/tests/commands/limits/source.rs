//! "Source".

use super::{IDLE, MIB, check, padded, run};

#[test]
fn files_and_options() {
    check(MIB, "1 MiB", |shell, n| run(shell, "a.lsl", padded(IDLE, n), &[]));
    check(4 * MIB, "4 MiB", |shell, n| run(shell, "a.lua", padded("", n), &[]));
    check(254, "254", |shell, n| run(shell, "a.lsl", format!("key {}; {IDLE}", "k".repeat(n)), &[]));
    check(1 << 30, "to 1G", |shell, n| run(shell, "a.lsl", IDLE.into(), &[&format!("--memory={n}")]));
    check(10_000, "10000 includes", |shell, n| {
        shell.write("empty.lslh", "");
        run(shell, "a.lsl", "#include \"empty.lslh\"\n".repeat(n) + IDLE, &[])
    });
    check(8, "8 MiB", |shell, n| {
        shell.write("blank.lslh", format!("/*{}*/", " ".repeat(MIB - 4)));
        run(shell, "a.lsl", "#include \"blank.lslh\"\n".repeat(n) + IDLE, &[])
    });
}
