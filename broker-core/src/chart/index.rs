//! A chart repository's `index.yaml`.

use format_yaml::{Error, Kind, Node};

/// One version of a chart in an index.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Release {
    /// Its version, as written.
    pub version: String,
    /// The hash of its package, or nothing.
    pub digest: String,
    /// Where its package is, which may be relative to the index.
    pub url: Option<String>,
}

/// A version as charts write it, which may start with `v`, may lack its third number, and in a tag has `_` for `+`.
pub fn version(text: &str) -> Option<semver::Version> {
    let text = text.trim_start_matches('v').replace('_', "+");
    text.parse().or_else(|_| format!("{text}.0").parse()).ok()
}

/// The version, unless it is a pre-release.
pub fn released_version(text: &str) -> Option<semver::Version> {
    version(text).filter(|version| version.pre.is_empty())
}

/// Each chart's name, and its newest release if it has any.
pub fn newest_releases(index: &[u8]) -> Result<Vec<(String, Option<Release>)>, Error> {
    let root = format_yaml::parse_newest(&format_yaml::text(index)?, format_yaml::MAX_VALUES, |entry| {
        released_version(entry.get("version")?.text()?)
    })?;
    let charts = root.get("entries").filter(|charts| charts.is_null() || matches!(charts.kind, Kind::Map(_)));
    let charts = charts.ok_or_else(|| root.mistake("entries", "expected charts by name"))?;
    Ok(charts.entries().into_iter().map(|(name, versions)| (name.to_owned(), release(versions))).collect())
}

fn release(versions: &Node) -> Option<Release> {
    let entry = versions.one_or_many().first()?;
    let field = |key| entry.get(key)?.one_or_many().first()?.text().map(str::to_owned);
    Some(Release { version: field("version")?, digest: field("digest").unwrap_or_default(), url: field("urls") })
}
