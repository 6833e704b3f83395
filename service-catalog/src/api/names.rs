//! Object names, look-up labels and ids, as the original made them.

use std::collections::BTreeMap;

use md5::Md5;
use sha2::{Digest, Sha224};

use super::{CATALOG_GROUP, Family, Key, Kind};

/// Of a label's value.
pub(crate) const MAX_LENGTH: usize = 63;

/// The object name of an OSB id.
pub(crate) fn escape(id: &str) -> String {
    let mut name = String::new();
    let mut last_kept = None;
    for (index, character) in id.char_indices() {
        let is_inside = index != 0 && index != id.len() - 1;
        let is_kept = match character {
            'a'..='y' | '0'..='9' => true,
            '-' => is_inside && last_kept != Some('.'),
            '.' => is_inside && !matches!(last_kept, Some('.' | '-')),
            _ => false,
        };
        last_kept = is_kept.then_some(character);
        name += &if is_kept { character.to_string() } else { format!("z{:x}z", u32::from(character)) };
    }
    if name.len() <= MAX_LENGTH {
        return name;
    }
    format!("{}-{}", name[..30].trim_end_matches('.'), hex::encode(Md5::digest(id)))
}

/// The look-up label of a field of the spec.
pub(crate) fn label(field: &str, value: &str) -> (String, String) {
    (format!("{CATALOG_GROUP}/spec.{field}"), hex::encode(Sha224::digest(value)))
}

/// The label that says which class or plan an object refers to.
pub(crate) fn reference_label(target: &Key) -> (String, String) {
    label(&format!("{}Ref.name", target.kind().field()), &target.name)
}

pub(crate) fn broker_label(broker: &Key) -> (String, String) {
    label(&format!("{}Name", broker.kind().field()), &broker.name)
}

/// The look-up labels of a class or a plan with this spec.
pub(crate) fn entry_labels(kind: Kind, spec: &serde_json::Value) -> BTreeMap<String, String> {
    let field = |family| Kind { family, ..kind }.field();
    let (broker, class) = (field(Family::Broker) + "Name", field(Family::Class) + "Ref");
    let own = ["externalID", "externalName", &broker].map(|field| Some(label(field, spec[field].as_str()?)));
    let class = spec[&class]["name"].as_str().map(|name| label(&format!("{class}.name"), name));
    own.into_iter().chain([class]).flatten().collect()
}

/// A random UUID.
pub(crate) fn new_id() -> String {
    let mut bytes: [u8; 16] = rand::random();
    (bytes[6], bytes[8]) = (bytes[6] & 0x0f | 0x40, bytes[8] & 0x3f | 0x80);
    [0..4, 4..6, 6..8, 8..10, 10..16].map(|part| hex::encode(&bytes[part])).join("-")
}

/// Some brokers unescape a path before they route it, so an id with a slash could name another's instance.
pub(crate) fn check_id(id: &str) -> Result<(), String> {
    let is_plain = id.len() <= 255
        && id.starts_with(|first: char| first.is_ascii_alphanumeric())
        && id.chars().all(|next| next.is_ascii_alphanumeric() || "-_.:~".contains(next));
    let rule = "an externalID has at most 255 letters, digits and `-_.:~`, and starts with a letter or a digit";
    if is_plain { Ok(()) } else { Err(rule.to_owned()) }
}

#[cfg(test)]
mod properties;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_labels_match_the_original() {
        let uuid = new_id();
        for (id, name) in
            [(&*uuid, &*uuid), ("My_Plan", "z4dzyz5fzz50zlan"), ("-az.", "z2dzaz7azz2ez"), ("a.-b", "a.z2dzb")]
        {
            assert_eq!(escape(id), name);
        }
        assert_eq!(escape(&"a".repeat(64)), format!("{}-014842d480b571495a4a0363793f7367", "a".repeat(30)));
        assert_eq!(label("externalName", "default").1, "f0e8b3c2dda2512b55e4dc5d4859b1877e98109c7c4e755ccd2a5763");
    }
}
