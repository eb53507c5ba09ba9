//! Where a redirect leads, and which of a request's credentials go along.

use hyper::header::{AUTHORIZATION, COOKIE, LOCATION};
use hyper::{HeaderMap, Response, StatusCode, Uri};
use percent_encoding::{AsciiSet, CONTROLS, percent_encode};

use super::guard::destination;

/// Servers send these as they are, though no URL may hold them.
const UNESCAPED: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'<')
    .add(b'>')
    .add(b'\\')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');

pub(super) fn location<B>(response: &Response<B>) -> Option<&[u8]> {
    let redirects = response.status().is_redirection() && response.status() != StatusCode::NOT_MODIFIED;
    response.headers().get(LOCATION).map(|it| it.as_bytes()).filter(|it| redirects && !it.is_empty())
}

/// Points a request at `location`.
pub(super) fn follow(uri: &mut Uri, headers: &mut HeaderMap, location: &[u8]) -> Result<(), String> {
    let refusal = || format!("a redirect leads to {:?}", String::from_utf8_lossy(location));
    let mut next = resolve(uri, location).ok_or_else(refusal)?;
    if !is_same_server(uri, &next) {
        [AUTHORIZATION, COOKIE].into_iter().for_each(|name| _ = headers.remove(name));
    } else if let (Some(user), None) = (user_of(uri), user_of(&next)) {
        next = next.to_string().replacen("//", &format!("//{user}@"), 1).parse().map_err(|_| refusal())?;
    }
    *uri = next;
    Ok(())
}

/// Resolves a reference as RFC 3986 does in section 5.2.
fn resolve(base: &Uri, location: &[u8]) -> Option<Uri> {
    let escaped = percent_encode(location.split(|&byte| byte == b'#').next()?, UNESCAPED).to_string();
    let (place, query) = escaped.split_at(escaped.find('?').unwrap_or(escaped.len()));
    let (scheme, authority, path) = (base.scheme()?, base.authority()?, base.path());
    let absolute = match place {
        "" => format!("{scheme}://{authority}{path}"),
        _ if place.split('/').next()?.contains(':') => place.into(),
        _ if place.starts_with("//") => format!("{scheme}:{place}"),
        _ if place.starts_with('/') => format!("{scheme}://{authority}{place}"),
        _ => format!("{scheme}://{authority}{}/{place}", path.rsplit_once('/')?.0),
    };
    let uri = absolute.parse::<Uri>().ok()?;
    let mut segments = Vec::new();
    for segment in uri.path().split('/').skip(1) {
        match segment {
            "." => {}
            ".." => _ = segments.pop(),
            _ => segments.push(segment),
        }
    }
    if uri.path().ends_with("/.") || uri.path().ends_with("/..") {
        segments.push("");
    }
    format!("{}://{}/{}{query}", uri.scheme()?, uri.authority()?, segments.join("/")).parse().ok()
}

pub(super) fn user_of(uri: &Uri) -> Option<&str> {
    Some(uri.authority()?.as_str().rsplit_once('@')?.0)
}

/// Another port may be another's server, except on the usual step from HTTP up to HTTPS.
fn is_same_server(from: &Uri, to: &Uri) -> bool {
    let (Ok((host, port)), Ok((next_host, next_port))) = (destination(from), destination(to)) else {
        return false;
    };
    let is_upgrade = (port, next_port, to.scheme_str()) == (80, 443, Some("https"));
    host.eq_ignore_ascii_case(next_host) && (is_upgrade || (from.scheme(), port) == (to.scheme(), next_port))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(from: &str, location: &str, to: &str, keeps_credentials: bool) {
        let (mut uri, mut headers) = (from.parse().unwrap(), HeaderMap::new());
        headers.extend([AUTHORIZATION, COOKIE].map(|name| (name, "secret".parse().unwrap())));
        follow(&mut uri, &mut headers, location.as_bytes()).unwrap();
        assert_eq!((&*uri.to_string(), headers.len()), (to, 2 * usize::from(keeps_credentials)));
    }

    #[test]
    fn credentials_stay_with_their_server() {
        check("http://a.test/x/y?old", "../é z?q=[1]#top", "http://a.test/%C3%A9%20z?q=[1]", true);
        check("http://me:pw@a.test/x", "http://A.test/y", "http://me:pw@A.test/y", true);
        check("http://a.test/%25/", "100%", "http://a.test/%25/100%", true);
        check("http://a.test/", "https://a.test/", "https://a.test/", true);
        check("https://me:pw@a.test/", "http://a.test/", "http://a.test/", false);
        check("http://me:pw@a.test/", "//b.test/", "http://b.test/", false);
        check("http://a.test/", "http://a.test:81/", "http://a.test:81/", false);
    }

    #[test]
    fn a_location_is_relative_to_the_request() {
        for (location, path) in
            [("g", "b/c/g"), ("/g", "g"), ("?y", "b/c/d?y"), ("..", "b/"), ("../../../g/.", "g/")]
        {
            check("http://a.test/b/c/d?q", location, &format!("http://a.test/{path}"), true);
        }
    }
}
