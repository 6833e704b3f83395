//! Finds the value that sizes the main volume.

use format_json::text;

use super::{
    document::{Document, Parameter},
    endpoint::Endpoint,
    keys::{Key, words},
    probe::{Probe, Setting},
    rendering::{Place, Rendering},
};

const DEFAULT_GIB: u64 = 8;
const MAX_TRIED: usize = 8;
/// Words in the names of volumes that do not hold the data, or hold a copy.
const ASIDE: &[&str] = &[
    "arbiter",
    "backup",
    "backups",
    "cache",
    "commit",
    "global",
    "hidden",
    "keeper",
    "log",
    "logs",
    "read",
    "recovery",
    "replica",
    "replicas",
    "secondary",
    "sentinel",
    "slave",
    "snapshot",
    "tmp",
    "wal",
];

/// Rounded up.
fn gibibytes(quantity: &str) -> Option<u64> {
    let (number, unit) = quantity.split_at(quantity.find(|next: char| !next.is_ascii_digit())?);
    let number: u32 = number.parse().ok()?;
    match unit {
        "M" | "Mi" => Some(u64::from(number).div_ceil(1024).max(1)),
        "G" | "Gi" => Some(u64::from(number).max(1)),
        "T" | "Ti" => Some(u64::from(number) << 10),
        _ => None,
    }
}

fn may_be_size(key: &Key) -> bool {
    let is_named =
        words(key.name()).last().is_some_and(|last| ["size", "storage", "capacity"].contains(&last.as_str()));
    let is_of_volume = key.has_word(&["persistence", "persistent", "pvc", "storage", "volume"]);
    let is_unset = key.takes_text() && text(&key.default).is_empty();
    is_named && is_of_volume && !key.has_word(ASIDE) && (is_unset || gibibytes(text(&key.default)).is_some())
}

/// The second is how operators' resources mostly say it.
fn is_claim(place: &Place) -> bool {
    ["requests.storage", "storage.size", "persistence.storage"].iter().any(|end| place.path.ends_with(end))
}

pub(super) fn offer(probe: &mut Probe, keys: &[Key], dependencies: &[String], document: &mut Document) {
    let is_own = |key: &&Key| !key.path.first().is_some_and(|first| dependencies.contains(first));
    let mut sizes: Vec<_> = keys.iter().filter(is_own).filter(|key| may_be_size(key)).collect();
    let holds_data = |key: &Key| key.parent().iter().any(|step| step == "data" || step.starts_with("shard"));
    sizes.sort_by_key(|key| (!key.is_declared, !holds_data(key), key.path.len()));
    sizes.truncate(MAX_TRIED);
    let switch_of = |size: &Key| {
        let switch =
            keys.iter().find(|key| key.parent() == size.parent() && key.name() == "enabled" && key.default == false);
        switch.map(|key| Setting::fixed(key, true).because("The chart's default loses the data with the pod."))
    };
    let needs_volume = lacks_volume(&probe.now);
    for key in sizes {
        let switch = switch_of(key);
        if switch.is_some() && !needs_volume {
            continue;
        }
        let marker = format!("{}Gi", 7000 + key.number);
        let marked: Vec<_> = switch.iter().cloned().chain([Setting::fixed(key, marker.as_str())]).collect();
        if probe.trial(&marked).is_some_and(|rendering| rendering.places(&marker).any(is_claim)) {
            let parameter = Parameter::storage(key, gibibytes(text(&key.default)).unwrap_or(DEFAULT_GIB));
            if probe.keep_if(&switch.into_iter().chain([parameter.setting.clone()]).collect::<Vec<_>>(), |_| true) {
                return document.parameters.push(parameter);
            }
        }
    }
}

fn lacks_volume(rendering: &Rendering) -> bool {
    Endpoint::find(rendering).is_some_and(|it| it.protocol.is_store) && !rendering.texts.keys().any(is_claim)
}

pub(super) fn report(rendering: &Rendering, document: &mut Document) {
    if lacks_volume(rendering) {
        document.doubts.push("The chart claims no volume, so the data goes with the pod.".to_owned());
    }
}
