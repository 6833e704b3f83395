//! OpenShift's serving certificates as cert-manager's.

use cluster_k8s::objects::{is, name};
use format_json::{entries, text, without_nulls};
use serde_json::{Value, json};

use super::{Context, namespace_of};

pub(super) const SERVING: &str = ".openshift.io/serving-cert-secret-name";
/// Two years, as on OpenShift. Many programs read their certificate only when they start.
const LIFETIME: &str = "17520h";
const MAX_COMMON_NAME_BYTES: usize = 64;

/// The Secret that a Service asks a certificate to be put in.
pub(super) fn serving_secret(service: &Value) -> Option<&str> {
    let annotations = &service["metadata"]["annotations"];
    let names = ["beta", "alpha"].map(|stage| text(&annotations[format!("service.{stage}{SERVING}")]));
    names.into_iter().find(|name| !name.is_empty()).filter(|_| is(service, "", "Service"))
}

/// The name that clients check a serving certificate for.
pub(super) fn server_name(service: &str, namespace: &str) -> String {
    format!("{service}.{namespace}.svc")
}

impl<'a> Context<'a> {
    pub(super) fn issuer(&self) -> Result<Value, &'static str> {
        let issuer = self.settings.certificate_issuer.as_deref();
        let issuer = issuer.ok_or("it needs a cert-manager issuer, and no certificate issuer is set")?;
        let (kind, name) = issuer.split_once('/').unwrap_or(("ClusterIssuer", issuer));
        let (kind, group) = kind.split_once('.').unwrap_or((kind, "cert-manager.io"));
        Ok(json!({"group": group, "kind": kind, "name": name}))
    }

    /// The Secrets of the serving certificates that are made in a namespace.
    pub(super) fn serving_secrets(&self, namespace: &str) -> Vec<&'a str> {
        let near = self.objects.iter().filter(|object| namespace_of(object, self.namespace) == namespace);
        near.filter_map(serving_secret).collect()
    }

    pub(super) fn serving_certificate(&mut self, service: &Value, annotation: &str) -> Result<(), String> {
        let issuer = self.issuer()?;
        let secret = serving_secret(service).ok_or("it must be on a Service, and name a Secret")?;
        let mut asked = entries(&service["metadata"]["annotations"]).filter(|(key, _)| key.ends_with(SERVING));
        if service["metadata"]["annotations"][annotation] != secret {
            return Err(format!("another annotation names the Secret {secret}"));
        }
        // The alpha and beta forms often stand side by side.
        if asked.next().is_some_and(|(first, _)| first != annotation) {
            return Ok(());
        }
        let namespace = namespace_of(service, self.namespace);
        let rivals = self.serving_secrets(namespace).into_iter().filter(|other| *other == secret).count();
        if rivals > 1 || self.find("Secret", namespace, secret).is_some() {
            return Err(format!("another object makes the Secret {secret} too"));
        }
        let short = server_name(name(service), namespace);
        let mut names = vec![short.clone(), format!("{short}.cluster.local")];
        if service["spec"]["clusterIP"] == "None" {
            names.extend([format!("*.{short}"), format!("*.{short}.cluster.local")]);
        }
        let own = &service["metadata"];
        let metadata = json!({"name": secret, "namespace": own["namespace"], "labels": own["labels"]});
        // cert-manager would overwrite a stranger's Secret, and leave a new one behind. One that is made here
        // is checked and removed like any other object. Only an Opaque one may start empty.
        let empty = json!({"apiVersion": "v1", "kind": "Secret", "type": "Opaque", "metadata": metadata});
        let certificate = json!({
            "apiVersion": "cert-manager.io/v1",
            "kind": "Certificate",
            "metadata": metadata,
            "spec": {
                "secretName": secret,
                "issuerRef": issuer,
                "commonName": Some(short).filter(|name| name.len() <= MAX_COMMON_NAME_BYTES),
                "dnsNames": names,
                "duration": LIFETIME,
                "usages": ["digital signature", "key encipherment", "server auth"],
            },
        });
        self.adapted.objects.extend([empty, certificate].map(without_nulls));
        self.adapted.note(service, format!("cert-manager puts its serving certificate in Secret {secret}"));
        Ok(())
    }
}
