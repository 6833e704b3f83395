//! A bundle's pod, and the Secret that keeps every value out of its spec.

use std::collections::BTreeMap;

use broker_core::bundle::{self, Interface};
use client_kubernetes::{create, ensure};
use k8s_openapi::{
    ByteString,
    api::core::v1::{ConfigMap, Secret},
};
use serde_json::{Value, json};

use super::{Run, chart::CHART_FOLDER};
use crate::{Stop, object};

pub(super) const CONTAINER_NAME: &str = "apb";
pub(super) const GATE: &str = "chandler.io/recorded";
pub(super) const GRACE_SECONDS: u32 = 20;
/// Keys of the input Secret start with what they become: a variable, a file, or neither.
const ENV_KEY: &str = "env.";
const FILE_KEY: &str = "file.";
pub(super) const STATE_KEY: &str = "state.json";
const VARS_VARIABLE: &str = "BUNDLE_EXTRA_VARS";
const INPUT_FOLDER: &str = "/var/run/bundle/input";
const STATE_FOLDER: &str = "/etc/apb/state";
/// Linux takes no single argument or variable of 128 KiB.
const MAX_ARGUMENT_BYTES: usize = 127 << 10;

impl Run<'_> {
    pub(super) fn input_name(&self) -> String {
        format!("{}-input", self.pod_name())
    }

    /// Returns the keys of the input Secret as it is stored, which an earlier attempt may have made.
    pub(super) async fn create_input(&self) -> Result<Vec<String>, Stop> {
        let (sandbox, job) = (self.sandbox, self.job);
        let mut vars = match &self.container.chart {
            // Helm waits once for the change, and perhaps once more for its rollback.
            Some(chart) => chart.vars(job, (sandbox.site.settings.deadline / 3).as_secs().max(1)),
            None => bundle::vars(job, sandbox.site.distribution.name()),
        };
        if self.stand_in {
            vars.insert("namespace".to_owned(), sandbox.name.as_str().into());
        }
        let environment = sandbox.site.settings.environment.iter();
        let mut data: BTreeMap<_, _> =
            environment.map(|(name, value)| (format!("{ENV_KEY}{name}"), value.clone())).collect();
        if self.container.interface == Interface::Files {
            let files = bundle::input_files(&vars, &job.state).into_iter();
            data.extend(files.map(|(path, content)| (format!("{FILE_KEY}{}", path.replacen('/', "_", 1)), content)));
        } else {
            let argument = bundle::contract_argument(&vars);
            if argument.len() > MAX_ARGUMENT_BYTES {
                return Err(Stop::Refused(format!(
                    "its variables pass the {} KiB that an argument can hold",
                    MAX_ARGUMENT_BYTES >> 10
                )));
            }
            data.insert(format!("{ENV_KEY}{VARS_VARIABLE}"), argument);
            if !job.state.is_empty() {
                data.insert(STATE_KEY.to_owned(), job.state.to_json());
                let state: ConfigMap =
                    object(json!({"metadata": sandbox.metadata(&self.pod_name()), "data": job.state}))?;
                create(&sandbox.api(), &state).await?;
            }
        }
        let data = data.into_iter().map(|(key, text)| (key, ByteString(text.into()))).collect();
        let secret = Secret {
            metadata: sandbox.metadata(&self.input_name()),
            data: Some(data),
            immutable: Some(true),
            ..Default::default()
        };
        let stored = ensure::<Secret>(&sandbox.api(), &json!(secret)).await?;
        Ok(stored.data.unwrap_or_default().into_keys().collect())
    }

    /// Each volume's source, with the folder that it is mounted at.
    fn mounts(&self, input: &[String]) -> Vec<(Value, String)> {
        let associated = self.sandbox.site.settings.secrets_of(&self.job.service).iter();
        let mut mounts: Vec<_> = associated
            .map(|name| (json!({"secret": {"secretName": name}}), format!("/etc/apb-secrets/apb-{name}")))
            .collect();
        let file = |key: &String| Some(json!({"key": key, "path": key.strip_prefix(FILE_KEY)?.replacen('_', "/", 1)}));
        match self.container.interface {
            Interface::Files => {
                let items: Value = input.iter().filter_map(file).collect();
                mounts.push((
                    json!({"secret": {"secretName": self.input_name(), "items": items}}),
                    INPUT_FOLDER.to_owned(),
                ));
            }
            _ if has_state(input) => {
                mounts.push((json!({"configMap": {"name": self.pod_name()}}), STATE_FOLDER.to_owned()))
            }
            _ => {}
        }
        mounts.extend(
            self.chart_to_install()
                .map(|_| (json!({"secret": {"secretName": self.chart_name()}}), CHART_FOLDER.to_owned())),
        );
        mounts
    }

    fn environment(&self, input: &[String]) -> Vec<Value> {
        let field = |name, path| json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}});
        let from_input = |key: &String| {
            Some(
                json!({"name": key.strip_prefix(ENV_KEY)?, "valueFrom": {"secretKeyRef": {"name": self.input_name(), "key": key}}}),
            )
        };
        let mut environment = vec![field("POD_NAME", "metadata.name"), field("POD_NAMESPACE", "metadata.namespace")];
        environment.extend(input.iter().filter_map(from_input));
        environment.extend(match self.container.interface {
            Interface::Files => Some(json!({"name": "BUNDLE_INPUT", "value": INPUT_FOLDER})),
            Interface::Contract | Interface::Waiting => {
                has_state(input).then(|| json!({"name": "BUNDLE_STATE_LOCATION", "value": STATE_FOLDER}))
            }
        });
        environment
    }

    pub(super) fn pod(&self, input: &[String]) -> Value {
        let (sandbox, settings) = (self.sandbox, &self.sandbox.site.settings);
        let (mut volumes, mut mounts) = (Vec::new(), Vec::new());
        for (index, (mut volume, folder)) in self.mounts(input).into_iter().enumerate() {
            volume["name"] = format!("input-{index}").into();
            mounts.push(json!({"name": volume["name"], "mountPath": folder, "readOnly": true}));
            volumes.push(volume);
        }
        // The kubelet expands the variable once, so `$$` and `$(X)` inside it stay as they are.
        let arguments = match self.container.interface {
            Interface::Files => json!([self.job.action]),
            Interface::Contract | Interface::Waiting => {
                json!([self.job.action, "--extra-vars", format!("$({VARS_VARIABLE})")])
            }
        };
        let (user, group) = sandbox.site.distribution.pod_ids(&self.container.user).unzip();
        json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": self.pod_name(), "labels": sandbox.labels_for(self.job)},
            "spec": {
                "schedulingGates": [{"name": GATE}],
                "serviceAccountName": sandbox.name,
                "restartPolicy": "Never",
                "activeDeadlineSeconds": settings.deadline.as_secs().clamp(1, i32::MAX as u64),
                "terminationGracePeriodSeconds": GRACE_SECONDS,
                "enableServiceLinks": false,
                "nodeSelector": settings.node_selector,
                "imagePullSecrets": settings.pull_secrets.iter().map(|name| json!({"name": name})).collect::<Value>(),
                "securityContext": {"runAsNonRoot": true, "runAsUser": user, "runAsGroup": group, "seccompProfile": {"type": "RuntimeDefault"}},
                "volumes": volumes,
                "containers": [{
                    "name": CONTAINER_NAME,
                    "image": self.container.image,
                    "imagePullPolicy": settings.pull_policy,
                    "args": arguments,
                    "env": self.environment(input),
                    "volumeMounts": mounts,
                    "resources": {"requests": settings.requests, "limits": settings.limits},
                    "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
                }],
            },
        })
    }
}

fn has_state(input: &[String]) -> bool {
    input.iter().any(|key| key == STATE_KEY)
}
