//! One inbound request and its response, as bytes. A connection carries no second one.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{IpAddr, Shutdown, TcpStream};
use std::time::Duration;

use ureq::http::{HeaderValue, StatusCode, header};

use super::message::{Fields, HEADER_BYTES, Headers, MOST_HEADERS};
use crate::timed::Timed;

const BODY_BYTES: usize = 1 << 20;
const CHUNK_LINE_BYTES: u64 = 256;
/// A client gets so long to send its whole request, and again to take the response.
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Request {
    pub method: String,
    pub path: String,
    pub query: String,
    pub headers: Fields,
    pub body: Vec<u8>,
    pub address: IpAddr,
}

pub struct Response {
    status: StatusCode,
    headers: Headers,
    body: Vec<u8>,
}

impl Response {
    pub fn new(status: i64, headers: Headers, body: &[u8]) -> Result<Self, String> {
        if body.len() > BODY_BYTES {
            return Err(format!("a response's body is at most {} MiB", BODY_BYTES >> 20));
        }
        let known = u16::try_from(status).ok().filter(|status| (200..600).contains(status));
        let status =
            known.and_then(|it| StatusCode::from_u16(it).ok()).ok_or("a status is from 200 to 599")?;
        Ok(Self { status, headers, body: body.into() })
    }

    /// A text of the host's own, which may have any length.
    pub fn of_type(content_type: &'static str, text: String) -> Self {
        let mut headers = Headers::default();
        headers.map.insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
        Self { status: StatusCode::OK, headers, body: text.into() }
    }
}

impl From<StatusCode> for Response {
    fn from(status: StatusCode) -> Self {
        Self {
            status,
            headers: Headers::default(),
            body: status.canonical_reason().unwrap_or_default().into(),
        }
    }
}

fn status_of(error: io::Error) -> StatusCode {
    match error.kind() {
        io::ErrorKind::TimedOut | io::ErrorKind::WouldBlock => StatusCode::REQUEST_TIMEOUT,
        _ => StatusCode::BAD_REQUEST,
    }
}

pub(super) struct Connection<'a> {
    reader: BufReader<Timed<&'a TcpStream>>,
    wants_body: bool,
}

impl<'a> Connection<'a> {
    pub fn new(stream: &'a TcpStream) -> Self {
        Self { reader: BufReader::new(Timed::new(stream, PATIENCE)), wants_body: true }
    }

    /// The request without its body.
    pub fn read_head(&mut self) -> Result<Request, StatusCode> {
        let (mut head, mut reader) = (Vec::new(), (&mut self.reader).take(HEADER_BYTES as u64));
        while !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") {
            match reader.read_until(b'\n', &mut head).map_err(status_of)? {
                0 if reader.limit() == 0 => return Err(StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE),
                0 => return Err(StatusCode::BAD_REQUEST),
                _ => {}
            }
        }
        let mut lines = [httparse::EMPTY_HEADER; MOST_HEADERS];
        let mut parsed = httparse::Request::new(&mut lines);
        let (method, target) = match (parsed.parse(&head), parsed.method, parsed.path) {
            (Ok(httparse::Status::Complete(_)), Some(method), Some(target)) => (method, target),
            (Err(httparse::Error::TooManyHeaders), ..) => {
                return Err(StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE);
            }
            _ => return Err(StatusCode::BAD_REQUEST),
        };
        self.wants_body = method != "HEAD";
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        Ok(Request {
            method: method.into(),
            path: path.into(),
            query: query.into(),
            headers: Fields::new(parsed.headers.iter().map(|line| (line.name, line.value))),
            body: Vec::new(),
            address: self.reader.get_ref().stream.peer_addr().map_err(status_of)?.ip().to_canonical(),
        })
    }

    pub fn read_body(&mut self, headers: &Fields) -> Result<Vec<u8>, StatusCode> {
        let length = match (headers.get("content-length"), headers.get("transfer-encoding")) {
            (None, None) => return Ok(Vec::new()),
            (Some(digits), None) if digits.bytes().all(|byte| byte.is_ascii_digit()) => {
                Some(digits.parse().map_err(|_| StatusCode::BAD_REQUEST)?)
            }
            (None, Some(coding)) if coding.eq_ignore_ascii_case("chunked") => None,
            _ => return Err(StatusCode::BAD_REQUEST),
        };
        if headers.get("expect").is_some() && length.is_none_or(|length| length <= BODY_BYTES as u64) {
            self.reader.get_mut().write_all(b"HTTP/1.1 100 Continue\r\n\r\n").map_err(status_of)?;
        }
        let mut body = Vec::new();
        if let Some(length) = length {
            return self.read_more(&mut body, length).map(|()| body);
        }
        loop {
            match httparse::parse_chunk_size(&self.read_line()?) {
                Ok(httparse::Status::Complete((_, 0))) => return Ok(body),
                Ok(httparse::Status::Complete((_, length))) => self.read_more(&mut body, length)?,
                _ => return Err(StatusCode::BAD_REQUEST),
            }
            if self.read_line()? != b"\r\n" {
                return Err(StatusCode::BAD_REQUEST);
            }
        }
    }

    fn read_line(&mut self) -> Result<Vec<u8>, StatusCode> {
        let mut line = Vec::new();
        (&mut self.reader).take(CHUNK_LINE_BYTES).read_until(b'\n', &mut line).map_err(status_of)?;
        Ok(line)
    }

    fn read_more(&mut self, body: &mut Vec<u8>, length: u64) -> Result<(), StatusCode> {
        if length > (BODY_BYTES - body.len()) as u64 {
            return Err(StatusCode::PAYLOAD_TOO_LARGE);
        }
        let read = (&mut self.reader).take(length).read_to_end(body).map_err(status_of)?;
        if read as u64 == length { Ok(()) } else { Err(StatusCode::BAD_REQUEST) }
    }

    pub fn respond(&mut self, Response { status, headers, body }: Response) -> io::Result<()> {
        let reason = status.canonical_reason().unwrap_or_default();
        let mut bytes =
            format!("HTTP/1.1 {} {reason}\r\nconnection: close\r\n", status.as_u16()).into_bytes();
        let defaults = [("content-type", "text/plain; charset=utf-8"), ("x-content-type-options", "nosniff")];
        for (name, value) in defaults.into_iter().filter(|(name, _)| !headers.map.contains_key(*name)) {
            write!(bytes, "{name}: {value}\r\n")?;
        }
        for (name, value) in &headers.map {
            bytes.extend([name.as_str().as_bytes(), b": ", value.as_bytes(), b"\r\n"].concat());
        }
        let has_body = !matches!(status, StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED);
        if has_body {
            write!(bytes, "content-length: {}\r\n", body.len())?;
        }
        bytes.extend(b"\r\n");
        if has_body && self.wants_body {
            bytes.extend(body);
        }
        let timed = self.reader.get_mut();
        timed.allow(Some(PATIENCE));
        timed.write_all(&bytes)?;
        timed.stream.shutdown(Shutdown::Write)
    }

    /// Reads to the end, as closing with bytes unread would reset the connection and lose the response.
    pub fn linger(self) -> io::Result<()> {
        io::copy(&mut self.reader.take(4 * BODY_BYTES as u64), &mut io::sink()).map(drop)
    }
}
