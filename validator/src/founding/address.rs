//! Where other validators dial one.

use std::{fmt, net::IpAddr, str::FromStr};

use url::Host;

/// A host and a TCP port, given as `host:port` or as a multiaddress, and written as the latter.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DialAddress {
    protocol: &'static str,
    host: String,
    port: u16,
}

impl FromStr for DialAddress {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let malformed = || "an address is HOST:PORT, as in one.example.org:7071 or [2001:db8::1]:7071".to_string();
        let (named, host, port) = match text.trim().split('/').collect::<Vec<_>>()[..] {
            ["", "ip6", host, "tcp", port] => (Some("ip6"), format!("[{host}]"), port),
            ["", protocol, host, "tcp", port] => (Some(protocol), host.into(), port),
            [plain] => plain.rsplit_once(':').map(|(host, port)| (None, host.into(), port)).ok_or_else(malformed)?,
            _ => return Err(malformed()),
        };
        let port = port.parse().ok().filter(|&port| port != 0).ok_or_else(malformed)?;
        let ip = |ip: IpAddr| match ip.is_unspecified() || ip.is_multicast() {
            true => Err(format!("nobody can dial {ip}: give the address at which the others reach this machine")),
            false => Ok(ip.to_string()),
        };
        let is_host_name = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
        let (protocols, host): (&[_], _) = match Host::parse(&host) {
            Ok(Host::Ipv4(address)) => (&["ip4"], ip(address.into())?),
            Ok(Host::Ipv6(address)) => (&["ip6"], ip(address.into())?),
            Ok(Host::Domain(name)) if is_host_name(&name) => (&["dns", "dns4", "dns6"], name),
            _ => return Err(malformed()),
        };
        let protocol = protocols.iter().find(|protocol| named.is_none_or(|named| named == **protocol));
        Ok(Self { protocol: protocol.ok_or_else(malformed)?, host, port })
    }
}

impl fmt::Display for DialAddress {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "/{}/{}/tcp/{}", self.protocol, self.host, self.port)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_can_be_dialled_is_an_address() {
        for (text, written) in [
            (" One.Example.org:7071", "/dns/one.example.org/tcp/7071"),
            ("192.0.2.1:1", "/ip4/192.0.2.1/tcp/1"),
            ("[2001:db8::1]:7071", "/ip6/2001:db8::1/tcp/7071"),
            ("/dns4/example.org/tcp/7071", "/dns4/example.org/tcp/7071"),
        ] {
            let address: DialAddress = text.parse().unwrap();
            assert_eq!((address.to_string().as_str(), written.parse()), (written, Ok(address.clone())));
        }
        let bad =
            "example.org example.org:0 a:65536 0.0.0.0:7071 [::]:1 http://a:1 /ip4/a.org/tcp/1 /ip4/192.0.2.1/udp/1";
        assert!(bad.split(' ').all(|text| text.parse::<DialAddress>().is_err()));
    }
}
