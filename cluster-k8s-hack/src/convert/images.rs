//! Image streams, which Kubernetes lacks, as the images that they stand for.

use cluster_k8s::objects::{containers, pod_spec, triggers};
use format_json::{at, is_blank, items, take, text};
use serde_json::Value;

use super::{Context, Conversion, builds::full_tag, namespace_of};

const INTERNAL_REGISTRY: &str = "image-registry.openshift-image-registry.svc:5000/";
/// How many tags may refer to one another.
const MAX_ALIASES: usize = 16;
/// Any group will do, as on OpenShift: what counts is that the volume and the pod share it.
const VOLUME_GROUP: i64 = 1001;

/// Whether a workload asks that its images' names be looked up as stream tags.
fn resolves_names(workload: &Value) -> bool {
    [workload, &workload["spec"]["template"]]
        .iter()
        .any(|part| part["metadata"]["annotations"]["alpha.image.policy.openshift.io/resolve-names"] == "*")
}

impl Conversion {
    pub(crate) fn mapped_image(&self, namespace: &str, tag: &str) -> Option<String> {
        self.image_streams.get(&format!("{namespace}/{tag}")).or(self.image_streams.get(tag)).cloned()
    }
}

impl Context<'_> {
    /// The template's own streams come first, and then the configured map.
    fn resolve(&self, namespace: &str, tag: &str, aliases: usize) -> Option<String> {
        // A build would have replaced whatever the stream starts with.
        let full = full_tag(namespace, tag);
        if self.is_built(&full) {
            return self.settings.mapped_image(namespace, &full.1);
        }
        let (stream_name, tag_name) = tag.split_once(':').unwrap_or((tag, "latest"));
        let spec = &self.find("ImageStream", namespace, stream_name).unwrap_or(&Value::Null)["spec"];
        let listed = items(&spec["tags"]).iter().find(|listed| listed["name"] == tag_name);
        let from = &listed
            .or(self.find("ImageStreamTag", namespace, tag).map(|object| &object["tag"]))
            .unwrap_or(&Value::Null)["from"];
        let own = match (text(&from["kind"]), text(&from["name"])) {
            ("DockerImage", image) => Some(image.to_owned()),
            ("ImageStreamTag", alias) if aliases < MAX_ALIASES => {
                let alias = if alias.contains(':') { alias.to_owned() } else { format!("{stream_name}:{alias}") };
                self.resolve(
                    from["namespace"].as_str().filter(|name| !name.is_empty()).unwrap_or(namespace),
                    &alias,
                    aliases + 1,
                )
            }
            _ => spec["dockerImageRepository"]
                .as_str()
                .filter(|name| !name.is_empty())
                .map(|name| format!("{name}:{tag_name}")),
        };
        own.or_else(|| self.settings.mapped_image(namespace, tag))
    }

    /// A workload with the images that OpenShift would have filled in.
    pub(super) fn with_images(&self, original: &Value) -> Result<Value, String> {
        let (mut object, namespace) = (original.clone(), namespace_of(original, self.namespace));
        let mut images = Vec::new();
        for (pointer, container) in containers(original) {
            let image = text(&container["image"]);
            let stream = self.find("ImageStream", namespace, image.split(':').next().unwrap_or_default());
            let internal = image.strip_prefix(INTERNAL_REGISTRY).and_then(|path| path.split_once('/'));
            let named = internal.or(resolves_names(original).then_some((namespace, image)));
            if stream.is_some_and(|stream| stream["spec"]["lookupPolicy"]["local"] == true) {
                images.push((pointer, namespace.to_owned(), image.to_owned()));
            } else if let Some((home, tag)) =
                named.map(|(home, tag)| full_tag(home, tag)).filter(|tag| self.is_built(tag))
            {
                images.push((pointer, home, tag));
            }
        }
        images.extend(
            triggers(original, namespace)?
                .into_iter()
                .map(|trigger| (trigger.container, trigger.namespace, trigger.tag)),
        );
        for (pointer, namespace, tag) in &images {
            let image = self.resolve(namespace, tag, 0);
            let image = image.ok_or_else(|| {
                let full = full_tag(namespace, tag);
                let tag = if self.is_built(&full) { &full.1 } else { tag };
                format!("image trigger: no image is known for {namespace}/{tag}; add it to the image stream map")
            })?;
            object
                .pointer_mut(pointer)
                .into_iter()
                .for_each(|container| *at(container, &["image"]) = image.as_str().into());
        }
        if let Some((_, container)) = containers(&object).iter().find(|(_, container)| is_blank(&container["image"])) {
            return Err(format!("image: container {} has none, and no trigger gives one", text(&container["name"])));
        }
        take(&mut object, &["metadata", "annotations", "image.openshift.io/triggers"]);

        // Images made for OpenShift count on it to let them write to their volumes.
        let has_claims = !is_blank(&original["spec"]["volumeClaimTemplates"]);
        let is_for_openshift = !images.is_empty() || original["kind"] == "DeploymentConfig";
        if let Some(pod) =
            pod_spec(original).and_then(|pointer| object.pointer_mut(pointer)).filter(|_| is_for_openshift)
            && pod["securityContext"]["fsGroup"].is_null()
            && (has_claims || items(&pod["volumes"]).iter().any(|volume| volume["persistentVolumeClaim"].is_object()))
        {
            *at(pod, &["securityContext", "fsGroup"]) = VOLUME_GROUP.into();
            *at(pod, &["securityContext", "fsGroupChangePolicy"]) = "OnRootMismatch".into();
        }
        Ok(object)
    }
}
