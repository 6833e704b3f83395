//! Annotations. Options on the original kinds live here, because `svcat` drops spec fields that it does not know.

use std::time::Duration;

/// With any reason as its value, a deletion runs nothing at the broker.
pub(crate) const ABANDON: &str = "chandler.io/abandon";
/// The broker is to forget what is abandoned, even though another cluster could still adopt it.
pub(crate) const FORGET: &str = "chandler.io/forget";
/// The finalizer was removed by an uninstall, and not by someone who meant to abandon the object.
pub(crate) const RELEASED: &str = "chandler.io/released";
pub(crate) const PROTECTION: &str = "chandler.io/deletion-protection";
pub(crate) const UPGRADE_TO: &str = "chandler.io/upgrade-to";
pub(crate) const INSTANCE_KIND: &str = "chandler.io/instance-kind";
/// Each new value asks for one rotation.
pub(crate) const ROTATE: &str = "chandler.io/rotate";
pub(crate) const ROTATE_EVERY: &str = "chandler.io/rotate-every";
pub(crate) const ROTATION_OVERLAP: &str = "chandler.io/rotation-overlap";
pub(crate) const BINDING_TYPE: &str = "chandler.io/binding-type";
pub(crate) const JSON_KEY: &str = "chandler.io/credentials-json-key";
/// Changing one of these can cause a call, so admission records who did.
pub(crate) const CAUSING_CALLS: [&str; 5] = [UPGRADE_TO, INSTANCE_KIND, ROTATE, ROTATE_EVERY, ROTATION_OVERLAP];

/// Takes over an instance even though its broker reports other attributes. Admission sets it on an export.
pub(crate) const ADOPT: &str = "chandler.io/adopt";
/// Set and guarded by admission when the id is a user's, and so may name something that exists.
pub(crate) const SUPPLIED_ID: &str = "chandler.io/supplied-id";
/// Set by the controller when the id in use is not the spec's, so that an export carries it.
pub(crate) const CURRENT_ID: &str = "chandler.io/current-id";
/// On a class or plan: a digest of what the last relist wrote.
pub(crate) const DIGEST: &str = "chandler.io/digest";
/// On a class or plan: the broker whose catalog it came from. An owner reference would let a foreground
/// deletion of the broker take entries that are in use.
pub(crate) const LISTED_BY: &str = "chandler.io/listed-by";
/// The digest of an entry that has left the catalog.
pub(crate) const REMOVED: &str = "removed";
/// On a Secret: the broker whose login it holds.
pub(crate) const LOGIN_OF: &str = "chandler.io/login-of";
/// On a Secret: the binding that it belongs to, for backups that drop owner references.
pub(crate) const BINDING: &str = "chandler.io/binding";

const LONGEST: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

/// Reads a duration above zero, such as Go's `1h30m0s` and `1.5h`, or `30d`.
pub(crate) fn duration(what: &str, text: &str) -> Result<Duration, String> {
    let parsed = humantime::parse_duration(text).ok().filter(|length| !length.is_zero() && *length <= LONGEST);
    parsed.ok_or_else(|| format!("{what} must be a duration above zero and under 100 years, such as 15m or 24h"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_as_go_writes_them() {
        for (text, seconds) in [("15m0s", 900), ("1.5h", 5400), ("24h0m0s", 86_400), ("2000ms", 2)] {
            assert_eq!(duration("it", text), Ok(Duration::from_secs(seconds)));
        }
        assert!(["", "0s", "-1m", "soon", "999999y"].iter().all(|text| duration("it", text).is_err()));
    }
}
