//! The builtins that may complain, and RSA against OpenSSL's signatures.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use lunatik_library::checked::{Checked, NAMES, call};
use lunatik_lso::{Builtin, Value};

const PRIVATE: [&str; 2] = [include_str!("keys/pkcs1.pem"), include_str!("keys/pkcs8.pem")];
const PUBLIC: [&str; 2] = [include_str!("keys/public-pkcs1.pem"), include_str!("keys/public.pem")];
const MESSAGE: &str = "Hello, wörld";

fn signatures() -> impl Iterator<Item = (&'static str, &'static str)> {
    include_str!("keys/signatures.txt").lines().map(|line| line.split_once(' ').unwrap())
}

fn with(name: &str, arguments: &[&str]) -> Checked {
    call(name, &arguments.iter().map(|&text| text.into()).collect::<Vec<_>>())
}

/// An element of DER, whose content has at least 128 bytes.
fn tagged(tag: u8, content: &[u8]) -> Vec<u8> {
    let length: Vec<_> = content.len().to_be_bytes().into_iter().skip_while(|&byte| byte == 0).collect();
    [&[tag, 0x80 + length.len() as u8], &length[..], content].concat()
}

#[track_caller]
fn quietly(name: &str, arguments: &[&str]) -> Value {
    let Checked { result, complaint, .. } = with(name, arguments);
    assert_eq!(complaint, None);
    result
}

#[test]
fn signatures_are_those_of_openssl() {
    assert_eq!(signatures().count(), 5);
    for (algorithm, signature) in signatures() {
        for (private, public) in PRIVATE.into_iter().zip(PUBLIC) {
            assert_eq!(quietly("llSignRSA", &[private, MESSAGE, algorithm]), signature.into());
            assert_eq!(quietly("llVerifyRSA", &[public, MESSAGE, signature, algorithm]), 1.into());
            assert_eq!(quietly("llVerifyRSA", &[public, "Hello", signature, algorithm]), 0.into());
            for wrong in ["", "!", &signature[4..], &signature.repeat(2), &"/".repeat(342)] {
                assert_eq!(quietly("llVerifyRSA", &[public, MESSAGE, wrong, algorithm]), 0.into());
            }
        }
    }
}

#[test]
fn a_key_may_be_indented_or_on_one_line() {
    let (algorithm, signature) = signatures().next().unwrap();
    for newline in ["", "\n    ", "\r\n"] {
        let key = PRIVATE[0].replace('\n', newline);
        assert_eq!(quietly("llSignRSA", &[&key, MESSAGE, algorithm]), signature.into());
    }
}

#[test]
fn a_complaint_names_its_cause_and_leaves_an_empty_result() {
    let cases: [(&str, &[&str], &str); 5] = [
        ("llComputeHash", &["m", "crc\n"], r#"unknown algorithm "crc\n"; use one of md5_sha1, md5, sha1,"#),
        ("llHMAC", &["k", "m", "md5_sha1"], r#"unknown algorithm "md5_sha1"; use one of md5, sha1,"#),
        ("llSignRSA", &[PRIVATE[0], "m", "md5"], r#"unknown algorithm "md5"; use one of sha1,"#),
        ("llSignRSA", &[PUBLIC[0], "m", "sha1"], "the key is not an unencrypted RSA private key"),
        ("llVerifyRSA", &["key", "m", "", "sha1"], "the key is not an RSA public key"),
    ];
    for (name, arguments, cause) in cases {
        let Checked { result, complaint, .. } = with(name, arguments);
        assert!(complaint.as_ref().unwrap().starts_with(&format!("{name}: {cause}")), "{complaint:?}");
        assert_eq!(result, Value::default_of(Builtin::by_name(name).unwrap().signature().result.unwrap()));
    }
}

#[test]
fn a_key_has_1024_to_4096_bits() {
    for (bits, is_taken) in [(1023, false), (1024, true), (4096, true), (4097, false)] {
        let modulus = [vec![(1 << (bits % 8)) - 1], vec![0xff; bits / 8]].concat();
        let der = tagged(0x30, &[tagged(2, &modulus), vec![2, 3, 1, 0, 1]].concat());
        let key = format!("-----BEGIN RSA PUBLIC KEY-----{}-----END ", STANDARD.encode(der));
        let Checked { result, complaint, .. } =
            with("llVerifyRSA", &[&key, "m", &STANDARD.encode(vec![1; bits / 8]), "sha1"]);
        let refusal = format!("llVerifyRSA: the key has {bits} bits, and must have 1024 to 4096");
        assert_eq!((result, complaint), (0.into(), (!is_taken).then_some(refusal)));
    }
}

#[test]
fn damaged_keys_and_odd_texts_give_a_result_of_the_right_type() {
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..500 {
        let pem = random.choice([PRIVATE, PUBLIC].concat()).unwrap();
        let lines: Vec<_> = pem.lines().collect();
        let mut der = STANDARD.decode(lines[1..lines.len() - 1].concat()).unwrap();
        let reach = random.choice([40, der.len()]).unwrap();
        der[random.usize(..reach)] = random.choice([0, 1, 0x80, 0xff]).unwrap();
        let key = [lines[0], &STANDARD.encode(der), lines[lines.len() - 1]].concat();
        for name in NAMES {
            let signature = Builtin::by_name(name).unwrap().signature();
            let odd = |_| random.choice(["", "=", "é😀", "-----BEGIN -----", "AAAA"]).unwrap();
            let mut arguments: Vec<&str> = (0..signature.parameters.len()).map(odd).collect();
            if name.ends_with("RSA") {
                arguments[0] = &key;
                *arguments.last_mut().unwrap() = "sha256";
            }
            assert_eq!(Some(with(name, &arguments).result.ty()), signature.result);
        }
    }
}

#[test]
fn a_key_with_oversized_primes_is_refused_before_they_are_multiplied() {
    for (bytes, cause) in
        [(5000, "the key is not an"), (5001, "the key's numbers are too large for its modulus")]
    {
        let (zero, three, modulus) = (vec![2, 1, 0], vec![2, 1, 3], tagged(2, &[0x7f; 256]));
        let [p, q] = [2355, bytes - 2645].map(|length| tagged(2, &vec![0x7f; length]));
        let der =
            tagged(0x30, &[&zero[..], &modulus, &three, &three, &p, &q, &three, &three, &three].concat());
        let key = format!("-----BEGIN RSA PRIVATE KEY-----{}-----END ", STANDARD.encode(&der));
        let complaint = with("llSignRSA", &[&key, MESSAGE, "sha256"]).complaint.unwrap();
        assert!(der.len() == bytes && complaint.contains(cause), "{} bytes: {complaint}", der.len());
    }
}
