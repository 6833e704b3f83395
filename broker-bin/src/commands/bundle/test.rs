//! `chandler bundle test`.

use std::{io::Write, num::NonZeroU32, path::PathBuf, sync::Arc};

use anyhow::Context;
use authoring::{Ground, Package, Project, Rehearsal, Script, Tools};
use broker_core::{
    Artifact, BackgroundPublisher, Downloads, Fault, Publisher, Service, async_trait,
    osb::{InputSchema, Plan},
};
use bytes::Bytes;
use format_names::with_guess;
use ordering::{ParameterFlags, pair};

use super::push::RegistryFlags;
use crate::{
    commands::serve::stop_on_signal,
    config::{ClusterFlags, Config},
    features::if_built,
    kinds::SourceDownloads,
};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The folder, or a template's file
    #[arg(default_value = ".")]
    path: PathBuf,
    /// Only this plan [default: each]
    #[arg(long)]
    plan: Option<String>,
    #[command(flatten)]
    parameters: ParameterFlags,
    /// A parameter of the update
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
    update_param: Vec<(String, String)>,
    /// A parameter of the bind
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
    bind_param: Vec<(String, String)>,
    /// How many times to go through each plan's life, with the same ids
    #[arg(long, value_name = "COUNT", default_value = "1")]
    repeat: NonZeroU32,
    /// Run a bundle as pods, from an image that is pushed here without a tag. Definitions, templates and charts always use the cluster
    #[arg(long, value_name = "REPOSITORY", help_heading = "Cluster")]
    image: Option<String>,
    /// The kubeconfig's context [default: the current one]
    #[arg(long, help_heading = "Cluster")]
    context: Option<String>,
    /// A broker's configuration, whose sandbox and cluster settings then apply
    #[arg(
        short,
        long,
        value_name = "FILE",
        help_heading = "Cluster",
        conflicts_with = "ClusterFlags",
        requires = "registry_name"
    )]
    config: Option<PathBuf>,
    /// The source that will list it, since those settings go by the service's whole name
    #[arg(long, value_name = "NAME", help_heading = "Cluster")]
    registry_name: Option<String>,
    /// Keep the test's namespace after a failure
    #[arg(long, help_heading = "Cluster")]
    keep: bool,
    #[command(flatten, next_help_heading = "Cluster")]
    cluster: ClusterFlags,
    #[command(flatten)]
    registry: RegistryFlags,
}

struct Packed(Bytes);

#[async_trait]
impl Downloads for Packed {
    async fn download(&self, _: &str, _: &str) -> Result<Bytes, Fault> {
        Ok(self.0.clone())
    }
}

/// The service as a broker would read it from a registry. Only an image really goes there.
async fn packaged_service(project: &Project, arguments: &Arguments) -> anyhow::Result<(Arc<Service>, SourceDownloads)> {
    let (flags, mut downloads) = (&arguments.registry, SourceDownloads::new());
    #[cfg(feature = "registry")]
    downloads.insert(kind_chart::PUBLISHED_CHARTS.to_owned(), super::upload::published_charts(flags)?);
    let tools = Tools { base: flags.base.clone(), downloads: downloads.get(kind_chart::PUBLISHED_CHARTS).cloned() };
    let kinds = vec![project.kind.reader(&tools)?];
    let publisher = Publisher { kinds, ..Publisher::new(arguments.registry_name.clone().unwrap_or_default()) };
    let artifact = match project.kind.package(project)? {
        Package::File { media_type, content, .. } => {
            let content = Bytes::from(content);
            downloads.insert(publisher.source.clone(), Arc::new(Packed(content.clone())));
            Artifact::File { media_type: Some(media_type.to_owned()), content, location: String::new() }
        }
        layer => {
            let target = arguments.image.as_deref().context("it runs as pods; say with --image where to push it")?;
            Artifact::Image(if_built!(
                "registry",
                "the registry client",
                super::upload::stage(layer, target, flags).await
            )?)
        }
    };
    Ok((BackgroundPublisher::from(publisher).require(artifact).await?, downloads))
}

fn script(plan: &Plan, arguments: &Arguments) -> anyhow::Result<Script> {
    let read = |flags: &ParameterFlags, input: &InputSchema| flags.read(&serde_json::json!(input.parameters));
    let (instance, binding) = (&plan.schemas.service_instance, &plan.schemas.service_binding);
    Ok(Script {
        provision: read(&arguments.parameters, &instance.create)?,
        update: read(&arguments.update_param.clone().into(), &instance.update)?,
        bind: read(&arguments.bind_param.clone().into(), &binding.create)?,
    })
}

async fn rehearse(rehearsal: &Rehearsal, ground: &dyn Ground, arguments: &Arguments) -> anyhow::Result<()> {
    let (all, say) = (&rehearsal.service.offering.plans, |line: String| drop(writeln!(std::io::stdout(), "{line}")));
    let plans: Vec<_> = all.iter().filter(|plan| arguments.plan.iter().all(|name| *name == plan.name)).collect();
    if let Some(name) = arguments.plan.as_ref().filter(|_| plans.is_empty()) {
        anyhow::bail!(with_guess(format!("there is no plan {name}"), name, all.iter().map(|plan| &*plan.name)));
    }
    let stop = stop_on_signal()?;
    for plan in plans {
        for round in 1..=arguments.repeat.get() {
            let script = script(plan, arguments)?;
            say(format!("plan {}, round {round} of {}", plan.name, arguments.repeat));
            let Some(result) = stop.run_until_cancelled(rehearsal.run(plan, &script, ground, &say)).await else {
                eprintln!("Removing what was made. Interrupt again to leave it.");
                stop_on_signal()?.run_until_cancelled(rehearsal.wind_up()).await.transpose()?;
                anyhow::bail!("interrupted");
            };
            result?;
        }
    }
    Ok(())
}

pub(super) async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let project = super::open_checked(&arguments.path)?;
    if project.kind.runs_locally() && arguments.image.is_none() {
        return if_built!("local", "running a folder's bundles", {
            let (rehearsal, ground) = super::local_test::prepare(&project).await?;
            rehearse(&rehearsal, &ground, &arguments).await
        });
    }
    if_built!("cluster", "cluster support", run_in_cluster(&project, &arguments).await)
}

#[cfg(feature = "cluster")]
async fn run_in_cluster(project: &Project, arguments: &Arguments) -> anyhow::Result<()> {
    let (service, downloads) = packaged_service(project, arguments).await?;
    let config = match &arguments.config {
        Some(file) => Config::read_old(file)?,
        None => Config::with_cluster(arguments.cluster.clone().into()),
    };
    let cluster = client_kubernetes::Cluster::connect_as_user(arguments.context.clone()).await?;
    let connection = crate::backends::cluster::Connection::with(cluster.clone(), &config);
    let equip = async |builder, id: &str| connection.platform(&config, id).await?.add_to(builder, downloads);
    let rehearsal = Rehearsal::start((*service).clone(), equip).await?;
    let ground = authoring::TestNamespace::create(cluster).await?;
    let result = rehearse(&rehearsal, &ground, arguments).await;
    if result.is_err() && arguments.keep {
        eprintln!("The namespace {} is kept.", ground.namespace().unwrap_or_default());
        return result;
    }
    result.and(ground.remove().await.map_err(Into::into))
}
