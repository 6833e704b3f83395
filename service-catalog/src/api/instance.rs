//! ServiceInstance and ClusterServiceInstance.

use std::collections::BTreeMap;

use broker_core::{Values, osb::MaintenanceInfo};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Cleanup, Family, Key, Object, Operation, Order, Properties, Spec, Tracked, is_default, shapes};

pub(crate) type Instance = Object<InstanceSpec, Tracked<InstanceDetails>>;

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(description = "The order.")]
pub(crate) struct InstanceSpec {
    #[serde(flatten)]
    pub(crate) order: Order,
    /// Raise it to send an update, or to retry a failure.
    #[schemars(extend("serverDefault" = 0))]
    pub(crate) update_requests: i64,
    /// The namespaces that may bind. If left out, none may.
    #[schemars(with = "shapes::Selector")]
    pub(crate) namespace_selector: Option<LabelSelector>,
    /// The namespace that the broker is told of. If left out, none.
    pub(crate) context_namespace: Option<String>,
    /// The sixteen fields that can name a class or a plan.
    #[serde(flatten)]
    #[schemars(skip)]
    references: Map<String, Value>,
}

impl Spec for InstanceSpec {
    const FAMILY: Family = Family::Instance;
}

/// One of the six ways to name a class and a plan.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct ReferenceStyle {
    pub(crate) namespaced: bool,
    pub(crate) suffix: &'static str,
}

impl ReferenceStyle {
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        let in_scope = |namespaced| ["ExternalName", "ExternalID", "Name"].map(|suffix| Self { namespaced, suffix });
        [false, true].into_iter().flat_map(in_scope)
    }

    pub(crate) fn field(self, family: Family) -> String {
        super::Kind { family, namespaced: self.namespaced }.field() + self.suffix
    }
}

/// The class and plan that a spec asks for.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Choice<'a> {
    pub(crate) form: ReferenceStyle,
    pub(crate) class: &'a str,
    pub(crate) plan: Option<&'a str>,
}

impl InstanceSpec {
    pub(crate) fn choice(&self) -> Result<Choice<'_>, String> {
        let given = |form: ReferenceStyle, family| {
            self.references.get(&form.field(family))?.as_str().filter(|it| !it.is_empty())
        };
        let used: Vec<_> = ReferenceStyle::all()
            .filter(|form| given(*form, Family::Class).or(given(*form, Family::Plan)).is_some())
            .collect();
        match used[..] {
            [form] => match given(form, Family::Class) {
                Some(class) => Ok(Choice { form, class, plan: given(form, Family::Plan) }),
                None => Err(format!("spec.{} is required", form.field(Family::Class))),
            },
            [] => {
                Err("name a class, such as in spec.clusterServiceClassExternalName or spec.serviceClassExternalName"
                    .into())
            }
            _ => {
                Err("name the class and the plan in one scope and one form: by ExternalName, ExternalID or Name".into())
            }
        }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct InstanceDetails {
    pub(crate) provision_status: String,
    pub(crate) deprovision_status: Cleanup,
    #[serde(rename = "dashboardURL", skip_serializing_if = "is_default")]
    pub(crate) dashboard_url: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) default_provision_parameters: Option<Values>,
    pub(crate) user_specified_class_name: String,
    pub(crate) user_specified_plan_name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) available_upgrade: Option<MaintenanceInfo>,
    /// The groups of those who chose its plans, against whose limits it counts.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) ordering_groups: Vec<String>,
    /// It was ordered under an access policy's limit, which abandoning it would get round.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) limited: bool,
    /// Counts updates, so that bindings can tell when their credentials may be stale.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) revision: u64,
    /// The broker said that a failure left the instance broken.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) unusable: bool,
    /// A digest of an update that the broker said must not be sent again.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) unrepeatable_update: String,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) spent_upgrade: Option<SpentUpgrade>,
    /// What an upgrade leads to that is being polled in the middle of a deletion.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) upgrade_for_deletion: Option<Properties>,
    /// By id, why each binding was abandoned that the broker still has. Written for the bindings, at any time.
    #[serde(skip_serializing)]
    pub(crate) abandoned_bindings: BTreeMap<String, String>,
}

/// An upgrade that failed or was not offered. Its annotation asks for nothing more until `updateRequests` is raised.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct SpentUpgrade {
    pub(crate) version: String,
    pub(crate) update_requests: i64,
    pub(crate) message: String,
}

impl Instance {
    pub(crate) fn is_provisioned(&self) -> bool {
        self.status.provision_status == "Provisioned"
    }

    pub(crate) fn exists_at_broker(&self) -> bool {
        self.status.deprovision_status == Cleanup::Required
    }

    pub(crate) fn running_version(&self) -> Option<&str> {
        self.status.properties()?.maintenance_version.as_deref()
    }

    /// The class or plan that admission resolved.
    pub(crate) fn resolved(&self, family: Family) -> Option<Key> {
        let namespace = self.namespace().filter(|_| self.spec.choice().is_ok_and(|choice| choice.form.namespaced));
        let name = self.spec.references.get(&(family.within(namespace).field() + "Ref"))?["name"].as_str()?;
        Some(Key::new(family, namespace, name))
    }

    /// The plan that the broker has, and the one that it is being asked for.
    pub(crate) fn plans_at_broker(&self) -> Vec<Key> {
        match &self.status.service {
            _ if !self.exists_at_broker() && self.status.current_operation != Operation::Provision => Vec::new(),
            None => Vec::from_iter(self.resolved(Family::Plan)),
            Some(service) => [&self.status.external_properties, &self.status.in_progress_properties]
                .into_iter()
                .flatten()
                .map(|properties| service.key(Family::Plan, self.namespace(), &properties.plan))
                .collect(),
        }
    }
}
