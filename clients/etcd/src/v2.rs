//! Reading etcd's v2 keys, where the Automation Broker keeps its records.

use std::time::Duration;

use broker_core::{During, Fault};
use reqwest::{Certificate, Client, Identity, StatusCode};
use serde::Deserialize;

use crate::Settings;

const TIMEOUT: Duration = Duration::from_secs(60);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Node {
    key: String,
    value: Option<String>,
    modified_index: u64,
    nodes: Vec<Node>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reply {
    node: Node,
}

fn client(settings: &Settings) -> Result<Client, Fault> {
    const STEP: &str = "preparing the etcd v2 client";
    let read = |path: &std::path::Path| std::fs::read(path).during(format_args!("reading {}", path.display()));
    let mut builder = Client::builder().no_proxy().timeout(TIMEOUT).connect_timeout(CONNECT_TIMEOUT);
    if let Some(file) = &settings.ca_file {
        builder = builder.tls_certs_only(Certificate::from_pem_bundle(&read(file)?).during(STEP)?);
    } else if settings.endpoints.iter().all(|endpoint| endpoint.starts_with("http:")) {
        builder = builder.tls_certs_only([]);
    }
    if let Some((certificate, key)) = &settings.client_files {
        builder = builder.identity(Identity::from_pem(&[read(certificate)?, read(key)?].join(&b'\n')).during(STEP)?);
    }
    builder.build().during(STEP)
}

fn is_refused(error: &reqwest::Error) -> bool {
    let mut causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    causes.any(|cause| {
        cause.downcast_ref::<std::io::Error>().is_some_and(|it| it.kind() == std::io::ErrorKind::ConnectionRefused)
    })
}

/// `None` if the member does not serve v2.
async fn read_folder(client: &Client, endpoint: &str, folder: &str) -> reqwest::Result<Option<Node>> {
    let response = match client.get(format!("{endpoint}/v2/keys/{folder}?recursive=true&quorum=true")).send().await {
        // With `--listen-client-http-urls`, the client port speaks gRPC alone.
        Err(error) if !error.is_timeout() && !is_refused(&error) => return Ok(None),
        response => response?,
    };
    if response.status() == StatusCode::NOT_FOUND {
        // A missing key is answered in JSON, and a missing API is not.
        return Ok(response.json::<Reply>().await.ok().map(|reply| reply.node));
    }
    Ok(Some(response.error_for_status()?.json::<Reply>().await?.node))
}

/// Every key under some top-level folders with its value, in the order in which they were last
/// written. It is `None` if this etcd does not serve v2.
pub async fn read_v2(settings: &Settings, folders: &[&str]) -> Result<Option<Vec<(String, String)>>, Fault> {
    let (client, mut pending, mut leaves) = (client(settings)?, Vec::new(), Vec::new());
    for folder in folders {
        let mut result = Err(Fault::new("etcd needs at least one endpoint"));
        for endpoint in &settings.endpoints {
            result =
                read_folder(&client, endpoint.trim_end_matches('/'), folder).await.during("reading etcd's v2 keys");
            if result.is_ok() {
                break;
            }
        }
        let Some(node) = result? else { return Ok(None) };
        pending.push(node);
    }
    while let Some(Node { key, value, modified_index, nodes }) = pending.pop() {
        pending.extend(nodes);
        leaves.extend(value.map(|value| (modified_index, (key, value))));
    }
    leaves.sort_unstable();
    Ok(Some(leaves.into_iter().map(|(_, pair)| pair).collect()))
}
