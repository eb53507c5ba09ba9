//! Limits of docs/limits.md, each at its figure and one past it, under caps on memory and time.
//! There is a file for each section of that page.

mod debugger;
mod http;
mod images;
mod patience;
mod script;
mod snapshots;
mod socket;
mod source;
mod state;
mod tools;
mod world;

use crate::support::Shell;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
const IDLE: &str = "default { touch(integer n) { } }";

/// Makes an input that has so many of something.
type Input<'a> = &'a dyn Fn(usize) -> String;

/// `attempt(n)` succeeds at the limit, and fails past it with a message that holds `refusal`.
#[track_caller]
fn check(limit: usize, refusal: &str, attempt: impl Fn(&Shell, usize) -> (bool, String)) {
    let (is_taken, said) = attempt(&Shell::new(), limit);
    assert!(is_taken, "{limit} was refused, as only more should be with {refusal:?}: {said:.500}");
    let (is_taken, said) = attempt(&Shell::new(), limit + 1);
    assert!(!is_taken && said.contains(refusal), "{limit} + 1 was not refused with {refusal:?}: {said:.500}");
}

/// `kept(n)` is how many of `n` are left: all at the limit, and no more past it.
#[track_caller]
fn check_cut(limit: usize, kept: impl Fn(&Shell, usize) -> usize) {
    assert_eq!([limit, limit + 1].map(|n| kept(&Shell::new(), n)), [limit, limit]);
}

fn run(shell: &Shell, file: &str, content: String, options: &[&str]) -> (bool, String) {
    shell.write(file, content);
    shell.capped(&[&["run", "--clock=virtual", "--lua-time=60s", file], options].concat())
}

/// Checks statements of LSL, in which the macro `N` is the quantity.
#[track_caller]
fn check_builtins(cases: &[(usize, &str, &str)]) {
    let helpers = r#"list first(list l, integer n) { while (llGetListLength(l) < n) l += l; return llList2List(l, 0, n - 1); }
        string text(integer n) { string s = "a"; while (llStringLength(s) < n) s += s; return llGetSubString(s, 0, n - 1); }"#;
    for &(limit, refusal, code) in cases {
        check(limit, refusal, |shell, n| {
            let source = format!("{helpers} default {{ state_entry() {{ {code}; }} }}");
            run(shell, "a.lsl", source, &["--memory=15M", "--ossl", &format!("-DN={n}")])
        });
    }
}

fn padded(start: &str, bytes: usize) -> String {
    start.to_owned() + &" ".repeat(bytes - start.len())
}
