//! `chandler bundle test`.

use std::{io::Write, num::NonZeroU32, path::PathBuf, sync::Arc};

use anyhow::Context;
use authoring::{Ground, Kind, Project, Rehearsal, Script};
use broker_core::{
    Fault, Service, async_trait,
    bundle::Publisher,
    chart::{ChartSettings, Charts, Pinned},
    osb::{InputSchema, Plan},
};
use bytes::Bytes;
use format_names::with_guess;
use ordering::{ParameterFlags, pair};

use super::push::RegistryFlags;
use crate::{
    backends::{ChartSources, push, rehearsal_cluster, rehearsal_local},
    commands::serve::stop_on_signal,
    config::{ClusterFlags, Config},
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
    /// Run a bundle as pods, from an image that is pushed here without a tag. Templates and charts always use the cluster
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
impl Charts for Packed {
    async fn fetch(&self, _: &Pinned) -> Result<Bytes, Fault> {
        Ok(self.0.clone())
    }
}

async fn cluster_service(project: &Project, arguments: &Arguments) -> anyhow::Result<(Arc<Service>, ChartSources)> {
    let publisher = Publisher { source: arguments.registry_name.clone().unwrap_or_default(), ..Publisher::default() };
    let mut charts = ChartSources::new();
    let service = match project.kind {
        Kind::Template => publisher.template(&project.read()?[..])?,
        Kind::Helm => {
            let runner = arguments.registry.base.clone().context("give the Helm runner's image with --base")?;
            let package = Bytes::from(project.pack()?.1);
            charts.insert(publisher.source.clone(), Arc::new(Packed(package.clone())));
            publisher.chart(&package, String::new(), &ChartSettings { runner, ..ChartSettings::default() })?
        }
        Kind::Shell | Kind::Ansible => {
            let target = arguments
                .image
                .as_deref()
                .context("an Ansible bundle runs as pods; say with --image where to push it")?;
            publisher
                .image(&push::stage(project, target, &arguments.registry).await?)
                .context("its spec is empty")??
        }
    };
    Ok((service, charts))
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
    if project.kind == Kind::Shell && arguments.image.is_none() {
        let (rehearsal, ground) = rehearsal_local::prepare(&project).await?;
        return rehearse(&rehearsal, &ground, &arguments).await;
    }
    let (service, charts) = cluster_service(&project, &arguments).await?;
    let config = match &arguments.config {
        Some(file) => Config::read_old(file)?,
        None => Config::with_cluster(arguments.cluster.clone().into()),
    };
    let (rehearsal, ground) = rehearsal_cluster::prepare(&config, arguments.context.clone(), &service, charts).await?;
    let result = rehearse(&rehearsal, &ground, &arguments).await;
    if result.is_err() && arguments.keep {
        eprintln!("The namespace {} is kept.", ground.namespace().unwrap_or_default());
        return result;
    }
    result.and(ground.remove().await)
}
