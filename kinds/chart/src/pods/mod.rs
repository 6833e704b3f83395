//! Releases, installed by pods of the runner image.

mod generated;

use std::{collections::HashMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use base64::{Engine, prelude::BASE64_STANDARD};
use broker_core::{
    Action, Downloads, During, Fault, Job, Redactor, Results, Rules, Service, Values, ids,
    osb::{FieldErrors, Plan},
};
use client_kubernetes::create;
use cluster_k8s::{
    Launch, PodRun, Program, REMARK_FILE, ResultFiles, Sandbox,
    objects::{Selection, bind_results, name},
};
use format_json::{entries, text};
use k8s_openapi::{ByteString, api::core::v1::Secret};
use serde::Deserialize;
use serde_json::Value;
use service_definition::{Instance, Recipe};

use crate::{INHERITED_RELEASE, Pinned, VALUES_PARAMETER, definition::PACKAGE_KEY};

const CHART_FOLDER: &str = "/var/run/bundle/chart";
/// Between looks at what Helm waits for. The pause grows with the wait.
const SHORTEST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);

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
    let objects = sandbox.objects(job, String::new())?;
    match Recipe::of(&job.service)? {
        Some(recipe) => objects.inspect(&recipe.for_job(job, &release_name(job), &generated::stored(job)?)?).await,
        None => objects.credentials_of(&release(job)).await,
    }
}

/// The definition of a provision or an update, filled in, if the service has one.
async fn defined(pod: &PodRun<'_>) -> Result<Option<Instance>, Fault> {
    let Some(recipe) = Recipe::of(&pod.job.service)?.filter(|_| !pod.job.action.deletes()) else { return Ok(None) };
    let generated = generated::for_run(pod, &recipe).await?;
    recipe.for_job(pod.job, &release_name(pod.job), &generated).map(Some)
}

/// Helm leaves the claims that a chart says to keep, and those of StatefulSets, which have no mark of Helm's.
fn staying_volumes(claims: &[Value], release: &str) -> Option<String> {
    let is_its = |claim: &&Value| {
        let mut marks = entries(&claim["metadata"]["labels"]).chain(entries(&claim["metadata"]["annotations"]));
        name(claim).contains(&format!("-{release}-")) || marks.any(|(_, value)| value == release)
    };
    let names: Vec<_> = claims.iter().filter(is_its).map(name).collect();
    (!names.is_empty()).then(|| format!("these volume claims stay, with their data: {}", names.join(", ")))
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
    async fn deliver(&self, chart: &Pinned, PodRun { sandbox, job, .. }: &PodRun<'_>) -> Result<String, Fault> {
        let is_gone = || Fault::permanent(format!("its chart's source {} is no longer configured", chart.source));
        let package = match job.service.payload[PACKAGE_KEY].as_str() {
            Some(kept) => BASE64_STANDARD.decode(kept).during("reading the stored chart")?,
            None => self
                .sources
                .get(&chart.source)
                .ok_or_else(is_gone)?
                .download(&chart.location, &chart.digest)
                .await?
                .into(),
        };
        let (name, data) = (format!("{}-chart", sandbox.name), [("chart.tgz".to_owned(), ByteString(package))]);
        let secret = Secret { metadata: sandbox.metadata(&name), data: Some(data.into()), ..Default::default() };
        create(&sandbox.api(), &secret).await?;
        Ok(name)
    }
}

impl Rules for HelmPods {
    /// A chart may pass any value through `tpl`, whose `lookup` reads the cluster.
    fn check_text(&self, text: &str) -> Result<(), &'static str> {
        if text.contains("{{") {
            Err("cannot hold `{{`, which the chart could run as a template")
        } else {
            service_definition::check_text(text)
        }
    }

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
        let mut vars = vars(&chart, pod);
        if let Some(instance) = defined(pod).await? {
            let values = [("text_values", "".into()), ("user_values", "".into()), ("plan_values", instance.values()?)];
            vars.extend(values.map(|(name, values)| (name.to_owned(), values)));
        }
        let mut launch = Launch::with_input_files(pod.job, &vars);
        // Removing a release needs no chart, and so works when its source is gone.
        if !pod.job.action.deletes() {
            launch.secrets.push((self.deliver(&chart, pod).await?, CHART_FOLDER.to_owned()));
        }
        Ok(Launch { image: text(&payload["image"]).to_owned(), ..launch })
    }

    async fn observe(&self, pod: &PodRun<'_>) {
        let Ok(objects) = pod.sandbox.objects(pod.job, String::new()) else { return };
        let (release, started) = (release(pod.job), tokio::time::Instant::now());
        loop {
            tokio::time::sleep((started.elapsed() / 10).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
            let look = async {
                let is_delete = pod.job.action.deletes();
                let found =
                    if is_delete { objects.first_held(&release).await } else { objects.first_unready(&release).await };
                // A rollback that works must not hide why it was needed.
                let Some(obstacle) = found? else { return Ok(()) };
                pod.report_obstacle(obstacle).await
            };
            if let Err(fault) = look.await {
                tracing::debug!(%fault, "cannot tell what Helm waits for");
            }
        }
    }

    async fn other_results(&self, pod: &PodRun<'_>) -> Result<ResultFiles, Fault> {
        match Recipe::of(&pod.job.service)? {
            Some(_) => generated::as_results(pod.sandbox).await,
            None => Ok(ResultFiles::new()),
        }
    }

    async fn follow_up(&self, pod: &PodRun<'_>) -> Result<ResultFiles, Fault> {
        let PodRun { sandbox, job, .. } = *pod;
        let objects = sandbox.objects(job, String::new())?;
        if let Some(instance) = defined(pod).await? {
            let report = pod.reporter().await?;
            let settle = async {
                // Helm takes a custom resource for ready before its operator has seen it.
                objects.wait_for_operators(&release(job), &instance, pod.until_stopped(), &report).await?;
                objects.wait_until_healthy(&instance, pod.until_stopped(), &report).await
            };
            let credentials = settle.await.map_err(|fault| match job.action {
                Action::Update => fault.reworded(|cause| format!("{cause}; Helm's upgrade has not been rolled back")),
                _ => fault,
            })?;
            return Ok([("credentials.json".to_owned(), credentials.to_json().into())].into());
        } else if !job.action.deletes() {
            // What cannot be exposed fails the bind that asks for it.
            let exposed = Fault::unless_permanent(credentials(sandbox, job).await)?.or(job.credentials.clone());
            return Ok([("credentials.json".to_owned(), exposed.unwrap_or_default().to_json().into())].into());
        }
        if sandbox.is_closed(&job.target.namespace).await? {
            return Ok(ResultFiles::new());
        }
        // Helm removes nothing when its record of a release is gone, and says that all is well.
        let is_kept = |object: &Value| {
            text(&object["metadata"]["annotations"]["helm.sh/resource-policy"]).trim().eq_ignore_ascii_case("keep")
        };
        objects.remove_all(&release(job), is_kept).await?;
        let claims = if job.target.dedicated { Vec::new() } else { objects.claims().await? };
        let remark = staying_volumes(&claims, &release_name(job));
        Ok(remark.map(|remark| (REMARK_FILE.to_owned(), remark.into())).into_iter().collect())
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
