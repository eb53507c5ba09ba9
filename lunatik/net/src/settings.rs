//! The network's settings, which a build without HTTP can hold too.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::str::FromStr;

/// Where requests may go, and where they are received.
#[derive(Clone, Debug)]
pub struct NetworkSettings {
    /// Hosts that may be reached although their addresses are not public.
    pub allowed_hosts: Vec<AllowedHost>,
    /// The address to listen on, from the first time that glue serves. Port 0 is any free port.
    pub listen: SocketAddr,
    /// How clients reach that address, if not directly.
    pub public_url: Option<PublicUrl>,
}

impl Default for NetworkSettings {
    fn default() -> Self {
        Self { allowed_hosts: Vec::new(), listen: (Ipv4Addr::LOCALHOST, 0).into(), public_url: None }
    }
}

/// `NAME` or `NAME:PORT`: a host that may be reached whatever its address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AllowedHost {
    name: String,
    port: Option<u16>,
}

impl AllowedHost {
    /// Whether this allows a URL's host and port. The name must be spelt as in the URL, in any letter case.
    pub fn covers(&self, name: &str, port: u16) -> bool {
        self.name.eq_ignore_ascii_case(name) && self.port.is_none_or(|allowed| allowed == port)
    }
}

impl FromStr for AllowedHost {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let wanted = "NAME or NAME:PORT is wanted, such as localhost:8080 or [::1]";
        host_and_port(text).map(|(name, port)| Self { name: name.into(), port }).ok_or(wanted)
    }
}

/// The `http://` or `https://` URL under which clients reach the listener, such as through a proxy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublicUrl(pub(crate) String);

impl FromStr for PublicUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let rest = text.strip_prefix("http://").or(text.strip_prefix("https://"));
        let rest = rest.ok_or("the URL must begin with http:// or https://")?;
        if rest.contains(|c: char| matches!(c, '?' | '#' | ' ') || c.is_control()) {
            return Err("the URL must have no query, fragment or space");
        }
        let host = rest.split('/').next().and_then(|authority| authority.rsplit('@').next());
        host.and_then(host_and_port).ok_or("the URL must name a host, and any port must be below 65536")?;
        Ok(Self(text.trim_end_matches('/').into()))
    }
}

fn host_and_port(text: &str) -> Option<(&str, Option<u16>)> {
    let (name, port) = match text.rsplit_once(':') {
        Some((name, port)) if !text.ends_with(']') => (name, Some(port.parse().ok()?)),
        _ => (text, None),
    };
    let is_valid = match name.strip_prefix('[') {
        Some(address) => address.strip_suffix(']')?.parse::<Ipv6Addr>().is_ok(),
        None => !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-._~".contains(c)),
    };
    is_valid.then_some((name, port))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_allowed_by_its_whole_name_and_its_port() {
        let covers = |host: &str, name, port| host.parse::<AllowedHost>().unwrap().covers(name, port);
        assert!(covers("LocalHost", "localhost", 1) && covers("[::1]:80", "[::1]", 80));
        assert!(!covers("localhost:80", "localhost", 81) && !covers("localhost", "a.localhost", 80));
        for bad in ["", ":80", "a:", "a:65536", "a@localhost", "http://localhost", "*", "::1", "[a]"] {
            assert!(bad.parse::<AllowedHost>().is_err(), "{bad}");
        }
    }

    #[test]
    fn a_public_url_has_a_scheme_a_host_and_at_most_a_path() {
        assert_eq!("https://[::1]/lsl/".parse(), Ok(PublicUrl("https://[::1]/lsl".into())));
        for bad in ["a.test", "ftp://a.test", "http:///a", "http://a:b", "http://a/?b", "http://a/b c"] {
            assert!(bad.parse::<PublicUrl>().is_err(), "{bad}");
        }
    }
}
