//! The APB contract: variables in one argument, and state in a ConfigMap.

use std::collections::BTreeMap;

use broker_core::{Fault, Values, ids};
use client_kubernetes::{create, patiently};
use cluster_k8s::{Launch, PodRun, ResultFiles};
use k8s_openapi::api::core::v1::ConfigMap;
use kind_support::{input_files, is_file_name};

use crate::contract_argument;

const VARS_VARIABLE: &str = "BUNDLE_EXTRA_VARS";
/// The note that says which state the bundle was given: each file's digest.
const GIVEN_STATE: &str = "state.json";
/// Linux takes no single argument or variable of 128 KiB.
const MAX_ARGUMENT_BYTES: usize = 127 << 10;
/// Half of a ConfigMap stays free for what the run adds. All of the state is mounted, whatever its size.
const MAX_GIVEN_BYTES: usize = 512 << 10;
const ENTRY_OVERHEAD_BYTES: usize = 64;

pub(super) async fn launch(pod: &PodRun<'_>, vars: &Values) -> Result<Launch, Fault> {
    let (state, argument) = (&pod.job.state, contract_argument(vars));
    if argument.len() > MAX_ARGUMENT_BYTES {
        let limit = MAX_ARGUMENT_BYTES >> 10;
        return Err(Fault::permanent(format!("its variables pass the {limit} KiB that an argument can hold")));
    }
    let (mut texts, mut size) = (BTreeMap::new(), 0);
    for (name, text) in state.keys().filter_map(|name| Some((name, state.text(name)?))) {
        let grown = size + name.len() + text.len() + ENTRY_OVERHEAD_BYTES;
        if is_file_name(name) && grown <= MAX_GIVEN_BYTES {
            texts.insert(name.clone(), text.to_owned());
            size = grown;
        }
    }
    let mut notes = BTreeMap::new();
    if !state.is_empty() {
        let digests: Values = texts.iter().map(|(name, text)| (name, ids::digest(text))).collect();
        notes.insert(GIVEN_STATE.to_owned(), digests.to_json());
        let map = ConfigMap { metadata: pod.sandbox.metadata(&pod.name()), data: Some(texts), ..Default::default() };
        create(&pod.sandbox.api(), &map).await?;
    }
    let files = input_files(&Values::default(), state, None).into_iter();
    Ok(Launch {
        // The kubelet expands the variable once, so `$$` and `$(X)` inside it stay as they are.
        arguments: vec![pod.job.action.to_string(), "--extra-vars".to_owned(), format!("$({VARS_VARIABLE})")],
        variables: [(VARS_VARIABLE.to_owned(), argument)].into(),
        files: files.filter_map(|(path, bytes)| Some((path.strip_prefix("state/")?.to_owned(), bytes))).collect(),
        files_variable: "BUNDLE_STATE_LOCATION",
        files_folder: "/etc/apb/state",
        notes,
        ..Launch::default()
    })
}

/// Only the keys that this run changed: a concurrent bind may have changed the others since.
pub(super) async fn changed_state(pod: &PodRun<'_>) -> Result<ResultFiles, Fault> {
    let (maps, name) = (pod.sandbox.api::<ConfigMap>(), pod.name());
    let Some(map) = patiently("reading the bundle's state", || maps.get_opt(&name)).await? else {
        return Ok(ResultFiles::new());
    };
    let given: Values =
        pod.note(GIVEN_STATE).await?.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default();
    let texts = map.data.into_iter().flatten().map(|(key, text)| (key, text.into_bytes()));
    let all = texts.chain(map.binary_data.into_iter().flatten().map(|(key, bytes)| (key, bytes.0)));
    // A run that format 1 began has the texts there, in place of their digests.
    let is_given = |key: &str, value: &[u8]| {
        given.text(key).is_some_and(|given| given.as_bytes() == value || given == ids::digest(value))
    };
    let changed = all.filter(|(key, value)| !is_given(key, value));
    Ok(changed.map(|(key, value)| (format!("state/{key}"), value.into())).collect())
}
