//! Guessing what a wrong name meant.

const CLOSE_ENOUGH: f64 = 0.8;
const MOST_LISTED: usize = 8;

/// `what`, followed by the likeliest of `known`, or by all of them if they are few.
pub fn with_guess<'a>(what: String, given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let (given, mut known) = (given.to_lowercase(), Vec::from_iter(known));
    known.sort_unstable();
    known.dedup();
    // Service names start with their source's, which people leave out.
    let likeness = |name: &str| match name.to_lowercase() {
        name if name.contains(&given) => 1.0 + given.len() as f64 / name.len() as f64,
        name => strsim::jaro_winkler(&given, &name)
            .max(strsim::jaro_winkler(&given, name.split_once('-').unwrap_or_default().1)),
    };
    let best = known.iter().map(|name| (likeness(name), name)).max_by(|a, b| a.0.total_cmp(&b.0));
    match best.filter(|(likeness, _)| *likeness >= CLOSE_ENOUGH) {
        Some((_, name)) => format!("{what}; did you mean {name}?"),
        None if (1..=MOST_LISTED).contains(&known.len()) => format!("{what}; expected {}", known.join(", ")),
        None => what,
    }
}
