//! `chandler bundle`.

mod catalog;
#[cfg(feature = "local")]
mod local_test;
mod push;
mod test;
#[cfg(feature = "registry")]
mod upload;

use std::{
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::Context;
use authoring::Project;
use clap::builder::PossibleValuesParser;
use kind_chart::DraftFrom;

use crate::kinds::PROJECTS;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Start a service that works, to make your own from
    Init {
        /// The folder to fill, which is made if it is missing
        #[arg(default_value = ".")]
        folder: PathBuf,
        /// What to write it as
        #[arg(long, visible_alias = "type", default_value = PROJECTS[0].name())]
        #[arg(value_parser = PossibleValuesParser::new(PROJECTS.map(|kind| kind.name())))]
        kind: String,
        /// The service's name [default: the folder's]
        #[arg(long)]
        name: Option<String>,
        /// Draft a service definition for this chart, with `helm`: a folder, a package, oci://HOST/PATH/NAME or https://REPOSITORY/NAME
        #[arg(long, value_name = "CHART", conflicts_with = "kind")]
        from: Option<String>,
        /// The chart's version [default: the newest release]
        #[arg(long, requires = "from")]
        version: Option<String>,
        /// Reach the chart's registry without TLS
        #[arg(long, requires = "from")]
        plain_http: bool,
    },
    /// Find what a broker or a platform would refuse, and what would be ignored
    Lint {
        /// Folders, specs or templates
        #[arg(default_value = ".", value_name = "PATH")]
        paths: Vec<PathBuf>,
    },
    /// Run a service's whole life, here or on a cluster, and look for leftovers
    Test(Box<test::Arguments>),
    /// Upload a bundle's image, a definition, a template or a chart to a registry; needs no Docker
    Push(push::Arguments),
    /// Print the catalog that the broker would serve for specs and definitions
    Catalog(catalog::Arguments),
}

pub(crate) fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Init { folder, name, from: Some(chart), version, plain_http, .. } => {
            draft(&folder, name, DraftFrom { chart: &chart, version: version.as_deref(), plain_http })
        }
        Command::Init { folder, kind, name, .. } => init(&folder, &kind, name),
        Command::Lint { paths } => lint(&paths),
        Command::Test(arguments) => crate::block_on(test::run(*arguments)),
        Command::Push(arguments) => crate::block_on(push::run(arguments)),
        Command::Catalog(arguments) => catalog::run(arguments),
    }
}

fn service_name(folder: &Path, name: Option<String>) -> anyhow::Result<String> {
    let own_name = std::path::absolute(folder)?.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    Ok(name.unwrap_or(own_name.replace([' ', '_', '.'], "-").trim_matches('-').to_owned()))
}

fn draft(folder: &Path, name: Option<String>, from: DraftFrom) -> anyhow::Result<()> {
    let drafted = kind_chart::draft(folder, &service_name(folder, name)?, from, &PROJECTS)?;
    for file in drafted.files {
        writeln!(std::io::stdout(), "{}", file.display())?;
    }
    drafted.doubts.iter().for_each(|doubt| eprintln!("to check: {doubt}"));
    eprintln!("\nNext, read the draft, and in that folder:\n  chandler bundle test --base HELM_RUNNER_IMAGE");
    Ok(())
}

fn init(folder: &Path, kind: &str, name: Option<String>) -> anyhow::Result<()> {
    let name = service_name(folder, name)?;
    let kind = PROJECTS.into_iter().find(|known| known.name() == kind).context("there is no such kind")?;
    let (test, push) = (kind.starter().test_arguments, kind.starter().push_arguments.replace("new-service", &name));
    let mut output = std::io::stdout();
    for file in authoring::start(folder, kind, &name, &PROJECTS)? {
        writeln!(output, "{}", file.display())?;
    }
    eprintln!(
        "\nNext, in that folder:\n  chandler bundle test{test}\n  chandler bundle push {push}\n  chandler marketplace --refresh"
    );
    Ok(())
}

fn lint(paths: &[PathBuf]) -> anyhow::Result<()> {
    let mut count = 0;
    for path in paths {
        for finding in Project::open(path, &PROJECTS)?.lint() {
            writeln!(std::io::stdout(), "{finding}")?;
            count += 1;
        }
    }
    anyhow::ensure!(count == 0, "{count} to mend");
    eprintln!("Nothing to mend.");
    Ok(())
}

/// A project that can work. What would only be ignored is shown, and stops nothing.
fn open_checked(path: &Path) -> anyhow::Result<Project> {
    let project = Project::open(path, &PROJECTS)?;
    anyhow::ensure!(!project.is_bare || project.kind.is_one_file(), "name its folder, since all of that is packed");
    let findings = project.lint();
    findings.iter().for_each(|finding| eprintln!("{finding}"));
    anyhow::ensure!(!findings.iter().any(|finding| finding.is_fatal), "mend the errors first");
    Ok(project)
}
