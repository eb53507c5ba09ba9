//! Base64 and URL escapes, with Second Life's ways of reading malformed ones. No decoder fails.

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use lunatik_value::{Result, Text, ensure_scratch, spend_fuel};
use smallvec::{SmallVec, smallvec};

/// Writes padding, and reads with or without it.
pub(crate) const BASE64: GeneralPurpose = GeneralPurpose::new(
    &STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

const DIGITS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/// Most messages are no longer, and need no allocation.
type Bytes = SmallVec<[u8; 256]>;

/// For each byte, its place among those digits.
const fn values_of(digits: &[u8]) -> [Option<u8>; 256] {
    let (mut values, mut place) = ([None; 256], 0);
    while place < digits.len() {
        values[digits[place] as usize] = Some(place as u8);
        place += 1;
    }
    values
}

fn digit_value(byte: u8) -> Option<u8> {
    const VALUES: [Option<u8>; 256] = values_of(DIGITS);
    VALUES[usize::from(byte)]
}

fn encode(bytes: &[u8]) -> Result<Text> {
    spend_fuel(32 + bytes.len());
    ensure_scratch(bytes.len() / 3 * 4)?;
    let mut digits: Bytes = smallvec![0; bytes.len().div_ceil(3) * 4];
    BASE64.encode_slice(bytes, &mut digits).expect("there is room");
    repaired(&digits)
}

/// Stops at the first character that is no digit, and drops a lone last one.
fn decode(text: &str) -> Bytes {
    let digits = text.bytes().map_while(digit_value).count();
    spend_fuel(32 + 2 * digits);
    let mut bytes: Bytes = smallvec![0; digits * 3 / 4];
    BASE64
        .decode_slice(&text[..digits - usize::from(digits % 4 == 1)], &mut bytes)
        .expect("only digits are left");
    bytes
}

/// Each byte that is no part of a character gives a `?`. To Mono, U+FFFE is no character.
fn repaired(bytes: &[u8]) -> Result<Text> {
    if let Some(text) = Text::from_ascii(bytes) {
        return text;
    }
    let mut text = Text::EMPTY;
    for chunk in bytes.utf8_chunks() {
        for (index, piece) in chunk.valid().split('\u{fffe}').enumerate() {
            text.push_str(if index > 0 { "???" } else { "" })?;
            text.push_str(piece)?;
            spend_fuel(8);
        }
        text.push_str(&"???"[..chunk.invalid().len()])?;
    }
    Ok(text)
}

/// llStringToBase64
pub fn text_to_base64(text: &Text) -> Result<Text> {
    encode(text.as_bytes())
}

/// llBase64ToString
pub fn base64_to_text(text: &Text) -> Result<Text> {
    ensure_scratch(2 * text.len())?;
    let mut bytes = decode(text);
    if bytes.last() == Some(&0) {
        bytes.pop();
    }
    let is_plain = bytes.iter().fold(true, |is_plain, byte| is_plain & (0x1f..0x80).contains(byte));
    if is_plain { repaired(&bytes) } else { repaired(&screened(&bytes)) }
}

/// llBase64ToString's own check gives one `?` for a control character, or for a sequence that is cut short or longer
/// than need be. It lets surrogates and sequences of five or six bytes through.
fn screened(mut bytes: &[u8]) -> Vec<u8> {
    /// The least first two bytes of a sequence of each length from 2 on.
    const LEAST: [[u8; 2]; 5] = [[0xc2, 0x80], [0xe0, 0xa0], [0xf0, 0x90], [0xf8, 0x88], [0xfc, 0x84]];
    let mut kept = Vec::with_capacity(bytes.len());
    while let [first, rest @ ..] = bytes {
        let wanted = if *first < 0xfe { first.leading_ones().max(1) as usize } else { 1 };
        let length = 1 + rest.iter().take(wanted - 1).take_while(|&byte| byte >> 6 == 2).count();
        let is_good = match wanted {
            1 => matches!(first, 0x09 | 0x0a | 0x0f | 0x1f..0x80 | 0xfe..),
            _ => length == wanted && bytes[..2] >= LEAST[wanted - 2][..],
        };
        kept.extend_from_slice(if is_good { &bytes[..length] } else { b"?" });
        bytes = &bytes[length..];
    }
    kept
}

/// llIntegerToBase64
pub fn integer_to_base64(value: i32) -> Result<Text> {
    let bits = u64::from(value as u32) << 4;
    let digit =
        |place: usize| if place < 6 { DIGITS[(bits >> (30 - 6 * place)) as usize % 64] } else { b'=' };
    repaired(&std::array::from_fn::<_, 8, _>(digit))
}

/// llBase64ToInteger
pub fn base64_to_integer(text: &Text) -> i32 {
    if text.char_count() > 8 {
        return 0;
    }
    let digits = text.bytes().take(6).map_while(digit_value);
    let (bits, count) = digits.fold((0, 0), |(bits, count), digit| (bits << 6 | u64::from(digit), count + 6));
    // Only whole bytes count.
    (bits >> (count % 8) << (32 - count / 8 * 8)) as i32
}

fn xor(data: &Text, key: &Text, restarts_at_zero: bool) -> Result<Text> {
    if key.is_empty() {
        return Ok(data.clone().with_key_mark(false));
    }
    ensure_scratch(data.len() + key.len())?;
    let (mut bytes, mut key) = (decode(data), decode(key));
    if restarts_at_zero && let Some(zero) = key.iter().skip(1).position(|&byte| byte == 0) {
        key.truncate(zero + 1);
    }
    bytes.iter_mut().zip(key.iter().cycle()).for_each(|(byte, mask)| *byte ^= mask);
    encode(&bytes)
}

/// llXorBase64
pub fn xor_bytes(data: &Text, key: &Text) -> Result<Text> {
    xor(data, key, false)
}

/// llXorBase64StringsCorrect
pub fn xor_bytes_until_zero(data: &Text, key: &Text) -> Result<Text> {
    xor(data, key, true)
}

/// llXorBase64Strings
pub(crate) fn xor_digits(data: &str, key: &str) -> String {
    let key = key.as_bytes();
    let Some(&head) = key.first() else { return data.to_owned() };
    let head = digit_value(head).unwrap_or(if head == b'=' { 62 } else { 63 });
    let mut at = 0;
    let masked = |digit: char| {
        let value = u8::try_from(digit).ok().and_then(digit_value);
        let mask = digit_value(key[at]);
        if value.is_some() && mask.is_none() {
            at = 0;
        }
        at = (at + 1) % key.len();
        value.map_or('=', |value| char::from(DIGITS[usize::from(value ^ mask.unwrap_or(head))]))
    };
    data.chars().map(masked).collect()
}

/// llEscapeURL
pub fn escape_url(text: &Text) -> Result<Text> {
    /// How each byte is written, and in how many bytes. Which are letters would be hard for a branch to predict.
    const ESCAPES: [[u8; 4]; 256] = {
        let (digits, mut escapes, mut byte) = (b"0123456789ABCDEF", [[0; 4]; 256], 0);
        while byte < 256 {
            escapes[byte] = match (byte as u8).is_ascii_alphanumeric() {
                true => [byte as u8, 0, 0, 1],
                false => [b'%', digits[byte >> 4], digits[byte & 15], 3],
            };
            byte += 1;
        }
        escapes
    };
    spend_fuel(32 + 4 * text.len());
    ensure_scratch(3 * text.len())?;
    let mut room: Bytes = smallvec![0; 3 * text.len()];
    let (escaped, mut length) = (&mut room[..], 0);
    for &byte in text.as_bytes() {
        let [spelling @ .., used] = &ESCAPES[usize::from(byte)];
        escaped[length..length + 3].copy_from_slice(spelling);
        length += usize::from(*used);
    }
    repaired(&escaped[..length])
}

/// llUnescapeURL
pub fn unescape_url(text: &Text) -> Result<Text> {
    spend_fuel(32 + 3 * text.len());
    ensure_scratch(text.len())?;
    let nibble = |digit: u8| char::from(digit).to_digit(16).unwrap_or(0) as u8;
    let (mut bytes, mut length): (Bytes, _) = (smallvec![0; text.len()], 0);
    let mut rest = text.as_bytes();
    for place in &mut bytes {
        (*place, rest) = match rest {
            [b'%', high, low, rest @ ..] => (nibble(*high) << 4 | nibble(*low), rest),
            [b'%', ..] | [] => break,
            [byte, rest @ ..] => (*byte, rest),
        };
        if *place == 0 {
            break;
        }
        length += 1;
    }
    repaired(&bytes[..length])
}
