//! The rights that a broker needs on either kind of cluster.

use std::collections::BTreeSet;

use broker_core::Fault;
use futures::future::try_join_all;
use k8s_openapi::api::authorization::v1::ResourceAttributes;

use crate::{Site, fault, sandbox::WORKING_ROLE};

const RBAC: &str = "rbac.authorization.k8s.io";
/// A group, a resource and verbs.
type Need = (&'static str, &'static str, &'static str);

const EVERYWHERE: [Need; 6] = [
    ("", "namespaces", "create delete get list"),
    (RBAC, "rolebindings", "create delete list"),
    ("", "pods", "get list watch"),
    ("networking.k8s.io", "networkpolicies", "create delete deletecollection list"),
    ("authentication.k8s.io", "tokenreviews", "create"),
    ("authorization.k8s.io", "subjectaccessreviews", "create"),
];
const SECRETS: Need = ("", "secrets", "create get update");
const RECORDS: Need = ("chandler.io", "brokerrecords", "create delete get list patch update watch");

fn actions((group, resource, verbs): Need, namespace: Option<&str>, name: Option<&str>) -> Vec<ResourceAttributes> {
    let action = |verb: &str| ResourceAttributes {
        verb: Some(verb.to_owned()),
        group: Some(group.to_owned()),
        resource: Some(resource.to_owned()),
        namespace: namespace.map(str::to_owned),
        name: name.map(str::to_owned),
        ..Default::default()
    };
    verbs.split(' ').map(action).collect()
}

impl Site {
    /// The rights that the broker lacks, such as `create namespaces`.
    pub async fn missing_rights(&self, has_cluster_store: bool) -> Result<Vec<String>, Fault> {
        let (settings, home) = (&self.settings, Some(&*self.settings.namespace));
        let named = settings.roles.values().chain([&settings.role]).map(String::as_str);
        let roles: BTreeSet<_> = named.chain([WORKING_ROLE]).collect();
        let mut all: Vec<_> = EVERYWHERE.into_iter().flat_map(|need| actions(need, None, None)).collect();
        all.extend(roles.into_iter().flat_map(|role| actions((RBAC, "clusterroles", "bind get"), None, Some(role))));
        all.extend(
            [SECRETS]
                .into_iter()
                .chain(has_cluster_store.then_some(RECORDS))
                .flat_map(|need| actions(need, home, None)),
        );
        let answers = try_join_all(all.iter().map(|action| self.cluster.may(action.clone()))).await.map_err(fault)?;
        let describe = |action: ResourceAttributes| {
            let place = action.namespace.map(|name| format!("in {name}"));
            [action.verb, action.resource, action.name, place].into_iter().flatten().collect::<Vec<_>>().join(" ")
        };
        Ok(all
            .into_iter()
            .zip(answers)
            .filter(|(_, is_allowed)| !is_allowed)
            .map(|(action, _)| describe(action))
            .collect())
    }
}
