//! Bytes to the decoder, the preprocessor and the compiler. What compiles must verify, however it is saved.

#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use lunatik_compiler::{Compilation, Includes, Options, compile};
use lunatik_fuzz::NEXT_FILE;
use lunatik_lso::{Dialect, Image, verify};

/// The files that follow the main one in the input. Any name finds one, by its length.
struct Appended<'a>(&'a [&'a [u8]]);

impl Includes for Appended<'_> {
    fn read(&mut self, _from: &str, name: &str, _: bool) -> Result<(String, Vec<u8>), String> {
        let index = name.len().checked_rem(self.0.len()).ok_or("there is no such file")?;
        Ok((format!("{index}.lsl"), self.0[index].to_vec()))
    }
}

fn compiled(main: &[u8], others: &[&[u8]], dialect: Dialect) -> Compilation {
    let options = Options { dialect, declarations: &Default::default(), defines: &[] };
    compile("main.lsl", main, &options, &mut Appended(others))
}

/// UTF-16 with CRLF, unless the text has been saved in some such way already.
fn as_notepad_saves(bytes: &[u8]) -> Option<Vec<u8>> {
    let text = str::from_utf8(bytes).ok().filter(|text| !text.contains(['\r', '\u{feff}']))?;
    Some(
        format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect(),
    )
}

fuzz_target!(|bytes: &[u8]| {
    let files: Vec<_> = bytes.split(|&byte| byte == NEXT_FILE).collect();
    let (main, others) = (files[0], &files[1..]);
    let dialect = [Dialect::Mono, Dialect::Lso][bytes.len() % 2];
    let Compilation { image, diagnostics, files } = compiled(main, others, dialect);
    lunatik_fuzz::tally("compiled", image.is_some());
    assert_eq!(image.is_none(), diagnostics.iter().any(|it| it.is_error()), "{diagnostics:?}");
    for diagnostic in diagnostics.iter().take(4) {
        let rendered = diagnostic.report(&files).rendered;
        assert!(!diagnostic.message.starts_with("the script has no valid image"), "{rendered}");
        assert!(!rendered.contains(|it: char| it.is_control() && it != '\n'), "{rendered:?}");
    }
    let Some(image) = image else { return };
    let verified = verify(Image::parse(&image).unwrap()).unwrap();
    verified.image().body_ids().for_each(|body| _ = verified.body(body).unwrap());
    if let Some(saved) = as_notepad_saves(main) {
        assert!(compiled(&saved, others, dialect).image == Some(image), "the encoding changes the image");
    }
});

/// Words, runs of white space, and single bytes of any other kind.
fn tokens(bytes: &[u8]) -> Vec<&[u8]> {
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    bytes
        .chunk_by(|a, b| is_in_word(a) && is_in_word(b) || [a, b].iter().all(|it| it.is_ascii_whitespace()))
        .collect()
}

// Hardly any change of bytes gets past the parser, so half of the mutations move whole statements or tokens.
fuzz_mutator!(|bytes: &mut [u8], size: usize, most: usize, seed: u32| {
    let mut random = fastrand::Rng::with_seed(seed.into());
    let mut parts = match random.u8(..4) {
        0 if size > 0 => tokens(&bytes[..size]),
        1 if size > 0 => bytes[..size].split_inclusive(|byte| b";{}".contains(byte)).collect(),
        _ => return fuzzer_mutate(bytes, size, most),
    };
    let (here, there) = (random.usize(..parts.len()), random.usize(..parts.len()));
    match random.u8(..4) {
        0 => _ = parts.remove(here),
        1 => parts.insert(here, parts[there]),
        _ => parts[here] = parts[there],
    }
    let mutated = parts.concat();
    let size = mutated.len().min(most);
    bytes[..size].copy_from_slice(&mutated[..size]);
    size
});
