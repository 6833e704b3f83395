//! The parts of a URL whose password may not be escaped.

/// Whether a host, or each in a list, has a number for its port or has none.
fn has_valid_ports(hosts: &str) -> bool {
    hosts.split(',').all(|host| {
        let port = host.rsplit(']').next().and_then(|rest| rest.split_once(':'));
        port.is_none_or(|(_, port)| !port.is_empty() && port.bytes().all(|byte| byte.is_ascii_digit()))
    })
}

/// Splits what follows `://` into the login and the rest. One of `ends` ends the host, unless it is in a password.
pub(super) fn split_login<'a>(text: &'a str, ends: &[char]) -> Option<(&'a str, &'a str)> {
    let authority = text.split(ends).next()?;
    let at = if has_valid_ports(authority.rsplit('@').next()?) { authority.rfind('@') } else { text.rfind('@') }?;
    Some((&text[..at], &text[at + 1..]))
}
