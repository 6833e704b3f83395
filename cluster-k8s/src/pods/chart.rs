//! What a chart needs besides the runner's pod.

use broker_core::{
    Fault, Results, Values,
    chart::{Pinned, release_name},
};
use client_kubernetes::create;
use k8s_openapi::{ByteString, api::core::v1::Secret};

use super::Run;
use crate::objects::bind_results;

pub(super) const CHART_FOLDER: &str = "/var/run/bundle/chart";

impl Run<'_> {
    /// The chart, if this run installs it. Removing a release needs none, and so works when its source is gone.
    pub(super) fn chart_to_install(&self) -> Option<&Pinned> {
        self.container.chart.as_ref().filter(|_| !self.job.action.deletes())
    }

    pub(super) fn chart_name(&self) -> String {
        format!("{}-chart", self.sandbox.name)
    }

    pub(super) async fn deliver_chart(&self) -> Result<(), Fault> {
        let Some(chart) = self.chart_to_install() else { return Ok(()) };
        let source = self
            .charts
            .get(&chart.source)
            .ok_or_else(|| Fault::permanent(format!("its chart's source {} is no longer configured", chart.source)))?;
        let package = source.fetch(chart).await?;
        let data = Some([("chart.tgz".to_owned(), ByteString(package.into()))].into());
        create(
            &self.sandbox.api(),
            &Secret { metadata: self.sandbox.metadata(&self.chart_name()), data, ..Default::default() },
        )
        .await?;
        Ok(())
    }

    /// A binding needs no pod: its credentials are what the release's objects expose.
    pub(super) async fn bind_release(&self) -> Result<Results, Fault> {
        if self.job.action.deletes() {
            return Ok(Results::default());
        }
        self.sandbox.open(self.job).await?;
        bind_results(self.job, self.release_credentials().await?)
    }

    /// Helm removes nothing when its record of a release is gone, and says that all is well.
    pub(super) async fn remove_remains(&self) -> Result<(), Fault> {
        if self.sandbox.is_closed(&self.job.target.namespace).await? {
            return Ok(());
        }
        self.sandbox.objects(self.job, String::new())?.remove_release(&release_name(self.job)).await
    }

    pub(super) async fn release_credentials(&self) -> Result<Values, Fault> {
        self.sandbox.objects(self.job, String::new())?.release_credentials(&release_name(self.job)).await
    }
}
