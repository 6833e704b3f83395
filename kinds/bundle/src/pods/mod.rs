//! Bundles as pods.

mod classic;
mod waiting;

use async_trait::async_trait;
use broker_core::{During, Fault, Job, Rules, Service, Values};
use cluster_k8s::{Launch, PodRun, Program, ResultFiles};
use kind_support::{Exit, NOT_IMPLEMENTED};
use serde::Deserialize;

use crate::{Container, Interface};

/// Runs what [`BundleImages`](crate::BundleImages) reads. Give it to a [`PodRunner`](cluster_k8s::PodRunner).
pub struct BundlePods;

fn container(service: &Service) -> Result<Container, Fault> {
    Container::deserialize(&service.payload).during("reading the stored service")
}

fn speaks(job: &Job, interface: Interface) -> bool {
    container(&job.service).is_ok_and(|container| container.interface == interface)
}

fn vars(pod: &PodRun) -> Values {
    let mut vars = crate::vars(pod.job, pod.sandbox.site.distribution.name());
    vars.insert("namespace".to_owned(), pod.target().into());
    vars
}

impl Rules for BundlePods {
    /// No quoting stops every version of Ansible from evaluating text, and we did not build a classic image.
    fn check_text(&self, text: &str) -> Result<(), &'static str> {
        match ["{{", "{%", "{#", "#jinja2:", "__ansible_"].iter().any(|marker| text.contains(marker)) {
            true => {
                Err("holds `{{`, `{%`, `{#`, `#jinja2:` or `__ansible_`, which this bundle would run as a template")
            }
            false => Ok(()),
        }
    }
}

#[async_trait]
impl Program for BundlePods {
    fn runs(&self, service: &Service) -> bool {
        container(service).is_ok()
    }

    async fn launch(&self, pod: &PodRun<'_>) -> Result<Launch, Fault> {
        let Container { image, user, interface } = container(&pod.job.service)?;
        let launch = match interface {
            Interface::Files => Launch::with_input_files(pod.job, &vars(pod)),
            Interface::Contract | Interface::Waiting => classic::launch(pod, &vars(pod)).await?,
        };
        Ok(Launch { image, user, ..launch })
    }

    fn needs_attending(&self, job: &Job) -> bool {
        speaks(job, Interface::Waiting) && !job.action.deletes()
    }

    async fn attend(&self, pod: &PodRun<'_>) -> Result<bool, Fault> {
        waiting::collect_credentials(pod).await
    }

    async fn other_results(&self, pod: &PodRun<'_>) -> Result<ResultFiles, Fault> {
        if speaks(pod.job, Interface::Files) { Ok(ResultFiles::new()) } else { classic::changed_state(pod).await }
    }

    /// Runtime 1 has no exit code for an action that is not implemented.
    fn interpret(&self, job: &Job, exit: &mut Exit) {
        let returned_nothing = exit.code == Some(0) && !exit.files.contains_key("credentials.json");
        if returned_nothing && job.binding.is_some() && speaks(job, Interface::Waiting) {
            exit.code = Some(NOT_IMPLEMENTED);
        }
    }
}
