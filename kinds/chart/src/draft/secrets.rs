//! Replaces what a chart draws at random, which an upgrade would change, and the passwords that it ships.

use format_json::is_blank;

use super::{
    document::{Document, listed},
    probe::{Probe, Setting},
    rendering::{Place, RELEASE, Rendering},
    roles::{Candidate, Role},
};

const GENERATED_LENGTH: usize = 32;

/// Whether it is replaced wherever it lands. An Erlang node does not start with an empty cookie.
fn is_always_generated(it: &Candidate) -> bool {
    it.role == Role::Password && !is_blank(&it.key.default)
        || it.key.words().last().is_some_and(|word| word == "cookie")
}

pub(super) fn generate(probe: &mut Probe, all: &[Candidate]) {
    let random = probe.trial(&[]).map(|again| again.differences(&probe.now)).unwrap_or_default();
    let replaces = |it: &Candidate, place: &Place| {
        // A secret that is no password may need a form or a length that a generated one lacks.
        let is_plain = |it: &String| it.len() <= GENERATED_LENGTH && it.bytes().all(|it| it.is_ascii_alphanumeric());
        let is_like = it.role == Role::Password || probe.now.texts.get(place).is_some_and(is_plain);
        is_always_generated(it) || is_blank(&it.key.default) && random.contains(place) && is_like
    };
    let is_suspect = |it: &&Candidate| {
        matches!(it.role, Role::Password | Role::Token)
            && !probe.settings.contains_key(&it.key.path)
            && (is_always_generated(it) || random.iter().any(|place| replaces(it, place)))
    };
    let suspects: Vec<_> = all.iter().filter(is_suspect).collect();
    let settings: Vec<_> = suspects.iter().map(|it| Setting::generated(it.key)).collect();

    // A second name for a password that is set already would take its place.
    let generated = probe.settings.values().filter(|it| it.expression().starts_with("${.generated."));
    let set: Vec<_> = generated.map(|it| it.marker().to_owned()).filter(|it| probe.now.holds(it)).collect();
    let keeps_others = |rendering: &Rendering| set.iter().all(|marker| rendering.holds(marker));
    let is_good =
        |it: &Rendering, group: &[Setting]| keeps_others(it) && !group.iter().any(|one| it.refers_to(one.marker()));

    let mut found = Vec::new();
    for (group, rendering) in probe.survey(&settings, &is_good) {
        let tried =
            suspects.iter().zip(&settings).filter(|(_, setting)| group.iter().any(|it| it.path == setting.path));
        let landed = tried.filter(|(it, setting)| rendering.places(setting.marker()).any(|place| replaces(it, place)));
        found.extend(landed.map(|(_, setting)| setting.clone()));
    }
    if !found.is_empty() && !probe.keep_if(&found, keeps_others) {
        found.chunks(1).for_each(|one| _ = probe.keep_if(one, keeps_others));
    }
}

pub(super) fn report(random: &[Place], document: &mut Document) {
    if !random.is_empty() {
        let label = |it: &Place| format!("{} of {} {}", it.path, it.kind, it.name.replace(RELEASE, "NAME"));
        document.doubts.push(format!(
            "The chart draws these at random, and no value was found to fix them. An update changes them, unless the \
             chart looks the old ones up: {}.",
            listed(random.iter().map(label).collect())
        ));
    }
}
