//! The parts of a URL whose password may not be escaped.

use super::{
    looks::is_word,
    names::{is_public_name, is_secret_name},
};

const OPTION_SIGNS: [char; 4] = ['?', '&', ';', '#'];
const HOST_ENDS: [char; 5] = ['/', '?', '&', ';', '#'];
/// Values of options that messages use as ordinary words.
const SETTINGS: [&str; 7] = ["true", "false", "disable", "prefer", "require", "verify-ca", "verify-full"];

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

/// What follows `://`, if all of `text` is one URL.
pub(super) fn after_scheme(text: &str) -> Option<&str> {
    let (scheme, rest) = text.split_once("://")?;
    let is_scheme = scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.:".contains(c));
    (is_scheme && !rest.contains(char::is_whitespace)).then_some(rest)
}

/// The password in `user:password`, or the token that stands in place of a user.
pub(super) fn secret_of_login(login: &str) -> &str {
    match login.split_once(':') {
        Some((token, "" | "x-oauth-basic")) => token,
        Some((_, password)) => password,
        None => login,
    }
}

/// The parts of what follows `://` that are not known to be safe.
pub(super) fn private_parts(text: &str) -> Vec<&str> {
    let (login, rest) = split_login(text, &HOST_ENDS).unwrap_or(("", text));
    let (hosts, rest) = rest.split_at(rest.find(HOST_ENDS).unwrap_or(rest.len()));
    let (path, options) = rest.split_at(rest.find(OPTION_SIGNS).unwrap_or(rest.len()));
    let mut parts = vec![secret_of_login(login)];
    if !has_valid_ports(hosts) || hosts.contains('=') {
        parts.push(hosts);
    }
    // In `app:12/ab@db`, what reads as a host and a path may be a login.
    let longer_login = text.rsplit_once('@').map(|(login, _)| login).filter(|_| !hosts.contains('.'));
    parts.extend(longer_login.filter(|it| !it.ends_with('/') && !it.contains(['?', ';'])).map(secret_of_login));
    parts.extend(path.split('/').filter(|part| !is_word(part)));
    parts.extend(options.split(OPTION_SIGNS).filter_map(|option| match option.split_once('=') {
        Some((name, value)) => {
            let is_safe = is_public_name(name) || (SETTINGS.contains(&value) && !is_secret_name(name));
            (!is_safe).then_some(value)
        }
        None => (!is_word(option)).then_some(option),
    }));
    parts
}
