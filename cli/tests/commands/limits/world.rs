//! "The world": the limits that end in a fault. The rest are among the Lua tests in lunatik/tests/world.

use super::{MIB, check_builtins};

#[test]
fn one_call() {
    check_builtins(&[
        (16_384, "lists of at most 16384 items", "llParticleSystem(first([ZERO_ROTATION], N))"),
        (4 * MIB, "at most 4 MiB of text", "llPlaySound(text(N), 1)"),
        (65, "Too many listens", r#"integer i; while (i++ < N) llListen(i, "", "", "")"#),
        (MIB, "could pass 1 MiB", r#"osStringReplace("a", "a", text(N))"#),
        (MIB, "would pass 1 MiB", r#"osReplaceString("a", "a", text(N), -1, 0)"#),
    ]);
}
