//! Digests and HMACs of a text's UTF-8 bytes.

use base64::Engine;
use hmac::{Hmac, KeyInit, Mac};
use lunatik_value::{Result, Text, spend_fuel};
use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};

use crate::encoding::BASE64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Algorithm {
    Md5AndSha1,
    Md5,
    Sha1,
    Sha224,
    Sha256,
    Sha384,
    Sha512,
}

/// Evaluates `$body` with `$digest` as the type of the algorithm, which must be one of those listed.
macro_rules! with_digest {
    ($algorithm:expr, [$($name:ident),+], $digest:ident => $body:expr) => {
        match $algorithm {
            $(Algorithm::$name => { type $digest = $name; $body })+
            _ => unreachable!("the caller has checked the algorithm"),
        }
    };
}
#[cfg(feature = "rsa")]
pub(crate) use with_digest;

impl Algorithm {
    pub const ALL: &[Self] =
        &[Self::Md5AndSha1, Self::Md5, Self::Sha1, Self::Sha224, Self::Sha256, Self::Sha384, Self::Sha512];
    pub const FOR_HMAC: &[Self] = Self::ALL.split_at(1).1;
    #[cfg(feature = "rsa")]
    pub const FOR_RSA: &[Self] = Self::ALL.split_at(2).1;

    fn name(self) -> &'static str {
        ["md5_sha1", "md5", "sha1", "sha224", "sha256", "sha384", "sha512"][self as usize]
    }

    /// The one of `known` that has that name, or a complaint.
    pub fn named(name: &str, known: &[Self]) -> std::result::Result<Self, String> {
        known.iter().copied().find(|algorithm| algorithm.name() == name).ok_or_else(|| {
            let found: String = name.chars().take(40).collect();
            let names: Vec<_> = known.iter().map(|algorithm| algorithm.name()).collect();
            format!("unknown algorithm {found:?}; use one of {}", names.join(", "))
        })
    }

    pub fn hex_digest(self, message: &str) -> String {
        match self {
            Self::Md5AndSha1 => Self::Md5.hex_digest(message) + &Self::Sha1.hex_digest(message),
            _ => {
                with_digest!(self, [Md5, Sha1, Sha224, Sha256, Sha384, Sha512], D => hex(&D::digest(message)))
            }
        }
    }
}

fn hex(digest: &[u8]) -> String {
    let digit = |nibble: u8| b"0123456789abcdef"[usize::from(nibble)];
    let pairs: Vec<_> = digest.iter().map(|byte| [digit(byte >> 4), digit(byte & 15)]).collect();
    String::from_utf8(pairs.into_flattened()).expect("digits are ASCII")
}

/// What a digest of that many bytes costs.
pub(crate) fn fuel(bytes: usize) -> usize {
    300 + 3 * bytes
}

/// llMD5String
pub fn md5(text: &Text, nonce: i32) -> Result<Text> {
    spend_fuel(fuel(text.len()));
    Text::new(&hex(&Md5::new().chain_update(text.as_bytes()).chain_update(format!(":{nonce}")).finalize()))
}

/// llSHA1String
pub fn sha1(text: &Text) -> Result<Text> {
    spend_fuel(fuel(text.len()));
    Text::new(&Algorithm::Sha1.hex_digest(text))
}

/// llSHA256String
pub fn sha256(text: &Text) -> Result<Text> {
    spend_fuel(fuel(text.len()));
    Text::new(&Algorithm::Sha256.hex_digest(text))
}

/// llHash
pub fn sdbm(text: &Text) -> i32 {
    spend_fuel(text.len());
    text.chars().fold(0, |hash: i32, character| hash.wrapping_mul(65_599).wrapping_add(character as i32))
}

/// llHMAC
pub(crate) fn hmac(key: &str, message: &str, algorithm: &str) -> std::result::Result<String, String> {
    fn code<M: Mac + KeyInit>(key: &str, message: &str) -> String {
        let mac = M::new_from_slice(key.as_bytes()).expect("an HMAC takes a key of any length");
        BASE64.encode(mac.chain_update(message).finalize().into_bytes())
    }
    let algorithm = Algorithm::named(algorithm, Algorithm::FOR_HMAC)?;
    Ok(with_digest!(algorithm, [Md5, Sha1, Sha224, Sha256, Sha384, Sha512], D =>
        code::<Hmac<D>>(key, message)))
}
