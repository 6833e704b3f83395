//! A rehearsal with local processes.

use std::{fs, path::Path, time::Duration};

use anyhow::Context;
use authoring::{Ground, Project, Rehearsal};
use broker_core::{
    Fault, Source, async_trait,
    bundle::{PROCESS, Publisher},
};
use client_local::{FolderSource, ProcessRunner};
use tempfile::TempDir;

const DEADLINE: Duration = Duration::from_secs(3600);

pub(crate) struct Machine {
    scratch: TempDir,
}

/// Those that a run started still have its variables. Only Linux shows them.
fn processes(scratch: &Path) -> impl Iterator<Item = String> {
    let mark = format!("BUNDLE_INPUT={}", scratch.display());
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(move |process| {
        let variables = fs::read(process.path().join("environ")).ok()?;
        variables.split(|byte| *byte == 0).find(|variable| variable.starts_with(mark.as_bytes()))?;
        let name = fs::read_to_string(process.path().join("comm")).ok()?;
        Some(format!("process {} ({})", process.file_name().display(), name.trim()))
    })
}

#[async_trait]
impl Ground for Machine {
    fn namespace(&self) -> Option<&str> {
        None
    }

    async fn leftovers(&self) -> Result<Vec<String>, Fault> {
        Ok(processes(self.scratch.path()).collect())
    }
}

pub(crate) async fn prepare(project: &Project) -> anyhow::Result<(Rehearsal, Machine)> {
    let scratch = tempfile::tempdir()?;
    let (copies, runs) = (scratch.path().join("bundles"), scratch.path().join("runs"));
    let found =
        FolderSource::new(project.unpack_in(scratch.path())?, copies.clone(), Publisher::default()).load().await?.pop();
    let service = found.context("it holds no bundle")?.service?;
    let runner = ProcessRunner::new(copies, runs, DEADLINE);
    let rehearsal =
        Rehearsal::start((*service).clone(), async |builder, _| anyhow::Ok(builder.runner(PROCESS, runner))).await?;
    Ok((rehearsal, Machine { scratch }))
}
