//! The lab's cluster, as its administrator.

use std::{path::Path, process::Command};

use serde_json::{Value, json};

use super::{
    Ran,
    osb::Osb,
    probe, read_yaml,
    registry::{self, Registry},
    repository, run_with_input,
    server::Setup,
    unique, until, write,
};

pub(crate) const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";

pub(crate) const ETCD: &str = "http://127.0.0.1:23790";

/// Runs a statement with a binding's credentials.
pub(crate) fn psql(login: &Value, statement: &str) -> Ran {
    let fields = [("PGHOST", "host"), ("PGDATABASE", "database"), ("PGUSER", "username"), ("PGPASSWORD", "password")];
    let variables = fields.map(|(variable, field)| (variable, login[field].as_str().unwrap()));
    super::run(Command::new("psql").args(["-XAtc", statement]).envs(variables).env("PGCONNECT_TIMEOUT", "30"))
}

/// A connection with the rights of an admitted broker.
pub(crate) async fn connect(setup: &Setup) -> client_kubernetes::Cluster {
    let file = kube::config::Kubeconfig::read_from(setup.path("kubeconfig")).unwrap();
    let config = kube::Config::from_custom_kubeconfig(file, &Default::default()).await.unwrap();
    client_kubernetes::Cluster::with_config(config).unwrap()
}

pub(crate) fn kubectl(arguments: &[&str], input: &str) -> Ran {
    run_with_input(Command::new("kubectl").args(arguments), input)
}

#[derive(Clone)]
pub(crate) struct Lab {
    pub(crate) api: Osb,
    kubeconfig: Value,
}

impl Lab {
    pub(crate) fn new() -> Self {
        // The lab's own variable, so that no test ever runs against a developer's cluster.
        assert!(std::env::var_os("LAB_HOME").is_some(), "this test needs the lab; run it with `cargo xtask test`");
        let kubeconfig = read_yaml(std::env::var("KUBECONFIG").unwrap());
        let api = Osb::new(kubeconfig["clusters"][0]["cluster"]["server"].as_str().unwrap().to_owned());
        let api = api.with_token(kubeconfig["users"][0]["user"]["token"].as_str().unwrap());
        Self { api: api.with_header("content-type", "application/json"), kubeconfig }
    }

    pub(crate) async fn get(&self, path: &str) -> Option<Value> {
        Some(self.api.get(path).await).filter(|reply| reply.status != 404).map(|reply| reply.is(200))
    }

    pub(crate) async fn list(&self, path: &str) -> Vec<Value> {
        self.get(path).await.and_then(|list| list["items"].as_array().cloned()).unwrap_or_default()
    }

    pub(crate) async fn create(&self, path: &str, object: Value) -> Value {
        self.api.send("POST", path, Some(object.to_string())).await.is(201)
    }

    pub(crate) async fn patch(&self, path: &str, changes: Value) -> Value {
        let api = self.api.with_header("content-type", "application/merge-patch+json");
        api.send("PATCH", path, Some(changes.to_string())).await.is(200)
    }

    pub(crate) async fn delete(&self, path: &str) {
        let reply = self.api.send("DELETE", path, None).await;
        assert!(reply.status < 300, "{reply:?}");
    }

    pub(crate) async fn wait_until_gone(&self, path: &str) {
        until(&format!("the end of {path}"), || async { self.get(path).await.is_none() }).await;
    }

    pub(crate) async fn namespace(&self, prefix: &str) -> String {
        let name = unique(prefix);
        self.create("/api/v1/namespaces", json!({"metadata": {"name": name}})).await;
        name
    }

    /// A namespace that every pod may write to, which stands for the world outside the cluster.
    pub(crate) async fn open_namespace(&self) -> String {
        let name = self.namespace("outside").await;
        self.bind("ClusterRole", "edit", json!({"kind": "Group", "name": "system:serviceaccounts"}), Some(&name)).await;
        name
    }

    /// What a namespace holds, of the kinds that services make, besides what every namespace has.
    pub(crate) fn contents(&self, namespace: &str) -> Vec<String> {
        let kinds = "pods,services,deployments,statefulsets,replicasets,secrets,configmaps,pvc,serviceaccounts,rolebindings,ingresses,networkpolicies";
        let names = kubectl(&["get", kinds, "-n", namespace, "-o", "name"], "").ok();
        names
            .lines()
            .filter(|name| !["configmap/kube-root-ca.crt", "serviceaccount/default"].contains(name))
            .map(str::to_owned)
            .collect()
    }

    /// Lets an admitted broker grant one more role.
    pub(crate) async fn let_bind(&self, setup: &Setup, role: &str) {
        let rule = json!({"apiGroups": ["rbac.authorization.k8s.io"], "resources": ["clusterroles"], "resourceNames": [role], "verbs": ["bind", "get"]});
        self.grant_rules(json!([rule]), &format!("system:serviceaccount:{}:broker", setup.home()), None).await;
    }

    /// Binds a ClusterRole to a user, in a namespace or everywhere.
    pub(crate) async fn grant(&self, role: &str, user: &str, namespace: Option<&str>) {
        self.bind("ClusterRole", role, json!({"kind": "User", "name": user}), namespace).await;
    }

    pub(crate) async fn grant_rules(&self, rules: Value, user: &str, namespace: Option<&str>) {
        let role = unique("role");
        self.create(&format!("{RBAC}/clusterroles"), json!({"metadata": {"name": role}, "rules": rules})).await;
        self.grant(&role, user, namespace).await;
    }

    pub(crate) async fn bind(&self, kind: &str, role: &str, subject: Value, namespace: Option<&str>) {
        let path = namespace.map_or("clusterrolebindings".to_owned(), |name| format!("namespaces/{name}/rolebindings"));
        let binding = json!({"metadata": {"name": unique("grant")}, "roleRef": {"kind": kind, "name": role}, "subjects": [subject]});
        self.create(&format!("{RBAC}/{path}"), binding).await;
    }

    /// Makes a service account, and returns its user name and a token.
    pub(crate) async fn service_account(&self, namespace: &str, name: &str) -> (String, String) {
        let accounts = format!("/api/v1/namespaces/{namespace}/serviceaccounts");
        self.create(&accounts, json!({"metadata": {"name": name}})).await;
        let token =
            self.create(&format!("{accounts}/{name}/token"), json!({"spec": {"expirationSeconds": 7200}})).await;
        (format!("system:serviceaccount:{namespace}:{name}"), token["status"]["token"].as_str().unwrap().to_owned())
    }

    pub(crate) fn write_kubeconfig(&self, file: &Path, token: &str) {
        let mut kubeconfig = self.kubeconfig.clone();
        kubeconfig["users"][0]["user"]["token"] = token.into();
        write(file, kubeconfig.to_string());
    }

    /// Gives a broker a namespace of its own, and the rights in `deploy/broker-rbac.yaml` alone.
    pub(crate) async fn admit(&self, setup: Setup) -> Setup {
        let home = self.namespace("broker").await;
        let roles = std::fs::read_to_string(repository("deploy/broker-rbac.yaml")).unwrap();
        for role in roles.split("\n---\n").map(|text| format_yaml::parse(text).unwrap().to_json()) {
            let (user, is_local) = (format!("system:serviceaccount:{home}:broker"), role["kind"] == "Role");
            self.grant_rules(role["rules"].clone(), &user, is_local.then_some(home.as_str())).await;
        }
        let (user, token) = self.service_account(&home, "broker").await;
        self.wait_for_right(&user, json!({"verb": "get", "resource": "secrets", "namespace": home})).await;
        let file = setup.path("kubeconfig");
        self.write_kubeconfig(&file, &token);
        setup.with_variable("KUBECONFIG", file.to_str().unwrap()).with(json!({"openshift": {"namespace": home}}))
    }

    /// The server learns of a new binding a moment after it is stored.
    pub(crate) async fn wait_for_right(&self, user: &str, action: Value) {
        let review = json!({"spec": {"user": user, "resourceAttributes": action}});
        let ask = || self.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", review.clone());
        until("a right to take effect", || async { ask().await["status"]["allowed"] == true }).await;
    }

    /// A broker that serves one repository of the lab's registry, with no user check.
    pub(crate) async fn broker_of(&self, repository: &str) -> Setup {
        let source =
            json!({"type": "apiv2", "name": "test", "url": registry::LAB, "white_list": [format!("^{repository}$")]});
        self.admit(Setup::new().with(json!({"registry": [source], "broker": {"auto_escalate": true}}))).await
    }

    pub(crate) async fn probe_broker(&self) -> Setup {
        let repository = unique("probes/probe");
        Registry::at(registry::LAB).push_probe(&repository, &probe::spec()).await;
        self.broker_of(&repository).await
    }

    /// The local probe, pushed as an image with the file interface.
    pub(crate) async fn file_probe_broker(&self) -> Setup {
        let (folder, repository) = (tempfile::tempdir().unwrap(), unique("probes/files"));
        probe::write_folder(folder.path(), &probe::spec(), Path::new("/dev/null"));
        let host = registry::LAB.trim_start_matches("http://");
        let (image, base) = (format!("{host}/{repository}"), format!("{host}/base/shell"));
        let options = ["--base", &base, "--plain-http"];
        super::run(super::chandler().args(["bundle", "push"]).arg(image).arg(folder.path()).args(options)).ok();
        self.broker_of(&repository).await
    }

    /// A broker that serves one template from a folder, with no user check.
    pub(crate) async fn template_broker(&self, template: &Value) -> Setup {
        let setup = self.admit(Setup::new()).await;
        write(setup.path("templates/sample.json"), template.to_string());
        let source = json!({"type": "template_folder", "name": "test", "path": setup.path("templates")});
        setup.with(json!({"registry": [source], "broker": {"auto_escalate": true}}))
    }

    /// Switches a broker to the cluster store, whose resource type an administrator installs.
    pub(crate) fn with_cluster_store(&self, setup: Setup) -> Setup {
        let definition = repository("cluster-k8s/crds/brokerrecords.yaml");
        kubectl(&["apply", "--server-side", "-f", definition.to_str().unwrap()], "").ok();
        setup.with(json!({"dao": {"type": "crd"}}))
    }

    /// What the probe's pods have recorded in a namespace, as sorted `ACTION INSTANCE` lines.
    pub(crate) async fn runs(&self, namespace: &str) -> Vec<String> {
        let records = self.list(&format!("/api/v1/namespaces/{namespace}/configmaps?labelSelector=probe/action")).await;
        let line = |record: &Value| {
            ["probe/action", "probe/instance"]
                .map(|label| record["metadata"]["labels"][label].as_str().unwrap())
                .join(" ")
        };
        let mut runs: Vec<_> = records.iter().map(line).collect();
        runs.sort();
        runs
    }

    /// The objects that match a label selector, among the kinds that operations make for themselves.
    pub(crate) async fn leftovers(&self, selector: &str) -> Vec<String> {
        let mut found = Vec::new();
        for kind in
            ["/api/v1/namespaces", &format!("{RBAC}/rolebindings"), "/apis/networking.k8s.io/v1/networkpolicies"]
        {
            let objects = self.list(&format!("{kind}?labelSelector={selector}")).await;
            found.extend(objects.iter().map(|object| format!("{kind}/{}", object["metadata"]["name"])));
        }
        found
    }

    /// Waits until nothing is left of the operation with this token.
    pub(crate) async fn wait_for_clean_up(&self, operation: &str) {
        let selector = format!("chandler.io/operation={}", operation_id(operation));
        until("the clean-up", || async { self.leftovers(&selector).await.is_empty() }).await;
    }
}

pub(crate) fn operation_id(token: &str) -> &str {
    token.split_once('-').unwrap().1
}

/// The path of an operation's pod.
pub(crate) fn pod_of(operation: &str) -> String {
    format!("/api/v1/namespaces/bundle-{0}/pods/bundle-{0}", operation_id(operation))
}
