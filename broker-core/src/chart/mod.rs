//! Helm charts as services. The runner image installs them; the broker only reads and passes them on.

mod archive;
mod index;
mod publish;
mod schema;

use std::collections::BTreeMap;

use async_trait::async_trait;
use bytes::Bytes;
pub use index::{Release, newest_releases, released_version, version};
pub use publish::ChartSettings;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Fault, Job, Refusal, Service, Values, ids, osb::Plan};

/// The largest packaged chart. It must fit a Secret, as Helm's own record of it must.
pub const MAX_CHART_BYTES: usize = 1000 << 10;

/// The parameter of a chart without a schema: its values, as YAML.
const VALUES_PARAMETER: &str = "values";
/// The state key of a release that the Automation Broker's runner made, which holds its name.
pub(crate) const INHERITED_RELEASE: &str = "inherited-release";

/// One exact chart.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Pinned {
    /// The name of the source that can fetch it.
    pub source: String,
    /// Where that source finds it.
    pub location: String,
    /// `sha256:` and the hash of the package.
    pub digest: String,
    /// The values that each plan sets, by its name.
    plans: BTreeMap<String, Value>,
    /// Whether the chart has a value of its own called `values`.
    declares_values: bool,
}

/// Fetches a source's charts for their runs, so that no sandbox needs the source's credentials.
#[async_trait]
pub trait Charts: Send + Sync {
    /// The package, checked against its digest.
    async fn fetch(&self, chart: &Pinned) -> Result<Bytes, Fault>;
}

/// The name of the job's Helm release.
pub fn release_name(job: &Job) -> String {
    job.state
        .text(INHERITED_RELEASE)
        .map_or_else(|| format!("helm-{}", &ids::digest(&job.instance_id)[..12]), str::to_owned)
}

/// Whether a value stays in effect though `plan` does not declare it, because the chart gained or lost its schema.
pub(crate) fn outlives_schema(service: &Service, plan: &Plan, name: &str) -> Result<bool, Refusal> {
    let is_chart = service.payload["chart"].is_object();
    Ok(is_chart && (name == VALUES_PARAMETER || plan.create_schema().declares(VALUES_PARAMETER)?))
}

impl Pinned {
    /// The variables of the runner.
    pub fn vars(&self, job: &Job, timeout_seconds: u64) -> Values {
        let (mut values, is_inherited) = (job.parameters.clone(), job.state.contains_key(INHERITED_RELEASE));
        // A chart that gains or loses its schema keeps the values that were given in the other form.
        let text = (!self.declares_values).then(|| values.remove(VALUES_PARAMETER)).flatten();
        if is_inherited {
            values.retain(|name, _| !["repo", "chart", "version"].contains(&name.as_str()));
        }
        Values::from([
            ("namespace", job.target.namespace.as_str().into()),
            ("release", release_name(job).into()),
            ("timeout", format!("{timeout_seconds}s").into()),
            ("is_inherited", is_inherited.into()),
            ("text_values", text.unwrap_or("".into())),
            ("user_values", Value::from(values)),
            ("plan_values", self.plans.get(&job.plan.name).cloned().unwrap_or("".into())),
        ])
    }
}
