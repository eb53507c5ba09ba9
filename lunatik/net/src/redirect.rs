//! Where a redirect leads, and which of a request's credentials go along.

use fluent_uri::UriRef;
use percent_encoding::{AsciiSet, CONTROLS, percent_encode};
use ureq::http::header::{AUTHORIZATION, COOKIE, HOST, LOCATION};
use ureq::http::{HeaderMap, Response, StatusCode, Uri};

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
pub(super) fn follow(uri: &mut Uri, headers: &mut HeaderMap, location: &[u8]) -> Result<(), ureq::Error> {
    let refusal =
        || ureq::Error::BadUri(format!("a redirect leads to {:?}", String::from_utf8_lossy(location)));
    let mut next = resolve(uri, location).ok_or_else(refusal)?;
    if !is_same_server(uri, &next) {
        [AUTHORIZATION, COOKIE, HOST].into_iter().for_each(|name| _ = headers.remove(name));
    } else if let (Some(user), None) = (user_of(uri), user_of(&next)) {
        next = next.to_string().replacen("//", &format!("//{user}@"), 1).parse().map_err(|_| refusal())?;
    }
    *uri = next;
    Ok(())
}

fn resolve(base: &Uri, location: &[u8]) -> Option<Uri> {
    // A query may hold anything, and takes no part in resolving.
    let escaped = percent_encode(location.split(|&byte| byte == b'#').next()?, UNESCAPED).to_string();
    let (place, query) = escaped.split_at(escaped.find('?').unwrap_or(escaped.len()));
    let path = percent_encode(base.path().as_bytes(), UNESCAPED);
    let base = format!("{}://{}{path}", base.scheme()?, base.authority()?);
    // The parser refuses a `%` that starts no escape, which servers do send.
    let (base, place) = (base.replace('%', "%25"), place.replace('%', "%25"));
    let resolved = UriRef::parse(&*place).ok()?.resolve_against(&fluent_uri::Uri::parse(base).ok()?).ok()?;
    (resolved.as_str().replace("%25", "%") + query).parse().ok()
}

fn user_of(uri: &Uri) -> Option<&str> {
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
}
