//! `authorization.openshift.io` roles and bindings as RBAC.

use format_json::{at, is_blank, items, take, text};
use serde_json::{Value, json};

const RBAC: &str = "rbac.authorization.k8s.io";

pub(super) fn as_rbac(old: &Value) -> Result<Value, String> {
    let mut new = json!({"apiVersion": format!("{RBAC}/v1"), "kind": old["kind"], "metadata": old["metadata"]});
    if text(&old["kind"]).ends_with("Binding") {
        // The kind that the reference gives has never counted.
        let kind = if is_blank(&old["roleRef"]["namespace"]) { "ClusterRole" } else { "Role" };
        new["roleRef"] = json!({"apiGroup": RBAC, "kind": kind, "name": old["roleRef"]["name"]});
        new["subjects"] = subjects(old).into();
    } else {
        new["rules"] = items(&old["rules"]).iter().map(rule).collect::<Result<_, _>>()?;
        if !old["aggregationRule"].is_null() {
            new["aggregationRule"] = old["aggregationRule"].clone();
        }
    }
    Ok(new)
}

fn rule(old: &Value) -> Result<Value, String> {
    let mut rule = old.clone();
    if !is_blank(&take(&mut rule, &["attributeRestrictions"])) {
        return Err("rules.attributeRestrictions has no equivalent in RBAC".to_owned());
    }
    if is_blank(&old["apiGroups"]) && is_blank(&old["nonResourceURLs"]) {
        let is_everything = old["verbs"] == json!(["*"]) && old["resources"] == json!(["*"]);
        *at(&mut rule, &["apiGroups"]) = json!([if is_everything { "*" } else { "" }]);
    }
    Ok(rule)
}

fn subjects(binding: &Value) -> Vec<Value> {
    let named = |kind, name: &Value| json!({"apiGroup": RBAC, "kind": kind, "name": name});
    if binding["userNames"].is_null() && binding["groupNames"].is_null() {
        let subject = |subject: &Value| match text(&subject["kind"]) {
            "User" | "SystemUser" => named("User", &subject["name"]),
            "Group" | "SystemGroup" => named("Group", &subject["name"]),
            _ => subject.clone(),
        };
        return items(&binding["subjects"]).iter().map(subject).collect();
    }
    let user =
        |user: &Value| match text(user).strip_prefix("system:serviceaccount:").and_then(|rest| rest.split_once(':')) {
            Some((namespace, name)) => json!({"kind": "ServiceAccount", "namespace": namespace, "name": name}),
            None => named("User", user),
        };
    items(&binding["userNames"])
        .iter()
        .map(user)
        .chain(items(&binding["groupNames"]).iter().map(|group| named("Group", group)))
        .collect()
}
