//! Instances and bindings, as people see them.

use std::fmt;

use broker_core::Values;
use jiff::Timestamp;
use serde::Serialize;

/// Names an instance, or one of its bindings.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Name {
    /// Where it is. With none, the shop's own namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The instance.
    pub instance: String,
    /// The binding, if it names one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub binding: Option<String>,
}

impl Name {
    /// In the shop's own namespace.
    pub fn new(instance: &str, binding: Option<&str>) -> Self {
        Self { namespace: None, instance: instance.to_owned(), binding: binding.map(str::to_owned) }
    }

    /// The binding's name, or else the instance's.
    pub fn own(&self) -> &str {
        self.binding.as_deref().unwrap_or(&self.instance)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", if self.binding.is_some() { "binding" } else { "instance" }, self.own())
    }
}

/// How something is doing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    /// It is as it was asked for.
    Ready,
    /// An operation is under way.
    #[default]
    Working,
    /// Something is in the way, and it is being tried again.
    Stuck,
    /// Its last operation failed for good.
    Failed,
}

impl Health {
    /// The word that listings show.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ready => "Ready",
            Self::Working => "Working",
            Self::Stuck => "Stuck",
            Self::Failed => "Failed",
        }
    }
}

/// An instance or a binding. It never holds credentials.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Item {
    /// What it is called.
    #[serde(flatten)]
    pub name: Name,
    /// How it is doing.
    pub health: Health,
    /// One word for that, such as `Provisioning`.
    pub status: String,
    /// The progress, or the cause of the trouble.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// What a person can do about the trouble.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub advice: String,
    /// Whether the broker has finished making an instance, whatever became of later operations.
    #[serde(skip)]
    pub is_provisioned: bool,
    /// Whether its deletion has been asked for.
    #[serde(skip)]
    pub is_deleted: bool,
    /// Whether its service is [`namespaced`](super::Service::namespaced).
    #[serde(skip)]
    pub is_namespaced: bool,
    /// Its id at the broker.
    pub id: String,
    /// The service's name.
    pub service: String,
    /// That service's [`id`](super::Service::id).
    pub service_id: String,
    /// The plan's name.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub plan: String,
    /// That plan's [`id`](super::Plan::id).
    #[serde(skip_serializing_if = "String::is_empty")]
    pub plan_id: String,
    /// The version that an instance runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The version that it could be upgraded to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub upgrade: Option<String>,
    /// An instance's web interface.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dashboard_url: Option<String>,
    /// The parameters that are not secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parameters: Option<Values>,
    /// The Secret that holds a binding's credentials.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
    /// When it was ordered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created_at: Option<Timestamp>,
    /// When a binding's credentials stop working.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
}

impl Item {
    /// Whether it was made from this service.
    pub fn is_of(&self, service: &super::Service) -> bool {
        self.service_id == service.id && self.is_namespaced == service.namespaced
    }
}

/// One thing that happened.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Entry {
    /// When.
    pub time: Option<Timestamp>,
    /// One word for it.
    pub reason: String,
    /// What.
    pub message: String,
}
