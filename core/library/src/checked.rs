//! The pure builtins that need more than a result from their caller: they may report a script error
//! and go on, or have a forced delay.
//!
//! They work on plain values and touch no meter. The caller pays the fuel that they name.

use lunatik_lso::Value;

use crate::encoding::xor_digits;
use crate::hash::{self, Algorithm};
#[cfg(feature = "rsa")]
use crate::signature;

/// The builtins that [`call`] takes.
pub const NAMES: &[&str] = &["llComputeHash", "llHMAC", "llSignRSA", "llVerifyRSA", "llXorBase64Strings"];

/// What a call came to.
#[derive(Clone, Debug, PartialEq)]
pub struct Checked {
    /// What the script gets: "" or 0 after a complaint.
    pub result: Value,
    /// A script error message, which does not stop the script.
    pub complaint: Option<String>,
    /// What the work cost.
    pub fuel: u32,
}

/// Calls one of [`NAMES`].
///
/// # Panics
/// If the name is another, or the arguments are not those of its signature.
pub fn call(name: &str, arguments: &[Value]) -> Checked {
    let texts: Vec<&str> = arguments
        .iter()
        .map(|argument| match argument {
            Value::String(text) | Value::Key(text) => &**text,
            _ => panic!("{name} takes only strings"),
        })
        .collect();
    #[cfg_attr(not(feature = "rsa"), expect(unused_mut, reason = "only RSA adds to it"))]
    let mut fuel = hash::fuel(texts.iter().map(|text| text.len()).sum());
    let string = |text: String| Value::String(text.into());
    let outcome = match (name, &texts[..]) {
        ("llComputeHash", &[message, algorithm]) => {
            Algorithm::named(algorithm, Algorithm::ALL).map(|known| string(known.hex_digest(message)))
        }
        ("llHMAC", &[key, message, algorithm]) => hash::hmac(key, message, algorithm).map(string),
        #[cfg(not(feature = "rsa"))]
        ("llSignRSA" | "llVerifyRSA", _) => Err("this build lacks the feature `rsa`".into()),
        #[cfg(feature = "rsa")]
        ("llSignRSA", &[key, message, algorithm]) => {
            signature::sign(key, message, algorithm, &mut fuel).map(string)
        }
        #[cfg(feature = "rsa")]
        ("llVerifyRSA", &[key, message, signature, algorithm]) => {
            signature::verify(key, message, signature, algorithm, &mut fuel)
                .map(|holds| Value::Integer(holds.into()))
        }
        ("llXorBase64Strings", &[data, key]) => Ok(string(xor_digits(data, key))),
        _ => panic!("{name} is not a checked builtin of {} arguments", texts.len()),
    };
    let fuel = fuel.min(i32::MAX as usize) as u32;
    match outcome {
        Ok(result) => Checked { result, complaint: None, fuel },
        Err(cause) => {
            let result = if name == "llVerifyRSA" { Value::Integer(0) } else { Value::from("") };
            Checked { result, complaint: Some(format!("{name}: {cause}")), fuel }
        }
    }
}
