//! Gives a Service a URL, in this cluster's way.

use std::time::Duration;

use broker_core::Fault;
use client_kubernetes::escape;
use serde_json::json;

use super::{Objects, credentials::EXPOSE};

const HOST_PATIENCE: Duration = Duration::from_secs(60);

impl Objects {
    /// Exposes a Service over HTTPS, on a named port or its only one, and returns the URL.
    /// What does that belongs to the Service, and goes when the Service does.
    pub async fn expose(&self, service: &str, port: Option<&str>) -> Result<String, Fault> {
        let (what, path) = (
            format!("Service {service}"),
            format!("/api/v1/namespaces/{}/services/{}", escape(&self.namespace), escape(service)),
        );
        let live = self.read(&what, &path).await?.ok_or_else(|| Fault::permanent(format!("there is no {what}")))?;
        let route = json!({
            "apiVersion": "route.openshift.io/v1",
            "kind": "Route",
            "metadata": {
                "name": service,
                "annotations": {format!("{EXPOSE}url"): "https://{.spec.host}"},
                "ownerReferences": [{"apiVersion": "v1", "kind": "Service", "name": service, "uid": live["metadata"]["uid"]}],
            },
            "spec": {
                "to": {"kind": "Service", "name": service},
                "port": port.map(|port| json!({"targetPort": port})),
                "tls": {"termination": "edge", "insecureEdgeTerminationPolicy": "Redirect"},
            },
        });
        let plan = self.check(vec![route]).await?;
        self.apply(&plan, &drop).await?;
        let until = async {
            tokio::time::sleep(HOST_PATIENCE).await;
            "gave up".to_owned()
        };
        self.wait_for(&plan.references(), until, &drop).await?;
        Ok(self.credentials(&plan.references()).await?.text("url").unwrap_or_default().to_owned())
    }
}
