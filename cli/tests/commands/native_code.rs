//! `lunatik disasm --ir` and `--native`, and the names that `perf` gets.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

const SCRIPT: &str = "integer square(integer n) {
    return n * n;
}
integer fib(integer n) { if (n < 2) return n; return fib(n - 1) + fib(n - 2); }
default {
    touch_start(integer n) {
        llOwnerSay(\"\x1b[2J\" + (string)square(n));
    }
    state_entry() { llOwnerSay((string)fib(20)); }
}";

#[test]
fn each_line_has_its_offset_and_its_source_through_inlining() {
    let shell = Shell::new();
    shell.write("s.lsl", SCRIPT);
    let bytecode = shell.ok(&["disasm", "s.lsl"]);
    let multiplication = bytecode.lines().find(|line| line.contains("MUL")).unwrap();
    for (view, operation) in [("--ir", "Mul"), ("--native", "mul")] {
        let listing = shell.ok(&["disasm", view, "s.lsl", "--function", "touch_start"]);
        let line = listing.lines().find(|line| line.contains(operation)).unwrap();
        let place: Vec<_> = line.split_once("// ").unwrap().1.split([' ', '+']).collect();
        let ["square", offset, "s.lsl:2", "<", "touch_start", _, "s.lsl:7"] = place[..] else {
            panic!("{line}")
        };
        let offset = u32::from_str_radix(&offset[2..], 16).unwrap();
        assert!(multiplication.contains(&format!("{offset:04x}")), "{line}\n{multiplication}");
        assert!(!listing.contains("fib") && !listing.contains('\x1b'), "{listing}");
    }
    let ir = shell.ok(&["disasm", "--ir", "s.lsl"]);
    assert!(ir.lines().filter(|line| line.starts_with(' ')).all(|line| line.contains(" s.lsl:")), "{ir}");
    assert!(shell.ok(&["disasm", "--native", "s.lsl", "-f", "fib"]).contains(" <fib> "));
    shell.fails(&["disasm", "--ir", "s.lsl", "-f", "fob"], "it has square, fib, ");
}

#[test]
fn an_image_without_names_is_listed_by_offset() {
    let shell = Shell::new();
    shell.assemble("bare.lso", ENDLESS);
    for view in ["--ir", "--native"] {
        assert!(shell.ok(&["disasm", view, "bare.lso"]).contains("// state_entry+0x"));
    }
}

#[test]
fn the_perf_map_names_fresh_and_cached_code_each_on_one_line() {
    let shell = Shell::new();
    // A script's name may hold no newline, but the file that its image names may.
    shell.write("a\n0 1 b.lsl", SCRIPT);
    shell.ok(&["compile", "a\n0 1 b.lsl", "-o", "s.lso"]);
    for _ in ["compiled", "from the cache"] {
        let mut process =
            Process::spawn(&mut shell.command(&["run", "s.lso", "--tier", "native", "--perf-map"]));
        assert!(process.lines().eq(["6765"]) && process.0.wait().unwrap().success());
        let path = format!("/tmp/perf-{}.map", process.0.id());
        let (map, file) = (std::fs::read_to_string(&path).unwrap(), std::fs::metadata(&path).unwrap());
        std::fs::remove_file(path).unwrap();
        assert_eq!(file.permissions().mode() & 0o777, 0o600);
        let names = map.lines().map(|line| {
            let [start, size, name] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else { panic!("{map}") };
            assert!([start, size].iter().all(|number| u64::from_str_radix(number, 16).unwrap() > 0));
            name.strip_prefix(r"lsl:a\n0 1 b.lsl:").unwrap()
        });
        let names: Vec<_> = names.collect();
        assert!(names.contains(&"fib") && names.contains(&"state_entry"), "{map}");
    }
}
