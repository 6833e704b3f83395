//! Response bodies.

use jiff::Timestamp;
use serde::{Deserialize, Serialize, Serializer};

use crate::MaintenanceInfo;
use crate::Values;

/// How a request that changes something ended.
#[derive(Debug, Clone, PartialEq)]
pub enum Answer<T> {
    /// It was made by this request.
    Created(T),
    /// It is as asked, whether by this request or an earlier one.
    Done(T),
    /// The work goes on, under this operation token.
    Accepted(String),
}

impl<T> Answer<T> {
    /// Converts what a finished request returns.
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Answer<U> {
        match self {
            Self::Created(value) => Answer::Created(convert(value)),
            Self::Done(value) => Answer::Done(convert(value)),
            Self::Accepted(token) => Answer::Accepted(token),
        }
    }
}

/// An update that has ended well.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Updated {
    /// The instance's web interface.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dashboard_url: Option<String>,
    /// Chandler's extension: whether anything was run. It is sent only when nothing was.
    #[serde(skip_serializing_if = "bool::clone")]
    pub ran: bool,
    /// Chandler's extension: why nothing was run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
}

/// A provisioned instance.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Instance {
    /// Its offering.
    pub service_id: String,
    /// Its plan.
    pub plan_id: String,
    /// Its web interface.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dashboard_url: Option<String>,
    /// Its parameters, without passwords.
    #[serde(default)]
    pub parameters: Values,
    /// The version that it runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub maintenance_info: Option<MaintenanceInfo>,
}

/// A finished binding.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    /// What an application needs to use the instance.
    #[serde(default)]
    pub credentials: Values,
    /// When the credentials stop working.
    #[serde(default, skip_serializing_if = "Expiry::is_never")]
    pub metadata: Expiry,
    /// Its parameters, without passwords. Only a fetch has them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parameters: Option<Values>,
}

/// The lifetime of a binding.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Expiry {
    /// When it stops working.
    #[serde(default, skip_serializing_if = "Option::is_none", serialize_with = "with_tenths")]
    pub expires_at: Option<Timestamp>,
    /// When it should be rotated.
    #[serde(default, skip_serializing_if = "Option::is_none", serialize_with = "with_tenths")]
    pub renew_before: Option<Timestamp>,
}

impl Expiry {
    fn is_never(&self) -> bool {
        *self == Self::default()
    }
}

/// The specification asks for exactly `yyyy-mm-ddThh:mm:ss.sZ`.
fn with_tenths<S: Serializer>(time: &Option<Timestamp>, serializer: S) -> Result<S::Ok, S::Error> {
    time.map(|time| format!("{time:.1}")).serialize(serializer)
}

/// The answer to a poll.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastOperation {
    /// How far the operation is.
    pub state: State,
    /// Its progress, or the cause of its failure.
    #[serde(default)]
    pub description: String,
    /// After a failed update or deprovision: whether the instance still works.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instance_usable: Option<bool>,
    /// After a failed update: whether it may be tried again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub update_repeatable: Option<bool>,
    /// Chandler's extension: why it failed, where a program can act on that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<FailureReason>,
    /// Chandler's extension: whether the description of a success tells the user something, such as what stays.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub noteworthy: bool,
    /// Chandler's extension: the end of a running or failed run's output, redacted.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub log: String,
}

/// The failures that say something about the service, and not only about one run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum FailureReason {
    /// The service does not have this action at all.
    NotImplemented,
    /// A rotation returned its predecessor's credentials.
    SameCredentials,
    /// One that a newer release knows.
    #[serde(other)]
    Other,
}

/// How far an operation is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// Waiting or running.
    #[serde(rename = "in progress")]
    InProgress,
    /// Finished well.
    Succeeded,
    /// Finished badly.
    Failed,
}
