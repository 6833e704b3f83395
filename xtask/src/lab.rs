//! The lab's scripts, in `xtask/lab`.

use std::{ffi::OsStr, process::Command};

use crate::shell;

const SCRIPT: &str = "xtask/lab/cluster";

fn cluster(arguments: &[&str]) -> Command {
    let mut command = Command::new(SCRIPT);
    command.args(arguments);
    command
}

/// Installs the servers and tools that are missing, and fails if this machine cannot run them.
pub(crate) fn install() -> anyhow::Result<()> {
    shell::run(&mut cluster(&["install"]))?;
    shell::run(&mut cluster(&["check"]))
}

/// A command that finds the lab's tools on its path, in any folder. It needs no cluster.
pub(crate) fn with_tools(program: impl AsRef<OsStr>) -> anyhow::Result<Command> {
    let mut command = Command::new(std::path::absolute(SCRIPT)?);
    command.arg("with-tools").arg(program);
    Ok(command)
}

/// A running cluster, which is taken down when this is dropped.
pub(crate) struct Lab(());

impl Lab {
    pub(crate) fn up(with_node: bool) -> anyhow::Result<Self> {
        // An interrupted run leaves its cluster behind.
        shell::run(&mut cluster(&["down"]))?;
        let lab = Self(());
        shell::run(&mut cluster(if with_node { &["up"] } else { &["up", "--api-only"] }))?;
        shell::run(&mut Command::new("xtask/lab/images"))?;
        Ok(lab)
    }

    pub(crate) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = cluster(&["exec"]);
        command.arg(program);
        command
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        if let Err(error) = shell::run(&mut cluster(&["down"])) {
            eprintln!("cannot take the lab down: {error:#}");
        }
    }
}
