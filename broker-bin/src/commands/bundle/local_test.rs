//! A rehearsal with local processes.

use anyhow::Context;
use authoring::{Ground, Project, Rehearsal};
use broker_core::{Artifact, Fault, Publisher, async_trait};
use tempfile::TempDir;

use crate::{
    config::{Config, Registry},
    kinds,
};

pub(super) struct Machine(TempDir);

#[async_trait]
impl Ground for Machine {
    fn namespace(&self) -> Option<&str> {
        None
    }

    async fn leftovers(&self) -> Result<Vec<String>, Fault> {
        Ok(kind_bundle::processes_below(self.0.path()))
    }
}

pub(super) async fn prepare(project: &Project) -> anyhow::Result<(Rehearsal, Machine)> {
    let (scratch, mut config) = (tempfile::tempdir()?, Config::default());
    config.dao.directory = Some(scratch.path().to_owned());
    let folder = project.unpack_in(scratch.path())?;
    let publisher =
        kinds::offer(Publisher::default(), &Registry::folder("", folder.clone()), &config, &Default::default())?;
    let service = publisher.read(&Artifact::Folder(folder)).context("it holds no service")??;
    let rehearsal =
        Rehearsal::start((*service).clone(), async |builder, _| kinds::run_locally(builder, &config)).await?;
    Ok((rehearsal, Machine(scratch)))
}
