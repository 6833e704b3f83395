//! The commands' arguments.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::{ParameterFlags, output::Output};
use crate::shop::{Abandon, Name};

/// The commands for ordering services.
#[derive(Subcommand)]
pub enum Command {
    /// List the services that can be ordered
    Marketplace(Marketplace),
    /// Order an instance of a service
    Provision(Provision),
    /// Change an instance's plan or parameters, or try a failed request again
    Update(Update),
    /// Move instances to the version that their plan now offers
    Upgrade(Upgrade),
    /// Get credentials for an instance
    Bind(Bind),
    /// Replace a binding's credentials
    Rotate(Rotate),
    /// Revoke a binding
    Unbind(Unbind),
    /// Delete an instance and its data
    Deprovision(Deprovision),
    /// List instances, bindings, services or plans, or show credentials
    Get(Get),
    /// Show one thing in full: why it is stuck, and what to do
    Describe(Describe),
    /// Show what happened to an instance or a binding, and the end of its run's output
    Logs(Logs),
}

impl Command {
    /// Where it is to be carried out.
    pub fn place(&self) -> &Place {
        match self {
            Self::Marketplace(Marketplace { place, .. })
            | Self::Provision(Provision { place, .. })
            | Self::Update(Update { place, .. })
            | Self::Upgrade(Upgrade { place, .. })
            | Self::Bind(Bind { place, .. })
            | Self::Rotate(Rotate { place, .. })
            | Self::Unbind(Unbind { place, .. })
            | Self::Deprovision(Deprovision { place, .. })
            | Self::Get(Get { place, .. })
            | Self::Describe(Describe { place, .. })
            | Self::Logs(Logs { place, .. }) => place,
        }
    }
}

/// A cluster's catalog, or one broker.
#[derive(Args, Clone)]
#[command(next_help_heading = "Where")]
pub struct Place {
    /// The namespace [default: the context's; with --broker, none]
    #[arg(short, long, global = true)]
    pub namespace: Option<String>,
    /// The kubeconfig's context [default: the current one]
    #[arg(long, global = true, conflicts_with = "broker")]
    pub context: Option<String>,
    /// Call this broker and no cluster. `local` is the one that `chandler serve --bundles` runs
    #[arg(long, global = true, value_name = "URL", env = "CHANDLER_BROKER", hide_env_values = true)]
    pub broker: Option<String>,
    /// The broker's account. Its password is $CHANDLER_PASSWORD, or in --password-file, or is asked for
    #[arg(long, global = true, value_name = "NAME", env = "CHANDLER_USERNAME")]
    pub username: Option<String>,
    /// A file with that account's password
    #[arg(long, global = true, value_name = "FILE")]
    pub password_file: Option<PathBuf>,
    /// A file with a bearer token for the broker [default: the token in $CHANDLER_TOKEN]
    #[arg(long, global = true, value_name = "FILE")]
    pub token_file: Option<PathBuf>,
    /// The broker's certificate, or its authority's
    #[arg(long, global = true, value_name = "FILE", env = "CHANDLER_CA_FILE")]
    pub ca_file: Option<PathBuf>,
    /// Accept any certificate from the broker
    #[arg(long, global = true)]
    pub insecure_skip_tls_verify: bool,
    /// The user to name to the broker
    #[arg(long = "as", global = true, value_name = "USER", requires = "broker")]
    pub user: Option<String>,
    /// A group of that user
    #[arg(long = "as-group", global = true, value_name = "GROUP", requires = "user")]
    pub groups: Vec<String>,
}

#[derive(Args)]
pub(crate) struct Waiting {
    /// Return once the order is taken
    #[arg(long)]
    pub(crate) no_wait: bool,
    /// How long to wait. The order stands afterwards
    #[arg(long, value_name = "DURATION", default_value = "1h")]
    pub(crate) timeout: humantime::Duration,
}

#[derive(Args)]
pub(crate) struct Printing {
    /// Print data in place of text; `env` is for credentials
    #[arg(short, long, global = true, value_name = "FORMAT")]
    pub(crate) output: Option<Output>,
}

#[derive(Args)]
pub(crate) struct BindingName {
    /// The instance
    pub(crate) instance: String,
    /// The binding [default: the instance's name]
    pub(crate) binding: Option<String>,
}

impl BindingName {
    pub(crate) fn name(&self) -> Name {
        Name::new(&self.instance, Some(self.binding.as_deref().unwrap_or(&self.instance)))
    }
}

#[derive(Args)]
pub(crate) struct Deleting {
    /// Do not ask first
    #[arg(short, long)]
    pub(crate) yes: bool,
    /// Succeed if it does not exist
    #[arg(long)]
    pub(crate) ignore_not_found: bool,
    /// Give up on it, for this reason. Nothing runs, so what the broker made stays
    #[arg(long, value_name = "REASON", value_parser = reason)]
    abandon: Option<String>,
    /// In a cluster, have the broker forget it too, though no deletion was tried. No other cluster can then adopt it. With --broker, drop the local note even if the broker does not answer
    #[arg(long, requires = "abandon")]
    forget: bool,
    #[command(flatten)]
    pub(crate) waiting: Waiting,
}

impl Deleting {
    pub(crate) fn abandon(&self) -> Option<Abandon<'_>> {
        self.abandon.as_deref().map(|reason| Abandon { reason, forget: self.forget })
    }
}

/// How an update or an upgrade changes parameters.
#[derive(Args)]
pub(crate) struct Changes {
    #[command(flatten)]
    pub(crate) parameters: ParameterFlags,
    /// A parameter to put back to its default
    #[arg(long, value_name = "NAME")]
    pub(crate) unset: Vec<String>,
    /// With --broker, send only the parameters that change. The broker must be one that keeps the others
    #[arg(long)]
    pub(crate) partial: bool,
}

#[derive(Args)]
pub struct Marketplace {
    /// Words that the name, the description or a tag must hold
    pub(crate) words: Vec<String>,
    /// First have the brokers read their sources again
    #[arg(long)]
    pub(crate) refresh: bool,
    #[command(flatten)]
    pub(crate) printing: Printing,
    #[command(flatten)]
    place: Place,
}

#[derive(Args)]
pub struct Provision {
    /// What to call the instance
    pub(crate) instance: String,
    /// The service, or BROKER/SERVICE if two brokers have one of that name
    pub(crate) service: String,
    /// The plan [default: the only one]
    #[arg(long)]
    pub(crate) plan: Option<String>,
    #[command(flatten)]
    pub(crate) parameters: ParameterFlags,
    #[command(flatten)]
    pub(crate) waiting: Waiting,
    #[command(flatten)]
    pub(crate) printing: Printing,
    #[command(flatten)]
    place: Place,
}

#[derive(Args)]
pub struct Update {
    /// The instance
    pub(crate) instance: String,
    /// The plan to move to
    #[arg(long)]
    pub(crate) plan: Option<String>,
    #[command(flatten)]
    pub(crate) changes: Changes,
    #[command(flatten)]
    pub(crate) waiting: Waiting,
    #[command(flatten)]
    pub(crate) printing: Printing,
    #[command(flatten)]
    place: Place,
}

#[derive(Args)]
pub struct Upgrade {
    /// The instances
    #[arg(required_unless_present = "all", conflicts_with = "all")]
    pub(crate) instances: Vec<String>,
    /// Every instance that has an upgrade
    #[arg(long)]
    pub(crate) all: bool,
    /// With --all, those of every namespace
    #[arg(short = 'A', long, requires = "all")]
    pub(crate) all_namespaces: bool,
    /// With --all, only those of this service
    #[arg(long, requires = "all")]
    pub(crate) service: Option<String>,
    #[command(flatten)]
    pub(crate) changes: Changes,
    /// How many to upgrade at once. The first one goes alone
    #[arg(long, value_name = "COUNT", default_value = "5")]
    pub(crate) batch_size: std::num::NonZeroUsize,
    /// Show what would be upgraded, and stop
    #[arg(long)]
    pub(crate) dry_run: bool,
    /// Do not ask first
    #[arg(short, long)]
    pub(crate) yes: bool,
    /// How long to wait for each batch
    #[arg(long, value_name = "DURATION", default_value = "1h")]
    pub(crate) timeout: humantime::Duration,
    #[command(flatten)]
    place: Place,
}

#[derive(Args)]
pub struct Bind {
    #[command(flatten)]
    pub(crate) name: BindingName,
    #[command(flatten)]
    pub(crate) parameters: ParameterFlags,
    #[command(flatten)]
    pub(crate) delivery: Delivery,
    #[command(flatten)]
    place: Place,
}

#[derive(Args)]
pub(crate) struct Delivery {
    /// Print the credentials, as `-o env` does too
    #[arg(long, conflicts_with = "no_wait")]
    pub(crate) show_credentials: bool,
    #[command(flatten)]
    pub(crate) waiting: Waiting,
    #[command(flatten)]
    pub(crate) printing: Printing,
}

#[derive(Args)]
pub struct Rotate {
    #[command(flatten)]
    pub(crate) name: BindingName,
    #[command(flatten)]
    pub(crate) delivery: Delivery,
    #[command(flatten)]
    place: Place,
}

#[derive(Args)]
pub struct Unbind {
    #[command(flatten)]
    pub(crate) name: BindingName,
    #[command(flatten)]
    pub(crate) deleting: Deleting,
    #[command(flatten)]
    place: Place,
}

#[derive(Args)]
pub struct Deprovision {
    /// The instance
    pub(crate) instance: String,
    /// Revoke its bindings first
    #[arg(long)]
    pub(crate) unbind: bool,
    #[command(flatten)]
    pub(crate) deleting: Deleting,
    #[command(flatten)]
    place: Place,
}

#[derive(Args)]
pub struct Get {
    #[command(subcommand)]
    pub(crate) what: Listing,
    /// Those of every namespace
    #[arg(short = 'A', long, global = true)]
    pub(crate) all_namespaces: bool,
    #[command(flatten)]
    pub(crate) printing: Printing,
    #[command(flatten)]
    place: Place,
}

#[derive(Subcommand)]
pub(crate) enum Listing {
    /// List instances
    #[command(alias = "instance")]
    Instances {
        /// Only this one
        instance: Option<String>,
    },
    /// List bindings
    #[command(alias = "binding")]
    Bindings {
        /// Only those of this instance
        instance: Option<String>,
    },
    /// List services, as `marketplace` does
    #[command(aliases = ["service", "classes", "class"])]
    Services,
    /// List a service's plans
    #[command(alias = "plan")]
    Plans {
        /// The service
        service: String,
    },
    /// Show a binding's credentials
    Credentials(BindingName),
}

#[derive(Args)]
pub struct Describe {
    #[command(subcommand)]
    pub(crate) what: Subject,
    #[command(flatten)]
    place: Place,
}

#[derive(Subcommand)]
pub(crate) enum Subject {
    /// Show an instance, its bindings and its history
    #[command(alias = "instances")]
    Instance {
        /// The instance
        instance: String,
    },
    /// Show a binding and its history, without its credentials
    #[command(alias = "bindings")]
    Binding(BindingName),
    /// Show a service's plans and their parameters
    #[command(aliases = ["services", "class"])]
    Service {
        /// The service
        service: String,
    },
}

#[derive(Args)]
pub struct Logs {
    /// The instance
    pub(crate) instance: String,
    /// One of its bindings, in place of the instance itself
    pub(crate) binding: Option<String>,
    /// Go on until the operation ends
    #[arg(short, long)]
    pub(crate) follow: bool,
    #[command(flatten)]
    place: Place,
}

/// The catalog takes these for no reason at all, and would then tell the broker.
fn reason(text: &str) -> Result<String, &'static str> {
    if text.is_empty() || text.eq_ignore_ascii_case("false") { Err("say why") } else { Ok(text.to_owned()) }
}

/// `NAME=VALUE`, cut at the first `=`.
pub fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .filter(|(name, _)| !name.is_empty())
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .ok_or("expected NAME=VALUE")
}
