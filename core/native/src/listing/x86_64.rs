//! Decodes x86-64, in Intel's syntax.

use iced_x86::{Code, Decoder, DecoderOptions, Formatter, IntelFormatter, Mnemonic};

use super::{Decoded, Kind};

pub(super) fn decode(bytes: &[u8], address: usize) -> Option<Decoded> {
    let instruction = Decoder::with_ip(64, bytes, address as u64, DecoderOptions::NONE).decode();
    let kind = match (instruction.code(), instruction.mnemonic()) {
        (Code::INVALID, _) => return None,
        (Code::Jmp_rm64, _) => Kind::TableJump,
        (_, Mnemonic::Call) => Kind::Call,
        (_, Mnemonic::Ud2) => Kind::Trap,
        _ => Kind::Other,
    };
    let (mut formatter, mut text) = (IntelFormatter::new(), String::new());
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_branch_leading_zeros(false);
    options.set_show_branch_size(false);
    options.set_space_after_operand_separator(true);
    formatter.format(&instruction, &mut text);
    Some(Decoded { length: instruction.len(), text, kind })
}
