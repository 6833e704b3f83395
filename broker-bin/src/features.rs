//! The one place that says which feature a build lacks.

/// `$work` in a build with `$feature`, and otherwise an error that names `$what` and the feature.
macro_rules! if_built {
    ($feature:tt, $what:expr, $work:expr) => {{
        let _ = $what;
        #[cfg(feature = $feature)]
        let result = $work;
        #[cfg(not(feature = $feature))]
        let result = Err($crate::features::left_out($what, $feature));
        result
    }};
}
pub(crate) use if_built;

#[allow(dead_code, reason = "a build with every feature lacks nothing")]
pub(crate) fn left_out(what: &str, feature: &str) -> anyhow::Error {
    // Either kind of cluster turns `cluster` on.
    let feature = if feature == "cluster" { "kubernetes" } else { feature };
    anyhow::anyhow!("{what} is not in this build; build with `--features {feature}`")
}
