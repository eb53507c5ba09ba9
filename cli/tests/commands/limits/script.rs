//! "A script". Its slices and its native code are in core/native/tests/limits.rs, and its keys in core/library.

use super::{IDLE, check, check_builtins, run};

#[test]
fn memory() {
    check(1 << 30, "to 1G", |shell, n| run(shell, "a.lsl", IDLE.into(), &[&format!("--memory={n}")]));
    for tier in ["--tier=interpreter", "--tier=native"] {
        // The handler's frame counts 8 bytes, and each of the others 12, and 4 for the 1 that it holds meanwhile.
        check((65_536 - 8 + 4) / 16, "Stack-Heap Collision", |shell, n| {
            let nest = "integer nest(integer n) { if (n > 1) return nest(n - 1) + 1; return 1; }";
            run(
                shell,
                "a.lsl",
                format!("{nest} default {{ state_entry() {{ print(nest({n})); }} }}"),
                &[tier],
            )
        });
    }
    // Each of these frames counts 12 bytes, and 1,398,101 of them are 16 MiB.
    check(1398, "Stack-Heap Collision", |shell, n| {
        let nest = "nest(integer n) { if (n) nest(n - 1); else print(n); }";
        let source = format!("{nest} default {{ state_entry() {{ nest(1000 * {n}); }} }}");
        run(shell, "a.lsl", source, &["--memory=1G"])
    });
    // Near the largest limit: a text of 448 MiB is made, and cannot be doubled.
    check(25, "Stack-Heap Collision", |shell, n| {
        let doubling =
            format!(r#"string s = "fourteen bytes"; integer i; while (i++ < {n}) s += s; print(s == "");"#);
        run(shell, "a.lsl", format!("default {{ state_entry() {{ {doubling} }} }}"), &["--memory=1G"])
    });
}

#[test]
fn builtins() {
    check_builtins(&[
        (16_384, "Stack-Heap Collision", "print(llListSort(first([1, 0.5], N), 1, FALSE) != [])"),
        (
            16_384,
            "Stack-Heap Collision",
            r#"print(llListSort(first([(float)"nan", 0.5], N), 1, TRUE) != [])"#,
        ),
        (16, "Stack-Heap Collision", "print(first([text(1 << 20)], N))"),
    ]);
    check(20, "Stack-Heap Collision", |shell, n| {
        let text = r#"string s = "a"; integer i; while (i++ < 20) s += s;"#;
        let printing = format!("{text} list l; while ((l != []) < {n}) l += s; print(l);");
        run(shell, "a.lsl", format!("default {{ state_entry() {{ {printing} }} }}"), &["--memory=20M"])
    });
}
