//! Stands in for the service catalog in a build without a cluster.

use tokio_util::sync::CancellationToken;

use crate::commands::controller::Arguments;

pub(crate) async fn run(_: Arguments, _: CancellationToken) -> anyhow::Result<()> {
    super::left_out("the service catalog", "kubernetes")
}

pub(crate) async fn shop(_: ordering::Place) -> anyhow::Result<Box<dyn ordering::shop::Shop>> {
    super::left_out("give --broker URL, since ordering from a cluster", "kubernetes")
}
