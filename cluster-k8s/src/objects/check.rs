//! Checks a whole set of objects before any is touched.

use std::collections::{BTreeSet, HashSet};

use base64::{Engine, prelude::BASE64_STANDARD};
use broker_core::Fault;
use client_kubernetes::{Kind, Method};
use format_json::{at, entries, items_mut, take, text, without_nulls};
use serde_json::Value;

use super::{OWNER_LABEL, Objects, Reference, for_all, is, is_retired, legacy, modernize, name, patch, title};

/// What a server sets, and an exported object still carries.
const SERVER_FIELDS: [&str; 6] =
    ["uid", "resourceVersion", "creationTimestamp", "generation", "selfLink", "managedFields"];

/// One object's way to its wanted state.
pub(super) struct Change {
    pub(super) reference: Reference,
    pub(super) kind: Kind,
    /// Whether its kind is defined by another object of the plan, and not yet served.
    pub(super) awaits_definition: bool,
    /// The whole object, or a patch of `live`.
    pub(super) body: Value,
    pub(super) live: Option<Value>,
}

impl Change {
    pub(super) fn path(&self) -> String {
        self.kind.path(&self.reference.namespace, &self.reference.name)
    }

    pub(super) fn request(&self) -> (Method, String) {
        match self.live {
            Some(_) => (Method::PATCH, format!("{}?fieldManager=chandler", self.path())),
            None => {
                (Method::POST, format!("{}?fieldManager=chandler", self.kind.collection(&self.reference.namespace)))
            }
        }
    }
}

/// A set of objects that the cluster is expected to take.
pub struct Plan {
    pub(super) changes: Vec<Change>,
    /// Each conversion that may matter.
    pub notes: Vec<String>,
}

impl Plan {
    /// Every object that it makes or changes.
    pub fn references(&self) -> Vec<Reference> {
        self.changes.iter().map(|change| change.reference.clone()).collect()
    }

    pub(crate) fn new_references(&self) -> Vec<Reference> {
        self.changes.iter().filter(|change| change.live.is_none()).map(|change| change.reference.clone()).collect()
    }
}

/// The kind of `object`, if one of `all` defines it.
fn defined_in(all: &[&Value], object: &Value) -> Option<Kind> {
    let defines = |spec: &&Value| {
        let has_version =
            |version: &Value| object["apiVersion"] == format!("{}/{}", text(&spec["group"]), text(&version["name"]));
        spec["names"]["kind"] == object["kind"] && format_json::items(&spec["versions"]).iter().any(has_version)
    };
    let spec = all.iter().map(|definition| &definition["spec"]).find(defines)?;
    let [api_version, plural] = [&object["apiVersion"], &spec["names"]["plural"]].map(|field| text(field).to_owned());
    Some(Kind { api_version, plural, is_namespaced: spec["scope"] == "Namespaced", has_status: false })
}

/// Gathers every refusal, so that one run shows them all.
fn all_or_refusals<T>(results: Vec<Result<T, Fault>>) -> Result<Vec<T>, Fault> {
    let (mut values, mut mistakes) = (Vec::new(), Vec::new());
    for result in results {
        match result {
            Ok(value) => values.push(value),
            Err(mistake) if mistake.is_permanent() => mistakes.push(mistake.to_string()),
            Err(fault) => return Err(fault),
        }
    }
    Fault::unless_empty(mistakes).map(|()| values)
}

impl Objects {
    async fn kind_of(&self, object: &Value) -> Result<Option<Kind>, Fault> {
        Ok(self.kind(text(&object["apiVersion"]), text(&object["kind"])).await?)
    }

    /// Converts objects for this cluster, and has the server try each one without keeping it.
    pub async fn check(&self, objects: Vec<Value>) -> Result<Plan, Fault> {
        let mut due = HashSet::new();
        for object in objects.iter().filter(|object| is_retired(object)) {
            if self.kind_of(object).await?.is_none()
                && self.kind_of(&legacy::upgraded(object).unwrap_or_default()).await?.is_some()
            {
                due.insert(format!("{}{}", object["apiVersion"], object["kind"]));
            }
        }
        let modern = modernize(objects, |object| due.contains(&format!("{}{}", object["apiVersion"], object["kind"])))?;
        let adapted = self.distribution.adapt(&self.cluster, &self.namespace, modern.objects).await?;
        let versions: BTreeSet<_> = adapted.objects.iter().map(|object| text(&object["apiVersion"])).collect();
        for_all(versions, |version| self.kind(version, "")).await.into_iter().try_for_each(|found| found.map(drop))?;

        let definitions: Vec<_> = adapted
            .objects
            .iter()
            .filter(|object| is(object, "apiextensions.k8s.io", "CustomResourceDefinition"))
            .collect();
        let mut changes = all_or_refusals(for_all(&adapted.objects, |object| self.change(object, &definitions)).await)?;
        changes.sort_by_key(|change| change.reference.stage());
        let mut seen = HashSet::new();
        if let Some(repeated) = changes.iter().find(|change| !seen.insert(change.reference.identity())) {
            return Err(Fault::permanent(format!("{} is given twice", repeated.reference)));
        }
        all_or_refusals(for_all(&changes, |change| self.try_out(change, &changes)).await)?;
        Ok(Plan { changes, notes: [modern.notes, adapted.notes].concat() })
    }

    async fn change(&self, object: &Value, definitions: &[&Value]) -> Result<Change, Fault> {
        let refuse = |cause: String| Fault::permanent(format!("{}: {cause}", title(object)));
        let served = self.kind_of(object).await?;
        let awaits_definition = served.is_none();
        let kind = served.or_else(|| defined_in(definitions, object)).ok_or_else(|| {
            refuse(format!(
                "this cluster does not serve the kind {} in {:?}",
                text(&object["kind"]),
                text(&object["apiVersion"])
            ))
        })?;
        let wanted = self.wanted(object, &kind);
        let reference = Reference::to(&wanted);
        if reference.name.is_empty() {
            return Err(refuse("metadata.name is missing".to_owned()));
        }
        if self.is_confined && reference.namespace != self.namespace {
            return Err(refuse(format!("a service can make objects only in its own namespace, {}", self.namespace)));
        }
        let live = if awaits_definition {
            None
        } else {
            self.read(&reference, &kind.path(&reference.namespace, &reference.name)).await?
        };
        let body = match &live {
            Some(live) if !self.owns(live) => {
                return Err(refuse("it exists, and belongs to something else".to_owned()));
            }
            Some(live) if !live["metadata"]["deletionTimestamp"].is_null() => {
                return Err(refuse("it is being deleted".to_owned()));
            }
            Some(live) => patch::towards(&wanted, live),
            None => wanted,
        };
        Ok(Change { reference, kind, awaits_definition, body, live })
    }

    /// The object as it is sent: in its scope, and marked as ours.
    fn wanted(&self, object: &Value, kind: &Kind) -> Value {
        let mut wanted = without_nulls(object.clone());
        take(&mut wanted, &["status"]);
        SERVER_FIELDS.iter().for_each(|field| drop(take(&mut wanted, &["metadata", field])));
        let namespace = take(&mut wanted, &["metadata", "namespace"]);
        if kind.is_namespaced {
            *at(&mut wanted, &["metadata", "namespace"]) =
                if text(&namespace).is_empty() { self.namespace.as_str().into() } else { namespace };
        }
        // A name that the server drew could not be found again.
        if let ("", Some(prefix)) = (name(object), object["metadata"]["generateName"].as_str()) {
            *at(&mut wanted, &["metadata", "name"]) =
                format!("{prefix}{}", &broker_core::ids::digest(&self.owner)[..5]).into();
        }
        // A key that leaves `stringData` must leave `data`.
        if is(object, "", "Secret") && entries(&wanted["stringData"]).all(|(_, value)| value.is_string()) {
            for (key, value) in entries(&take(&mut wanted, &["stringData"])) {
                *at(&mut wanted, &["data", key]) = BASE64_STANDARD.encode(text(value)).into();
            }
        }
        if is(object, "", "PersistentVolumeClaim") && wanted["spec"]["volumeName"] == "" {
            take(&mut wanted, &["spec", "volumeName"]);
        }
        let mark = |object: &mut Value| *at(object, &["metadata", "labels", OWNER_LABEL]) = self.owner.as_str().into();
        if is(object, "apps", "StatefulSet") {
            items_mut(wanted.pointer_mut("/spec/volumeClaimTemplates")).iter_mut().for_each(mark);
        }
        mark(&mut wanted);
        patch::remember_fields(&mut wanted);
        wanted
    }

    async fn try_out(&self, change: &Change, all: &[Change]) -> Result<(), Fault> {
        if change.awaits_definition {
            return Ok(());
        }
        let (method, path) = change.request();
        let Err(error) =
            self.call(change.reference.to_string(), method, &format!("{path}&dryRun=All"), Some(&change.body)).await
        else {
            return Ok(());
        };
        // It may need a namespace, role or account that the plan has yet to make.
        let message = error.to_string();
        let is_awaited = |other: &Change| {
            other.live.is_none()
                && other.reference.stage() < change.reference.stage()
                && message.contains(&format!("{:?} not found", other.reference.name))
        };
        if all.iter().any(is_awaited) { Ok(()) } else { Err(error.into()) }
    }
}
