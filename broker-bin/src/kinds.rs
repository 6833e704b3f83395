//! The kinds of service in this program. A new kind needs a line in each list here.

use std::{collections::HashMap, sync::Arc};

use authoring::{ProjectKind, Tools};
use broker_core::{Builder, Downloads, Publisher};
use kind_bundle::BundleImages;
use kind_chart::{Charts, DefinedCharts};
use kind_manifests::Manifests;
use kind_template::Templates;
use service_definition::{Content, DefinitionProject, Definitions};

use crate::{
    config::{Config, Registry, RegistryType},
    features::if_built,
};

/// The ways to write a service. The first is the default.
pub(crate) const PROJECTS: [&dyn ProjectKind; 5] = [
    &kind_bundle::Shell,
    &kind_bundle::Ansible,
    &kind_chart::ChartProject,
    &DEFINITION,
    &kind_template::TemplateProject,
];

const DEFINITION: DefinitionProject =
    DefinitionProject { name: "manifests", starter_files: kind_manifests::STARTER, contents };

/// What a definition can run.
pub(crate) fn contents(tools: Option<&Tools>) -> Vec<Arc<dyn Content>> {
    let charts = tools.map(|tools| DefinedCharts::new(tools.base.clone().unwrap_or_default(), tools.downloads.clone()));
    vec![Arc::new(charts.unwrap_or_default()), Arc::new(Templates), Arc::new(Manifests)]
}

/// What fetches the files of each source again, by its name.
pub(crate) type SourceDownloads = HashMap<String, Arc<dyn Downloads>>;

/// `publisher`, with the kinds that a source of this type holds.
pub(crate) fn offer(
    publisher: Publisher,
    entry: &Registry,
    config: &Config,
    downloads: &SourceDownloads,
) -> anyhow::Result<Publisher> {
    let tools =
        Tools { base: Some(entry.runner.clone()), downloads: downloads.get(kind_chart::PUBLISHED_CHARTS).cloned() };
    let definitions = Definitions(contents(Some(&tools)));
    Ok(match entry.kind {
        RegistryType::Folder => if_built!("local", "running a folder's bundles", {
            config.data_folder().map(|data| publisher.with_kind(kind_bundle::BundleFolders::new(data.join("bundles"))))
        })?,
        RegistryType::Helm => publisher.with_kind(Charts { runner: entry.runner.clone(), plans: entry.plans.clone() }),
        RegistryType::DefinitionFolder | RegistryType::DefinitionConfigmap => publisher.with_kind(definitions),
        _ => publisher.with_kind(BundleImages).with_kind(Templates).with_kind(definitions),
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
    builder
        .runner(kind_support::CONTAINER, pods)
        .runner(kind_template::TEMPLATE, cluster_k8s::ObjectRunner::new(site.clone(), Templates))
        .runner(kind_manifests::MANIFESTS, cluster_k8s::ObjectRunner::new(site.clone(), Manifests))
}
