//! `chandler template`.

#[cfg(feature = "cluster")]
mod cluster;
mod list;

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, ensure};
use format_yaml::read_arguments;
use kind_template::{Arguments, Objects, Processed, Template};
use list::List;
use ordering::{Format, pair};

use crate::{
    config::{ClusterFlags, ClusterSettings, DistributionName},
    features::if_built,
};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Print a template's objects; needs no cluster
    Process {
        #[command(flatten)]
        input: Input,
        #[arg(short, long, value_name = "FORMAT", default_value = "json", help = "How to print them")]
        output: Format,
        /// The namespace that converted objects are meant for
        #[arg(short, long, default_value = "default")]
        namespace: String,
        #[command(flatten)]
        cluster: ClusterFlags,
    },
    /// Create a template's objects, or bring them up to date
    Apply {
        #[command(flatten)]
        input: Input,
        /// What this copy is called [default: the template's name]
        #[arg(long)]
        name: Option<String>,
        #[command(flatten)]
        manner: Manner,
        #[command(flatten)]
        place: Place,
        #[command(flatten)]
        cluster: ClusterFlags,
    },
    /// Delete all that `apply` made
    #[command(group = clap::ArgGroup::new("which").required(true).multiple(true))]
    Delete {
        /// What the copy is called
        #[arg(group = "which", conflicts_with = "name")]
        copy: Option<String>,
        /// The same, as a flag
        #[arg(long, group = "which")]
        name: Option<String>,
        /// The template, if the copy has its name
        #[arg(short, long, value_name = "FILE", group = "which")]
        filename: Option<PathBuf>,
        #[command(flatten)]
        place: Place,
    },
}

#[derive(clap::Args)]
pub(crate) struct Input {
    /// The template, or - for standard input
    #[arg(short, long, value_name = "FILE")]
    filename: PathBuf,
    /// One parameter's value
    #[arg(short, long, value_name = "NAME=VALUE", value_parser = pair)]
    param: Vec<(String, String)>,
    /// A file with one NAME=VALUE on each line; an earlier file wins, and -p wins over all
    #[arg(long, value_name = "FILE")]
    param_file: Vec<PathBuf>,
    /// Labels for every object
    #[arg(short, long, value_name = "NAME=VALUE,...", value_parser = pair, value_delimiter = ',')]
    labels: Vec<(String, String)>,
    /// Allow values for parameters that the template does not have
    #[arg(long)]
    ignore_unknown_parameters: bool,
}

#[derive(clap::Args)]
pub(crate) struct Manner {
    /// Have the server check every object, and change nothing
    #[arg(long)]
    pub(crate) dry_run: bool,
    /// Wait until the objects are ready, and undo the changes if they do not get there
    #[arg(long)]
    pub(crate) wait: bool,
    /// How long to wait
    #[arg(long, value_name = "DURATION", default_value = "10m")]
    pub(crate) timeout: humantime::Duration,
}

#[derive(clap::Args)]
pub(crate) struct Place {
    /// The namespace [default: the context's]
    #[arg(short, long)]
    pub(crate) namespace: Option<String>,
    /// The kubeconfig's context [default: the current one]
    #[arg(long)]
    pub(crate) context: Option<String>,
}

fn open(path: &Path) -> anyhow::Result<Box<dyn Read>> {
    Ok(if path == "-" {
        Box::new(std::io::stdin())
    } else {
        Box::new(File::open(path).with_context(|| format!("reading {}", path.display()))?)
    })
}

/// A template without a fixed name takes its file's.
fn read(path: &Path) -> anyhow::Result<(Template, Objects)> {
    let (mut template, objects) =
        Template::read_apart(open(path)?).map_err(|error| anyhow!("{}, {error}", path.display()))?;
    template.warnings.iter().for_each(|warning| eprintln!("warning: {}, {warning}", path.display()));
    if (template.name.is_empty() || template.name.contains("${")) && path != "-" {
        template.name = path
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .to_lowercase()
            .replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    }
    Ok((template, objects))
}

impl Input {
    fn read(self) -> anyhow::Result<(Template, Objects, Arguments)> {
        let ((mut template, objects), mut given) = (read(&self.filename)?, Arguments::new());
        template.labels.extend(self.labels);
        for (name, value) in self.param {
            ensure!(given.insert(name.clone(), value).is_none(), "parameter {name} is given twice");
        }
        for file in &self.param_file {
            let mut values = read_arguments(open(file)?).map_err(|error| anyhow!("{}, {error}", file.display()))?;
            values.append(&mut given);
            given = values;
        }
        let declared: Vec<_> = template.parameters.iter().map(|parameter| parameter.name.as_str()).collect();
        if let Some(name) =
            given.keys().find(|name| !self.ignore_unknown_parameters && !declared.contains(&name.as_str()))
        {
            anyhow::bail!(
                "unknown parameter {name}; the template takes {}",
                if declared.is_empty() { "none".to_owned() } else { declared.join(", ") }
            );
        }
        Ok((template, objects, given))
    }
}

fn process(input: Input, output: Format, namespace: &str, settings: &ClusterSettings) -> anyhow::Result<()> {
    let (template, objects, given) = input.read()?;
    let values = template.resolve(&given, &Arguments::new()).map_err(anyhow::Error::msg)?;
    let mut processor = template.processor(&values).map_err(anyhow::Error::msg)?;
    let objects = objects.map(|object| processor.object(object));
    if !matches!(settings.distribution, Some(DistributionName::Kubernetes)) {
        return Ok(output.print(&List::of(objects))?);
    }
    let objects = objects.collect::<Result<_, _>>().map_err(anyhow::Error::msg)?;
    let flat = Processed { objects, message: String::new() }.into_flat();
    let converted: anyhow::Result<(Vec<serde_json::Value>, Vec<String>)> =
        if_built!("kubernetes", "converting for Kubernetes", cluster::for_kubernetes(flat, namespace, settings));
    let (objects, notes) = converted?;
    notes.iter().for_each(|note| eprintln!("note: {note}"));
    Ok(output.print(&List::of(objects.into_iter().map(Ok)))?)
}

pub(crate) fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Process { input, output, namespace, cluster } => process(input, output, &namespace, &cluster.into()),
        Command::Apply { input, name, manner, place, cluster } => {
            let (template, objects, given) = input.read()?;
            let template = template.with_objects(objects);
            let name = name.unwrap_or(template.name.clone());
            if_built!("cluster", "cluster support", {
                crate::block_on(cluster::apply(&place, &name, &cluster.into(), &template, &given, &manner))
            })
        }
        Command::Delete { copy, name, filename, place } => {
            let name = copy
                .or(name)
                .map_or_else(|| read(&filename.unwrap_or_default()).map(|(template, _)| template.name), Ok)?;
            if_built!("cluster", "cluster support", crate::block_on(cluster::delete(&place, &name)))
        }
    }
}
