//! The Secrets that bring a pod its variables and its state.

use std::collections::BTreeMap;

use broker_core::{Fault, ids};
use bytes::Bytes;
use client_kubernetes::create;
use k8s_openapi::{
    ByteString,
    api::core::v1::{EnvVar, EnvVarSource, KeyToPath, Secret, SecretKeySelector, SecretProjection, VolumeProjection},
};
use serde_json::json;

use super::{Launch, PodRun};

/// What a Secret takes.
const MAX_DATA_BYTES: usize = 1 << 20;
/// Keys take room in etcd too.
const MAX_FILES_IN_SECRET: usize = 2000;

/// How a pod's spec refers to its input.
pub(super) struct Input {
    pub(super) variables: Vec<EnvVar>,
    pub(super) files: Vec<VolumeProjection>,
}

/// Cuts each file that no Secret can hold into `.parts/N/`, from which the entrypoint puts it together again.
fn in_parts(files: BTreeMap<String, Bytes>) -> Vec<(String, Bytes)> {
    let (large, mut small): (Vec<_>, Vec<_>) = files.into_iter().partition(|(_, bytes)| bytes.len() > MAX_DATA_BYTES);
    for (number, (path, bytes)) in large.into_iter().enumerate() {
        small.push((format!(".parts/{number}/path"), path.into()));
        let parts = bytes.chunks(MAX_DATA_BYTES).enumerate();
        small.extend(parts.map(|(index, part)| (format!(".parts/{number}/part-{index:03}"), bytes.slice_ref(part))));
    }
    small
}

/// The data of one Secret, and where its files go.
#[derive(Default)]
struct Parcel {
    data: BTreeMap<String, ByteString>,
    items: Vec<KeyToPath>,
    size: usize,
}

fn pack(files: Vec<(String, Bytes)>) -> Vec<Parcel> {
    let (mut full, mut open) = (Vec::new(), Parcel::default());
    for (path, content) in files {
        if open.size + content.len() > MAX_DATA_BYTES || open.items.len() == MAX_FILES_IN_SECRET {
            full.push(std::mem::take(&mut open));
        }
        let key = open.items.len().to_string();
        open.size += content.len();
        open.data.insert(key.clone(), ByteString(content.into()));
        open.items.push(KeyToPath { key, path, mode: None });
    }
    full.extend(Some(open).filter(|last| !last.items.is_empty()));
    full
}

impl PodRun<'_> {
    /// The Secret that holds the environment and the notes.
    fn input_name(&self) -> String {
        format!("{}-input", self.name())
    }

    /// One of the [notes](Launch::notes) that the pod was launched with.
    pub async fn note(&self, name: &str) -> Result<Option<Vec<u8>>, Fault> {
        Ok(self.secret(&self.input_name()).await?.and_then(|mut input| input.remove(name)))
    }

    async fn create_secret(&self, name: &str, data: BTreeMap<String, ByteString>) -> Result<(), Fault> {
        let metadata = self.sandbox.metadata(name);
        let secret = Secret { metadata, data: Some(data), immutable: Some(true), ..Default::default() };
        Ok(create(&self.sandbox.api(), &secret).await?)
    }

    pub(super) async fn create_input(&self, launch: &Launch) -> Result<Input, Fault> {
        let (mut input, mut texts) = (Input { variables: Vec::new(), files: Vec::new() }, launch.notes.clone());
        for (name, value) in self.sandbox.site.settings.environment.iter().chain(&launch.variables) {
            let key = format!("env.{name}");
            texts.insert(key.clone(), value.clone());
            // A replica with other proxy settings may have made the Secret.
            let secret_key_ref = Some(SecretKeySelector { name: self.input_name(), key, optional: Some(true) });
            let value_from = Some(EnvVarSource { secret_key_ref, ..Default::default() });
            input.variables.push(EnvVar { name: name.clone(), value_from, value: None });
        }
        if !texts.is_empty() {
            let data = texts.into_iter().map(|(key, text)| (key, ByteString(text.into()))).collect();
            self.create_secret(&self.input_name(), data).await?;
        }
        for Parcel { data, items, .. } in pack(in_parts(launch.files.clone())) {
            // Another binding may change the state between two attempts, so the name says what it holds.
            let name = format!("{}-{}", self.input_name(), &ids::digest(json!(data).to_string())[..16]);
            self.create_secret(&name, data).await?;
            let secret = Some(SecretProjection { name, items: Some(items), optional: None });
            input.files.push(VolumeProjection { secret, ..Default::default() });
        }
        Ok(input)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_secret_is_within_its_limit_and_no_byte_is_lost() {
        let sizes = [("state/dump", 5 << 19), ("state/exact", 1 << 20), ("state/handle", 3), ("state/none", 0)];
        let parcels = pack(in_parts(sizes.map(|(path, size)| (path.to_owned(), vec![7; size].into())).into()));
        assert!(parcels.iter().all(|parcel| parcel.size <= MAX_DATA_BYTES));
        assert_eq!(parcels.iter().map(|parcel| parcel.size).sum::<usize>(), (7 << 19) + 3 + "state/dump".len());
        let paths: Vec<_> = parcels.iter().flat_map(|parcel| &parcel.items).map(|item| item.path.as_str()).collect();
        let parts = [".parts/0/path", ".parts/0/part-000", ".parts/0/part-001", ".parts/0/part-002"];
        assert_eq!(paths, [&["state/exact", "state/handle", "state/none"][..], &parts].concat());
    }
}
