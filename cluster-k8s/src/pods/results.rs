//! Collects what a pod left in its sandbox.

use broker_core::{
    Outcome, Redactor, Values,
    bundle::{self, Exit, Interface},
    ids,
};
use client_kubernetes::patiently;
use k8s_openapi::api::core::v1::{ConfigMap, Pod, Secret};
use kube::{ResourceExt, api::LogParams};

use super::{
    Run,
    manifest::{CONTAINER_NAME, STATE_KEY},
    seen::SeenPod,
};
use crate::Stop;

const DASHBOARD_ANNOTATION: &str = "apb_dashboard_url";
const EXPOSE_FILE: &str = "expose";
const LOG_TAIL_LINES: i64 = 60;
const LIVE_LOG_LINES: i64 = 200;
const MAX_LOG_BYTES: i64 = 1 << 20;

impl Run<'_> {
    pub(super) async fn conclude(&self, pod: Option<&SeenPod>, mut exit: Exit) -> Result<Outcome, Stop> {
        match tokio::try_join!(self.published(), self.changed_state()) {
            Ok((published, state)) => exit.files.extend(state.into_iter().chain(published)),
            // The sandbox may be on its way out, and the failure already has a better cause.
            Err(Stop::Refused(_)) if exit.code != Some(0) => {}
            Err(stop) => return Err(stop),
        }
        if self.chart_to_install().is_some() && exit.code == Some(0) {
            // What cannot be exposed fails the bind that asks for it.
            let exposed = Stop::unless_refused(self.release_credentials().await)?.or(self.job.credentials.clone());
            exit.files.insert("credentials.json".to_owned(), exposed.unwrap_or_default().to_json().into_bytes());
        }
        // Runtime 1 has no exit code for an action that is not implemented.
        if self.container.interface == Interface::Waiting
            && self.job.binding.is_some()
            && exit.code == Some(0)
            && !exit.files.contains_key("credentials.json")
        {
            exit.code = Some(bundle::NOT_IMPLEMENTED);
        }
        let dashboard = pod.and_then(|pod| pod.annotations().get(DASHBOARD_ANNOTATION));
        exit.files.extend(dashboard.map(|url| ("dashboard_url".to_owned(), url.clone().into_bytes())));
        if let Some(service) = exit
            .files
            .remove(EXPOSE_FILE)
            .filter(|_| exit.code == Some(0) && self.job.binding.is_none() && !self.job.action.deletes())
        {
            match self.expose(String::from_utf8_lossy(&service).trim()).await {
                Ok(url) => exit.add_url(url),
                Err(Stop::Refused(cause)) => exit.interrupt(format!("its service cannot be exposed: {cause}")),
                Err(fault) => return Err(fault),
            }
        }
        if let Ok(results) = bundle::conclude(self.job, &exit, Redactor::default()) {
            return Ok(Ok(results));
        }
        if pod.is_some() {
            exit.log = self.log_tail().await;
        }
        Ok(bundle::conclude(self.job, &exit, self.redactor().await?))
    }

    /// Takes `SERVICE` or `SERVICE:PORT`.
    async fn expose(&self, request: &str) -> Result<String, Stop> {
        let (service, port) = request.split_once(':').map_or((request, None), |(service, port)| (service, Some(port)));
        let owner = ids::digest(format!("{}\n{}", self.sandbox.site.broker_id, self.job.instance_id));
        self.sandbox.objects(self.job, owner)?.expose(service, port).await
    }

    /// The output and the results of a pod that still runs, if it has printed anything.
    pub(super) async fn so_far(&self) -> Option<(Exit, Redactor)> {
        let log = Some(self.last_lines(LIVE_LOG_LINES).await).filter(|log| !log.is_empty())?;
        let (published, state, redactor) =
            tokio::try_join!(self.published(), self.changed_state(), self.redactor()).ok()?;
        Some((Exit { log, files: state.into_iter().chain(published).collect(), ..Exit::default() }, redactor))
    }

    pub(super) async fn log_tail(&self) -> String {
        self.last_lines(LOG_TAIL_LINES).await
    }

    async fn last_lines(&self, count: i64) -> String {
        let (tail_lines, limit_bytes) = (Some(count), Some(MAX_LOG_BYTES));
        let options =
            LogParams { container: Some(CONTAINER_NAME.to_owned()), tail_lines, limit_bytes, ..Default::default() };
        self.sandbox.api::<Pod>().logs(&self.pod_name(), &options).await.unwrap_or_default()
    }

    async fn secret(&self, name: &str) -> Result<impl Iterator<Item = (String, Vec<u8>)> + use<>, Stop> {
        let secrets = self.sandbox.api::<Secret>();
        let secret = patiently("reading the bundle's results", || secrets.get_opt(name)).await?;
        Ok(secret.and_then(|secret| secret.data).into_iter().flatten().map(|(key, value)| (key, value.0)))
    }

    /// The keys of the Secret named after the pod, as paths of the output folder.
    async fn published(&self) -> Result<Vec<(String, Vec<u8>)>, Stop> {
        let as_path = |key: String| {
            if key == "fields" { "credentials.json".to_owned() } else { key.replacen('.', "/", 1) }
        };
        Ok(self.secret(&self.pod_name()).await?.map(|(key, value)| (as_path(key), value)).collect())
    }

    /// Only the keys that this run changed: a concurrent bind may have changed the others since.
    async fn changed_state(&self) -> Result<Vec<(String, Vec<u8>)>, Stop> {
        if self.container.interface == Interface::Files {
            return Ok(Vec::new());
        }
        let (maps, name) = (self.sandbox.api::<ConfigMap>(), self.pod_name());
        let Some(map) = patiently("reading the bundle's state", || maps.get_opt(&name)).await? else {
            return Ok(Vec::new());
        };
        let given = self.secret(&self.input_name()).await?.find(|(key, _)| key == STATE_KEY);
        let given: Values = given.and_then(|(_, json)| serde_json::from_slice(&json).ok()).unwrap_or_default();
        let changed = map.data.into_iter().flatten().filter(|(key, value)| given.text(key) != Some(value));
        Ok(changed.map(|(key, value)| (format!("state/{key}"), value.into_bytes())).collect())
    }
}
