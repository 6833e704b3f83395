//! BuildConfigs, which are left out when the image that they would build is given.

use cluster_k8s::objects::is;
use format_json::{entries, is_blank, items, text};
use serde_json::Value;

use super::{Context, namespace_of};

/// A namespace and `STREAM:TAG`.
pub(super) type Tag = (String, String);

pub(super) fn full_tag(namespace: &str, tag: &str) -> Tag {
    (namespace.to_owned(), if tag.contains(':') { tag.to_owned() } else { format!("{tag}:latest") })
}

fn tag_in(reference: &Value, namespace: &str) -> Option<Tag> {
    let namespace = Some(text(&reference["namespace"])).filter(|name| !name.is_empty()).unwrap_or(namespace);
    let name = Some(text(&reference["name"])).filter(|name| !name.is_empty())?;
    (reference["kind"] == "ImageStreamTag").then(|| full_tag(namespace, name))
}

/// The tags that a BuildConfig writes and reads.
pub(super) struct Build {
    output: Option<Tag>,
    inputs: Vec<Tag>,
}

impl Build {
    fn of(config: &Value, namespace: &str) -> Self {
        let (spec, namespace) = (&config["spec"], namespace_of(config, namespace));
        let users = entries(&spec["strategy"]).map(|(_, strategy)| strategy).chain(items(&spec["source"]["images"]));
        let inputs = users.filter_map(|user| tag_in(&user["from"], namespace)).collect();
        Self { output: tag_in(&spec["output"]["to"], namespace), inputs }
    }

    pub(super) fn all_in(objects: &[Value], namespace: &str) -> Vec<Self> {
        let configs = objects.iter().filter(|object| is(object, "build.openshift.io", "BuildConfig"));
        configs.map(|config| Self::of(config, namespace)).collect()
    }
}

impl Context<'_> {
    pub(super) fn is_built(&self, tag: &Tag) -> bool {
        self.builds.iter().any(|build| build.output.as_ref() == Some(tag))
    }

    pub(super) fn leave_out_build(&mut self, config: &Value) -> Result<(), String> {
        let output = Build::of(config, self.namespace).output.ok_or(
            "spec.output.to: Kubernetes has no builds, and only an ImageStreamTag can be given an image instead",
        )?;
        let is_intermediate =
            self.builds.iter().any(|build| build.inputs.contains(&output) && build.output.as_ref() != Some(&output));
        let (namespace, tag) = &output;
        let reason = match self.settings.mapped_image(namespace, tag) {
            Some(image) => format!("the image stream map gives {image} for {tag}"),
            // A pod that runs it too is refused for want of an image.
            None if is_intermediate => format!("{tag} is a step towards another build"),
            None => {
                let key = if namespace == self.namespace { tag.clone() } else { format!("{namespace}/{tag}") };
                return Err(format!(
                    "spec.output.to: Kubernetes has no builds; build the image elsewhere, and add {key}=IMAGE to the image stream map"
                ));
            }
        };
        let hook = if is_blank(&config["spec"]["postCommit"]) { "" } else { ", and its postCommit hook does not run" };
        self.adapted.note(config, format!("it is left out, because {reason}; nothing is built{hook}"));
        Ok(())
    }
}
