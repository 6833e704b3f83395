//! Calling cargo.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Context;
use serde_json::Value;

use crate::shell;

pub(crate) fn command(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO"));
    // `cargo run` sets these for xtask, and build scripts that watch them would run again.
    let own = |name: &str| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(own)) {
        command.env_remove(name);
    }
    command.args(arguments);
    command
}

/// What cargo knows of the workspace's own packages.
pub(crate) fn metadata() -> anyhow::Result<Value> {
    let text = shell::output(&mut command(&["metadata", "--no-deps", "--format-version=1"]))?;
    serde_json::from_str(&text).context("reading cargo's metadata")
}

/// The names of the workspace's packages.
pub(crate) fn packages() -> anyhow::Result<Vec<String>> {
    let metadata = metadata()?;
    let packages = metadata["packages"].as_array().context("cargo names no packages")?;
    Ok(packages.iter().filter_map(|package| package["name"].as_str()).map(str::to_owned).collect())
}

pub(crate) struct Executable {
    pub(crate) name: String,
    pub(crate) path: PathBuf,
    /// The folder of its crate.
    pub(crate) folder: PathBuf,
}

/// Builds tests or benches without running them.
pub(crate) fn executables(arguments: &[&str]) -> anyhow::Result<Vec<Executable>> {
    let messages = shell::output(command(arguments).args(["--no-run", "--message-format=json-render-diagnostics"]))?;
    let executable = |line: &str| {
        let message: Value = serde_json::from_str(line).ok().filter(|m: &Value| m["profile"]["test"] == true)?;
        Some(Executable {
            name: message["target"]["name"].as_str()?.to_owned(),
            path: message["executable"].as_str()?.into(),
            folder: Path::new(message["manifest_path"].as_str()?).parent()?.to_owned(),
        })
    };
    Ok(messages.lines().filter_map(executable).collect())
}
