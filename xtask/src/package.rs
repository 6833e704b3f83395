//! `cargo xtask package`: both ways to install give a program that works away from the checkout.

use std::{
    fs,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, ensure};
use serde_json::Value;

use crate::{cargo, shell};

const PROGRAM: &str = "broker-bin";

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Build without optimising, which reuses more of the target folder
    #[arg(long)]
    debug: bool,
}

pub(crate) fn run(arguments: &Arguments) -> anyhow::Result<()> {
    let metadata = cargo::metadata()?;
    let target = PathBuf::from(metadata["target_directory"].as_str().context("cargo names no target folder")?);
    let scratch = tempfile::tempdir()?;
    let install_and_try = |name: &str, source: &[&str]| {
        let (root, mut command) = (scratch.path().join(name), cargo::command(&["install", "--locked"]));
        command.arg("--features=kubernetes").args(source).args(arguments.debug.then_some("--debug"));
        shell::run(command.arg("--target-dir").arg(&target).arg("--root").arg(&root).current_dir(&scratch))?;
        try_out(&root).with_context(|| format!("trying the program from {name}"))?;
        eprintln!("the program from {name} provisions and binds");
        anyhow::Ok(())
    };

    unpack_crates(&metadata, &target, &scratch.path().join("sources"))?;
    install_and_try("crates", &["--path", &format!("sources/{PROGRAM}")])?;

    let repository = format!("file://{}", std::env::current_dir()?.display());
    let commit = shell::output(Command::new("git").args(["rev-parse", "HEAD"]))?;
    install_and_try("git", &["--git", &repository, "--rev", commit.trim(), PROGRAM])
}

/// Packages each crate and unpacks it in `folder`, where they stand in for published ones.
fn unpack_crates(metadata: &Value, target: &Path, folder: &Path) -> anyhow::Result<()> {
    let packages = metadata["packages"].as_array().context("cargo names no packages")?;
    let (published, private): (Vec<_>, Vec<_>) = packages.iter().partition(|package| package["publish"].is_null());
    let text = |package: &Value, field: &str| package[field].as_str().unwrap_or_default().to_owned();
    // Installing the program builds the crates that it uses, so cargo need not build each apart.
    let mut command = cargo::command(&["package", "--workspace", "--no-verify"]);
    shell::run(command.args(private.iter().map(|package| format!("--exclude={}", text(package, "name")))))?;

    let mut patches = "[patch.crates-io]\n".to_owned();
    for package in published {
        let (name, version) = (text(package, "name"), text(package, "version"));
        let (archive, place) = (target.join(format!("package/{name}-{version}.crate")), folder.join(&name));
        fs::create_dir_all(&place)?;
        shell::run(Command::new("tar").args(["--strip-components=1", "-xzf"]).arg(archive).current_dir(place))?;
        if name != PROGRAM {
            patches += &format!("{name} = {{ path = {name:?} }}\n");
        }
    }
    fs::create_dir(folder.join(".cargo"))?;
    fs::write(folder.join(".cargo/config.toml"), patches)?;
    // This puts the stand-ins in the lock file, and leaves every other version as it is.
    shell::run(cargo::command(&["update", "--workspace"]).current_dir(folder.join(PROGRAM)))
}

/// Orders the example certificate authority and a certificate from it, as the README does.
fn try_out(root: &Path) -> anyhow::Result<()> {
    let chandler = |arguments: &str| {
        let mut command = Command::new(root.join("bin/chandler"));
        command.args(arguments.split(' ')).current_dir(root).env("XDG_DATA_HOME", root).env_remove("BROKER_CONFIG");
        command
    };
    let manifests = shell::output(&mut chandler("controller --print-manifests"))?;
    ensure!(manifests.contains("serviceinstances.servicecatalog.k8s.io"), "it has no catalog");

    shell::run(Command::new("cp").args(["-R", "examples/bundles"]).arg(root))?;
    let mut broker = chandler("serve --bundles=bundles --listen=127.0.0.1:0").stdout(Stdio::piped()).spawn()?;
    let mut greeting = BufReader::new(broker.stdout.take().context("reading the greeting")?).lines();
    let credentials = greeting.next().context("it did not start").and_then(|_| {
        shell::run(&mut chandler("provision demo local-certificate-authority --broker=local"))?;
        shell::output(&mut chandler("bind demo -o env --broker=local"))
    });
    broker.kill()?;
    broker.wait()?;
    ensure!(credentials?.contains("BEGIN CERTIFICATE"), "the binding has no certificate");
    Ok(())
}
