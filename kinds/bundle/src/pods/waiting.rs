//! Runtime 1: the pod stays alive until a command in it has handed over its credentials.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use base64::{Engine, prelude::BASE64_STANDARD};
use broker_core::Fault;
use client_kubernetes::{Error, create};
use k8s_openapi::{
    ByteString,
    api::core::v1::{Pod, Secret},
};
use kube::api::AttachParams;
use tokio::io::AsyncReadExt;

use cluster_k8s::{CONTAINER_NAME, PodRun};

const COMMAND: &str = "broker-bind-creds";
const COMMAND_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_OUTPUT_BYTES: u64 = 1 << 20;
const SAVE_RETRIES: ExponentialBuilder =
    ExponentialBuilder::new().with_max_delay(Duration::from_secs(5)).with_max_times(60);

/// What the command prints, if it succeeds. It fails until the credentials are ready.
async fn ask_for_credentials(pod: &PodRun<'_>) -> Option<Vec<u8>> {
    let options = AttachParams::default().container(CONTAINER_NAME).stderr(false);
    let started = pod.sandbox.api::<Pod>().exec(&pod.name(), [COMMAND], &options).await;
    let mut process =
        started.inspect_err(|error| tracing::debug!(%error, "cannot ask the bundle for its credentials")).ok()?;
    let (status, mut output) = (process.take_status()?, Vec::new());
    process.stdout()?.take(MAX_OUTPUT_BYTES).read_to_end(&mut output).await.ok()?;
    // The command releases the pod, whose end can kill it before it has exited.
    let has_succeeded = status.await.is_some_and(|status| status.status.as_deref() == Some("Success"));
    output.retain(|byte| !byte.is_ascii_whitespace());
    BASE64_STANDARD.decode(&output).ok().filter(|json| has_succeeded || json.starts_with(b"{"))
}

/// Puts the credentials where a runtime 2 bundle would have. Returns whether there were any.
pub(super) async fn collect_credentials(pod: &PodRun<'_>) -> Result<bool, Fault> {
    let Ok(Some(json)) = tokio::time::timeout(COMMAND_TIMEOUT, ask_for_credentials(pod)).await else {
        return Ok(false);
    };
    let data = Some([("fields".to_owned(), ByteString(json))].into());
    let (secrets, secret) =
        (pod.sandbox.api(), Secret { metadata: pod.sandbox.metadata(&pod.name()), data, ..Default::default() });
    // The pod hands them over only once.
    (|| create(&secrets, &secret)).retry(SAVE_RETRIES).when(|error: &Error| !error.is_refusal()).await?;
    Ok(true)
}
