//! The Secrets that bring a pod its variables and its state.

use std::collections::BTreeMap;

use broker_core::{
    Fault, Values,
    bundle::{self, Interface, is_file_name},
    ids,
};
use bytes::Bytes;
use client_kubernetes::create;
use k8s_openapi::{
    ByteString,
    api::core::v1::{ConfigMap, Secret},
};
use serde_json::{Value, json};

use super::Run;
use crate::object;

pub(super) const VARS_VARIABLE: &str = "BUNDLE_EXTRA_VARS";
/// The key of the input Secret that says which state a classic bundle was given: each file's digest.
pub(super) const GIVEN_STATE_KEY: &str = "state.json";
/// Linux takes no single argument or variable of 128 KiB.
const MAX_ARGUMENT_BYTES: usize = 127 << 10;
/// What a Secret or a ConfigMap takes.
const MAX_DATA_BYTES: usize = 1 << 20;
/// Keys take room in etcd too.
const MAX_FILES_IN_SECRET: usize = 2000;

/// How a pod's spec refers to its input.
pub(super) struct Input {
    pub(super) variables: Vec<Value>,
    /// The sources of a projected volume.
    pub(super) volume: Vec<Value>,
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
    items: Vec<Value>,
    size: usize,
}

impl Parcel {
    fn add(&mut self, key: String, content: impl Into<Vec<u8>>) {
        let content = content.into();
        self.size += content.len();
        self.data.insert(key, ByteString(content));
    }
}

fn pack(files: Vec<(String, Bytes)>) -> Vec<Parcel> {
    let (mut full, mut open) = (Vec::new(), Parcel::default());
    for (path, content) in files {
        if open.size + content.len() > MAX_DATA_BYTES || open.items.len() == MAX_FILES_IN_SECRET {
            full.push(std::mem::take(&mut open));
        }
        let key = open.items.len().to_string();
        open.items.push(json!({"key": key, "path": path}));
        open.add(key, content);
    }
    full.push(open);
    full
}

impl Run<'_> {
    /// The Secret that holds the environment.
    pub(super) fn input_name(&self) -> String {
        format!("{}-input", self.pod_name())
    }

    fn vars(&self) -> Values {
        let (site, job) = (self.sandbox.site, self.job);
        let mut vars = match &self.container.chart {
            // Helm waits once for the change, and perhaps once more for its rollback.
            Some(chart) => chart.vars(job, (site.settings.deadline / 3).as_secs().max(1)),
            None => bundle::vars(job, site.distribution.name()),
        };
        if self.stand_in {
            vars.insert("namespace".to_owned(), self.sandbox.name.as_str().into());
        }
        vars
    }

    /// Adds a classic bundle's argument to `first`, and makes the ConfigMap in which it changes its state.
    /// Returns its files.
    async fn classic_input(&self, first: &mut Parcel) -> Result<BTreeMap<String, Bytes>, Fault> {
        let (state, argument) = (&self.job.state, bundle::contract_argument(&self.vars()));
        if argument.len() > MAX_ARGUMENT_BYTES {
            let limit = MAX_ARGUMENT_BYTES >> 10;
            return Err(Fault::permanent(format!("its variables pass the {limit} KiB that an argument can hold")));
        }
        first.add(format!("env.{VARS_VARIABLE}"), argument);
        let (mut texts, mut size) = (BTreeMap::new(), 0);
        for (name, text) in state.keys().filter_map(|name| Some((name, state.text(name)?))) {
            // Half of it stays free for what the run adds.
            if is_file_name(name) && size + name.len() + text.len() + 64 <= MAX_DATA_BYTES / 2 {
                size += name.len() + text.len() + 64;
                texts.insert(name, text);
            }
        }
        if !state.is_empty() {
            let digests: Values = texts.iter().map(|(name, text)| (*name, ids::digest(text))).collect();
            first.add(GIVEN_STATE_KEY.to_owned(), digests.to_json());
            let map: ConfigMap = object(json!({"metadata": self.sandbox.metadata(&self.pod_name()), "data": texts}))?;
            create(&self.sandbox.api(), &map).await?;
        }
        let files = bundle::input_files(&Values::default(), state, None).into_iter();
        Ok(files.filter_map(|(path, bytes)| Some((path.strip_prefix("state/")?.to_owned(), bytes))).collect())
    }

    pub(super) async fn create_input(&self) -> Result<Input, Fault> {
        let (sandbox, job, mut first) = (self.sandbox, self.job, Parcel::default());
        sandbox
            .site
            .settings
            .environment
            .iter()
            .for_each(|(name, value)| first.add(format!("env.{name}"), value.clone()));
        let files = match self.container.interface {
            Interface::Files => {
                bundle::input_files(&self.vars(), &job.state, job.binding.as_ref().map(|binding| &binding.state))
            }
            Interface::Contract | Interface::Waiting => self.classic_input(&mut first).await?,
        };
        let variable = |key: &String| {
            // A replica with other proxy settings may have made the Secret.
            let reference = json!({"secretKeyRef": {"name": self.input_name(), "key": key, "optional": true}});
            Some(json!({"name": key.strip_prefix("env.")?, "valueFrom": reference}))
        };
        let mut input = Input { variables: first.data.keys().filter_map(variable).collect(), volume: Vec::new() };
        let mut parcels = Vec::from_iter((!first.data.is_empty()).then(|| (self.input_name(), first.data)));
        for Parcel { data, items, .. } in pack(in_parts(files)) {
            if !items.is_empty() {
                // Another binding may change the state between two attempts, so the name says what it holds.
                let name = format!("{}-{}", self.input_name(), &ids::digest(json!(data).to_string())[..16]);
                input.volume.push(json!({"secret": {"name": name, "items": items}}));
                parcels.push((name, data));
            }
        }
        for (name, data) in parcels {
            let metadata = sandbox.metadata(&name);
            let secret = Secret { metadata, data: Some(data), immutable: Some(true), ..Default::default() };
            create(&sandbox.api(), &secret).await?;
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
        let paths: Vec<_> = parcels.iter().flat_map(|parcel| &parcel.items).map(|item| &item["path"]).collect();
        let parts = [".parts/0/path", ".parts/0/part-000", ".parts/0/part-001", ".parts/0/part-002"];
        assert_eq!(paths, [&["state/exact", "state/handle", "state/none"][..], &parts].concat());
    }
}
