//! The values that a definition draws for a release. They are in the instance's state once its first pod has ended,
//! however it ended, and in a Secret of the sandbox until then.

use broker_core::{During, Fault, Job};
use client_kubernetes::{create, patiently};
use cluster_k8s::{PodRun, ResultFiles, Sandbox};
use k8s_openapi::{ByteString, api::core::v1::Secret};
use serde_json::json;
use service_definition::{Kept, Recipe};

const FILE: &str = "generated";

fn secret_name(sandbox: &Sandbox) -> String {
    format!("{}-{FILE}", sandbox.name)
}

pub(super) fn stored(job: &Job) -> Result<Kept, Fault> {
    job.state.text(FILE).map_or(Ok(Kept::new()), serde_json::from_str).during("reading the generated values")
}

async fn pending(sandbox: &Sandbox<'_>) -> Result<Option<Vec<u8>>, Fault> {
    let (secrets, name) = (sandbox.api::<Secret>(), secret_name(sandbox));
    let secret = patiently("reading the generated values", || secrets.get_opt(&name)).await?;
    Ok(secret.and_then(|secret| secret.data?.remove(FILE)).map(|content| content.0))
}

/// Those of this run. Every attempt and every replica gets the same.
pub(super) async fn for_run(pod: &PodRun<'_>, recipe: &Recipe) -> Result<Kept, Fault> {
    let (before, sandbox) = (stored(pod.job)?, pod.sandbox);
    let mut drawn = before.clone();
    recipe.draw(&mut drawn);
    if drawn == before {
        return Ok(before);
    }
    let data = Some([(FILE.to_owned(), ByteString(json!(drawn).to_string().into()))].into());
    create(&sandbox.api(), &Secret { metadata: sandbox.metadata(&secret_name(sandbox)), data, ..Default::default() })
        .await?;
    serde_json::from_slice(&pending(sandbox).await?.unwrap_or_default()).during("reading the generated values")
}

/// The state to keep, if this run drew anything.
pub(super) async fn as_results(sandbox: &Sandbox<'_>) -> Result<ResultFiles, Fault> {
    Ok(pending(sandbox).await?.map(|content| (format!("state/{FILE}"), content.into())).into_iter().collect())
}
