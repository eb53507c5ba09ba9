//! liblunatik as C programs use it: compiled with `cc`, linked both ways, and run beside a real daemon.

mod support;

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use support::{Daemon, Library, Session, built, compile, headers, succeed, tree};

const BOTH: [Library; 2] = [Library::Shared, Library::Static];

/// Threads that outlive `main` have blocks that are only possibly lost, so those do not count.
const VALGRIND: [&str; 7] = [
    "valgrind",
    "--quiet",
    "--error-exitcode=9",
    "--fair-sched=yes",
    "--leak-check=full",
    "--show-leak-kinds=definite,indirect",
    "--errors-for-leak-kinds=definite,indirect",
];

fn header() -> String {
    fs::read_to_string(headers().join("lunatik.h")).unwrap()
}

#[test]
fn the_committed_header_is_the_generated_one() {
    let committed = fs::read_to_string(tree("lunatik/c/include/lunatik.h")).unwrap();
    assert!(committed == header(), "copy {}/lunatik.h to lunatik/c/include", headers().display());
}

#[test]
fn the_man_page_has_every_prototype_and_constant_of_the_header() {
    let squeeze = |text: &str| text.split_whitespace().collect::<String>();
    let (header, page) = (header(), fs::read_to_string(tree("man/lunatik.3")).unwrap());
    let code: String = header.split("/*").filter_map(|part| Some(part.split_once("*/")?.1)).collect();
    let code: String = code.lines().filter(|line| !line.starts_with('#')).collect();
    let (_, synopsis) = page.split_once("#include <lunatik.h>").unwrap();
    let (synopsis, description) = synopsis.split_once(".EE").unwrap();

    let prototypes = |text: &str| -> BTreeSet<_> {
        let statements = text.split([';', '{']).filter(|it| it.contains('(') && !it.contains("typedef"));
        statements.map(|it| squeeze(&it.replace("struct ", ""))).collect()
    };
    assert!(prototypes(&code).len() > 10);
    assert_eq!(prototypes(synopsis), prototypes(&code));

    let names = |text: &str| -> BTreeSet<String> {
        let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
        let ours = words
            .filter(|it| ["lunatik_", "lunatikL_", "LUNATIK_"].iter().any(|start| it.starts_with(start)));
        ours.filter(|it| !["LUNATIK_H", "LUNATIK_SOCKET"].contains(it)).map(String::from).collect()
    };
    // Without the escapes for fonts, which run into the names.
    let description = description.replace("\\fB\\%", " ");
    assert_eq!(names(&description), names(&header));
}

#[test]
fn the_shared_library_exports_all_of_luas_interface() {
    let exported =
        succeed(Command::new("nm").args(["-D", "--defined-only"]).arg(built().join("liblunatik.so")));
    let exported: BTreeSet<_> = exported.split_whitespace().collect();
    for file in ["lua.h", "lauxlib.h", "lualib.h"] {
        let text = fs::read_to_string(headers().join(file)).unwrap();
        let declarations = text.lines().filter(|line| line.split(' ').next().unwrap().ends_with("_API"));
        let names: Vec<_> = declarations
            .filter_map(|line| {
                line.split([' ', '(', ')', '*']).rfind(|word| line.contains(&format!("({word})")))
            })
            .filter(|name| name.starts_with("lua"))
            .collect();
        assert!(names.len() > 5, "{file}");
        assert_eq!(names.into_iter().find(|name| !exported.contains(name)), None);
    }
}

fn interface(library: Library, wrapper: &[&str], only: Option<&str>) {
    let daemon = Daemon::start();
    let fibo = daemon.folder().join("fibo.lso");
    succeed(daemon.command("compile").arg(tree("examples/fibonacci/fibo.lsl")).arg("-o").arg(&fibo));
    let program = compile("lunatik/c/tests/liblunatik/interface.c", library, daemon.folder());
    let mut command = Command::new("env");
    command.args(wrapper).args([program, fibo, built().join("lunatik")]).args(only);
    succeed(command.env("LUNATIK_SOCKET", daemon.socket()));
}

#[test]
fn the_interface_keeps_its_promises() {
    BOTH.into_iter().for_each(|library| interface(library, &[], None));
}

#[test]
fn the_library_takes_no_signal_and_gives_no_file_or_world_unasked() {
    for library in BOTH {
        let folder = tempfile::tempdir().unwrap();
        let program = compile("lunatik/c/tests/liblunatik/defaults.c", library, folder.path());
        succeed(Command::new(program).current_dir(&folder));
    }
}

#[test]
#[ignore = "needs valgrind; .ci/run runs it"]
fn snapshots_and_moves_are_clean_under_valgrind() {
    interface(Library::Shared, &VALGRIND, Some("snapshots"));
}

/// Runs one of the programs that need no daemon, in both tiers.
fn embedded(name: &str, library: Library, wrapper: &[&str]) {
    let folder = tempfile::tempdir().unwrap();
    let program = compile(format!("lunatik/c/tests/liblunatik/{name}.c"), library, folder.path());
    for tier in ["interpreter", "native"] {
        succeed(Command::new("env").args(wrapper).arg(&program).arg(tier));
    }
}

#[test]
fn c_supplies_builtins_through_a_linker() {
    BOTH.into_iter().for_each(|library| embedded("builtins", library, &[]));
}

#[test]
fn c_runs_instances_of_modules_on_a_shared_engine() {
    BOTH.into_iter().for_each(|library| embedded("instances", library, &[]));
}

#[test]
#[ignore = "needs valgrind; .ci/run runs it"]
fn builtins_and_instances_are_clean_under_valgrind() {
    ["builtins", "instances"].into_iter().for_each(|name| embedded(name, Library::Shared, &VALGRIND));
}

#[test]
fn the_manuals_first_program_prints_what_the_manual_says() {
    let (page, folder) =
        (fs::read_to_string(tree("docs/embedding-c.md")).unwrap(), tempfile::tempdir().unwrap());
    let block =
        |language| page.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0;
    let source = folder.path().join("host.c");
    fs::write(&source, block("c")).unwrap();
    assert_eq!(succeed(&mut Command::new(compile(source, Library::Shared, folder.path()))), block("text"));
}

fn fibonacci(library: Library, wrapper: &[&str]) {
    let daemon = Daemon::start();
    let program = compile("examples/fibonacci/fibonacci.c", library, daemon.folder());
    let mut host = Session::start(
        Command::new("env").args(wrapper).arg(&program).env("LUNATIK_SOCKET", daemon.socket()),
    );
    assert!(host.read_line().starts_with("registered"));
    assert!(succeed(&mut daemon.command("list")).contains(&host.id().to_string()));
    assert_eq!(host.ask("20"), "fibo(20): Lua has no global function named \"fibo\"");
    assert_eq!(host.ask("many"), "give a number from 0 to 46");

    let second = Command::new(&program).env("LUNATIK_SOCKET", daemon.socket()).output().unwrap();
    assert_eq!(second.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&second.stderr).contains("already"));

    let lua = "function fibo(n) return n < 2 and n or fibo(n - 1) + fibo(n - 2) end";
    succeed(daemon.command("eval").args(["fibonacci", lua]));
    assert_eq!(host.ask("20"), "fibo(20) = 6765, by Lua");

    let mut shell = Session::start(daemon.command("shell").arg("fibonacci"));
    shell.write_line("function fibo(n) error('broken', 0) end");
    shell.finish();
    assert_eq!(host.ask("20"), "fibo(20): broken");

    succeed(daemon.command("load").arg("fibonacci").arg(tree("examples/fibonacci/fibo.lsl")));
    assert_eq!(host.ask("25"), "fibo(25) = 75025, by LSL");

    host.finish();
    support::eventually(|| !succeed(&mut daemon.command("list")).contains("fibonacci"));
}

#[test]
fn fibo_is_defined_from_the_shell_in_lua_and_then_in_lsl() {
    BOTH.into_iter().for_each(|library| fibonacci(library, &[]));
}

#[test]
#[ignore = "needs valgrind; .ci/run runs it"]
fn the_example_is_clean_under_valgrind() {
    fibonacci(Library::Shared, &VALGRIND);
}
