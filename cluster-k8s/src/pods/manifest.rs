//! A run's pod. No value stands in its spec.

use k8s_openapi::api::core::v1::{
    Capabilities, Container, EnvVar, EnvVarSource, LocalObjectReference, ObjectFieldSelector, Pod, PodSchedulingGate,
    PodSecurityContext, PodSpec, ProjectedVolumeSource, ResourceRequirements, SeccompProfile, SecretVolumeSource,
    SecurityContext, Volume, VolumeMount,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::api::ObjectMeta;

use super::{Launch, PodRun, input::Input};

/// The name of a run's one container.
pub const CONTAINER_NAME: &str = "apb";
pub(super) const GATE: &str = "chandler.io/recorded";
pub(super) const GRACE_SECONDS: u32 = 20;

fn from_field(name: &str, path: &str) -> EnvVar {
    let field_ref = Some(ObjectFieldSelector { field_path: path.to_owned(), ..Default::default() });
    EnvVar { name: name.to_owned(), value_from: Some(EnvVarSource { field_ref, ..Default::default() }), value: None }
}

fn of_secret(name: &str) -> Volume {
    let secret = SecretVolumeSource { secret_name: Some(name.to_owned()), ..Default::default() };
    Volume { secret: Some(secret), ..Default::default() }
}

impl PodRun<'_> {
    fn volumes(&self, launch: &Launch, input: &Input) -> (Vec<Volume>, Vec<VolumeMount>) {
        let associated = self.sandbox.site.settings.secrets_of(&self.job.service).iter();
        let mut all: Vec<_> =
            associated.map(|name| (of_secret(name), format!("/etc/apb-secrets/apb-{name}"))).collect();
        if !input.files.is_empty() {
            let projected = Some(ProjectedVolumeSource { sources: Some(input.files.clone()), ..Default::default() });
            all.push((Volume { projected, ..Default::default() }, launch.files_folder.to_owned()));
        }
        all.extend(launch.secrets.iter().map(|(name, folder)| (of_secret(name), folder.clone())));
        let named = |(index, (volume, mount_path))| {
            let name = format!("input-{index}");
            let mount = VolumeMount { name: name.clone(), mount_path, read_only: Some(true), ..Default::default() };
            (Volume { name, ..volume }, mount)
        };
        all.into_iter().enumerate().map(named).unzip()
    }

    fn container(&self, launch: &Launch, input: &Input, mounts: Vec<VolumeMount>) -> Container {
        let settings = &self.sandbox.site.settings;
        let mut env = vec![from_field("POD_NAME", "metadata.name"), from_field("POD_NAMESPACE", "metadata.namespace")];
        env.extend(input.variables.iter().cloned());
        if !input.files.is_empty() {
            let (name, value) = (launch.files_variable.to_owned(), Some(launch.files_folder.to_owned()));
            env.push(EnvVar { name, value, value_from: None });
        }
        let [requests, limits] = [&settings.requests, &settings.limits].map(|amounts| {
            Some(amounts.iter().map(|(name, amount)| (name.clone(), Quantity(amount.clone()))).collect())
        });
        Container {
            name: CONTAINER_NAME.to_owned(),
            image: Some(launch.image.clone()),
            image_pull_policy: Some(settings.pull_policy.clone()),
            command: Some(launch.command.clone()),
            args: Some(launch.arguments.clone()),
            env: Some(env),
            volume_mounts: Some(mounts),
            resources: Some(ResourceRequirements { requests, limits, ..Default::default() }),
            security_context: Some(SecurityContext {
                allow_privilege_escalation: Some(false),
                capabilities: Some(Capabilities { drop: Some(vec!["ALL".to_owned()]), add: None }),
                ..Default::default()
            }),
            ..Default::default()
        }
    }

    pub(super) fn manifest(&self, launch: &Launch, input: &Input) -> Pod {
        let (sandbox, settings) = (self.sandbox, &self.sandbox.site.settings);
        let (volumes, mounts) = self.volumes(launch, input);
        let (run_as_user, run_as_group) = sandbox.site.distribution.pod_ids(&launch.user).unzip();
        let pull_secrets = settings.pull_secrets.iter().map(|name| LocalObjectReference { name: name.clone() });
        let spec = PodSpec {
            scheduling_gates: Some(vec![PodSchedulingGate { name: GATE.to_owned() }]),
            service_account_name: Some(sandbox.name.clone()),
            restart_policy: Some("Never".to_owned()),
            active_deadline_seconds: Some(settings.deadline.as_secs().clamp(1, i32::MAX as u64) as i64),
            termination_grace_period_seconds: Some(GRACE_SECONDS.into()),
            enable_service_links: Some(false),
            node_selector: Some(settings.node_selector.clone()),
            image_pull_secrets: Some(pull_secrets.collect()),
            security_context: Some(PodSecurityContext {
                run_as_non_root: Some(true),
                run_as_user,
                run_as_group,
                seccomp_profile: Some(SeccompProfile { type_: "RuntimeDefault".to_owned(), ..Default::default() }),
                ..Default::default()
            }),
            volumes: Some(volumes),
            containers: vec![self.container(launch, input, mounts)],
            ..Default::default()
        };
        let metadata = ObjectMeta { labels: Some(sandbox.labels_for(self.job)), ..sandbox.metadata(&self.name()) };
        Pod { metadata, spec: Some(spec), status: None }
    }
}
