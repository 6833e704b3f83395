//! Names as Kubernetes takes them, after RFC 1123.

fn has_label_form(name: &str) -> bool {
    let is_plain = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    is_plain && !name.is_empty() && name.trim_matches('-') == name
}

/// Whether it can name a namespace: up to 63 lower-case letters, digits and inner hyphens.
pub fn is_dns_label(name: &str) -> bool {
    name.len() <= 63 && has_label_form(name)
}

/// Whether it can name most other objects: up to 253 characters of such parts, with dots between them.
pub fn is_dns_name(name: &str) -> bool {
    name.len() <= 253 && name.split('.').all(has_label_form)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_is_one_short_part_of_a_name() {
        let (long, too_long) = ("a".repeat(64), "a".repeat(254));
        for (name, expected) in [
            ("a-1", [true, true]),
            ("a.b", [false, true]),
            (&long, [false, true]),
            (&too_long, [false, false]),
            ("", [false, false]),
            ("a..b", [false, false]),
            ("-a", [false, false]),
            ("a-.b", [false, false]),
            ("A", [false, false]),
        ] {
            assert_eq!([is_dns_label(name), is_dns_name(name)], expected, "{name}");
        }
    }
}
