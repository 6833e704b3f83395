//! `chandler bundle push`.

use std::{io::Write, path::PathBuf};

use crate::features::if_built;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Where to put it, such as registry.example/team/queue-apb. A chart goes below this, under its name and version
    #[arg(value_name = "REPOSITORY[:TAG]")]
    target: String,
    /// The folder, or a template's file
    #[arg(default_value = ".")]
    path: PathBuf,
    #[command(flatten)]
    registry: RegistryFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Registry")]
pub(crate) struct RegistryFlags {
    /// The base image of a shell or Ansible bundle; to test a chart, the Helm runner
    #[arg(long, value_name = "IMAGE", env = "CHANDLER_BUNDLE_BASE")]
    pub(crate) base: Option<String>,
    /// Credentials as `docker login` writes them [default: Docker's or Podman's file]
    #[arg(long, value_name = "FILE", env = "REGISTRY_AUTH_FILE")]
    pub(crate) auth_file: Option<PathBuf>,
    /// An account of the target's registry, whose password is $CHANDLER_REGISTRY_PASSWORD
    #[arg(long, value_name = "NAME")]
    pub(crate) registry_user: Option<String>,
    /// More authorities to trust
    #[arg(long, value_name = "FILE")]
    pub(crate) ca_file: Option<PathBuf>,
    /// Reach the target's registry without TLS, as `http://` before a name does
    #[arg(long)]
    pub(crate) plain_http: bool,
}

pub(super) async fn run(Arguments { target, path, registry }: Arguments) -> anyhow::Result<()> {
    let package = super::open_checked(&path).and_then(|project| Ok(project.kind.package(&project)?))?;
    let pushed: String =
        if_built!("registry", "the registry client", super::upload::publish(package, &target, &registry).await)?;
    writeln!(std::io::stdout(), "{pushed}")?;
    eprintln!("`chandler marketplace --refresh` lists it, if a broker has this repository among its sources.");
    Ok(())
}
