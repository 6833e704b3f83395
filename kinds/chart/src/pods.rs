//! Releases, installed by pods of the runner image.

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use broker_core::{
    Downloads, During, Fault, Job, Redactor, Results, Rules, Service, Values, ids,
    osb::{FieldErrors, Plan},
};
use client_kubernetes::create;
use cluster_k8s::{
    Launch, PodRun, Program, ResultFiles, Sandbox,
    objects::{Selection, bind_results},
};
use format_json::text;
use k8s_openapi::{ByteString, api::core::v1::Secret};
use serde::Deserialize;
use serde_json::Value;

use crate::{INHERITED_RELEASE, Pinned, VALUES_PARAMETER};

const CHART_FOLDER: &str = "/var/run/bundle/chart";

/// Installs what [`Charts`](crate::Charts) reads. Give it to a [`PodRunner`](cluster_k8s::PodRunner).
#[derive(Default)]
pub struct HelmPods {
    /// What fetches the charts of each source, by its name.
    pub sources: HashMap<String, Arc<dyn Downloads>>,
}

fn release_name(job: &Job) -> String {
    let own = || format!("helm-{}", &ids::digest(&job.instance_id)[..12]);
    job.state.text(INHERITED_RELEASE).map_or_else(own, str::to_owned)
}

/// The objects that have the marks which Helm puts on each object of a release.
fn release(job: &Job) -> Selection {
    Selection {
        labels: "app.kubernetes.io/managed-by=Helm".to_owned(),
        annotations: vec![
            ("meta.helm.sh/release-name", release_name(job)),
            ("meta.helm.sh/release-namespace", job.target.namespace.clone()),
        ],
    }
}

async fn credentials(sandbox: &Sandbox<'_>, job: &Job) -> Result<Values, Fault> {
    sandbox.objects(job, String::new())?.credentials_of(&release(job)).await
}

fn vars(chart: &Pinned, pod: &PodRun) -> Values {
    let job = pod.job;
    let (mut values, is_inherited) = (job.parameters.clone(), job.state.contains_key(INHERITED_RELEASE));
    // A chart that gains or loses its schema keeps the values that were given in the other form.
    let text = (!chart.declares_values).then(|| values.remove(VALUES_PARAMETER)).flatten();
    if is_inherited {
        values.retain(|name, _| !["repo", "chart", "version"].contains(&name.as_str()));
    }
    // Helm waits once for the change, and perhaps once more for its rollback.
    let timeout_seconds = (pod.sandbox.site.settings.deadline / 3).as_secs().max(1);
    Values::from([
        ("namespace", pod.target().into()),
        ("release", release_name(job).into()),
        ("timeout", format!("{timeout_seconds}s").into()),
        ("is_inherited", is_inherited.into()),
        ("text_values", text.unwrap_or("".into())),
        ("user_values", Value::from(values)),
        ("plan_values", chart.plans.get(&job.plan.name).cloned().unwrap_or("".into())),
    ])
}

/// The parameters with their YAML text as a tree, in which only the secrets count as such.
fn as_tree(parameters: &Values) -> Values {
    let tree = parameters.text(VALUES_PARAMETER).and_then(|text| format_yaml::parse(text).ok());
    let mut parameters = parameters.clone();
    parameters
        .extend(tree.map(|tree| (VALUES_PARAMETER.to_owned(), tree.to_json())).filter(|(_, tree)| tree.is_object()));
    parameters
}

impl HelmPods {
    /// Puts the package in a Secret of the sandbox, and returns that Secret's name.
    async fn deliver(&self, chart: &Pinned, sandbox: &Sandbox<'_>) -> Result<String, Fault> {
        let is_gone = || Fault::permanent(format!("its chart's source {} is no longer configured", chart.source));
        let source = self.sources.get(&chart.source).ok_or_else(is_gone)?;
        let package = source.download(&chart.location, &chart.digest).await?;
        let (name, data) = (format!("{}-chart", sandbox.name), [("chart.tgz".to_owned(), ByteString(package.into()))]);
        let secret = Secret { metadata: sandbox.metadata(&name), data: Some(data.into()), ..Default::default() };
        create(&sandbox.api(), &secret).await?;
        Ok(name)
    }
}

impl Rules for HelmPods {
    fn check_parameters(&self, service: &Service, plan: &Plan, parameters: &Values) -> Result<(), FieldErrors> {
        crate::judge_parameters(service, plan, parameters)
    }

    /// The chart has gained or lost its schema.
    fn keeps_undeclared(&self, plan: &Plan, name: &str) -> bool {
        name == VALUES_PARAMETER || plan.create_schema().declares(VALUES_PARAMETER).unwrap_or(false)
    }

    /// Helm knows an inherited release only after an update has taken it over.
    fn deletes_without_update(&self, has_state: &dyn Fn(&str) -> bool) -> bool {
        !has_state(INHERITED_RELEASE)
    }
}

#[async_trait]
impl Program for HelmPods {
    fn runs(&self, service: &Service) -> bool {
        service.payload["chart"].is_object()
    }

    /// A binding's credentials are what the release's objects expose.
    async fn without_pod(&self, sandbox: &Sandbox<'_>, job: &Job) -> Result<Option<Results>, Fault> {
        if job.binding.is_none() {
            return Ok(None);
        } else if job.action.deletes() {
            return Ok(Some(Results::default()));
        }
        sandbox.open(job).await?;
        bind_results(job, credentials(sandbox, job).await?).map(Some)
    }

    async fn launch(&self, pod: &PodRun<'_>) -> Result<Launch, Fault> {
        let payload = &pod.job.service.payload;
        let chart = Pinned::deserialize(&payload["chart"]).during("reading the stored chart")?;
        let mut launch = Launch::with_input_files(pod.job, &vars(&chart, pod));
        // Removing a release needs no chart, and so works when its source is gone.
        if !pod.job.action.deletes() {
            launch.secrets.push((self.deliver(&chart, pod.sandbox).await?, CHART_FOLDER.to_owned()));
        }
        Ok(Launch { image: text(&payload["image"]).to_owned(), ..launch })
    }

    async fn follow_up(&self, pod: &PodRun<'_>) -> Result<ResultFiles, Fault> {
        let PodRun { sandbox, job, .. } = *pod;
        if !job.action.deletes() {
            // What cannot be exposed fails the bind that asks for it.
            let exposed = Fault::unless_permanent(credentials(sandbox, job).await)?.or(job.credentials.clone());
            return Ok([("credentials.json".to_owned(), exposed.unwrap_or_default().to_json().into())].into());
        }
        // Helm removes nothing when its record of a release is gone, and says that all is well.
        if !sandbox.is_closed(&job.target.namespace).await? {
            let is_kept = |object: &Value| {
                text(&object["metadata"]["annotations"]["helm.sh/resource-policy"]).trim().eq_ignore_ascii_case("keep")
            };
            sandbox.objects(job, String::new())?.remove_all(&release(job), is_kept).await?;
        }
        Ok(ResultFiles::new())
    }

    fn redactor(&self, job: &Job) -> Redactor {
        Redactor::for_job(&Job { parameters: as_tree(&job.parameters), ..job.clone() })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_in_yaml_become_a_tree_and_other_text_stays() {
        let read = |text: &str| Value::from(as_tree(&[(VALUES_PARAMETER, text)].into()));
        assert_eq!(read("auth:\n  password: hunter2"), json!({"values": {"auth": {"password": "hunter2"}}}));
        assert_eq!(read("a: [hunter2"), json!({"values": "a: [hunter2"}));
    }
}
