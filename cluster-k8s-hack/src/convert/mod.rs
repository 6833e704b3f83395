//! OpenShift's objects as plain Kubernetes ones. What would not work the same is refused.

mod builds;
mod certificates;
mod controller;
mod deployment;
mod images;
mod mounts;
mod passthrough;
mod reencrypt;
mod route;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use broker_core::Fault;
use cluster_k8s::objects::{Adapted, containers, group, is, name, project_as, title};
pub(crate) use controller::Discovered;
pub use controller::IngressController;
use format_json::{entries, items, text};
pub(crate) use route::depends_on_controller;
use serde_json::Value;

/// OpenShift's built-in groups. Others that end the same way belong to operators, which run anywhere.
const OWN_GROUPS: [&str; 12] = [
    "apps",
    "authorization",
    "build",
    "image",
    "network",
    "oauth",
    "project",
    "quota",
    "route",
    "security",
    "template",
    "user",
];
const OWN_ROLES: [&str; 7] = [
    "system:image-*",
    "system:openshift:*",
    "system:deployer",
    "system:build-*",
    "cluster-reader",
    "self-provisioner",
    "registry-*",
];

/// What a conversion must be told, because plain Kubernetes does not know it.
#[derive(Debug, Clone, Default)]
pub struct Conversion {
    /// A Route with no host gets `NAME-NAMESPACE.DOMAIN`. Without a domain it is refused.
    pub ingress_domain: Option<String>,
    /// The class of each Ingress, if not the cluster's default.
    pub ingress_class: Option<String>,
    /// What serves that class, if its IngressClass does not say or cannot be read.
    pub ingress_controller: Option<IngressController>,
    /// Whether ingress-nginx runs with `--enable-ssl-passthrough`, which no object shows.
    pub ssl_passthrough: bool,
    /// `NAMESPACE/NAME` or `NAMESPACE/NAME/LISTENER`. With it, Routes become HTTPRoutes.
    pub gateway: Option<String>,
    /// The Gateway's listener for passthrough Routes, if not the one on port 443 or the Gateway cannot be read.
    pub passthrough_listener: Option<String>,
    /// The cert-manager issuer of serving certificates: a ClusterIssuer's name, or `KIND[.GROUP]/NAME`.
    pub certificate_issuer: Option<String>,
    /// Images, by `NAMESPACE/STREAM:TAG` or `STREAM:TAG`.
    pub image_streams: BTreeMap<String, String>,
}

/// One conversion under way.
struct Context<'a> {
    settings: &'a Conversion,
    discovered: &'a Discovered,
    namespace: &'a str,
    objects: &'a [Value],
    builds: Vec<builds::Build>,
    /// All objects, and the live Services that Routes point at, by kind, namespace and name.
    known: HashMap<[String; 3], &'a Value>,
    /// The number of each named container port, unless pods disagree.
    port_numbers: HashMap<&'a str, Option<i64>>,
    adapted: Adapted,
}

fn namespace_of<'a>(object: &'a Value, default: &'a str) -> &'a str {
    Some(text(&object["metadata"]["namespace"])).filter(|name| !name.is_empty()).unwrap_or(default)
}

/// The namespace and name of each Service that a Route points at and no object defines.
pub(crate) fn outside_services<'a>(objects: &'a [Value], namespace: &'a str) -> BTreeSet<(&'a str, &'a str)> {
    let routes = objects.iter().filter(|object| is(object, "route.openshift.io", "Route"));
    let targets = routes.flat_map(|route| {
        route::backends(route).map(|backend| (namespace_of(route, namespace), text(&backend["name"])))
    });
    let services = objects.iter().filter(|object| is(object, "", "Service"));
    &targets.filter(|(_, name)| !name.is_empty()).collect::<BTreeSet<_>>()
        - &services.map(|service| (namespace_of(service, namespace), name(service))).collect()
}

impl Conversion {
    /// Converts objects for `namespace`. `services` are live ones that Routes may point at.
    /// A refusal names every object and field that stands in the way.
    pub fn convert(&self, objects: Vec<Value>, namespace: &str, services: Vec<Value>) -> Result<Adapted, Fault> {
        self.convert_with(objects, namespace, services, &Discovered::default())
    }

    pub(crate) fn convert_with(
        &self,
        objects: Vec<Value>,
        namespace: &str,
        services: Vec<Value>,
        discovered: &Discovered,
    ) -> Result<Adapted, Fault> {
        let is_consulted = |object: &&Value| {
            ["Service", "Secret", "ConfigMap", "ImageStream", "ImageStreamTag", "DeploymentConfig"]
                .contains(&text(&object["kind"]))
        };
        let known = objects
            .iter()
            .chain(&services)
            .filter(is_consulted)
            .map(|object| {
                ([text(&object["kind"]), namespace_of(object, namespace), name(object)].map(str::to_owned), object)
            })
            .collect();
        let mut port_numbers = HashMap::new();
        for port in objects.iter().flat_map(containers).flat_map(|(_, container)| items(&container["ports"])) {
            let number = port["containerPort"].as_i64();
            port_numbers
                .entry(text(&port["name"]))
                .and_modify(|known| *known = number.filter(|_| *known == number))
                .or_insert(number);
        }
        let mut context = Context {
            settings: self,
            discovered,
            namespace,
            objects: &objects,
            builds: builds::Build::all_in(&objects, namespace),
            known,
            port_numbers,
            adapted: Adapted::default(),
        };
        let mistakes =
            objects.iter().filter_map(|object| Some(format!("{}: {}", title(object), context.convert(object).err()?)));
        Fault::unless_empty(mistakes.collect())?;
        Ok(context.adapted)
    }
}

impl<'a> Context<'a> {
    fn find(&self, kind: &str, namespace: &str, wanted: &str) -> Option<&'a Value> {
        let key = [kind, namespace, wanted].map(str::to_owned);
        self.known.get(&key).copied()
    }

    fn convert(&mut self, object: &Value) -> Result<(), String> {
        self.check_annotations(object)?;
        if mounts::asks_for_bundle(object) {
            return self.leave_out_bundle(object).map_err(|cause| format!("annotation inject-cabundle: {cause}"));
        }
        let own_group = group(object).strip_suffix(".openshift.io").filter(|group| OWN_GROUPS.contains(group));
        let converted = match (own_group, text(&object["kind"])) {
            (Some("route"), "Route") => return self.route(object),
            (Some("build"), "BuildConfig") => return self.leave_out_build(object),
            (Some("apps"), "DeploymentConfig") => self.deployment(&self.with_images(object)?)?,
            (Some("project"), "Project" | "ProjectRequest") => project_as(object, "v1", "Namespace"),
            (Some("image"), "ImageStream" | "ImageStreamTag") => {
                self.adapted.note(object, "its images are written into the pods that use them, and it is left out");
                return Ok(());
            }
            (Some(_), _) => return Err("kind: Kubernetes has no equivalent".to_owned()),
            (None, _) => self.retarget(self.with_images(object)?),
        };
        let role = &converted["roleRef"];
        if role["kind"] == "ClusterRole" && broker_core::matches_any(&OWN_ROLES, text(&role["name"])) {
            return Err(format!("roleRef: only OpenShift has the role {}", text(&role["name"])));
        }
        let converted = self.with_certificates(converted);
        self.adapted.objects.push(converted);
        Ok(())
    }

    fn check_annotations(&mut self, object: &Value) -> Result<(), String> {
        for (annotation, _) in entries(&object["metadata"]["annotations"]) {
            if annotation.ends_with(certificates::SERVING) {
                self.serving_certificate(object, annotation)
                    .map_err(|cause| format!("annotation {annotation}: {cause}"))?;
            }
            if annotation.starts_with("serviceaccounts.openshift.io/oauth-") {
                self.adapted.note(object, "Kubernetes has no OAuth server to sign in with");
            }
        }
        if items(&object["metadata"]["finalizers"]).iter().any(|finalizer| text(finalizer).contains("openshift.io/")) {
            return Err("metadata.finalizers: nothing on Kubernetes would remove OpenShift's".to_owned());
        }
        Ok(())
    }
}
