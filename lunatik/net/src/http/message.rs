//! Requests and responses as plain data: their headers and their bodies.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::future::poll_fn;
use std::net::IpAddr;
use std::pin::Pin;
use std::task::{Context, Poll};

use encoding_rs::{Encoding, UTF_8};
use hyper::body::{Body, Bytes, Frame, Incoming, SizeHint};
use hyper::header::{CONTENT_TYPE, HeaderName, HeaderValue, X_CONTENT_TYPE_OPTIONS};
use hyper::{HeaderMap, StatusCode};

pub(super) const HEADER_BYTES: usize = 32 << 10;
/// Also hyper's own limit on the headers that it reads.
const MAX_HEADERS: usize = 100;
/// The limit on an inbound request's body, and on its response's.
pub(super) const SERVED_BODY_BYTES: usize = 1 << 20;

/// These say where a message goes or where it ends, so only this crate sets them.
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
    /// Adds a line, or says why it cannot be sent.
    pub fn add(&mut self, name: &[u8], value: &[u8]) -> Result<(), String> {
        self.bytes += name.len() + value.len();
        if self.bytes > HEADER_BYTES || self.map.len() == MAX_HEADERS {
            return Err(format!("there are at most {MAX_HEADERS} headers, of {} KiB", HEADER_BYTES >> 10));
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

/// Headers that were received, by name in lower case. Repeated ones are joined with commas.
pub struct Fields(pub BTreeMap<String, String>);

impl Fields {
    pub(super) fn new(headers: &HeaderMap) -> Self {
        let joined = |name| {
            let values = headers.get_all(name).iter().map(|it| String::from_utf8_lossy(it.as_bytes()));
            values.collect::<Vec<_>>().join(", ")
        };
        Self(headers.keys().map(|name| (name.to_string(), joined(name))).collect())
    }

    /// Decodes a body by its byte order mark, else by its charset, else as UTF-8. One that is not whole
    /// loses the character in which it was cut.
    pub fn text_of(&self, body: &[u8], is_whole: bool) -> String {
        let parameters = self.0.get("content-type").map_or("", String::as_str).split(';');
        let encoding = parameters
            .filter_map(|parameter| parameter.split_once('='))
            .find(|(name, _)| name.trim().eq_ignore_ascii_case("charset"))
            .and_then(|(_, label)| Encoding::for_label_no_replacement(label.replace('"', "").as_bytes()));
        let mut decoder = encoding.unwrap_or(UTF_8).new_decoder();
        let mut text = String::with_capacity(decoder.max_utf8_buffer_length(body.len()).unwrap_or_default());
        // With that capacity it takes all of the body, and what is malformed is marked in the text.
        let _ = decoder.decode_to_string(body, &mut text, is_whole);
        text
    }
}

/// An inbound request.
pub struct Request {
    /// Such as `GET`.
    pub method: String,
    /// What follows the site's URL.
    pub path: String,
    /// What follows the `?`.
    pub query: String,
    /// Its headers.
    pub headers: Fields,
    /// Its whole body.
    pub body: Vec<u8>,
    /// The client's address.
    pub address: IpAddr,
}

/// The response to an inbound request.
pub struct Response(pub(super) hyper::Response<Outgoing>);

impl Response {
    /// Checks the status and the body's size.
    pub fn new(status: i64, headers: Headers, body: &[u8]) -> Result<Self, String> {
        if body.len() > SERVED_BODY_BYTES {
            return Err(format!("a response's body is at most {} MiB", SERVED_BODY_BYTES >> 20));
        }
        let status = u16::try_from(status).ok().filter(|status| (200..600).contains(status));
        let status = status.and_then(|it| it.try_into().ok()).ok_or("a status is from 200 to 599")?;
        Ok(Self::build(status, headers.map, Bytes::copy_from_slice(body)))
    }

    /// A text that the host itself made, which may have any length.
    pub fn of_type(content_type: &'static str, text: String) -> Self {
        let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static(content_type))]);
        Self::build(StatusCode::OK, headers, text.into())
    }

    pub(super) fn of_status(status: StatusCode) -> Self {
        Self::build(status, HeaderMap::new(), status.canonical_reason().unwrap_or_default().into())
    }

    fn build(status: StatusCode, mut headers: HeaderMap, body: Bytes) -> Self {
        headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("text/plain; charset=utf-8"));
        headers.entry(X_CONTENT_TYPE_OPTIONS).or_insert(HeaderValue::from_static("nosniff"));
        let mut response = hyper::Response::new(Outgoing(body));
        (*response.status_mut(), *response.headers_mut()) = (status, headers);
        Self(response)
    }
}

/// A body to send, all of which is at hand.
pub(super) struct Outgoing(pub Bytes);

impl Body for Outgoing {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        Poll::Ready((!self.0.is_empty()).then(|| Ok(Frame::data(std::mem::take(&mut self.0)))))
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.0.len() as u64)
    }
}

/// Reads at most `limit` bytes of a body. The flag says whether it had more.
pub(super) async fn read_body(mut body: Incoming, limit: usize) -> hyper::Result<(Vec<u8>, bool)> {
    let mut bytes = Vec::new();
    while let Some(frame) = poll_fn(|context| Pin::new(&mut body).poll_frame(context)).await {
        bytes.extend_from_slice(&frame?.into_data().unwrap_or_default());
        if bytes.len() > limit {
            bytes.truncate(limit);
            return Ok((bytes, true));
        }
    }
    Ok((bytes, false))
}
