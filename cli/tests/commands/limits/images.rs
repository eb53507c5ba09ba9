//! "Images and folders". The edges of an image's own tables are in core/lso/tests/limits.rs.

use lunatik_lso::{Image, Register, assemble};

use super::{MIB, check, padded, run};
use crate::support::Shell;

fn run_image(shell: &Shell, bytes: Vec<u8>) -> (bool, String) {
    shell.write("a.lso", bytes);
    shell.capped(&["run", "--tier=native", "--memory=4M", "a.lso"])
}

#[test]
fn files() {
    check(4 * MIB, "4 MiB", |shell, n| run(shell, "a.lua", padded("", n), &[]));
    check(4 * MIB, "4 MiB", |shell, n| {
        let mut bytes = assemble("").unwrap();
        bytes.resize(n, 0);
        run_image(shell, bytes)
    });
}

#[test]
fn the_largest_bodies_run() {
    fn operands(count: usize) -> String {
        "PUSHARGQ 1 2 3 4;".repeat(count / 4) + &"PUSHBP;".repeat(count % 4)
    }
    type Listing = fn(usize) -> String;
    let cases: [(usize, &str, Listing); 6] = [
        (MIB / 4, "1048576 bytes in a frame", |n| format!("locals {};", 4 * n)),
        (16_000, "16000 words of locals", |n| format!("locals 65536; {}", "POP;".repeat(n))),
        (30_000, "30000 operands", |n| format!("; {}", operands(n))),
        (MIB, "1048576 bytes of operands", |n| format!("; PUSHARGE {n};")),
        // Each drop handles 20,000 operands.
        (204, "4194304 units of verification work", |n| {
            format!("; {} {}", operands(20_000), "PUSHE; JUMPIF 1 6; POPARG 80000; RETURN;".repeat(n))
        }),
        // (7,225 prints + 15,477 instructions / 16) × 4,096 operands is the limit.
        (7225, "33554432 units of complexity", |n| {
            format!("; {} {}", operands(4095), "PUSHARGI 1; PRINT 1;".repeat(n))
        }),
    ];
    for (limit, refusal, body) in cases {
        check(limit, refusal, |shell, n| {
            run_image(shell, assemble(&format!("on state_entry {} RETURN", body(n))).unwrap())
        });
    }
}

/// An image without bodies, whose trailer has a file's name of so many bytes, and so many imports and events.
fn with_trailer(path_bytes: usize, imports: usize, events: usize) -> Vec<u8> {
    let table = |count: usize, entry: &dyn Fn(usize) -> String| {
        (count as u32)
            .to_be_bytes()
            .into_iter()
            .chain((0..count).flat_map(|at| entry(at).into_bytes()))
            .collect()
    };
    let declared = |count, name: &str| table(count, &|at| format!("{name}{at}\0\0\0\0\0\0"));
    let mut bytes = assemble("dialect mono").unwrap();
    let start = Image::parse(&bytes).unwrap().register(Register::HP) as usize;
    bytes.truncate(start + "LUNATIK\0".len() + size_of::<u32>());
    let files: Vec<u8> = table(1, &|_| "p".repeat(path_bytes) + "\0");
    [bytes, files, declared(imports, "f"), declared(events, "e"), declared(0, "")].concat()
}

#[test]
fn trailers() {
    let attempt = |shell: &Shell, path_bytes, imports, events| {
        shell.write("a.lso", with_trailer(path_bytes, imports, events));
        let glue = format!(
            "local lsl = require 'lsl'
            for n = 1, {imports} do lsl.builtin(('f%d()'):format(n - 1), type) end
            for n = 1, {events} do lsl.event(('e%d()'):format(n - 1)) end"
        );
        run(shell, "glue.lua", glue, &["a.lso"])
    };
    check(4096, "4096 bytes in a file's name", |shell, n| attempt(shell, n, 0, 0));
    check(32_768, "32768 imported builtins", |shell, n| attempt(shell, 1, n, 0));
    check(16, "16 events declared by glue", |shell, n| attempt(shell, 1, 0, n));
}

#[test]
fn folders() {
    let folder = |shell: &Shell, path: &str| std::fs::create_dir_all(shell.path(path)).unwrap();
    check(16, "16 deep", |shell, n| {
        folder(shell, &"box/".repeat(n));
        shell.capped(&["run", "box"])
    });
    check(256, "256 prims", |shell, n| {
        (1..n).for_each(|number| folder(shell, &format!("box/{number}")));
        shell.capped(&["run", "box"])
    });
    check(9, "faces", |shell, n| {
        folder(shell, "box");
        shell.write("box/object.toml", format!("faces = {n}"));
        shell.capped(&["run", "box"])
    });
    check(50_000, "50000", |shell, n| {
        folder(shell, "box");
        (0..n).for_each(|number| shell.write(&format!("box/{number}.bak"), ""));
        shell.capped(&["run", "box"])
    });
    check(24 * MIB, "24 MiB", |shell, n| {
        folder(shell, "box");
        (0..24).for_each(|number| shell.write(&format!("box/{number}.txt"), "a".repeat(MIB)));
        shell.write("box/rest.txt", "a".repeat(n - 24 * MIB));
        shell.capped(&["run", "box"])
    });
}
