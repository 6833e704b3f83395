//! Kinds, and the keys of objects.

use std::fmt;

use format_names::is_dns_name;
use kube::core::ApiResource;

pub(crate) const CATALOG_GROUP: &str = "servicecatalog.k8s.io";
const OWN_GROUP: &str = "chandler.io";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Family {
    Broker,
    Class,
    Plan,
    Instance,
    Binding,
    Policy,
    Secret,
    Namespace,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Kind {
    pub(crate) family: Family,
    pub(crate) namespaced: bool,
}

impl Family {
    pub(crate) const fn cluster_wide(self) -> Kind {
        Kind { family: self, namespaced: false }
    }

    pub(crate) const fn namespaced(self) -> Kind {
        Kind { family: self, namespaced: true }
    }

    pub(crate) fn within(self, namespace: Option<&str>) -> Kind {
        Kind { family: self, namespaced: namespace.is_some() }
    }
}

impl Kind {
    /// The kinds that the catalog defines.
    pub(crate) const DEFINED: [Self; 10] = [
        Family::Broker.cluster_wide(),
        Family::Broker.namespaced(),
        Family::Class.cluster_wide(),
        Family::Class.namespaced(),
        Family::Plan.cluster_wide(),
        Family::Plan.namespaced(),
        Family::Instance.cluster_wide(),
        Family::Instance.namespaced(),
        Family::Binding.namespaced(),
        Family::Policy.cluster_wide(),
    ];

    pub(crate) fn name(self) -> &'static str {
        match (self.family, self.namespaced) {
            (Family::Broker, false) => "ClusterServiceBroker",
            (Family::Broker, true) => "ServiceBroker",
            (Family::Class, false) => "ClusterServiceClass",
            (Family::Class, true) => "ServiceClass",
            (Family::Plan, false) => "ClusterServicePlan",
            (Family::Plan, true) => "ServicePlan",
            (Family::Instance, false) => "ClusterServiceInstance",
            (Family::Instance, true) => "ServiceInstance",
            (Family::Binding, _) => "ServiceBinding",
            (Family::Policy, _) => "ServiceAccessPolicy",
            (Family::Secret, _) => "Secret",
            (Family::Namespace, _) => "Namespace",
        }
    }

    /// The kind as it starts a field's name, such as `clusterServiceClass`.
    pub(crate) fn field(self) -> String {
        self.name()[..1].to_lowercase() + &self.name()[1..]
    }

    pub(crate) fn resource(self) -> ApiResource {
        let (group, version) = match (self.family, self.namespaced) {
            (Family::Secret | Family::Namespace, _) => ("", "v1"),
            (Family::Policy, _) | (Family::Instance, false) => (OWN_GROUP, "v1alpha1"),
            _ => (CATALOG_GROUP, "v1beta1"),
        };
        ApiResource::from_gvk(&kube::core::GroupVersionKind::gvk(group, version, self.name()))
    }

    pub(crate) fn definition_name(self) -> String {
        let resource = self.resource();
        format!("{}.{}", resource.plural, resource.group)
    }

    pub(crate) fn definition_path(self) -> String {
        format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{}", self.definition_name())
    }

    /// The URL of its objects in one namespace, or in all.
    pub(crate) fn path(self, namespace: Option<&str>) -> String {
        <kube::api::DynamicObject as kube::Resource>::url_path(&self.resource(), namespace)
    }
}

/// Names one object. With an empty name it stands for any of its family in its scope.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Key {
    pub(crate) family: Family,
    pub(crate) namespace: Option<String>,
    pub(crate) name: String,
}

impl Key {
    pub(crate) fn new(family: Family, namespace: Option<&str>, name: &str) -> Self {
        Self { family, namespace: namespace.map(str::to_owned), name: name.to_owned() }
    }

    pub(crate) fn any(family: Family, namespace: Option<&str>) -> Self {
        Self::new(family, namespace, "")
    }

    /// Another object in the same scope.
    pub(crate) fn beside(&self, family: Family, name: &str) -> Self {
        Self::new(family, self.namespace.as_deref(), name)
    }

    pub(crate) fn kind(&self) -> Kind {
        self.family.within(self.namespace.as_deref())
    }

    /// Users write these names, so one that no object can have must never become part of a URL.
    pub(crate) fn is_possible(&self) -> bool {
        is_dns_name(&self.name) && self.namespace.as_deref().is_none_or(is_dns_name)
    }

    pub(crate) fn path(&self) -> String {
        format!("{}/{}", self.kind().path(self.namespace.as_deref()), self.name)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind().name(), self.name),
            None => write!(f, "{} {}", self.kind().name(), self.name),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_leave_its_namespace() {
        let secret = |name| Key::new(Family::Secret, Some("team"), name);
        assert_eq!(secret("a.b-1").path(), "/api/v1/namespaces/team/secrets/a.b-1");
        assert!(secret("a.b-1").is_possible());
        assert!(
            !["", "..", "a/../../../other/secrets/b", "a?b", "a%2f"].into_iter().any(|name| secret(name).is_possible())
        );
    }
}
