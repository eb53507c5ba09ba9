//! "A script".

use super::{MIB, check, run};

#[test]
fn builtins() {
    let helpers = r#"list first(list l, integer n) { while (llGetListLength(l) < n) l += l; return llList2List(l, 0, n - 1); }
        string text(integer n) { string s = "a"; while (llStringLength(s) < n) s += s; return llGetSubString(s, 0, n - 1); }"#;
    for (limit, refusal, code) in [
        (16_384, "Stack-Heap Collision", "print(llListSort(first([1, 0.5], N), 1, FALSE) != [])"),
        (16, "Stack-Heap Collision", "print(first([text(1 << 20)], N))"),
        (16_384, "lists of at most 16384 items", "llParticleSystem(first([ZERO_ROTATION], N))"),
        (4 * MIB, "at most 4 MiB of text", "llPlaySound(text(N), 1)"),
        (65, "Too many listens", r#"integer i; while (i++ < N) llListen(i, "", "", "")"#),
        (MIB, "could pass 1 MiB", r#"osStringReplace("a", "a", text(N))"#),
        (MIB, "would pass 1 MiB", r#"osReplaceString("a", "a", text(N), -1, 0)"#),
    ] {
        check(limit, refusal, |shell, n| {
            let source = format!("{helpers} default {{ state_entry() {{ {code}; }} }}");
            run(shell, "a.lsl", source, &["--memory=15M", "--ossl", &format!("-DN={n}")])
        });
    }
}
