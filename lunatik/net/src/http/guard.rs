//! Which addresses a request may reach.
//!
//! The guard is the client's resolver, so it judges the very addresses that are connected to: however a
//! host is spelt, whatever a name server answers the second time, and again at each redirect.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::sync::Arc;

use hyper::Uri;

use super::quota::Permit;
use crate::AllowedHost;

/// The addresses of a URL's host that may be reached, which may be none.
///
/// The system's resolver blocks a thread and cannot be cancelled. A lookup therefore keeps its request's
/// `permit` even after a timeout, so that one slow name cannot take every thread.
pub(super) async fn resolve(
    (host, port): (&str, u16),
    allowed: &[AllowedHost],
    permit: Arc<Permit>,
) -> io::Result<Vec<SocketAddr>> {
    let name = host.trim_matches(['[', ']']).to_owned();
    let found = match name.parse() {
        Ok(address) => vec![SocketAddr::new(address, port)].into_iter(),
        Err(_) => {
            let look_up = move || ((name, port).to_socket_addrs(), permit).0;
            tokio::task::spawn_blocking(look_up).await??
        }
    };
    let is_allowed = allowed.iter().any(|it| it.covers(host, port));
    Ok(found.filter(|address| is_allowed || is_public(address.ip())).collect())
}

/// The blocks that IANA sets apart, each with the length of its prefix.
const SPECIAL_V4: [([u8; 4], u32); 14] = [
    ([0, 0, 0, 0], 8),       // this network
    ([10, 0, 0, 0], 8),      // private
    ([100, 64, 0, 0], 10),   // carrier-grade NAT
    ([127, 0, 0, 0], 8),     // loopback
    ([169, 254, 0, 0], 16),  // link-local
    ([172, 16, 0, 0], 12),   // private
    ([192, 0, 0, 0], 24),    // protocol assignments
    ([192, 0, 2, 0], 24),    // documentation
    ([192, 88, 99, 0], 24),  // 6to4 relays
    ([192, 168, 0, 0], 16),  // private
    ([198, 18, 0, 0], 15),   // benchmarks
    ([198, 51, 100, 0], 24), // documentation
    ([203, 0, 113, 0], 24),  // documentation
    ([224, 0, 0, 0], 3),     // multicast, reserved and broadcast
];

fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => is_public_v4(address.to_bits()),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(bits: u32) -> bool {
    SPECIAL_V4.iter().all(|&(block, length)| (bits ^ Ipv4Addr::from(block).to_bits()) >> (32 - length) != 0)
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    let carried = |high: u16, low: u16| is_public_v4(u32::from(high) << 16 | u32::from(low));
    match address.segments() {
        // Mapped, NAT64 and 6to4 addresses lead to the IPv4 address that they carry.
        [0, 0, 0, 0, 0, 0xffff, high, low]
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => carried(high, low),
        // Protocol assignments, with Teredo; and documentation.
        [0x2001, ..0x200 | 0xdb8, ..] | [0x3fff, ..0x1000, ..] => false,
        // All else that is public is in 2000::/3.
        [first, ..] => first >> 13 == 1,
    }
}

/// The host and port of a URL that may be asked for at all.
pub(super) fn destination(uri: &Uri) -> Result<(&str, u16), &'static str> {
    let usual_port = match uri.scheme_str() {
        Some("http") => 80,
        Some("https") => 443,
        _ => return Err("the URL must begin with http:// or https://"),
    };
    let authority = uri.authority().filter(|it| !it.host().is_empty()).ok_or("the URL names no host")?;
    match authority.port_u16() {
        Some(port) => Ok((authority.host(), port)),
        None if authority.as_str().ends_with(authority.host()) => Ok((authority.host(), usual_port)),
        None => Err("the URL's port must be a number below 65536"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Judges each address, and for an IPv4 address each IPv6 address that carries it.
    fn check(addresses: &str, wanted: bool) {
        for address in addresses.split_whitespace().map(|text| text.parse::<IpAddr>().unwrap()) {
            assert_eq!(is_public(address), wanted, "{address}");
            if let IpAddr::V4(address) = address {
                let bits = u128::from(address.to_bits());
                for carrier in [0xffff << 32 | bits, 0x64_ff9b << 96 | bits, 0x2002 << 112 | bits << 80 | 1] {
                    let carrier = Ipv6Addr::from_bits(carrier);
                    assert_eq!(is_public(carrier.into()), wanted, "{carrier}");
                }
            }
        }
    }

    #[test]
    fn both_ends_of_each_special_block_are_refused() {
        check("0.0.0.0 0.255.255.255 10.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255", false);
        check("127.0.0.0 127.255.255.255 169.254.0.0 169.254.255.255 172.16.0.0 172.31.255.255", false);
        check("192.0.0.0 192.168.0.0 192.168.255.255 198.19.255.255 224.0.0.0 255.255.255.255", false);
        check(":: ::1 ::7f00:1 ::ffff:0:7f00:1 64:ff9b:1::1 100::1 2001::1 2001:db8::1 3fff::1", false);
        check("fc00:: fdff::1 fe80::1 febf::1 fec0::1 ff02::1 ff0e::1", false);
    }

    #[test]
    fn their_neighbours_are_public() {
        check("1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 128.0.0.0", true);
        check("169.253.255.255 169.255.0.0 172.15.255.255 172.32.0.0 192.169.0.0 223.255.255.255", true);
        check("2001:200:: 2001:db9:: 2a00::1", true);
    }
}
