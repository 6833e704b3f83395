//! The objects that a chart made, and where a marker is in them.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use format_json::{entries, items, text};
use serde_json::Value;

/// It has the form of a real release's name, so that a chart cuts it in the same places.
pub(super) const RELEASE: &str = "helm-5f0c93a7d1e8";
pub(super) const NAMESPACE: &str = "drafted-namespace";

/// Rendered text as a definition says it, for any instance.
pub(super) fn for_any_instance(text: &str) -> String {
    text.replace("${.", "$${.").replace(RELEASE, "${.instance.name}").replace(NAMESPACE, "${.instance.namespace}")
}

#[derive(Debug, Clone)]
pub(super) struct Object {
    pub(super) json: Value,
    pub(super) is_of_dependency: bool,
}

impl Object {
    pub(super) fn kind(&self) -> &str {
        text(&self.json["kind"])
    }

    pub(super) fn name(&self) -> &str {
        text(&self.json["metadata"]["name"])
    }

    pub(super) fn group(&self) -> &str {
        text(&self.json["apiVersion"]).split_once('/').unwrap_or_default().0
    }

    /// Helm may remove it again.
    pub(super) fn is_hook(&self) -> bool {
        !self.json["metadata"]["annotations"]["helm.sh/hook"].is_null()
    }

    /// Whether Kubernetes itself does not know its kind.
    pub(super) fn is_custom(&self) -> bool {
        self.group().contains('.') && !self.group().ends_with(".k8s.io")
    }

    /// The service works without it.
    pub(super) fn is_for_monitoring(&self) -> bool {
        self.group() == "monitoring.coreos.com"
    }

    pub(super) fn label(&self) -> String {
        format!("{} {}", self.kind(), self.name().replace(RELEASE, "NAME"))
    }
}

/// One scalar of one object.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    pub(super) kind: String,
    pub(super) name: String,
    /// With dots between its steps. A Secret's `stringData` counts as `data`.
    pub(super) path: String,
}

impl Place {
    /// Whether text here names something, so that it cannot be a secret.
    fn is_reference(&self) -> bool {
        !self.path.starts_with("data.")
            && [".name", ".key", "Name", "Path", ".path"].iter().any(|end| self.path.ends_with(end))
    }
}

#[derive(Debug, Clone, Default)]
pub(super) struct Rendering {
    pub(super) objects: Vec<Object>,
    /// A Secret's are decoded.
    pub(super) texts: BTreeMap<Place, String>,
}

impl Rendering {
    pub(super) fn read(output: &str) -> Result<Self, String> {
        let documents = format_yaml::parse_all(output).map_err(|error| format!("in what it renders, {error}"))?;
        let sources: BTreeMap<_, _> =
            output.lines().enumerate().filter(|(_, it)| it.starts_with("# Source: ")).collect();
        let mut rendering = Self::default();
        for document in documents {
            let source = sources.range(..document.line).next_back();
            let is_of_dependency = source.is_some_and(|(_, source)| source.contains("/charts/"));
            let json = document.into_json();
            let objects = if json["kind"] == "List" { items(&json["items"]).to_vec() } else { vec![json] };
            for json in objects.into_iter().filter(|json| json["kind"].is_string()) {
                rendering.add(Object { json, is_of_dependency });
            }
        }
        Ok(rendering)
    }

    fn add(&mut self, object: Object) {
        let mut open: Vec<_> = entries(&object.json).map(|(key, value)| (key.clone(), value)).collect();
        while let Some((path, value)) = open.pop().filter(|_| object.kind() != "CustomResourceDefinition") {
            open.extend(entries(value).map(|(key, value)| (format!("{path}.{key}"), value)));
            open.extend(items(value).iter().enumerate().map(|(index, value)| (format!("{path}.{index}"), value)));
            let Some(text) = value.as_str() else { continue };
            let is_encoded = object.kind() == "Secret" && path.starts_with("data.");
            let decoded = is_encoded.then(|| BASE64_STANDARD.decode(text.replace('\n', "")).ok()).flatten();
            let text = String::from_utf8_lossy(decoded.as_deref().unwrap_or(text.as_bytes())).into_owned();
            let path = path.strip_prefix("stringData.").map_or(path.clone(), |key| format!("data.{key}"));
            self.texts.insert(Place { kind: object.kind().to_owned(), name: object.name().to_owned(), path }, text);
        }
        self.objects.push(object);
    }

    pub(super) fn places(&self, marker: &str) -> impl Iterator<Item = &Place> {
        self.texts.iter().filter(move |(_, text)| text.contains(marker)).map(|(place, _)| place)
    }

    pub(super) fn holds(&self, marker: &str) -> bool {
        self.texts.iter().any(|(place, text)| text.contains(marker) || place.path.contains(marker))
    }

    /// Whether the chart takes the marker for the name of a Secret, of a key in one, or the like.
    pub(super) fn refers_to(&self, marker: &str) -> bool {
        self.places(marker).any(Place::is_reference) || self.texts.keys().any(|place| place.path.contains(marker))
    }

    /// Whether the place is a key of a Secret that stays.
    pub(super) fn is_in_secret(&self, place: &Place) -> bool {
        let is_it = |object: &Object| object.kind() == "Secret" && object.name() == place.name && !object.is_hook();
        place.kind == "Secret" && place.path.starts_with("data.") && self.objects.iter().any(is_it)
    }

    /// Where another rendering has other text. A checksum only follows what it sums.
    pub(super) fn differences(&self, other: &Self) -> Vec<Place> {
        let differs = |(place, text): &(&Place, &String)| other.texts.get(place).is_some_and(|other| other != *text);
        let places = self.texts.iter().filter(differs).map(|(place, _)| place.clone());
        places.filter(|place| !place.path.contains("metadata.annotations.")).collect()
    }
}
