//! The recorded cases print the same when they are stepped through.

use std::fs;
use std::path::Path;

use lunatik::Source;
use lunatik::debug::{Ending, Motion, Notice, Scope};

use crate::session::Session;

/// After so many steps, a case runs on to its end.
const MOST_STEPS: usize = 400;

fn check_cases(folder: &str, extension: &str) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../conformance").join(folder);
    let cases = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut steps = 0;
    for case in cases.filter(|case| case.extension().is_some_and(|it| it == extension)) {
        let session = Session::launch(vec![Source::read(&case).unwrap()]);
        let motions = [Motion::Into, Motion::Instruction, Motion::Instruction, Motion::Into, Motion::Over];
        let mut motions = motions.into_iter().cycle().take(MOST_STEPS);
        let fault = loop {
            session.resume(motions.next().unwrap_or(Motion::Continue)).unwrap();
            match session.next() {
                Notice::Stopped { .. } => {
                    steps += 1;
                    session.variables(Scope::Locals(0)).unwrap();
                    session.variables(Scope::Operands(0)).unwrap();
                }
                Notice::Ended(Ending::Faulted(fault)) => break Some(fault),
                notice => break (notice != Notice::Idle).then(|| format!("{notice:?}")),
            }
        };
        let output: String = session.output().iter().map(|line| format!("{line}\n")).collect();
        assert_eq!(output, fs::read_to_string(case.with_extension("out")).unwrap(), "{}", case.display());
        match (fault, fs::read_to_string(case.with_extension("fault")).ok()) {
            (Some(fault), Some(expected)) => assert!(fault.starts_with(expected.trim()), "{fault}"),
            (fault, expected) => assert_eq!(fault, expected, "{}", case.display()),
        }
    }
    assert!(steps > 100);
}

#[test]
fn language_cases() {
    check_cases("language", "lso");
}

#[test]
fn assembled_cases() {
    check_cases("assembled", "lso");
}

#[test]
fn generated_cases() {
    check_cases("generated", "lso");
}

#[test]
fn mono_cases() {
    check_cases("mono", "lsl");
}
