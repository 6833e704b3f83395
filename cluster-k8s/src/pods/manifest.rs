//! A bundle's pod. No value stands in its spec.

use broker_core::bundle::Interface;
use serde_json::{Value, json};

use super::{
    Run,
    chart::CHART_FOLDER,
    input::{Input, VARS_VARIABLE},
};

pub(super) const CONTAINER_NAME: &str = "apb";
pub(super) const GATE: &str = "chandler.io/recorded";
pub(super) const GRACE_SECONDS: u32 = 20;
const INPUT_FOLDER: &str = "/var/run/bundle/input";
const STATE_FOLDER: &str = "/etc/apb/state";

impl Run<'_> {
    /// Each volume's source, with the folder that it is mounted at.
    fn mounts(&self, input: &Input) -> Vec<(Value, String)> {
        let associated = self.sandbox.site.settings.secrets_of(&self.job.service).iter();
        let mut mounts: Vec<_> = associated
            .map(|name| (json!({"secret": {"secretName": name}}), format!("/etc/apb-secrets/apb-{name}")))
            .collect();
        if !input.volume.is_empty() {
            mounts.push((json!({"projected": {"sources": input.volume}}), self.input_folder().1.to_owned()));
        }
        mounts.extend(
            self.chart_to_install()
                .map(|_| (json!({"secret": {"secretName": self.chart_name()}}), CHART_FOLDER.to_owned())),
        );
        mounts
    }

    /// The variable that names the folder of the input's files, and that folder.
    fn input_folder(&self) -> (&str, &str) {
        match self.container.interface {
            Interface::Files => ("BUNDLE_INPUT", INPUT_FOLDER),
            Interface::Contract | Interface::Waiting => ("BUNDLE_STATE_LOCATION", STATE_FOLDER),
        }
    }

    fn environment(&self, input: &Input) -> Vec<Value> {
        let field = |name, path| json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}});
        let mut environment = vec![field("POD_NAME", "metadata.name"), field("POD_NAMESPACE", "metadata.namespace")];
        environment.extend(input.variables.iter().cloned());
        let (name, folder) = self.input_folder();
        environment.extend((!input.volume.is_empty()).then(|| json!({"name": name, "value": folder})));
        environment
    }

    pub(super) fn pod(&self, input: &Input) -> Value {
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
