//! Credentials: the controller's copy of them, and how they become the entries of a Secret.

use std::collections::BTreeMap;

use broker_core::{Values, ids};
use client_osb::Reply;
use format_jsonpath::Part;
use jiff::Timestamp;
use k8s_openapi::{ByteString, api::core::v1::Secret};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{BindingWork, bind, recorded_call};
use crate::{
    api::{Class, Family, Instance, Key, Reason, Transform, options},
    instance::policy,
    runtime::{Action, Outcome, ReconcileError, blocked, copies},
};

const MAX_KEY_LENGTH: usize = 253;
const MAX_SECRET_BYTES: usize = 1 << 20;

pub(super) type Entries = BTreeMap<String, ByteString>;

/// What the broker handed out for one OSB binding.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct StoredCredentials {
    pub(super) id: String,
    pub(super) credentials: Values,
    /// Instead of `credentials`, when only the finished Secret was ever seen.
    pub(super) entries: Option<Entries>,
    pub(super) renew_before: Option<Timestamp>,
    pub(super) expires_at: Option<Timestamp>,
    /// They are those of the binding before, with a later expiry.
    #[serde(default)]
    pub(super) is_renewal: bool,
}

impl StoredCredentials {
    pub(super) fn new(id: &str, reply: Reply) -> Self {
        let renew_before = reply.expiry.renew_before;
        let expires_at = reply.expiry.expires_at;
        Self { id: id.to_owned(), credentials: reply.credentials, renew_before, expires_at, ..Self::default() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.credentials.is_empty() && self.entries.iter().all(Entries::is_empty)
    }

    pub(super) async fn store(self, work: &mut BindingWork<'_>) -> Outcome<Self> {
        work.redactor.add_values(&self.credentials);
        copies::keep(work.context, work, &self).await.map(|()| self)
    }
}

/// Reads the credentials in use from the broker again, if it offers that.
pub(super) async fn fetch(work: &mut BindingWork<'_>) -> Outcome<Option<StoredCredentials>> {
    let service = work.recorded_service()?;
    let class: Option<Class> =
        work.objects().get(&service.key(Family::Class, work.namespace(), &service.class)).await?;
    if !class.is_some_and(|class| class.spec.binding_retrievable) {
        return Ok(None);
    }
    let id = work.status.external_id.clone();
    let user = work.spec.order.user_info.clone();
    let call = recorded_call(work, &id, user.as_ref()).await?;
    match call.client.fetch(&call.target).await {
        Ok(Some(reply)) if !reply.credentials.is_empty() => {
            StoredCredentials::new(&id, reply).store(work).await.map(Some)
        }
        Ok(_) => Ok(None),
        Err(error) => Err(ReconcileError::Blocked(work.failed_call(&call, Reason::FetchingBindingFailed, &error))),
    }
}

/// An update of the instance may have changed the credentials.
pub(super) async fn refresh(work: &mut BindingWork<'_>) -> Outcome<Action> {
    let (Some::<Instance>(instance), Some(seen)) = (work.objects().get(&work.instance()).await?, &work.status.instance)
    else {
        return Ok(Action::Done);
    };
    if instance.status.external_id != seen.external_id || instance.status.revision == seen.revision {
        return Ok(Action::Done);
    }
    policy::check_selected(work.objects(), &instance, work.namespace().unwrap_or_default()).await?;
    if fetch(work).await?.is_none() {
        let advice = format!("set the annotation {} for new ones", options::ROTATE);
        let message = format!("The instance was updated and its broker cannot show credentials again; {advice}");
        work.tell(true, Reason::CredentialsMayBeStale, &message);
    }
    bind::record_instance(work, &instance);
    Ok(Action::requeue(std::time::Duration::ZERO))
}

/// A value is JSON for as long as it can be, so that a JSONPath can look inside it.
enum Item {
    Json(Value),
    Bytes(Vec<u8>),
}

impl Item {
    fn json(&self) -> Value {
        match self {
            Self::Json(value) => value.clone(),
            Self::Bytes(bytes) => String::from_utf8_lossy(bytes).into(),
        }
    }

    fn into_bytes(self) -> Vec<u8> {
        match self {
            Self::Json(value) => text(&value).into_bytes(),
            Self::Bytes(bytes) => bytes,
        }
    }
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

pub(super) async fn entries(work: &BindingWork<'_>, kept: StoredCredentials) -> Outcome<Entries> {
    if let Some(entries) = kept.entries {
        return Ok(entries);
    }
    let mut items: BTreeMap<_, _> =
        kept.credentials.iter().map(|(key, value)| (key.clone(), Item::Json(value.clone()))).collect();
    if let Some(key) = work.annotation(options::JSON_KEY) {
        items.insert(key.to_owned(), Item::Json(kept.credentials.into()));
    }
    // servicebinding.io asks for this entry.
    let class = work.recorded_service()?.external_name;
    let kind = items.entry("type".to_owned()).or_insert(Item::Json(class.into()));
    work.annotation(options::BINDING_TYPE).into_iter().for_each(|given| *kind = Item::Json(given.into()));
    for transform in &work.spec.secret_transforms {
        match transform.source(work.namespace()) {
            Some(key) => {
                items.extend(read_source(work, &key).await?.into_iter().map(|(key, it)| (key, Item::Bytes(it.0))))
            }
            None => apply(transform, &mut items).map_err(|cause| blocked(Reason::ErrorInjectingBindResult, cause))?,
        }
    }
    Ok(with_legal_keys(items))
}

/// Admission checked the user's right once. Across namespaces it must hold for as long as changes are passed on.
async fn read_source(work: &BindingWork<'_>, key: &Key) -> Outcome<Entries> {
    let is_foreign = key.namespace.as_deref() != work.namespace();
    if is_foreign && !work.objects().allows(work.spec.order.user_info.as_ref(), "get", key).await? {
        return Err(blocked(Reason::ErrorInjectingBindResult, format!("the binding's user may not read {key}")));
    }
    let secret: Option<Secret> = work.objects().get(key).await?;
    Ok(secret
        .ok_or_else(|| blocked(Reason::ErrorInjectingBindResult, format!("{key} does not exist")))?
        .data
        .unwrap_or_default())
}

fn apply(transform: &Transform, items: &mut BTreeMap<String, Item>) -> Result<(), String> {
    if let Some(add) = &transform.add_key {
        let bytes = match (&add.json_path_expression, &add.string_value) {
            (Some(template), _) => {
                render(template, items).map_err(|cause| format!("addKey {}: {cause}", add.key))?.into_bytes()
            }
            (None, Some(text)) => text.clone().into_bytes(),
            (None, None) => add.value.clone().unwrap_or_default().0,
        };
        items.insert(add.key.clone(), Item::Bytes(bytes));
        if items.values().map(|item| if let Item::Bytes(bytes) = item { bytes.len() } else { 0 }).sum::<usize>()
            > MAX_SECRET_BYTES
        {
            return Err("the transforms make more than the 1 MiB that a Secret can hold".to_owned());
        }
    } else if let Some(rename) = &transform.rename_key {
        items.remove(&rename.from).map(|item| items.insert(rename.to.clone(), item));
    } else if let Some(remove) = &transform.remove_key {
        items.remove(&remove.key);
    }
    Ok(())
}

fn render(template: &str, items: &BTreeMap<String, Item>) -> Result<String, String> {
    let root = items.iter().map(|(key, item)| (key, item.json())).collect();
    let mut rendered = String::new();
    for part in format_jsonpath::evaluate(template, &root).map_err(|error| error.to_string())? {
        match part {
            Part::Text(literal) => rendered += literal,
            Part::Matches(values) if values.is_empty() => {
                return Err("the JSONPath finds nothing in the credentials".into());
            }
            Part::Matches(values) => {
                for (index, value) in values.into_iter().enumerate() {
                    rendered.extend([if index == 0 { "" } else { " " }, &text(value)]);
                    if rendered.len() > MAX_SECRET_BYTES {
                        return Err("the result is more than the 1 MiB that a Secret can hold".to_owned());
                    }
                }
            }
        }
    }
    Ok(rendered)
}

/// What a Secret's key cannot hold becomes `_`. If that is not enough, or the result is taken, a digest is added.
fn with_legal_keys(items: BTreeMap<String, Item>) -> Entries {
    let is_allowed = |next: char| next.is_ascii_alphanumeric() || "-_.".contains(next);
    let is_legal = |key: &str| {
        (1..=MAX_KEY_LENGTH).contains(&key.len()) && key.chars().all(is_allowed) && key != "." && !key.starts_with("..")
    };
    let (legal, illegal): (Vec<_>, Vec<_>) = items.into_iter().partition(|(key, _)| is_legal(key));
    let mut entries = Entries::new();
    for (key, item) in legal.into_iter().chain(illegal) {
        let mut name = key.replace(|next| !is_allowed(next), "_");
        if !is_legal(&name) || entries.contains_key(&name) {
            name = format!("{}-{}", name[..name.len().min(200)].replace('.', "_"), &ids::digest(&key)[..8]);
        }
        entries.insert(name, ByteString(item.into_bytes()));
    }
    entries
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_key_becomes_legal_and_none_is_lost() {
        let keys = ["a/b", "a_b", "é", "", "..data"];
        let entries = with_legal_keys(keys.into_iter().map(|key| (key.to_owned(), Item::Json(key.into()))).collect());
        let digest = |key| ids::digest(key)[..8].to_owned();
        let names = [
            format!("a_b-{}", digest("a/b")),
            "a_b".into(),
            "_".into(),
            format!("-{}", digest("")),
            format!("__data-{}", digest("..data")),
        ];
        assert_eq!(entries, names.into_iter().zip(keys.map(|key| ByteString(key.into()))).collect());
    }

    #[test]
    fn transforms_that_multiply_a_value_hit_the_limit() {
        let double = serde_json::json!({"addKey": {"key": "a", "jsonPathExpression": "{.a}{.a}"}});
        let (double, mut items) =
            (serde_json::from_value(double).unwrap(), [("a".into(), Item::Json("x".into()))].into());
        assert!((0..64).find_map(|_| apply(&double, &mut items).err()).unwrap().contains("1 MiB"));
    }
}
