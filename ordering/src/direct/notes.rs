//! What this user has ordered from one broker. The protocol has no listings, and a broker need not show anything twice.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use broker_core::{Action, Values, ids};
use client_osb::Target;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::{
    advice, hiding,
    shop::{Error, Health, Item, Kind, Name, OrderState},
};

/// What is known of one instance or binding. It holds no credential, and no parameter that could be a secret.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct OrderNote {
    pub(super) instance: String,
    pub(super) binding: Option<String>,
    pub(super) namespace: Option<String>,
    pub(super) service_id: String,
    pub(super) plan_id: String,
    pub(super) version: Option<String>,
    pub(super) dashboard_url: Option<String>,
    pub(super) created_at: Option<Timestamp>,
    /// What an instance was given, for a broker that needs it sent again. Null stands for a value that is not kept.
    #[serde(default)]
    pub(super) parameters: Values,
    /// A digest of a binding's credentials, by which to tell whether a successor's are new.
    #[serde(default)]
    pub(super) fingerprint: Option<String>,
    pub(super) pending: Option<Pending>,
}

/// An operation that was not seen to succeed.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Pending {
    pub(super) action: Action,
    pub(super) token: Option<String>,
    /// What an update leads to.
    pub(super) plan_id: String,
    pub(super) version: Option<String>,
    #[serde(default)]
    pub(super) parameters: Values,
    /// The binding that a rotation succeeds, and its fingerprint.
    #[serde(default)]
    pub(super) predecessor: Option<(String, Option<String>)>,
    /// Why a bind that the broker finished is of no use.
    #[serde(default)]
    pub(super) flaw: Option<String>,
    /// Whether that flaw is that it has its predecessor's credentials.
    #[serde(default)]
    pub(super) is_duplicate: bool,
}

impl Pending {
    /// Marks a rotation that gave no new credentials.
    pub(super) fn into_duplicate(self) -> Self {
        let old = self.predecessor.as_ref().map_or("its predecessor".to_owned(), |(name, _)| format!("binding {name}"));
        let flaw = format!("the broker gave the credentials of {old} again, so unbinding either may revoke both");
        Self { flaw: Some(flaw), is_duplicate: true, ..self }
    }

    /// The failure that its flaw amounts to.
    pub(super) fn failure(&self) -> Option<OrderState> {
        let advice = if self.is_duplicate { advice::AFTER_DUPLICATE } else { "" }.to_owned();
        Some(OrderState { advice, ..OrderState::new(Health::Failed, self.flaw.clone()?) })
    }
}

/// A folder with one file for each note, so that commands at once do not disturb each other.
pub(super) struct NoteFolder(PathBuf);

impl NoteFolder {
    pub(super) fn new(folder: &Path, broker: &Url) -> Self {
        Self(folder.join(ids::digest(broker.as_str().trim_end_matches('/'))))
    }

    fn path(&self, name: &Name) -> PathBuf {
        self.0.join(ids::digest(serde_json::json!([name.instance, name.binding]).to_string()) + ".json")
    }

    pub(super) fn read(&self, name: &Name) -> Option<OrderNote> {
        serde_json::from_slice(&fs::read(self.path(name)).ok()?).ok()
    }

    pub(super) fn all(&self) -> Vec<OrderNote> {
        let files = fs::read_dir(&self.0).into_iter().flatten().flatten().map(|file| file.path());
        let notes = files.filter(|path| path.extension().is_some_and(|extension| extension == "json"));
        notes.filter_map(|path| serde_json::from_slice(&fs::read(path).ok()?).ok()).collect()
    }

    pub(super) fn write(&self, note: &OrderNote) -> Result<(), Error> {
        let write = || {
            fs::create_dir_all(&self.0)?;
            let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
            file.write_all(&serde_json::to_vec(note)?)?;
            file.persist(self.path(&note.name())).map(drop).map_err(std::io::Error::from)
        };
        write().map_err(|error| {
            Kind::Failed.because(format!("keeping a note in {}: {error}", self.0.display())).caused_by(error)
        })
    }

    pub(super) fn forget(&self, name: &Name) {
        fs::remove_file(self.path(name)).ok();
    }
}

impl OrderNote {
    pub(super) fn of(name: &Name, like: &Item) -> Self {
        Self {
            instance: name.instance.clone(),
            binding: name.binding.clone(),
            namespace: like.name.namespace.clone(),
            service_id: like.service_id.clone(),
            plan_id: like.plan_id.clone(),
            version: like.version.clone(),
            dashboard_url: like.dashboard_url.clone(),
            created_at: like.created_at,
            parameters: Values::default(),
            fingerprint: None,
            pending: None,
        }
    }

    pub(super) fn name(&self) -> Name {
        Name { namespace: self.namespace.clone(), instance: self.instance.clone(), binding: self.binding.clone() }
    }

    pub(super) fn item(&self) -> Item {
        let Self { service_id, plan_id, version, dashboard_url, created_at, .. } = self.clone();
        let dashboard_url = dashboard_url.as_deref().map(hiding::url);
        Item { name: self.name(), service_id, plan_id, version, dashboard_url, created_at, ..Item::default() }
    }

    pub(super) fn target(&self) -> Target {
        let Self { instance, binding, service_id, plan_id, .. } = self.clone();
        Target { instance_id: instance, binding_id: binding, service_id, plan_id }
    }

    /// An operation that leaves plan, version and parameters as they are.
    pub(super) fn begin(&self, action: Action) -> Pending {
        let Self { plan_id, version, parameters, .. } = self.clone();
        Pending {
            action,
            token: None,
            plan_id,
            version,
            parameters,
            predecessor: None,
            flaw: None,
            is_duplicate: false,
        }
    }
}
