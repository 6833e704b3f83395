//! The part of `chandler template` that needs cluster support.

use client_kubernetes::Cluster;
#[cfg(feature = "kubernetes")]
use cluster_k8s::objects::{is_retired, modernize};
use kind_template::{Application, Arguments, Template};
use serde_json::Value;

use crate::{
    commands::template::{Manner, Place},
    config::ClusterSettings,
};

fn say(line: String) {
    use std::io::Write;
    writeln!(std::io::stdout(), "{line}").ok();
}

/// The objects as a current Kubernetes takes them, and notes on the conversion.
#[cfg(feature = "kubernetes")]
pub(crate) fn for_kubernetes(
    objects: Vec<Value>,
    namespace: &str,
    settings: &ClusterSettings,
) -> anyhow::Result<(Vec<Value>, Vec<String>)> {
    let modern = modernize(objects, is_retired)?;
    let converted = crate::backends::kubernetes::convert(modern.objects, namespace, settings)?;
    Ok((converted.objects, [modern.notes, converted.notes].concat()))
}

async fn open(place: &Place, name: &str, settings: &ClusterSettings) -> anyhow::Result<Application> {
    let cluster = Cluster::connect_as_user(place.context.clone()).await?;
    let namespace = place.namespace.clone().unwrap_or_else(|| cluster.client().default_namespace().to_owned());
    let distribution = crate::backends::cluster::distribution(&cluster, settings).await?;
    Ok(Application::open(cluster, distribution, &namespace, name).await?)
}

pub(crate) async fn apply(
    place: &Place,
    name: &str,
    settings: &ClusterSettings,
    template: &Template,
    given: &Arguments,
    manner: &Manner,
) -> anyhow::Result<()> {
    let application = open(place, name, settings).await?;
    if manner.dry_run {
        return Ok(application.rehearse(template, given, &say).await?);
    }
    let until = manner.wait.then_some(async {
        tokio::time::sleep(*manner.timeout).await;
        format!("{} passed", manner.timeout)
    });
    let message = application.apply(template, given, until, &say).await?;
    if !message.is_empty() {
        say(format!("\n{message}"));
    }
    Ok(())
}

pub(crate) async fn delete(place: &Place, name: &str) -> anyhow::Result<()> {
    let application = open(place, name, &ClusterSettings::default()).await?;
    anyhow::ensure!(application.exists(), "no template has been applied as {name} in this namespace");
    Ok(application.delete(&say).await?)
}
