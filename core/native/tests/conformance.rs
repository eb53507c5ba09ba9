//! The cases recorded from the original engine, run in every way.

mod harness;

use std::fs;

fn check_cases(folder: &str, wanted: impl Fn(usize) -> bool) {
    for (_, case) in harness::cases(folder, "lso").iter().enumerate().filter(|(index, _)| wanted(*index)) {
        println!("{}", case.display());
        let (output, fault) = harness::run_everywhere(&fs::read(case).unwrap());
        assert_eq!(output, fs::read_to_string(case.with_extension("out")).unwrap());
        match (fault, fs::read_to_string(case.with_extension("fault")).ok()) {
            (Some(fault), Some(expected)) => assert!(fault.starts_with(expected.trim()), "{fault}"),
            (fault, expected) => assert_eq!(fault, expected),
        }
    }
}

#[test]
fn language_cases() {
    check_cases("conformance/language", |_| true);
}

#[test]
fn assembled_cases() {
    check_cases("conformance/assembled", |_| true);
}

#[test]
fn even_generated_cases() {
    check_cases("conformance/generated", |index| index % 2 == 0);
}

#[test]
fn odd_generated_cases() {
    check_cases("conformance/generated", |index| index % 2 == 1);
}

#[test]
fn every_case_can_be_listed_and_its_machine_code_decoded() {
    for case in harness::cases("conformance/language", "lso") {
        let program = harness::program(&fs::read(&case).unwrap(), lunatik_engine::Tier::Native);
        let bodies: Vec<_> = program.image().body_ids().collect();
        let (ir, native) = (program.ir_listing(&bodies), program.native_listing(&bodies).unwrap());
        assert!(ir.lines().all(|line| !line.starts_with(' ') || line.contains("+0x")), "{ir}");
        let undecoded = native.lines().find(|line| line.contains(".data") && line.contains("//"));
        assert!(native.contains(" ret") && undecoded.is_none(), "{}: {undecoded:?}", case.display());
    }
}

#[test]
fn mono_cases() {
    for case in harness::cases("conformance/mono", "lsl") {
        let [source, expected] =
            ["lsl", "out"].map(|extension| fs::read_to_string(case.with_extension(extension)).unwrap());
        harness::check_source(&source, expected.trim_end());
    }
}
