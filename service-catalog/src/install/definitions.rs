//! The CustomResourceDefinitions.

use serde_json::{Value, json};

use super::schemas;
use crate::api::{CATALOG_GROUP, Family, Kind};

pub(super) const LABEL: &str = "chandler.io/catalog";

pub(super) fn definition(kind: Kind) -> Value {
    let resource = kind.resource();
    let mut labels = json!({LABEL: "true"});
    let mut annotations = json!({});
    if kind.family == Family::Binding {
        labels["servicebinding.io/provisioned-service"] = "true".into();
    }
    if resource.group == CATALOG_GROUP {
        annotations["api-approved.kubernetes.io"] = "unapproved, the API of the retired Service Catalog".into();
    }
    let column = |(name, path): (&str, String)| json!({"name": name, "type": "string", "jsonPath": path});
    let age = json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": kind.definition_name(), "labels": labels, "annotations": annotations},
        "spec": {
            "group": resource.group,
            // A definition that was made through `v1beta1` has this on, which rules out defaults.
            "preserveUnknownFields": false,
            "scope": if kind.namespaced { "Namespaced" } else { "Cluster" },
            "names": {
                "kind": resource.kind,
                "plural": resource.plural,
                "singular": resource.kind.to_lowercase(),
                // The original also had `all`, with which `kubectl delete all` deprovisions.
                "categories": ["svcat"],
            },
            "versions": [{
                "name": resource.version,
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": columns(kind).into_iter().map(column).chain([age]).collect::<Value>(),
                "schema": {"openAPIV3Schema": schemas::of(kind)},
            }],
        },
    })
}

fn columns(kind: Kind) -> Vec<(&'static str, String)> {
    let (field, own) = (|family| Kind { family, ..kind }.field(), |name, path: &str| (name, path.to_owned()));
    let status = own("Status", ".status.lastConditionState");
    let entry =
        vec![own("External-Name", ".spec.externalName"), ("Broker", format!(".spec.{}Name", field(Family::Broker)))];
    match kind.family {
        Family::Broker => vec![own("URL", ".spec.url"), status],
        Family::Class => entry,
        Family::Plan => [entry, vec![("Class", format!(".spec.{}Ref.name", field(Family::Class)))]].concat(),
        Family::Instance => {
            vec![own("Class", ".status.userSpecifiedClassName"), own("Plan", ".status.userSpecifiedPlanName"), status]
        }
        Family::Binding => {
            vec![own("Service-Instance", ".spec.instanceRef.name"), own("Secret-Name", ".spec.secretName"), status]
        }
        _ => vec![
            own("Classes", ".spec.classes"),
            own("Plans", ".spec.plans"),
            own("Limit", ".spec.maxInstances"),
            status,
        ],
    }
}
