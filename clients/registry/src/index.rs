//! A chart repository's `index.yaml`.

use format_names::released_version;
use format_yaml::{Error, Kind, Node, VersionOf};

/// One version of a chart in an index.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Release {
    /// Its version, as written.
    pub(crate) version: String,
    /// The hash of its package, or nothing.
    pub(crate) digest: String,
    /// Where its package is, which may be relative to the index.
    pub(crate) url: Option<String>,
}

/// Each chart's name, and its newest release if it has any.
pub(crate) fn newest_releases(index: &[u8]) -> Result<Vec<(String, Option<Release>)>, Error> {
    releases(index, &|entry| released_version(entry.get("version")?.text()?))
}

/// One version of one chart, which may be a pre-release.
pub(crate) fn release_of(index: &[u8], name: &str, version: &str) -> Result<Option<Release>, Error> {
    let wanted = format_names::version(version);
    let if_wanted =
        |entry: &Node| format_names::version(entry.get("version")?.text()?).filter(|it| Some(it) == wanted.as_ref());
    Ok(releases(index, &if_wanted)?.into_iter().find(|(chart, _)| chart == name).and_then(|(_, release)| release))
}

/// Each chart's name, and its newest release among those that `version_of` knows.
fn releases(index: &[u8], version_of: VersionOf) -> Result<Vec<(String, Option<Release>)>, Error> {
    let root = format_yaml::parse_newest(&format_yaml::text(index)?, format_yaml::MAX_VALUES, version_of)?;
    let charts = root.get("entries").filter(|charts| charts.is_null() || matches!(charts.kind, Kind::Map(_)));
    let charts = charts.ok_or_else(|| root.mistake("entries", "expected charts by name"))?;
    Ok(charts.entries().into_iter().map(|(name, versions)| (name.to_owned(), release(versions))).collect())
}

fn release(versions: &Node) -> Option<Release> {
    let entry = versions.one_or_many().first()?;
    let field = |key| entry.get(key)?.one_or_many().first()?.text().map(str::to_owned);
    Some(Release { version: field("version")?, digest: field("digest").unwrap_or_default(), url: field("urls") })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};
    use test_strategies::{block, seeded};

    use super::*;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn an_index_gives_the_newest_release(versions in prop::collection::vec((0..12u8, 0..12u8, any::<bool>()), 0..8)) {
            let text = |(major, minor, is_early): &(u8, u8, bool)| format!("v{major}.{minor}.0{}", if *is_early { "-rc" } else { "" });
            let entries: Value = versions.iter().map(|version| json!({"version": text(version), "urls": [text(version)]})).collect();
            let charts = newest_releases(block(&json!({"entries": {"a": entries}}), 0).as_bytes())?;
            let newest = versions.iter().filter(|(.., is_early)| !is_early).max().map(text);
            prop_assert_eq!(charts[0].1.clone().and_then(|release| release.url), newest);
        }
    }
}
