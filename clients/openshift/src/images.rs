//! Image streams.

use std::collections::BTreeMap;

use client_kubernetes::{Error, Step, escape};
use openshift_openapi::api::image::v1;
use serde_json::Value;

use crate::{Client, collection};

/// What an image stream tag points at.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Image {
    /// The pull reference, by digest.
    pub reference: String,
    /// The image's `USER`.
    pub user: String,
    /// The image's labels.
    pub labels: BTreeMap<String, String>,
}

impl Client {
    /// The names of a namespace's image streams.
    pub async fn image_streams(&self, namespace: &str) -> Result<Vec<String>, Error> {
        let streams = self.list("image", namespace, "imagestreams").await?;
        Ok(streams.iter().filter_map(|stream| stream["metadata"]["name"].as_str()).map(str::to_owned).collect())
    }

    async fn read_image(&self, namespace: &str, plural: &str, name: &str) -> Result<Value, Error> {
        let found = self.cluster.read(&format!("{}/{}", collection("image", namespace, plural), escape(name))).await;
        Ok(found.step(format_args!("reading image {namespace}/{name}"))?.unwrap_or_default()["image"].clone())
    }

    /// The image of `STREAM:TAG`, or `None` if it is absent or not imported.
    pub async fn image(&self, namespace: &str, tag: &str) -> Result<Option<Image>, Error> {
        let mut image = self.read_image(namespace, "imagestreamtags", tag).await?;
        let Some(reference) = image["dockerImageReference"].as_str().map(str::to_owned) else { return Ok(None) };
        if let Some(digest) = linux_member(&image) {
            let stream = tag.split(':').next().unwrap_or_default();
            image = self.read_image(namespace, "imagestreamimages", &format!("{stream}@{digest}")).await?;
        }
        let image = Image::read(reference, image).map_err(kube::Error::SerdeError);
        image.map(Some).step(format_args!("reading image {namespace}/{tag}"))
    }
}

/// The digest of the member that has a manifest list's labels. `openshift-openapi` knows no such lists.
fn linux_member(image: &Value) -> Option<&str> {
    let members = image["dockerImageManifests"].as_array()?.iter().filter(|member| member["os"] == "linux");
    members.min_by_key(|member| member["architecture"] != "amd64")?["digest"].as_str()
}

impl Image {
    /// `image` is null if the server does not have it.
    fn read(reference: String, mut image: Value) -> serde_json::Result<Self> {
        // The type requires layers, which we never read and today's servers may leave out.
        if let Some(fields) = image.as_object_mut() {
            fields.insert("dockerImageLayers".to_owned(), Value::Array(Vec::new()));
        }
        let image: Option<v1::Image> = serde_json::from_value(image)?;
        let metadata = image.and_then(|image| image.docker_image_metadata).map(|raw| raw.0).unwrap_or_default();
        let config = &metadata["Config"];
        let labels = serde_json::from_value(config["Labels"].clone()).unwrap_or_default();
        Ok(Self { reference, user: config["User"].as_str().unwrap_or_default().to_owned(), labels })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_image_gives_its_user_and_labels() {
        let config = json!({"Config": {"User": "26", "Labels": {"a": "b"}}});
        let stored =
            json!({"metadata": {"name": "sha256:1", "creationTimestamp": null}, "dockerImageMetadata": config});

        let image = Image::read("db".to_owned(), stored).unwrap();

        assert_eq!((&*image.user, image.labels), ("26", [("a".to_owned(), "b".to_owned())].into()));
        assert!(Image::read("db".to_owned(), Value::Null).unwrap().labels.is_empty());
        assert!(Image::read("db".to_owned(), json!({"metadata": 7})).is_err());
    }

    #[test]
    fn of_a_manifest_list_linux_is_taken_and_amd64_first() {
        let member = |os, architecture| json!({"os": os, "architecture": architecture, "digest": architecture});
        for (members, expected) in [
            (json!([member("linux", "arm64"), member("linux", "amd64")]), Some("amd64")),
            (json!([member("windows", "amd64"), member("linux", "arm64")]), Some("arm64")),
            (Value::Null, None),
        ] {
            assert_eq!(linux_member(&json!({"dockerImageManifests": members})), expected);
        }
    }
}
