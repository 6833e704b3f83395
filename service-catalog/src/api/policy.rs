//! ServiceAccessPolicy.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Family, Object, Spec, shapes};

pub(crate) type Policy = Object<PolicySpec, BTreeMap<String, String>>;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(description = "The policy.", extend("x-kubernetes-validations" = [{
    "rule": "!has(self.maxInstancesPerGroup) || has(self.groups)",
    "message": "maxInstancesPerGroup needs groups",
}]))]
pub(crate) struct PolicySpec {
    /// The ClusterServiceBrokers that it covers. If left out, all.
    pub(crate) brokers: Vec<String>,
    /// The classes that it covers, by OSB name, OSB id or object name. If left out, all.
    pub(crate) classes: Vec<String>,
    /// The plans that it covers, named in the same ways. If left out, all.
    pub(crate) plans: Vec<String>,
    /// The namespaces that it admits.
    pub(crate) namespaces: Option<Vec<String>>,
    /// The labels of the namespaces that it admits.
    #[schemars(with = "shapes::Selector")]
    pub(crate) namespace_selector: Option<LabelSelector>,
    /// The groups of users that it admits.
    pub(crate) groups: Option<Vec<String>>,
    /// How many covered instances each admitted namespace may have.
    pub(crate) max_instances: Option<usize>,
    /// How many each of the groups may have, in all namespaces.
    pub(crate) max_instances_per_group: Option<usize>,
}

impl Spec for PolicySpec {
    const FAMILY: Family = Family::Policy;
}
