//! Reads the parameters of llHTTPRequest. No text that passes here can make more than its own header line.

use lunatik_engine::{ListRef, ValueRef};
use lunatik_lso::lsl::*;

use super::message::{BODY_BYTES, Headers};

const CUSTOM_BYTES: usize = 4096;
const MOST_CUSTOM: usize = 64;
const VALUE_BYTES: usize = 255;
const MOST_ACCEPTED: usize = 8;

const METHODS: [&str; 6] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"];
const RESERVED: &str = "accept accept-charset accept-encoding connection content-length content-type expect \
    forwarded host keep-alive te trailer transfer-encoding upgrade user-agent via x-forwarded-for";
const USUAL_TYPES: &str = "text/*, application/xhtml+xml, application/atom+xml, application/json, application/xml, \
    application/llsd+xml, application/x-javascript, application/javascript, application/x-www-form-urlencoded, \
    application/rss+xml";

/// Each with its name, and how many strings follow it. One that has none is followed by an integer.
const PARAMETERS: [(i32, &str, usize); 10] = [
    (HTTP_ACCEPT, "HTTP_ACCEPT", 1),
    (HTTP_BODY_MAXLENGTH, "HTTP_BODY_MAXLENGTH", 0),
    (HTTP_CUSTOM_HEADER, "HTTP_CUSTOM_HEADER", 2),
    (HTTP_EXTENDED_ERROR, "HTTP_EXTENDED_ERROR", 0),
    (HTTP_METHOD, "HTTP_METHOD", 1),
    (HTTP_MIMETYPE, "HTTP_MIMETYPE", 1),
    (HTTP_PRAGMA_NO_CACHE, "HTTP_PRAGMA_NO_CACHE", 0),
    (HTTP_USER_AGENT, "HTTP_USER_AGENT", 1),
    (HTTP_VERBOSE_THROTTLE, "HTTP_VERBOSE_THROTTLE", 0),
    (HTTP_VERIFY_CERT, "HTTP_VERIFY_CERT", 0),
];

pub(crate) struct Options {
    pub method: &'static str,
    pub headers: Headers,
    pub agent: Option<String>,
    pub has_no_cache: bool,
    pub verifies_certificate: bool,
    pub is_verbose: bool,
    pub wishes: Wishes,
    custom_bytes: usize,
    custom_count: usize,
}

/// How a script wants its response.
pub(crate) struct Wishes {
    /// The media types that it may have, if not the usual ones.
    accepted: Vec<String>,
    pub body_bytes: usize,
    pub has_extended_errors: bool,
}

impl Default for Wishes {
    fn default() -> Self {
        Self { accepted: Vec::new(), body_bytes: BODY_BYTES, has_extended_errors: false }
    }
}

impl Wishes {
    /// The header that says so.
    pub fn accept(&self) -> String {
        if self.accepted.is_empty() { USUAL_TYPES.into() } else { self.accepted.join(", ") }
    }

    /// Whether a response of that Content-Type may be given to the script. One with none counts as text.
    pub fn accepts(&self, content_type: Option<&str>) -> bool {
        let Some((kind, subtype)) = content_type.and_then(media_type) else { return true };
        let usual = USUAL_TYPES.split(',').filter(|_| self.accepted.is_empty());
        usual.chain(self.accepted.iter().map(String::as_str)).filter_map(media_type).any(
            |wanted| match wanted {
                ("*", "*") => true,
                (its_kind, "*") => its_kind.eq_ignore_ascii_case(kind),
                (its_kind, its) => its_kind.eq_ignore_ascii_case(kind) && its.eq_ignore_ascii_case(subtype),
            },
        )
    }
}

fn is_token(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|it| it.is_ascii_alphanumeric() || b"!#$%&'*+.^_`|~-".contains(&it))
}

/// The type and the subtype, without any parameters.
fn media_type(text: &str) -> Option<(&str, &str)> {
    let (kind, subtype) = text.split(';').next()?.trim_ascii().split_once('/')?;
    (text.len() <= VALUE_BYTES && is_token(kind) && is_token(subtype)).then_some((kind, subtype))
}

fn check(is_fine: bool, problem: impl FnOnce() -> String) -> Result<(), String> {
    if is_fine { Ok(()) } else { Err(problem()) }
}

fn check_media_type(text: &str) -> Result<(), String> {
    check(media_type(text).is_some(), || "must be type/subtype[;option=value]".into())
}

impl Options {
    /// Also gives the first problem. The rest is still read, as it may say how to report that.
    pub fn read(list: ListRef) -> (Self, Option<String>) {
        let mut options = Self {
            method: "GET",
            headers: Headers::new(),
            agent: None,
            has_no_cache: true,
            verifies_certificate: true,
            is_verbose: true,
            wishes: Wishes::default(),
            custom_bytes: 0,
            custom_count: 0,
        };
        let (mut items, mut first) = (list.iter().enumerate(), None);
        while let Some((index, item)) = items.next() {
            let is_it = |it: &&(i32, _, _)| matches!(item, ValueRef::Integer(number) if number == it.0);
            let Some(&(number, name, strings)) = PARAMETERS.iter().find(is_it) else {
                return (
                    options,
                    first.or(Some(format!("item {index} of the list is not an HTTP_ parameter"))),
                );
            };
            let values: Vec<_> = items.by_ref().take(strings.max(1)).map(|(_, value)| value).collect();
            if let Err(problem) = options.set(number, strings, &values) {
                first.get_or_insert_with(|| format!("{name} {problem}"));
            }
        }
        (options, first)
    }

    fn set(&mut self, parameter: i32, strings: usize, values: &[ValueRef]) -> Result<(), String> {
        let text =
            |value| if let &(ValueRef::String(it) | ValueRef::Key(it)) = value { Some(it) } else { None };
        let texts: Vec<_> = values.iter().filter_map(text).collect();
        let is_control = |byte: u8| byte.is_ascii_control() && byte != b'\t';
        match (strings, values, &texts[..]) {
            _ if texts.iter().any(|it| it.bytes().any(is_control)) => Err("holds a control character".into()),
            (0, &[ValueRef::Integer(integer)], _) => self.set_integer(parameter, integer),
            (1, _, &[text]) => self.set_text(parameter, text),
            (2, _, &[name, value]) => self.add_header(name, value),
            _ => Err(format!("must be followed by: {}", ["integer", "string", "string, string"][strings])),
        }
    }

    fn set_integer(&mut self, parameter: i32, integer: i32) -> Result<(), String> {
        match parameter {
            HTTP_EXTENDED_ERROR => self.wishes.has_extended_errors = integer != 0,
            HTTP_PRAGMA_NO_CACHE => self.has_no_cache = integer != 0,
            HTTP_VERBOSE_THROTTLE => self.is_verbose = integer != 0,
            HTTP_VERIFY_CERT => self.verifies_certificate = integer != 0,
            _ if integer < 1 => return Err("must be at least 1".into()),
            _ => self.wishes.body_bytes = integer as usize,
        }
        Ok(())
    }

    fn set_text(&mut self, parameter: i32, text: &str) -> Result<(), String> {
        match parameter {
            HTTP_METHOD => {
                let method = METHODS.into_iter().find(|method| method.eq_ignore_ascii_case(text));
                self.method = method.ok_or("must be GET, HEAD, POST, PUT, PATCH or DELETE")?;
            }
            HTTP_MIMETYPE => {
                check_media_type(text)?;
                self.headers.insert("content-type".into(), text.into());
            }
            HTTP_ACCEPT => {
                check_media_type(text)?;
                check(self.wishes.accepted.len() < MOST_ACCEPTED, || {
                    format!("may be given {MOST_ACCEPTED} times")
                })?;
                self.wishes.accepted.push(text.into());
            }
            _ => {
                check(text.len() <= VALUE_BYTES, || format!("is at most {VALUE_BYTES} bytes"))?;
                self.agent = Some(text.into());
            }
        }
        Ok(())
    }

    fn add_header(&mut self, name: &str, value: &str) -> Result<(), String> {
        self.custom_bytes += name.len() + value.len();
        self.custom_count += 1;
        check(self.custom_bytes <= CUSTOM_BYTES && self.custom_count <= MOST_CUSTOM, || {
            format!("allows {MOST_CUSTOM} headers, of {CUSTOM_BYTES} bytes in all")
        })?;
        check(is_token(name), || "has a name that no header can have".into())?;
        let name = name.to_ascii_lowercase();
        // Servers that hand headers on as variables read any punctuation as a hyphen.
        let plain = name.replace(|it: char| it.is_ascii_punctuation(), "-");
        let is_reserved = RESERVED.split(' ').any(|it| it == plain)
            || plain.starts_with("x-secondlife")
            || plain.starts_with("proxy-");
        check(!is_reserved, || format!("cannot set {name}"))?;
        self.headers.entry(name).and_modify(|all| all.extend([", ", value])).or_insert_with(|| value.into());
        Ok(())
    }
}
