//! An object on its way into the cluster, and the changes that admission makes to it.

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::invalid;
use crate::{
    api::{FINALIZER, Key, Kind, Reason, User},
    runtime::{Context, Outcome, blocked},
};

#[derive(Deserialize)]
pub(super) struct Review {
    pub(super) request: Request,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Request {
    uid: String,
    pub(super) kind: Value,
    user_info: User,
    object: Value,
    old_object: Value,
    dry_run: bool,
    options: Value,
}

pub(super) struct Draft {
    pub(super) uid: String,
    pub(super) kind: Kind,
    pub(super) user: User,
    pub(super) is_dry_run: bool,
    /// What the client calls itself, if anything.
    pub(super) field_manager: String,
    /// Null in a deletion.
    pub(super) new: Value,
    /// Null in a creation.
    pub(super) old: Value,
    pub(super) warnings: Vec<String>,
    received: Value,
}

impl Draft {
    pub(super) fn new(kind: Kind, request: Request) -> Self {
        let field_manager = request.options["fieldManager"].as_str().unwrap_or_default().to_owned();
        let Request { uid, user_info: user, object: mut new, old_object: old, dry_run: is_dry_run, .. } = request;
        // The API server ignores a status that comes this way, and so must every check.
        new.as_object_mut().map(|fields| fields.remove("status"));
        Self { uid, kind, user, is_dry_run, field_manager, received: new.clone(), new, old, warnings: Vec::new() }
    }

    pub(super) fn is_creation(&self) -> bool {
        self.old.is_null()
    }

    /// Fails if a field has the wrong type, which the API server checks only after admission.
    pub(super) fn read<T: DeserializeOwned>(&self) -> Outcome<T> {
        if !self.new["spec"].is_object() {
            return Err(invalid("spec is required"));
        }
        format_json::read(&self.new).map_err(|error| invalid(format!("the spec cannot be read: {error}")))
    }

    pub(super) fn read_old<T: DeserializeOwned>(&self) -> Option<T> {
        format_json::read(&self.old).ok().filter(|_| !self.is_creation())
    }

    /// Sets a field of the spec. Null removes it.
    pub(super) fn set(&mut self, field: &str, value: impl Into<Value>) {
        set(&mut self.new["spec"], field, value.into());
    }

    pub(super) fn keep_old(&mut self, field: &str) {
        self.set(field, self.old["spec"][field].clone());
    }

    pub(super) fn is_blank(&self, field: &str) -> bool {
        self.new["spec"][field].is_null() || self.new["spec"][field] == ""
    }

    /// Leaving the field out keeps it, so that a manifest can be applied again.
    pub(super) fn forbid_change(&mut self, field: &str) -> Outcome {
        if !self.is_creation() && !self.is_blank(field) && self.new["spec"][field] != self.old["spec"][field] {
            return Err(invalid(format!("spec.{field} cannot be changed")));
        }
        if !self.is_creation() {
            self.keep_old(field);
        }
        Ok(())
    }

    /// Zero means "as it is".
    pub(super) fn forbid_decrease(&mut self, field: &str) -> Outcome {
        match [&self.new, &self.old].map(|object| object["spec"][field].as_i64().unwrap_or_default()) {
            [0, old] => self.set(field, old),
            [new, old] if new < old => return Err(invalid(format!("spec.{field} cannot go below {old}"))),
            _ => {}
        }
        Ok(())
    }

    /// Sets one of the `labels` or `annotations`. Null removes it.
    pub(super) fn mark(&mut self, field: &str, name: &str, value: impl Into<Value>) {
        let value = value.into();
        if !value.is_null() || self.new["metadata"].get(field).is_some() {
            set(&mut self.new["metadata"][field], name, value);
        }
    }

    pub(super) fn add_finalizer(&mut self) {
        let mut finalizers = self.new["metadata"]["finalizers"].as_array().cloned().unwrap_or_default();
        if !has_finalizer(&self.new) {
            finalizers.push(FINALIZER.into());
        }
        self.new["metadata"]["finalizers"] = finalizers.into();
    }

    /// The controller reads these Secrets for the user, who must therefore be able to.
    pub(super) async fn check_secrets(&self, context: &Context, secrets: &[Key]) -> Outcome {
        for secret in secrets {
            if !secret.is_possible() {
                return Err(invalid(format!("{secret} needs a valid name and namespace")));
            }
            if !context.objects.allows(Some(&self.user), "get", secret).await? {
                return Err(blocked(Reason::Forbidden, format!("{} may not get {secret}", self.user.username)));
            }
        }
        Ok(())
    }

    pub(super) fn patch(&self) -> Option<Value> {
        let changed =
            ["/spec", "/metadata/labels", "/metadata/annotations", "/metadata/finalizers"].into_iter().filter_map(
                |path| Some((path, self.new.pointer(path).filter(|new| Some(*new) != self.received.pointer(path))?)),
            );
        let patch: Vec<_> = changed.map(|(path, value)| json!({"op": "add", "path": path, "value": value})).collect();
        (!patch.is_empty()).then(|| patch.into())
    }
}

pub(super) fn has_finalizer(object: &Value) -> bool {
    object["metadata"]["finalizers"].as_array().is_some_and(|all| all.iter().any(|name| name == FINALIZER))
}

fn set(object: &mut Value, name: &str, value: Value) {
    if !object.is_object() {
        *object = json!({});
    }
    match value {
        Value::Null => drop(object.as_object_mut().map(|fields| fields.remove(name))),
        value => object[name] = value,
    }
}
