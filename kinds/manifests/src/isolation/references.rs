//! Follows renamed objects into the fields that refer to them.

use std::collections::HashSet;

use format_json::text;
use serde_json::Value;

/// How the key of a reference ends, in lower case and without [`ENDINGS`]; and the kind that it means.
const REFERENCES: [(&str, &str); 9] = [
    ("secret", "Secret"),
    ("secretkey", "Secret"),
    ("configmap", "ConfigMap"),
    ("configmapkey", "ConfigMap"),
    ("claim", "PersistentVolumeClaim"),
    ("serviceaccount", "ServiceAccount"),
    ("service", "Service"),
    ("backend", "Service"),
    ("issuer", "Issuer"),
];
const ENDINGS: [&str; 4] = ["s", "ref", "reference", "name"];
/// Their keys are data or labels, and name nothing.
const FREE_FORM: [&str; 6] = ["metadata", "data", "stringData", "matchLabels", "selector", "nodeSelector"];

/// The objects that get the instance's name in front of their own.
pub(super) struct Renamed<'a> {
    /// Their kinds and former names.
    pub(super) objects: HashSet<(String, String)>,
    /// The namespaces that the manifests were written for.
    pub(super) written_namespaces: HashSet<String>,
    pub(super) prefix: &'a str,
    pub(super) namespace: &'a str,
}

impl Renamed<'_> {
    /// Returns whether `name` was that of such an object.
    pub(super) fn rename(&self, is_kind: impl Fn(&str) -> bool, name: &mut Value) -> bool {
        let is_renamed = self.objects.iter().any(|(kind, own)| *name == *own && is_kind(kind));
        if is_renamed {
            *name = format!("{}-{}", self.prefix, text(name)).into();
        }
        is_renamed
    }

    /// The kind that a key such as `secretName`, `imagePullSecrets` or `clusterRef` refers to.
    fn kind_in(&self, key: &str) -> Option<&str> {
        let key = key.to_lowercase();
        let stem = ENDINGS.iter().fold(&*key, |stem, ending| stem.strip_suffix(ending).unwrap_or(stem));
        let known = REFERENCES.iter().find(|(ending, _)| stem.ends_with(ending)).map(|(_, kind)| *kind);
        // An operator's resources name each other by their kinds.
        let own = || self.objects.iter().map(|(kind, _)| kind.as_str()).find(|kind| kind.eq_ignore_ascii_case(stem));
        known.or_else(own)
    }

    /// A text such as that of `secretName`.
    fn follow_text(&self, key: &str, name: &mut Value) {
        let kind = match key {
            "subdomain" => Some("Service"),
            "serviceAccount" => Some("ServiceAccount"),
            _ if key.ends_with("Name") || key.to_lowercase().ends_with("secret") => self.kind_in(key),
            _ => None,
        };
        self.rename(|own| Some(own) == kind, name);
    }

    /// An object with a `name`, such as that of `secretKeyRef`.
    fn follow_object(&self, key: &str, reference: &mut Value) {
        let (stated, namespace) = (reference["kind"].as_str().map(str::to_owned), reference["namespace"].as_str());
        let (has_key, has_namespace) = (reference["key"].is_string(), namespace.is_some());
        if key != "subjects" && namespace.is_some_and(|it| it != "default" && !self.written_namespaces.contains(it)) {
            return;
        }
        let kind = stated.as_deref().or_else(|| self.kind_in(key));
        let is_kind = |own: &str| match kind {
            Some(kind) => kind == own,
            None if has_key => ["Secret", "ConfigMap"].contains(&own),
            None => ["Ref", "Refs", "Reference"].iter().any(|ending| key.ends_with(ending)),
        };
        if reference.get_mut("name").is_some_and(|name| self.rename(is_kind, name)) && has_namespace {
            reference["namespace"] = self.namespace.into();
        }
    }

    /// `value` stands under `key`.
    pub(super) fn follow(&self, key: &str, value: &mut Value) {
        match value {
            Value::String(_) => self.follow_text(key, value),
            Value::Array(list) => list.iter_mut().for_each(|item| self.follow(key, item)),
            Value::Object(_) if !FREE_FORM.contains(&key) => {
                self.follow_object(key, value);
                value.as_object_mut().into_iter().flatten().for_each(|(inner, field)| self.follow(inner, field));
            }
            _ => {}
        }
    }
}
