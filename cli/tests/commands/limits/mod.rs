//! Limits of docs/limits.md, each at its figure and one past it, under caps on memory and time.
//! There is a file for each section of that page.

mod images;
mod script;
mod source;
mod state;

use crate::support::Shell;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
const IDLE: &str = "default { touch(integer n) { } }";

/// `attempt(n)` succeeds at the limit, and fails past it with a message that holds `refusal`.
#[track_caller]
fn check(limit: usize, refusal: &str, attempt: impl Fn(&Shell, usize) -> (bool, String)) {
    let (is_taken, said) = attempt(&Shell::new(), limit);
    assert!(is_taken, "{limit} was refused, as only more should be with {refusal:?}: {said:.500}");
    let (is_taken, said) = attempt(&Shell::new(), limit + 1);
    assert!(!is_taken && said.contains(refusal), "{limit} + 1 was not refused with {refusal:?}: {said:.500}");
}

fn run(shell: &Shell, file: &str, content: String, options: &[&str]) -> (bool, String) {
    shell.write(file, content);
    shell.capped(&[&["run", "--clock=virtual", "--lua-time=60s", file], options].concat())
}

fn padded(start: &str, bytes: usize) -> String {
    start.to_owned() + &" ".repeat(bytes - start.len())
}
