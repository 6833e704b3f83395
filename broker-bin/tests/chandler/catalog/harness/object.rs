//! One object in the cluster. It is read as the administrator, and written as the team's user.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use super::Team;
use crate::support::{eventually, osb::Reply};

const PATIENCE: Duration = Duration::from_secs(180);

pub(crate) struct ClusterObject {
    pub(super) team: Team,
    pub(crate) path: String,
}

impl ClusterObject {
    pub(crate) fn by(&self, team: &Team) -> Self {
        Self { team: team.clone(), path: self.path.clone() }
    }

    /// Null if it does not exist.
    pub(crate) async fn get(&self) -> Value {
        self.team.lab.get(&self.path).await.unwrap_or_default()
    }

    pub(crate) async fn when(&self, holds: impl Fn(&Value) -> bool) -> Value {
        let found = eventually(&self.path, || async { Some(self.get().await).filter(&holds) });
        match tokio::time::timeout(PATIENCE, found).await {
            Ok(object) => object,
            Err(_) => panic!("gave up waiting for {}, whose status is {:#}", self.path, self.get().await["status"]),
        }
    }

    /// Waits until it is ready with its latest spec.
    pub(crate) async fn ready(&self) -> Value {
        let is_current = |it: &Value| it["status"]["reconciledGeneration"] == it["metadata"]["generation"];
        self.when(|it| it["status"]["lastConditionState"] == "Ready" && is_current(it)).await
    }

    /// Waits for a condition with this reason, and returns its message.
    pub(crate) async fn shows(&self, reason: &str) -> String {
        let message = |it: &Value| {
            let condition =
                it["status"]["conditions"].as_array()?.iter().find(|condition| condition["reason"] == reason);
            Some(condition?["message"].as_str()?.to_owned())
        };
        message(&self.when(|it| message(it).is_some()).await).unwrap()
    }

    pub(crate) async fn gone(&self) {
        self.when(Value::is_null).await;
    }

    pub(crate) async fn try_patch(&self, changes: Value) -> Reply {
        let api = self.team.api.with_header("content-type", "application/merge-patch+json");
        api.send("PATCH", &self.path, Some(changes.to_string())).await
    }

    pub(crate) async fn patch(&self, changes: Value) -> Value {
        self.try_patch(changes).await.is(200)
    }

    pub(crate) fn status(&self) -> Self {
        Self { team: self.team.clone(), path: format!("{}/status", self.path) }
    }

    pub(crate) async fn try_delete(&self) -> Reply {
        self.team.api.send("DELETE", &self.path, None).await
    }

    pub(crate) async fn delete(&self) {
        self.try_delete().await.is(200);
    }

    pub(crate) async fn remove(&self) {
        self.delete().await;
        self.gone().await;
    }

    /// A Secret's entries as text, once they satisfy `holds`.
    pub(crate) async fn entries_when(&self, holds: impl Fn(&Value) -> bool) -> Value {
        let decode =
            |value: &Value| String::from_utf8(BASE64_STANDARD.decode(value.as_str().unwrap()).unwrap()).unwrap();
        let entries = |it: &Value| -> Value {
            it["data"].as_object().into_iter().flatten().map(|(key, value)| (key, decode(value))).collect()
        };
        entries(&self.when(|it| !it.is_null() && holds(&entries(it))).await)
    }

    pub(crate) async fn entries(&self) -> Value {
        self.entries_when(|_| true).await
    }
}
