//! The kinds of service in this program. A new kind needs a line in each list here.

use std::{collections::HashMap, sync::Arc};

use authoring::ProjectKind;
use broker_core::{Builder, Downloads, Publisher};
use kind_bundle::BundleImages;
use kind_chart::Charts;
use kind_template::Templates;

use crate::{
    config::{Config, Registry, RegistryType},
    features::if_built,
};

/// The ways to write a service. The first is the default.
pub(crate) const PROJECTS: [&dyn ProjectKind; 4] =
    [&kind_bundle::Shell, &kind_bundle::Ansible, &kind_chart::ChartProject, &kind_template::TemplateProject];

/// What fetches the files of each source again, by its name.
pub(crate) type SourceDownloads = HashMap<String, Arc<dyn Downloads>>;

/// `publisher`, with the kinds that a source of this type holds.
pub(crate) fn offer(publisher: Publisher, entry: &Registry, config: &Config) -> anyhow::Result<Publisher> {
    Ok(match entry.kind {
        RegistryType::Folder => if_built!("local", "running a folder's bundles", {
            config.data_folder().map(|data| publisher.with_kind(kind_bundle::BundleFolders::new(data.join("bundles"))))
        })?,
        RegistryType::Helm => publisher.with_kind(Charts { runner: entry.runner.clone(), plans: entry.plans.clone() }),
        _ => publisher.with_kind(BundleImages).with_kind(Templates),
    })
}

/// Adds the runners that work on this machine.
#[cfg(feature = "local")]
pub(crate) fn run_locally(builder: Builder, config: &Config) -> anyhow::Result<Builder> {
    let data = config.data_folder()?;
    let (copies, runs) = (data.join("bundles"), data.join("runs").join(config.dao.name()));
    let runner =
        kind_bundle::ProcessRunner::new(copies, runs, config.sandbox.deadline()).of_broker(builder.broker_id());
    Ok(builder.runner(kind_bundle::PROCESS, runner))
}

/// Adds the runners that work in a cluster.
#[cfg(feature = "cluster")]
pub(crate) fn run_in_cluster(builder: Builder, site: &Arc<cluster_k8s::Site>, sources: SourceDownloads) -> Builder {
    let pods = cluster_k8s::PodRunner::new(site.clone(), kind_bundle::BundlePods).and(kind_chart::HelmPods { sources });
    let templates = kind_template::TemplateRunner::new(site.clone());
    builder.runner(kind_support::CONTAINER, pods).runner(kind_template::TEMPLATE, templates)
}
