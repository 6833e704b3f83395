//! The rule for where a namespaced broker may be: on the public internet, or in its own namespace.

use std::net::{IpAddr, Ipv4Addr};

use ipnet::IpNet;
use url::Url;

/// Ranges that name this machine, its link, or a cloud's services for it. No namespace owns them.
const LOCAL: [&str; 11] = [
    "0.0.0.0/8",
    "127.0.0.0/8",
    "169.254.0.0/16",
    "224.0.0.0/4",
    "100.100.100.200/32",
    "168.63.129.16/32",
    "192.0.0.0/24",
    "::/96",
    "fe80::/10",
    "ff00::/8",
    "fd00:ec2::/32",
];
/// Ranges that are not routed on the internet, or that tunnel to another address.
const PRIVATE: [&str; 11] = [
    "10.0.0.0/8",
    "100.64.0.0/10",
    "172.16.0.0/12",
    "192.168.0.0/16",
    "198.18.0.0/15",
    "240.0.0.0/4",
    "64:ff9b:1::/48",
    "2001::/32",
    "2002::/16",
    "fc00::/7",
    "fec0::/10",
];

#[derive(Debug, PartialEq)]
pub(super) enum Scope {
    /// Always refused.
    Local,
    /// Refused unless it belongs to the broker's namespace.
    Internal,
    Public,
}

pub(super) fn scope(address: IpAddr, cluster_ranges: &[IpNet]) -> Scope {
    let address = match address.to_canonical() {
        // NAT64 carries an IPv4 address in its last 32 bits.
        IpAddr::V6(six) if six.segments()[..6] == [0x64, 0xff9b, 0, 0, 0, 0] => {
            Ipv4Addr::from(six.to_bits() as u32).into()
        }
        address => address,
    };
    let is_in = |ranges: &[&str]| ranges.iter().any(|range| range.parse().is_ok_and(|it: IpNet| it.contains(&address)));
    if is_in(&LOCAL) {
        Scope::Local
    } else if is_in(&PRIVATE) || cluster_ranges.iter().any(|range| range.contains(&address)) {
        Scope::Internal
    } else {
        Scope::Public
    }
}

/// Whether the operator has allowed this host, or this host and port.
pub(super) fn is_allowed(url: &Url, allowed: &[String]) -> bool {
    let host = url.host_str().unwrap_or_default().trim_end_matches('.');
    let with_port = format!("{host}:{}", url.port_or_known_default().unwrap_or_default());
    let spellings = [host, host.trim_matches(['[', ']']), &with_port];
    allowed.iter().any(|entry| spellings.iter().any(|spelling| entry.eq_ignore_ascii_case(spelling)))
}

/// The Service and namespace in a name like `broker.team.svc`.
pub(super) fn service_of(host: &str) -> Option<(&str, &str)> {
    let host = host.trim_end_matches('.');
    host.strip_suffix(".cluster.local").unwrap_or(host).strip_suffix(".svc")?.rsplit_once('.')
}

#[cfg(test)]
mod tests {
    use url::Host;

    use super::*;

    fn scope_of(host: &str) -> Scope {
        let address: IpAddr = match Url::parse(&format!("http://{host}")).unwrap().host().unwrap() {
            Host::Ipv4(address) => address.into(),
            Host::Ipv6(address) => address.into(),
            Host::Domain(name) => panic!("{name} is no address"),
        };
        scope(address, &["34.118.224.0/20".parse().unwrap()])
    }

    #[test]
    fn every_range_is_well_formed() {
        assert!(LOCAL.iter().chain(&PRIVATE).all(|range| range.parse::<IpNet>().is_ok()));
    }

    #[test]
    fn an_address_is_judged_however_it_is_spelt() {
        for host in [
            "127.0.0.1",
            "127.1",
            "2130706433",
            "0x7f.0.0.1",
            "0",
            "169.254.0.9",
            "[::1]",
            "[::]",
            "[fe80::1]",
            "[::ffff:127.0.0.1]",
            "[::127.0.0.1]",
            "[64:ff9b::a9fe:9]",
        ] {
            assert_eq!(scope_of(host), Scope::Local, "{host}");
        }
        for host in
            ["10.96.0.1", "172.31.0.1", "192.168.1.1", "100.64.0.1", "[fd12::1]", "[::ffff:10.0.0.1]", "34.118.224.1"]
        {
            assert_eq!(scope_of(host), Scope::Internal, "{host}");
        }
        for host in ["203.0.113.7", "172.32.0.1", "[2001:db8::1]", "[64:ff9b::cb00:7107]"] {
            assert_eq!(scope_of(host), Scope::Public, "{host}");
        }
    }

    #[test]
    fn an_allowed_host_is_matched_whole() {
        let allowed = ["Broker.Example", "10.0.0.5:8443", "::1"].map(String::from);
        let allows = |url: &str| is_allowed(&url.parse().unwrap(), &allowed);
        assert!(["https://broker.example.:1/osb", "http://10.0.0.5:8443", "http://[::1]:80"].into_iter().all(allows));
        let others = ["https://broker.example.org", "https://broker.example@other.example", "http://10.0.0.5:22"];
        assert!(!others.into_iter().any(allows));
    }

    #[test]
    fn a_service_name_shows_its_namespace() {
        assert_eq!(service_of("broker.team.svc.cluster.local."), Some(("broker", "team")));
        assert_eq!(service_of("pod.broker.other.svc"), Some(("pod.broker", "other")));
        assert_eq!(service_of("broker.team.svc.example.org"), None);
    }
}
