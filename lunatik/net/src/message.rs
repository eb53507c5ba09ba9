//! What requests and responses have in common: headers, and a body that may be text.

use std::collections::BTreeMap;

use encoding_rs::{Encoding, UTF_8};
use ureq::http::{HeaderMap, HeaderName, HeaderValue};

pub(super) const HEADER_BYTES: usize = 32 << 10;
pub(super) const MOST_HEADERS: usize = 100;

/// These say where a message goes or where it ends, so only this module sets them.
const RESERVED: [&str; 10] = [
    "connection",
    "content-length",
    "expect",
    "host",
    "keep-alive",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

/// Headers to send, each of which is known to make exactly one line.
#[derive(Default)]
pub struct Headers {
    pub(super) map: HeaderMap,
    bytes: usize,
}

impl Headers {
    pub fn add(&mut self, name: &[u8], value: &[u8]) -> Result<(), String> {
        self.bytes += name.len() + value.len();
        if self.bytes > HEADER_BYTES || self.map.len() == MOST_HEADERS {
            return Err(format!("there are at most {MOST_HEADERS} headers, of {} KiB", HEADER_BYTES >> 10));
        }
        let name = HeaderName::from_bytes(name)
            .map_err(|_| format!("{:?} is not a header's name", String::from_utf8_lossy(name)))?;
        if RESERVED.contains(&name.as_str()) {
            return Err(format!("the header {name} cannot be set"));
        }
        let value = HeaderValue::from_bytes(value)
            .map_err(|_| format!("the header {name} holds a control character"))?;
        self.map.append(name, value);
        Ok(())
    }
}

/// Headers that came, by name in lower case. Those that were repeated are joined with commas.
#[derive(Default)]
pub struct Fields(pub BTreeMap<String, String>);

impl Fields {
    pub(super) fn new<'a>(lines: impl Iterator<Item = (&'a str, &'a [u8])>) -> Self {
        let mut fields = BTreeMap::<_, String>::new();
        for (name, value) in lines {
            let value = String::from_utf8_lossy(value);
            let entry = fields.entry(name.to_ascii_lowercase());
            entry.and_modify(|known| known.extend([", ", &value])).or_insert_with(|| value.into());
        }
        Self(fields)
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// Decodes a body by its byte order mark, else by its charset, else as UTF-8. One that is not whole
    /// loses the character in which it was cut.
    pub fn text_of(&self, body: &[u8], is_whole: bool) -> String {
        let parameters = self.get("content-type").unwrap_or_default().split(';');
        let encoding = parameters
            .filter_map(|parameter| parameter.split_once('='))
            .find(|(name, _)| name.trim().eq_ignore_ascii_case("charset"))
            .and_then(|(_, label)| Encoding::for_label_no_replacement(label.replace('"', "").as_bytes()));
        let mut decoder = encoding.unwrap_or(UTF_8).new_decoder();
        let mut text = String::with_capacity(decoder.max_utf8_buffer_length(body.len()).unwrap_or_default());
        // With that much room it takes all of the body, and what is malformed is marked in the text.
        let _ = decoder.decode_to_string(body, &mut text, is_whole);
        text
    }
}
