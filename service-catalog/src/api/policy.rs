//! ServiceAccessPolicy.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;

use super::{Family, Object, Spec};

pub(crate) type Policy = Object<PolicySpec, BTreeMap<String, String>>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PolicySpec {
    pub(crate) brokers: Vec<String>,
    pub(crate) classes: Vec<String>,
    pub(crate) plans: Vec<String>,
    pub(crate) namespaces: Option<Vec<String>>,
    pub(crate) namespace_selector: Option<LabelSelector>,
    pub(crate) groups: Option<Vec<String>>,
    pub(crate) max_instances: Option<usize>,
    pub(crate) max_instances_per_group: Option<usize>,
}

impl Spec for PolicySpec {
    const FAMILY: Family = Family::Policy;
}
