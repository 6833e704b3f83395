//! The digests that a status holds, which tell one request from another.
//!
//! The text under each is a stored format. To change it would send again every request that has failed for good.

use broker_core::ids;

use super::{Broker, Deletion, Object, Properties, Tracked, User};

/// Compare a stored digest with `==`, and store this one with `into`.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Digest {
    current: String,
    /// As release 0.1 made it. It differs only where a text has combining or unprintable characters beyond ASCII.
    earlier: String,
}

impl Digest {
    fn of(text: impl Fn(Notation) -> String) -> Self {
        Self { current: ids::digest(text(Notation::Current)), earlier: ids::digest(text(Notation::Earlier)) }
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        digest.current
    }
}

impl PartialEq<Digest> for String {
    fn eq(&self, digest: &Digest) -> bool {
        *self == digest.current || *self == digest.earlier
    }
}

/// What an update of an instance changes.
pub(crate) fn instance_change(properties: &Properties) -> Digest {
    Digest::of(|notation| notation.change(properties))
}

/// A provision or an update. Raising `updateRequests` makes it another one.
pub(crate) fn instance_request(properties: &Properties) -> Digest {
    Digest::of(|notation| format!("{}/{}", ids::digest(notation.change(properties)), properties.update_requests))
}

/// A first bind or a rotation.
pub(crate) fn bind_request(properties: &Properties) -> Digest {
    Digest::of(|notation| {
        let rotation = optional(properties.rotation_request.as_deref().map(|request| notation.text(request)));
        format!("({}, {rotation})", notation.text(&properties.parameter_checksum))
    })
}

/// Changes when a person asks for something, or mends the broker's address or login.
pub(crate) fn user_request<S: Default, D: Default>(object: &Object<S, Tracked<D>>, broker: &Broker) -> Digest {
    Digest::of(|notation| {
        let option = |(name, value): (&String, &String)| format!("({}, {})", notation.text(name), notation.text(value));
        let options = joined(object.options().into_iter().map(option));
        let deletion = optional(object.status.deleted_by.as_ref().map(|deletion| notation.deletion(deletion)));
        let own = format!("({}, {}, [{options}], {deletion})", object.generation(), object.is_deleted());
        format!("({own}, {}, {})", broker.generation(), notation.text(&broker.status.secret_version))
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Notation {
    Current,
    /// Follows the Unicode tables of the standard library, and so is only ever compared.
    Earlier,
}

impl Notation {
    fn text(self, text: &str) -> String {
        let escape = |character: char| match character {
            '"' | '\\' => format!("\\{character}"),
            '\0' => "\\0".to_owned(),
            '\t' => "\\t".to_owned(),
            '\n' => "\\n".to_owned(),
            '\r' => "\\r".to_owned(),
            _ if character.is_ascii_control() => format!("\\u{{{:x}}}", u32::from(character)),
            _ if self == Self::Earlier && !character.is_ascii() => character.escape_debug().collect(),
            _ => character.to_string(),
        };
        format!("\"{}\"", text.chars().map(escape).collect::<String>())
    }

    fn texts(self, texts: &[String]) -> String {
        format!("[{}]", joined(texts.iter().map(|text| self.text(text))))
    }

    fn change(self, properties: &Properties) -> String {
        let version = optional(properties.maintenance_version.as_deref().map(|version| self.text(version)));
        format!("({}, {}, {version})", self.text(properties.plan_id()), self.text(&properties.parameter_checksum))
    }

    fn deletion(self, Deletion { user, time }: &Deletion) -> String {
        let User { username, uid, groups, extra } = user;
        let username = self.text(username);
        let uid = self.text(uid);
        let groups = self.texts(groups);
        let extra = joined(extra.iter().map(|(name, values)| format!("{}: {}", self.text(name), self.texts(values))));
        let user = format!("User {{ username: {username}, uid: {uid}, groups: {groups}, extra: {{{extra}}} }}");
        format!("Deletion {{ user: {user}, time: {time} }}")
    }
}

fn optional(value: Option<String>) -> String {
    value.map_or("None".to_owned(), |value| format!("Some({value})"))
}

fn joined(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::Instance;

    fn properties(text: Option<&str>) -> Properties {
        Properties {
            cluster_service_plan_external_id: "small".to_owned(),
            parameter_checksum: "abc".to_owned(),
            update_requests: 2,
            maintenance_version: text.map(str::to_owned),
            rotation_request: text.map(str::to_owned),
            ..Properties::default()
        }
    }

    fn digests(properties: &Properties) -> [Digest; 3] {
        [instance_change(properties), instance_request(properties), bind_request(properties)]
    }

    #[test]
    fn the_digests_of_release_0_1_are_still_the_ones_stored() {
        for (text, stored) in [
            (
                None,
                [
                    "f85f7c8d2c142779c560bd271fb30958",
                    "ea2ebf6f71a6b9599cfefa0e9c2ea86c",
                    "37400f82a042e31c6840e446d6284760",
                ],
            ),
            (
                Some("1.2.0"),
                [
                    "a37d18d987236d549a630c5ff023fb08",
                    "c0a3a7d4e94fbc3115e7e90663319610",
                    "488fb838507f6f7b9fb95e022569ce8a",
                ],
            ),
            (
                Some("it's \"é\"\\\n\t\r\0\u{1b}\u{7f}"),
                [
                    "15b041b23ec3ab1f9e85ec227e09e0bf",
                    "14dab902f44a386297f6ca832e889ff5",
                    "aa037c5b7def884b4b62fd69f3fa1187",
                ],
            ),
        ] {
            assert_eq!(digests(&properties(text)).map(String::from), stored, "{text:?}");
        }
    }

    #[test]
    fn a_digest_of_release_0_1_over_unprintable_text_still_matches() {
        let stored = [
            "e3a6bff2c173dc352b206e541b980ec2",
            "19a3df9f70c776a83ba2e4b10d7413ff",
            "07a5f7c74384c1004460f48688cc7294",
        ]
        .map(str::to_owned);

        assert_eq!(stored, digests(&properties(Some("e\u{301}\u{a0}\u{200b}"))));
        assert_ne!(stored, digests(&properties(Some("e"))));
    }

    #[test]
    fn a_stored_pause_is_still_about_the_same_request() {
        let user = json!({"username": "ann", "uid": "7", "groups": ["a", "b"], "extra": {"scopes": ["x"]}});
        let deleted = json!({
            "metadata": {"generation": 3, "deletionTimestamp": "2026-01-02T03:04:06Z", "annotations": {"chandler.io/rotate": "1"}},
            "status": {"deletedBy": {"user": user, "time": "2026-01-02T03:04:05.25Z"}},
        });
        let broker = json!({"metadata": {"generation": 4}, "status": {"secretVersion": "55"}});
        let broker: Broker = format_json::read(&broker).unwrap();
        let digest = |object| String::from(user_request(&format_json::read::<Instance>(&object).unwrap(), &broker));

        assert_eq!(digest(json!({"metadata": {"generation": 1}})), "c8e2afbc5eca4d55dfb459d72dd333ea");
        assert_eq!(digest(deleted), "fabf82980e9ffbae3ffe4449bc187705");
    }
}
