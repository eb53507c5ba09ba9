//! Each limit lets through what is just within it, and refuses the rest with its number.

mod common;

use common::{load, refused, refused_bytes};
use lunatik_lso::{
    BodyId, Draft, FunctionDraft, GlobalDraft, Image, Limit, Opcode, Register, StateDraft, Type, WriteError,
    assemble,
};

const MIB: usize = 1 << 20;

/// `listing(n)` loads for the largest `n` within the limit, and not for the next.
#[track_caller]
fn check_edge(largest: usize, listing: impl Fn(usize) -> String, cause: &str) {
    load(&assemble(&listing(largest)).unwrap()).unwrap();
    refused(&listing(largest + 1), cause);
}

fn register(bytes: &[u8], register: Register) -> usize {
    Image::parse(bytes).unwrap().register(register) as usize
}

fn set_u32(bytes: &mut [u8], at: usize, value: usize) {
    bytes[at..][..4].copy_from_slice(&(value as u32).to_be_bytes());
}

/// An image whose function table has `count` entries that all name this one record.
fn shared_function(count: usize, header: &[u8], code: &[u8]) -> Vec<u8> {
    let mut section = (count as u32).to_be_bytes().to_vec();
    section.extend((4 + 4 * count as u32).to_be_bytes().repeat(count));
    section.extend((4 + header.len() as u32).to_be_bytes().iter().chain(header).chain(code));
    let mut bytes = assemble("").unwrap();
    let moved = [(20, Register::HR), (24, Register::HP), (72, Register::SR), (0, Register::TM)];
    for (at, old) in moved.map(|(at, name)| (at, register(&bytes, name))) {
        set_u32(&mut bytes, at, old + section.len());
    }
    bytes.splice(100..100, section);
    bytes
}

const PLAIN_HEADER: &[u8] = &[0, 0, 0];
const RETURN: &[u8] = &[Opcode::RETURN as u8];

#[test]
fn the_size_of_the_file_and_of_the_image() {
    let mut bytes = assemble("").unwrap();
    bytes.resize(4 * MIB, 0);
    load(&bytes).unwrap();
    // The last heap entry claims all that follows it.
    let heap = register(&bytes, Register::HR);
    set_u32(&mut bytes, heap, 2 * MIB);
    set_u32(&mut bytes, 0, 2 * MIB);
    set_u32(&mut bytes, 24, MIB);
    load(&bytes).unwrap();
    set_u32(&mut bytes, 24, MIB + 1);
    refused_bytes(&bytes, "more than the limit of 1048576 bytes in an image");
    bytes.push(0);
    refused_bytes(&bytes, "more than the limit of 4194304 bytes in an image file");
}

#[test]
fn an_image_full_of_ordinary_code_loads() {
    let statement = "call llAbs { PUSH 0 }; PUSHARGI 1; ADD 11; STORE 4; JUMPIF 1 0\n";
    let bytes = assemble(&format!("on touch locals 4; {} RETURN", statement.repeat(23_000))).unwrap();
    assert!(bytes.len() > MIB * 9 / 10);
    load(&bytes).unwrap();
}

#[test]
fn the_number_of_bodies() {
    assert_eq!(load(&shared_function(65_536, PLAIN_HEADER, RETURN)).unwrap().image().body_count(), 65_536);
    refused_bytes(&shared_function(65_537, PLAIN_HEADER, RETURN), "65536 functions and handlers");
}

fn header_with_parameters(count: usize) -> Vec<u8> {
    [&[0, 0][..], &[1, 0].repeat(count), &[0]].concat()
}

#[test]
fn the_number_of_parameters() {
    load(&shared_function(1, &header_with_parameters(255), RETURN)).unwrap();
    refused_bytes(&shared_function(1, &header_with_parameters(256), RETURN), "255 parameters");
}

#[test]
fn the_length_of_a_name() {
    let header = |length: usize| [&b"n".repeat(length), PLAIN_HEADER].concat();
    load(&shared_function(1, &header(255), RETURN)).unwrap();
    refused_bytes(&shared_function(1, &header(256), RETURN), "255 bytes in a name");
}

#[test]
fn the_bytes_copied_for_shared_values_and_records() {
    let sharing = |count: usize| {
        let listing =
            format!("global string = \"{}\"; {}", "x".repeat(100_000), "global string;".repeat(count - 1));
        let mut bytes = assemble(&listing).unwrap();
        (0..count).for_each(|global| set_u32(&mut bytes, 100 + 10 * global + 6, 1));
        bytes
    };
    load(&sharing(167)).unwrap();
    refused_bytes(&sharing(168), "16777216 bytes of initial values and names");
    refused_bytes(&shared_function(60_000, &header_with_parameters(255), RETURN), "16777216 bytes");
}

#[test]
fn the_size_of_a_frame() {
    check_edge(MIB / 4, |words| format!("on timer locals {}; RETURN", 4 * words), "1048576 bytes in a frame");
    refused("on timer locals 6; RETURN", "not a multiple of 4");
}

#[test]
fn the_locals_in_use() {
    let listing = |words: usize| format!("on timer locals 65536; {} RETURN", "POP;".repeat(words));
    check_edge(16_000, listing, "16000 words of locals");
}

#[test]
fn the_operands() {
    let listing = |slots: usize| {
        format!("on timer; {} {} RETURN", "PUSHARGQ 1 2 3 4;".repeat(slots / 4), "PUSHBP;".repeat(slots % 4))
    };
    check_edge(30_000, listing, "30000 operands");
    check_edge(MIB, |bytes| format!("on timer; PUSHARGE {bytes}; RETURN"), "1048576 bytes of operands");
    refused("on timer; PUSHE; PUSHARGE 2147483647", "1048576 bytes of operands");
}

#[test]
fn the_work_on_a_body_that_many_entries_name() {
    // Each byte is decoded twice and checked once, and a parameter is one more: 128 × (3 × 10,922 + 2).
    let code = [&[Opcode::NOOP as u8; 10_921][..], RETURN].concat();
    let with = |parameters| shared_function(128, &header_with_parameters(parameters), &code);
    load(&with(2)).unwrap();
    refused_bytes(&with(3), "4194304 units of verification work");
}

#[test]
fn the_work_of_dropping_or_joining_one_deep_stack_again_and_again() {
    let deep = "PUSHARGQ 1 2 3 4;".repeat(5000);
    let drops = "PUSHE; JUMPIF 1 6; POPARG 80000; RETURN;".repeat(1000);
    refused(&format!("on timer; {deep} {drops} RETURN"), "4194304 units of verification work");
    let joins = "PUSHE; JUMPIF 1 end;".repeat(1000);
    let listing = format!("on timer; {deep} PUSHE; JUMPIF 1 end; POPARG 80000; {deep} {joins} end: RETURN");
    refused(&listing, "4194304 units of verification work");
}

#[test]
fn the_complexity_of_all_bodies_together() {
    let verified =
        common::accepted("on touch; a: call llAbs { PUSH 0 }; DUP; PRINT 1; JUMPIF 1 b; b: RETURN");
    // A jump, its target, a call and a print; one local and at most four operands.
    assert_eq!(verified.body(BodyId(0)).unwrap().complexity(), 4 * (1 + 4));

    let code = format!("{} {} RETURN;", "PUSHARGQ 1 2 3 4;".repeat(1000), "PUSHE; PRINT 1;".repeat(4000));
    load(&assemble(&format!("on timer; {code}")).unwrap()).unwrap();
    refused(&format!("on timer; {code} function f(); {code}"), "33554432 units of complexity");
}

#[test]
fn operations_that_can_fault_add_to_the_complexity() {
    let with =
        |code: &str| format!("on timer; {} {} RETURN", "PUSHARGS a;".repeat(4000), code.repeat(10_000));
    load(&assemble(&with("CAST 34; CAST 43;")).unwrap()).unwrap();
    for code in [
        "CAST 31; CAST 13;",
        "DUPS; ADD 33;",
        "PUSHE; PUSHE; DIV 11; POP;",
        "PUSHE; PUSHARGB 1; STACKTOL 1; POPL;",
    ] {
        refused(&with(code), "units of complexity");
    }
    load(
        &assemble(&format!("on timer; {} STACKTOL 10000; RETURN", "PUSHARGS a; PUSHARGB 3;".repeat(10_000)))
            .unwrap(),
    )
    .unwrap();
}

#[test]
fn the_writer_keeps_to_the_readers_limits() {
    let states = vec![StateDraft::default()];
    let function = FunctionDraft { code: vec![0; MIB], ..FunctionDraft::default() };
    let draft = Draft { functions: vec![function], states: states.clone(), ..Draft::default() };
    assert_eq!(draft.write(), Err(WriteError::Limit(Limit::ImageBytes)));
    let global = GlobalDraft { name: "n".repeat(256), ty: Type::Integer, value: None };
    let draft = Draft { globals: vec![global], states, ..Draft::default() };
    assert_eq!(draft.write(), Err(WriteError::Limit(Limit::NameBytes)));
}
