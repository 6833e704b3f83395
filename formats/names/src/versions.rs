//! Semantic versions, as people write them.

/// A version that may start with `v`, may lack its third number, and in a tag has `_` for `+`.
pub fn version(text: &str) -> Option<semver::Version> {
    let text = text.trim_start_matches('v').replace('_', "+");
    text.parse().or_else(|_| format!("{text}.0").parse()).ok()
}

/// The version, unless it is a pre-release.
pub fn released_version(text: &str) -> Option<semver::Version> {
    version(text).filter(|version| version.pre.is_empty())
}
