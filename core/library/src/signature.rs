//! RSA signatures (PKCS#1 v1.5) under PEM keys.
//!
//! A call cannot be preempted, so a key's size is checked before any arithmetic is done with it.

use std::ops::RangeInclusive;

use base64::Engine;
use rsa::pkcs1::{RsaPrivateKeyRef, RsaPublicKeyRef};
use rsa::pkcs8::der::Decode;
use rsa::pkcs8::{PrivateKeyInfoRef, SubjectPublicKeyInfoRef};
use rsa::{PrivateKey, PublicKey};
use sha1::Sha1;
use sha2::{Sha224, Sha256, Sha384, Sha512};

use crate::encoding::BASE64;
use crate::hash::{Algorithm, with_digest};

const KEY_BITS: RangeInclusive<usize> = 1024..=4096;
/// Twice what the largest private key takes. Its primes are multiplied before they are known to fit its modulus.
const PRIVATE_KEY_BYTES: usize = 5000;

fn decode_spaced(text: &str) -> Option<Vec<u8>> {
    BASE64.decode(text.split_ascii_whitespace().collect::<String>()).ok()
}

/// The label and the content of a PEM block. A key in a script's source is often indented, or on one line.
fn read_pem(text: &str) -> Option<(&str, Vec<u8>)> {
    let (label, rest) = text.split_once("-----BEGIN ")?.1.split_once("-----")?;
    Some((label, decode_spaced(rest.split_once("-----END ")?.0)?))
}

/// The bits of a key that is of a size that we take.
fn checked_bits(modulus: &[u8], exponent: &[u8]) -> Result<usize, String> {
    let bits = 8 * modulus.len() - modulus.first().map_or(0, |byte| byte.leading_zeros() as usize);
    if !KEY_BITS.contains(&bits) {
        Err(format!("the key has {bits} bits, and must have {} to {}", KEY_BITS.start(), KEY_BITS.end()))
    } else if exponent.len() > 5 {
        Err("the key's public exponent is too large".into())
    } else {
        Ok(bits)
    }
}

/// llSignRSA
pub fn sign(key: &str, message: &str, algorithm: &str, fuel: &mut usize) -> Result<String, String> {
    let algorithm = Algorithm::named(algorithm, Algorithm::FOR_RSA)?;
    let malformed = || "the key is not an unencrypted RSA private key in PEM (PKCS#1 or PKCS#8)".to_owned();
    let (label, der) = read_pem(key).ok_or_else(malformed)?;
    let inner = match label {
        "RSA PRIVATE KEY" => Some(&der[..]),
        "PRIVATE KEY" => PrivateKeyInfoRef::from_der(&der).ok().map(|info| info.private_key.as_bytes()),
        _ => None,
    };
    let parts = inner.and_then(|der| RsaPrivateKeyRef::from_der(der).ok()).ok_or_else(malformed)?;
    *fuel += checked_bits(parts.modulus.as_bytes(), parts.public_exponent.as_bytes())?.pow(3) / 2048;
    if der.len() > PRIVATE_KEY_BYTES {
        return Err("the key's numbers are too large for its modulus".into());
    }
    let key = PrivateKey::try_from(parts).map_err(|_| malformed())?;
    let signature = with_digest!(algorithm, [Sha1, Sha224, Sha256, Sha384, Sha512], D =>
        key.pkcs1v15_sign::<D>(message.as_bytes()));
    signature.map(|bytes| BASE64.encode(bytes)).map_err(|_| malformed())
}

/// llVerifyRSA. A malformed signature is only a false one.
pub fn verify(
    key: &str,
    message: &str,
    signature: &str,
    algorithm: &str,
    fuel: &mut usize,
) -> Result<bool, String> {
    let algorithm = Algorithm::named(algorithm, Algorithm::FOR_RSA)?;
    let malformed = || "the key is not an RSA public key in PEM".to_owned();
    let (label, der) = read_pem(key).ok_or_else(malformed)?;
    let inner = match label {
        "RSA PUBLIC KEY" => Some(&der[..]),
        "PUBLIC KEY" => {
            SubjectPublicKeyInfoRef::from_der(&der).ok().and_then(|info| info.subject_public_key.as_bytes())
        }
        _ => None,
    };
    let parts = inner.and_then(|der| RsaPublicKeyRef::from_der(der).ok()).ok_or_else(malformed)?;
    *fuel += checked_bits(parts.modulus.as_bytes(), parts.public_exponent.as_bytes())?.pow(2) / 8;
    let key = PublicKey::try_from(parts).map_err(|_| malformed())?;
    let Some(signature) = decode_spaced(signature) else { return Ok(false) };
    Ok(with_digest!(algorithm, [Sha1, Sha224, Sha256, Sha384, Sha512], D =>
        key.pkcs1v15_verify::<D>(message.as_bytes(), &signature).is_ok()))
}
