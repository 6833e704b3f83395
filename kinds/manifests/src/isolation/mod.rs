//! Gives one instance's objects names and selectors that no other instance of the namespace has.

mod references;

use format_json::{at, entries, items, take, text};
use references::Renamed;
use serde_json::Value;

const INSTANCE_LABEL: &str = "chandler.io/instance";

/// Whether a name, as its author wrote it, is different for each instance.
pub(crate) fn is_own(written: &str) -> bool {
    written.contains("${.instance.name}")
}

/// The JSON pointer of the labels that a workload gives its pods.
fn pod_labels(object: &Value) -> Option<&'static str> {
    let places =
        ["/metadata/labels", "/spec/template/metadata/labels", "/spec/jobTemplate/spec/template/metadata/labels"];
    let is_of_pod = |labels: &&str| object.pointer(&labels.replace("metadata/labels", "spec/containers")).is_some();
    // Some operators' resources have containers of their own too.
    places.into_iter().skip(usize::from(object["kind"] != "Pod")).find(is_of_pod)
}

/// Makes selectors match the pods of one instance alone.
struct Selectors<'a> {
    /// The labels of the pods that the manifests make themselves.
    pods: Vec<Value>,
    /// The kinds of the operators' resources.
    custom: Vec<String>,
    renamed: &'a Renamed<'a>,
}

impl Selectors<'_> {
    fn narrow(&self, wanted: &mut Value) {
        let has_all = |labels: &Value| entries(wanted).all(|(name, value)| labels[name] == *value);
        if entries(wanted).next().is_some() && self.pods.iter().any(has_all) {
            *at(wanted, &[INSTANCE_LABEL]) = self.renamed.prefix.into();
            return;
        }
        // An operator labels its pods with the name of their resource.
        for value in wanted.as_object_mut().into_iter().flat_map(|labels| labels.values_mut()) {
            self.renamed.rename(|kind| self.custom.iter().any(|custom| custom == kind), value);
        }
    }

    fn follow(&self, key: &str, value: &mut Value) {
        match value {
            Value::Array(list) => list.iter_mut().for_each(|item| self.follow(key, item)),
            Value::Object(fields) if ["selector", "podSelector", "labelSelector"].contains(&key) => {
                match fields.get_mut("matchLabels") {
                    Some(labels) => self.narrow(labels),
                    None => self.narrow(value),
                }
            }
            Value::Object(fields) => fields.iter_mut().for_each(|(inner, field)| self.follow(inner, field)),
            _ => {}
        }
    }
}

/// Each object comes with whether its name is the instance's alone already.
pub(crate) fn set_apart(objects: Vec<(Value, bool)>, instance: &str, namespace: &str) -> Vec<Value> {
    let (all, kind_of) =
        (|| objects.iter().map(|(object, _)| object), |object: &Value| text(&object["kind"]).to_owned());
    let shared = objects.iter().filter(|(_, is_own)| !is_own);
    let listed = shared.map(|(object, _)| (kind_of(object), text(&object["metadata"]["name"])));
    // cert-manager makes these Secrets, and two Certificates must not write to one.
    let issued = all().filter(|object| object["kind"] == "Certificate").map(|it| text(&it["spec"]["secretName"]));
    let issued = issued.filter(|name| !name.contains(instance)).map(|name| ("Secret".to_owned(), name));
    let renamed = Renamed {
        objects: listed.chain(issued).map(|(kind, name)| (kind, name.to_owned())).collect(),
        written_namespaces: all().filter_map(|it| it["metadata"]["namespace"].as_str()).map(str::to_owned).collect(),
        prefix: instance,
        namespace,
    };
    let is_custom = |object: &&Value| {
        text(&object["apiVersion"]).contains('.') && !text(&object["apiVersion"]).contains(".k8s.io/")
    };
    let pods = all().filter_map(|object| object.pointer(pod_labels(object)?).cloned()).collect();
    let selectors = Selectors { pods, custom: all().filter(is_custom).map(kind_of).collect(), renamed: &renamed };
    let rewrite = |(mut object, _): (Value, bool)| {
        let own_kind = kind_of(&object);
        take(&mut object, &["metadata", "namespace"]);
        renamed.rename(|kind| kind == own_kind, at(&mut object, &["metadata", "name"]));
        object.as_object_mut().into_iter().flatten().for_each(|(key, field)| renamed.follow(key, field));
        object.get_mut("spec").into_iter().for_each(|spec| selectors.follow("spec", spec));
        *at(&mut object, &["metadata", "labels", INSTANCE_LABEL]) = instance.into();
        if let Some(labels) = pod_labels(&object).and_then(|pointer| object.pointer_mut(pointer)) {
            *at(labels, &[INSTANCE_LABEL]) = instance.into();
        }
        object
    };
    objects.iter().cloned().map(rewrite).collect()
}

/// Names each environment variable that seems to hold the former name of a Service.
pub(crate) fn stale_hosts(objects: &[Value]) -> Vec<String> {
    let names = objects.iter().filter(|object| object["kind"] == "Service").map(|it| text(&it["metadata"]["name"]));
    let (services, mut found): (Vec<_>, _) = (names.filter(|name| !is_own(name)).collect(), Vec::new());
    let containers = objects.iter().flat_map(|object| items(&object["spec"]["template"]["spec"]["containers"]));
    for variable in containers.flat_map(|container| items(&container["env"])) {
        let (name, value) = (text(&variable["name"]), text(&variable["value"]));
        let is_address = value.contains("://")
            || value.contains(".svc")
            || ["HOST", "ADDR", "SERVER", "URL"].iter().any(|it| name.contains(it));
        let hosts = value.split_once("://").map_or(value, |(_, rest)| rest).rsplit('@').next().unwrap_or_default();
        let host = hosts
            .split([':', '/'])
            .next()
            .unwrap_or_default()
            .split('.')
            .take(2)
            .find(|host| is_address && services.contains(host));
        found.extend(
            host.map(|host| format!("{name} names the Service {host}, which becomes ${{.instance.name}}-{host}")),
        );
    }
    found
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn objects(text: &str) -> Vec<Value> {
        format_yaml::parse_all(text).unwrap().iter().map(|node| node.to_json()).collect()
    }

    const MANIFESTS: &str = "
{kind: Secret, metadata: {name: @db}, stringData: {secretName: db}}
---
{kind: ServiceAccount, metadata: {name: @db}}
---
{kind: RoleBinding, metadata: {name: @db}, roleRef: {kind: ClusterRole, name: db}, subjects: [{kind: ServiceAccount, name: @db}]}
---
{kind: Service, metadata: {name: @db}, spec: {selector: {app: db %}, ports: [{name: db}]}}
---
{kind: Service, metadata: {name: @of-operator}, spec: {selector: {cluster: @db}}}
---
{apiVersion: example.com/v1, kind: Cluster, metadata: {name: @db}, spec: {superuserSecret: {name: @db}, owner: db, s3: {id: {name: @db, key: a}}, near: {secretRef: {name: @db, namespace: HERE}}, other: {secretRef: {name: db, namespace: x}}}}
---
{kind: Backup, metadata: {name: @nightly}, spec: {cluster: {name: @db}}}
---
{kind: Certificate, metadata: {name: @db}, spec: {secretName: @tls}}
---
kind: StatefulSet
metadata: {name: @db}
spec:
  serviceName: @db
  selector: {matchLabels: {app: db %}}
  template:
    metadata: {labels: {app: db %}}
    spec:
      serviceAccountName: @db
      imagePullSecrets: [{name: registry}]
      volumes: [{name: db, secret: {secretName: @db}}, {name: theirs, configMap: {name: db}}]
      containers:
        - name: db
          env: [{name: USER, value: db}, {name: DB_HOST, value: db}, {name: P, valueFrom: {secretKeyRef: {name: @db, key: db}}}]
";

    #[test]
    fn names_references_and_selectors_change_and_nothing_else() {
        let written = objects(&MANIFESTS.replace(['@', '%'], "").replace("HERE", "default"));
        let expected = objects(
            &MANIFESTS.replace('@', "one-").replace('%', ", chandler.io/instance: one").replace("HERE", "shop"),
        );
        assert_eq!(stale_hosts(&written), ["DB_HOST names the Service db, which becomes ${.instance.name}-db"]);
        for (got, mut expected) in
            set_apart(written.into_iter().map(|it| (it, false)).collect(), "one", "shop").iter().zip(expected)
        {
            expected["metadata"]["labels"] = json!({INSTANCE_LABEL: "one"});
            assert_eq!(*got, expected);
        }
    }

    #[test]
    fn a_name_that_is_the_instances_own_stays() {
        let object = json!({"kind": "Secret", "metadata": {"name": "one"}});
        assert_eq!(set_apart(vec![(object, true)], "one", "shop")[0]["metadata"]["name"], "one");
    }
}
