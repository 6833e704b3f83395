//! Calls that only Chandler's broker answers.

use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};

use crate::{Client, Error, Target, transport::MAX_REPLY_BYTES};

/// People abandon what a dead broker holds, so its silence must not keep them long.
const ABANDON_TIMEOUT: Duration = Duration::from_secs(8);
const ABANDON_PAUSE: Duration = Duration::from_millis(500);
/// A minute's worth, which outlasts the grace of a run that is being stopped.
const ABANDON_ATTEMPTS: usize = 120;

/// What a broker made of a request to forget something.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Abandoned {
    /// It has no record of it any more.
    Forgotten,
    /// It has no such call, and keeps its record.
    Unsupported,
}

impl Client {
    /// Reads a route below `/v2`. Returns `None` if the broker has no such route, or nothing there.
    pub async fn extension(&self, path: &[&str], query: &[(&str, &str)]) -> Result<Option<Value>, Error> {
        let response = self.send(self.request(Method::GET, path)?.query(query), 8 * MAX_REPLY_BYTES).await?;
        match response.status {
            200 => Ok(response.object().ok()),
            400 | 404 | 405 | 410 | 501 => Ok(None),
            _ => Err(response.refusal()),
        }
    }

    /// Whether this instance is at Chandler's broker. Other brokers answer an unknown route in any way.
    pub async fn is_chandler(&self, instance_id: &str) -> Result<bool, Error> {
        match self.extension(&["service_instances", instance_id, "summary"], &[]).await {
            Ok(summary) => Ok(summary.is_some_and(|summary| summary["id"] == instance_id)),
            Err(Error::Status { status, .. }) if !matches!(status, 429 | 502..=504) => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Has the broker forget an instance with its bindings, or one binding. Nothing runs, so what it made stays.
    pub async fn abandon(&self, target: &Target, reason: &str) -> Result<Abandoned, Error> {
        for _ in 1..ABANDON_ATTEMPTS {
            match self.abandon_once(target, reason).await {
                Err(error) if error.is_busy() => tokio::time::sleep(ABANDON_PAUSE).await,
                ended => return ended,
            }
        }
        self.abandon_once(target, reason).await
    }

    async fn abandon_once(&self, target: &Target, reason: &str) -> Result<Abandoned, Error> {
        let request = self.about(Method::POST, target, Some("abandon"))?.json(&json!({"reason": reason}));
        let response = self.send(request.timeout(ABANDON_TIMEOUT), MAX_REPLY_BYTES).await?;
        match response.status {
            200 => response.object().map(|_| Abandoned::Forgotten),
            410 => Ok(Abandoned::Forgotten),
            404 | 405 | 501 => Ok(Abandoned::Unsupported),
            400 | 403 if !self.is_chandler(&target.instance_id).await? => Ok(Abandoned::Unsupported),
            _ => Err(response.refusal()),
        }
    }
}
