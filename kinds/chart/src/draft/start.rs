//! Finds values with which a chart renders at all.

use format_json::is_blank;

use super::{
    chart::Chart,
    keys::{Key, words},
    login::DEFAULT_NAME,
    probe::{Probe, Setting},
    rendering::RELEASE,
    roles::{self, Owner, Role},
};

/// When a value is given unasked.
#[derive(Clone, Copy, PartialEq)]
enum Turn {
    WithPasswords,
    WithNames,
    Never,
}

/// For a value that only has to tell one installation from another.
fn identity(key: &Key) -> Option<Setting> {
    match words(key.name()).last()?.as_str() {
        "uuid" | "id" => Some(Setting::new(key, "${.instance.id}", "3f2b8c1e-7a54-4d09-9e61-c0d5a8b7f423")),
        "name" => Some(Setting::new(key, "${.instance.name}", RELEASE)),
        _ => None,
    }
}

/// What could be given for the values that have no default.
fn offers(chart: &Chart) -> Vec<(Turn, Setting)> {
    let (candidates, mut offers) = (roles::candidates(chart, true), Vec::new());
    for key in chart.keys.iter().filter(|key| key.default != false && is_blank(&key.default)) {
        let Some(candidate) = candidates.iter().find(|it| it.key.number == key.number) else {
            offers.extend(identity(key).filter(|_| !key.has_word(roles::FOREIGN)).map(|it| (Turn::Never, it)));
            continue;
        };
        let (turn, setting) = match candidate.role {
            Role::Password => (Turn::WithPasswords, Setting::generated(key)),
            Role::User | Role::Database => (Turn::WithNames, Setting::fixed(key, DEFAULT_NAME)),
            Role::Token | Role::Switch => (Turn::Never, Setting::generated(key)),
        };
        offers.push((if candidate.owner <= Owner::Admin { turn } else { Turn::Never }, setting));
    }
    offers
}

/// Whether a refusal has the whole path. A schema's has slashes in it, and names a missing key apart from its parent.
fn names(refusal: &str, path: &[String]) -> bool {
    let said = refusal.replace("': missing property '", ".").replace('/', ".").replace(".Values.", " ");
    let mut paths = said.split(|next: char| !next.is_ascii_alphanumeric() && !"._-".contains(next));
    paths.any(|said| said.trim_matches('.').split('.').eq(path))
}

/// Gives nothing, then what the chart's refusals name, then the passwords and names of its logins.
pub(super) fn start(probe: &mut Probe, chart: &Chart) -> Result<(), String> {
    let (mut left, mut given, mut unanswered) = (offers(chart), Vec::new(), None);
    loop {
        let refusal = match probe.render(&given) {
            Ok(rendering) => {
                probe.keep(&given, rendering);
                return Ok(());
            }
            Err(refusal) => refusal,
        };
        let mut more: Vec<_> = left.extract_if(.., |(_, it)| names(&refusal, &it.path)).collect();
        for turn in [Turn::WithPasswords, Turn::WithNames] {
            if more.is_empty() {
                // A later refusal may only be about a guess.
                unanswered.get_or_insert_with(|| refusal.clone());
                more.extend(left.extract_if(.., |(own, _)| *own == turn));
            }
        }
        if more.is_empty() {
            let first = unanswered.filter(|first| *first != refusal).map(|first| format!("; before that, {first}"));
            let first = first.unwrap_or_default();
            return Err(format!("the chart needs a value that a draft cannot guess; {refusal}{first}"));
        }
        given.extend(more.into_iter().map(|(_, setting)| setting));
    }
}
