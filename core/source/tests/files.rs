//! Files as people save them, and how a fault in one is shown.

mod harness;

use harness::{Folder, prepared};
use lunatik_source::{Diagnostic, FileId, MAX_SOURCE_BYTES, Span, prepare};

/// The text, or the rendered error.
fn decode(bytes: &[u8]) -> Result<String, String> {
    let (files, expanded, diagnostics) = prepare("door.lsl", bytes, &[], &mut Folder(&[]));
    expanded.map(|expanded| expanded.text).ok_or_else(|| diagnostics[0].render(&files, false))
}

fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(order).collect()
}

#[test]
fn every_way_of_saving_gives_the_same_text() {
    for clean in ["a\n\"é\n\u{fffd}😀\"\n", &"語".repeat(100), ""] {
        for text in [clean.to_owned(), clean.replace('\n', "\r\n"), clean.replace('\n', "\r")] {
            let marked = format!("\u{feff}{text}");
            let (little, big) = (utf16(&marked, u16::to_le_bytes), utf16(&marked, u16::to_be_bytes));
            for bytes in [text.as_bytes(), marked.as_bytes(), &little, &big] {
                assert_eq!(decode(bytes).as_deref(), Ok(clean));
            }
        }
    }
}

#[test]
fn a_text_may_end_in_nul_and_have_none_elsewhere() {
    assert_eq!(decode(b"a\r\n\0\r\n").as_deref(), Ok("a\n"));
    assert!(decode(b"a\n\0b").unwrap_err().contains("door.lsl:2:1"));
    let unmarked = decode(&utf16("default é", u16::to_le_bytes)).unwrap_err();
    assert!(unmarked.contains("door.lsl:1:2") && unmarked.contains("UTF-16 without a byte-order mark"));
}

#[test]
fn the_size_limit_is_on_decoded_text() {
    let largest = format!("\u{feff}{}", "\r\n".repeat(MAX_SOURCE_BYTES));
    assert_eq!(decode(&utf16(&largest, u16::to_le_bytes)).unwrap().len(), MAX_SOURCE_BYTES);
    for size in [MAX_SOURCE_BYTES + 1, 20 * MAX_SOURCE_BYTES] {
        assert!(decode(&vec![b'x'; size]).unwrap_err().contains("the limit is 1 MiB"));
    }
}

#[test]
fn a_diagnostic_shows_its_notes_in_their_own_files() {
    let (files, _, diagnostics) =
        prepared(&[("main", "#include \"a\"\n\tx = F(1, 2);"), ("a", "#define F(v) v")], &[]);
    let report = diagnostics[0].report(&files);
    assert_eq!((report.line, report.column, report.end_line, report.end_column), (2, 6, 2, 13));
    assert_eq!(report.notes, ["a:1:9: it is defined here"]);
    assert_eq!(
        report.rendered,
        "error: macro `F` takes 1 argument, but is given 2
 --> main:2:6
  |
2 |     x = F(1, 2);
  |         ^^^^^^^
  |
  = help: commas in `<...>` and `[...]` divide arguments too; put `(...)` around those
note: it is defined here
 --> a:1:9
  |
1 | #define F(v) v
  |         ^"
    );
}

#[test]
fn what_is_shown_is_short_and_cannot_steer_a_terminal() {
    let hostile = "\u{1b}[2J\u{9b}\u{202e}é";
    let line = hostile.repeat(50_000);
    let (files, ..) = prepared(&[(hostile, &line)], &[]);
    let span = Span { file: FileId::MAIN, start: 1000 * hostile.len() as u32, end: line.len() as u32 };
    let diagnostic =
        Diagnostic::error(span, &line).with_label(hostile).with_note(span, hostile).with_help(hostile);
    let shown = diagnostic.render(&files, false);
    assert!(shown.len() < 5000 && shown.contains(":1:7001\n"), "{shown}");
    assert!(!shown.contains(['\u{1b}', '\u{9b}', '\u{202e}']));
}

#[test]
fn any_span_can_be_shown() {
    let text = "a\té\n\n語 b\n";
    let (files, ..) = prepared(&[("main", text)], &[]);
    for start in 0..=text.len() as u32 {
        for end in start..=text.len() as u32 {
            let report = Diagnostic::warning(Span { file: FileId::MAIN, start, end }, "w").report(&files);
            let place = format!("--> main:{}:{}\n", report.line, report.column);
            assert!(report.rendered.contains(&place) && report.rendered.contains('^'), "{}", report.rendered);
        }
    }
}
