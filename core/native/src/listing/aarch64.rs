//! Decodes aarch64.

use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Opcode, Operand};

use super::{Decoded, Kind};

pub(super) fn decode(bytes: &[u8], address: usize) -> Option<Decoded> {
    let instruction = InstDecoder::default().decode(&mut U8Reader::new(bytes)).ok()?;
    let kind = match instruction.opcode {
        Opcode::BL | Opcode::BLR => Kind::Call,
        Opcode::BR => Kind::TableJump,
        Opcode::UDF => Kind::Trap,
        _ => Kind::Other,
    };
    let mut text = instruction.to_string();
    for operand in &instruction.operands {
        if let Operand::PCOffset(distance) = operand {
            let target = address.wrapping_add_signed(*distance as isize);
            text = text.replace(&operand.to_string(), &format!("{target:#x}"));
        }
    }
    Some(Decoded { length: 4, text, kind })
}

#[test]
fn calls_and_jumps_are_known_and_their_targets_are_addresses() {
    let decoded = |word: u32| decode(&word.to_le_bytes(), 0x40).map(|it| (it.text, it.kind, it.length));
    assert_eq!(decoded(0x97ff_fffc), Some(("bl 0x30".into(), Kind::Call, 4)));
    assert_eq!(decoded(0xd63f_0100), Some(("blr x8".into(), Kind::Call, 4)));
    assert_eq!(decoded(0xd61f_0100), Some(("br x8".into(), Kind::TableJump, 4)));
    assert_eq!(decoded(0x0b01_0000), Some(("add w0, w0, w1".into(), Kind::Other, 4)));
}
