//! Helm charts as services. The runner image installs them; the broker only reads and passes them on.
//!
//! ```
//! let charts = kind_chart::Charts { runner: "registry.example/helm-runner:1".into(), ..Default::default() };
//! let publisher = broker_core::Publisher::new("charts").with_kind(charts);
//! assert!(publisher.reads_files_of("application/vnd.cncf.helm.chart.content.v1.tar+gzip"));
//! ```

mod archive;
mod bindable;
mod coalesce;
mod definition;
mod dialect;
#[cfg(feature = "authoring")]
mod draft;
mod judge;
mod names;
#[cfg(feature = "cluster")]
mod pods;
#[cfg(feature = "authoring")]
mod project;
#[cfg(test)]
mod properties;
mod publish;
mod schema;
mod secrets;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

pub use definition::{DefinedCharts, PUBLISHED_CHARTS};
#[cfg(feature = "authoring")]
pub use draft::{DraftFrom, Drafted, draft};
pub use judge::{VALUE_RULES, judge, judge_parameters};
#[cfg(feature = "cluster")]
pub use pods::HelmPods;
#[cfg(feature = "authoring")]
pub use project::ChartProject;
pub use publish::Charts;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The state key of a release that the Automation Broker's runner made, which holds its name.
pub const INHERITED_RELEASE: &str = "inherited-release";
/// The parameter of a chart without a schema: its values, as YAML.
pub const VALUES_PARAMETER: &str = "values";
/// The largest packaged chart. It must fit a Secret, as Helm's own record of it must.
const MAX_CHART_BYTES: usize = 1000 << 10;
const MEDIA_TYPE: &str = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";

/// One exact chart. This is part of the storage format.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Pinned {
    /// The name of the source that can fetch it.
    source: String,
    /// Where that source finds it.
    location: String,
    /// `sha256:` and the hash of the package.
    digest: String,
    /// The values that each plan sets, by its name.
    plans: BTreeMap<String, Value>,
    /// Whether the chart has a value of its own called `values`.
    declares_values: bool,
}
