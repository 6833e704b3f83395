//! How pods get a serving certificate and its authority.

use cluster_k8s::objects::{containers, exposed, is, name, pod_spec};
use format_json::{at, entries, is_blank, items, items_mut, take, text};
use serde_json::{Value, json};

use super::{Context, namespace_of};

const INJECTION: &str = ".openshift.io/inject-cabundle";
const BUNDLE_KEY: &str = "service-ca.crt";
const AUTHORITY_KEY: &str = "ca.crt";

pub(super) fn asks_for_bundle(object: &Value) -> bool {
    entries(&object["metadata"]["annotations"])
        .any(|(key, value)| key.ends_with(INJECTION) && text(value).eq_ignore_ascii_case("true"))
}

/// A workload's volumes and the sources of its projected ones: each one's JSON pointer, and the field that names a Secret there.
fn sources(workload: &Value) -> Vec<(String, &'static str)> {
    let Some(list) = pod_spec(workload).map(|pod| format!("{pod}/volumes")) else { return Vec::new() };
    let mut sources = Vec::new();
    for (index, volume) in workload.pointer(&list).map_or(&[][..], items).iter().enumerate() {
        sources.push((format!("{list}/{index}"), "secretName"));
        let parts = 0..items(&volume["projected"]["sources"]).len();
        sources.extend(parts.map(|part| (format!("{list}/{index}/projected/sources/{part}"), "name")));
    }
    sources
}

fn mounts(workload: &Value, config_map: &str) -> bool {
    let mut sources = sources(workload).into_iter().filter_map(|(pointer, _)| workload.pointer(&pointer));
    sources.any(|source| source["configMap"]["name"] == config_map)
}

fn reads_as_variable(workload: &Value, config_map: &str) -> bool {
    containers(workload).iter().any(|(_, container)| {
        items(&container["envFrom"]).iter().any(|from| from["configMapRef"]["name"] == config_map)
            || items(&container["env"]).iter().any(|one| one["valueFrom"]["configMapKeyRef"]["name"] == config_map)
    })
}

impl Context<'_> {
    /// cert-manager fills no ConfigMap. So the bundle's is left out where a Secret can wholly take its place.
    pub(super) fn leave_out_bundle(&mut self, object: &Value) -> Result<(), String> {
        self.issuer()?;
        let (namespace, own) = (namespace_of(object, self.namespace), name(object));
        let near = || self.objects.iter().filter(|other| namespace_of(other, self.namespace) == namespace);
        if !is(object, "", "ConfigMap")
            || !is_blank(&object["data"])
            || !is_blank(&object["binaryData"])
            || !exposed(object).is_ok_and(|credentials| credentials.is_empty())
            || !near().any(|other| mounts(other, own))
            || near().any(|other| reads_as_variable(other, own))
        {
            return Err(
                "only an empty ConfigMap that the template's pods mount, and nothing else reads, can be converted"
                    .to_owned(),
            );
        }
        let secrets = self.serving_secrets(namespace);
        let secret =
            secrets.first().ok_or("the authority comes with a serving certificate, and no Service asks for one")?;
        self.adapted.note(object, format!("it is left out, and pods get {BUNDLE_KEY} from Secret {secret}"));
        Ok(())
    }

    /// Names the keys that a workload mounts: its pods then wait until cert-manager has written them.
    pub(super) fn with_certificates(&self, mut workload: Value) -> Value {
        let (sources, namespace) = (sources(&workload), namespace_of(&workload, self.namespace).to_owned());
        let secrets = if sources.is_empty() { Vec::new() } else { self.serving_secrets(&namespace) };
        let Some(first) = secrets.first() else { return workload };
        for (pointer, name_field) in sources {
            let Some(source) = workload.pointer_mut(&pointer) else { continue };
            if secrets.contains(&text(&source["secret"][name_field])) && is_blank(&source["secret"]["items"]) {
                *at(source, &["secret", "items"]) =
                    ["tls.crt", "tls.key"].iter().map(|key| json!({"key": key, "path": key})).collect();
            }
            if self.find("ConfigMap", &namespace, text(&source["configMap"]["name"])).is_some_and(asks_for_bundle) {
                let mut mount = take(source, &["configMap"]);
                take(&mut mount, &["name"]);
                *at(&mut mount, &[name_field]) = (*first).into();
                if is_blank(&mount["items"]) {
                    *at(&mut mount, &["items"]) = json!([{"key": BUNDLE_KEY, "path": BUNDLE_KEY}]);
                }
                for item in items_mut(mount.get_mut("items")) {
                    // Whatever it asks for, it must not get the private key.
                    *at(item, &["key"]) = AUTHORITY_KEY.into();
                }
                *at(source, &["secret"]) = mount;
            }
        }
        workload
    }
}
