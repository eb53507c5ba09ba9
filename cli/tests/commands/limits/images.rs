//! "Images and folders".

use super::{MIB, check};
use crate::support::Shell;

#[test]
fn folders() {
    let folder = |shell: &Shell, path: &str| std::fs::create_dir_all(shell.path(path)).unwrap();
    check(16, "16 deep", |shell, n| {
        folder(shell, &"box/".repeat(n));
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
    check(24, "24 MiB", |shell, n| {
        folder(shell, "box");
        (0..n).for_each(|number| shell.write(&format!("box/{number}.txt"), "a".repeat(MIB - 100)));
        shell.capped(&["run", "box"])
    });
}
