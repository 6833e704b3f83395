//! Uploading images and files.

use std::{collections::BTreeMap, time::Duration};

use broker_core::{During, Fault, Image};
use format_json::{at, items, text};
use futures::future::try_join_all;
use reqwest::{
    Body, Method, StatusCode,
    header::{CONTENT_LENGTH, CONTENT_TYPE, LOCATION},
};
use serde_json::{Value, json};

use crate::{
    Reference, Settings,
    images::{self, MANIFEST_TYPES, digest_of},
    session::{self, Session},
};

const TRANSFER_TIMEOUT: Duration = Duration::from_secs(3600);
const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const INDEX: &str = "application/vnd.oci.image.index.v1+json";
const LAYER: &str = "application/vnd.oci.image.layer.v1.tar+gzip";
const DOCKER_LAYER: &str = "application/vnd.docker.image.rootfs.diff.tar.gzip";

/// What an image adds to its base image.
pub struct Layer {
    /// Its files.
    pub tar: Vec<u8>,
    /// The same, gzipped.
    pub zipped: Vec<u8>,
    /// Labels for the image.
    pub labels: BTreeMap<String, String>,
    /// Labels that the base must have.
    pub base_labels: Vec<(&'static str, &'static str)>,
}

/// One repository of a registry, and a way in.
pub struct Repository {
    reference: Reference,
    settings: Settings,
    client: reqwest::Client,
}

struct Open<'a> {
    session: Session<'a>,
    name: &'a str,
    scope: String,
}

impl Repository {
    /// Of `settings`, the address, the login and the trust count.
    pub fn new(reference: Reference, settings: Settings) -> Result<Self, Fault> {
        Ok(Self { client: session::client(&settings)?, reference, settings })
    }

    async fn open(&self, rights: &str) -> Result<Open<'_>, Fault> {
        let (name, session) = (&*self.reference.repository, Session::open(&self.client, &self.settings).await?);
        Ok(Open { session, name, scope: format!("repository:{name}:{rights}") })
    }

    /// Adds a layer to each Linux platform of `base`. With no tag, only its digest names the image.
    pub async fn push_layer(&self, base: &Self, layer: &Layer, tag: Option<&str>) -> Result<Image, Fault> {
        let (from, mut to) = (base.open("pull").await?, self.open("pull,push").await?);
        if base.settings.url == self.settings.url {
            to.scope = format!("{} {}", to.scope, from.scope);
        }
        let version = base.reference.version.as_deref().unwrap_or("latest");
        let top = from
            .read("manifests", version)
            .await
            .map_err(|fault| Fault::new(format!("the base image {}: {fault}", base.reference)))?;
        let (mut members, mut configuration) = (Vec::new(), Value::Null);
        for member in items(&top["manifests"]).iter().filter(|member| member["platform"]["os"] == "linux") {
            let manifest;
            (manifest, configuration) =
                to.extend(&from, &from.read("manifests", text(&member["digest"])).await?, layer).await?;
            let mut descriptor = to.put_manifest(&manifest, None).await?;
            descriptor["platform"] = member["platform"].clone();
            members.push(descriptor);
        }
        let mut manifest = json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": members});
        if members.is_empty() {
            (manifest, configuration) = to.extend(&from, &top, layer).await?;
        }
        Ok(Image {
            name: format!("{}/{}", self.reference.host, to.name),
            digest: text(&to.put_manifest(&manifest, tag).await?["digest"]).to_owned(),
            user: text(&configuration["config"]["User"]).to_owned(),
            labels: serde_json::from_value(configuration["config"]["Labels"].take()).unwrap_or_default(),
        })
    }

    /// Uploads one file as an artifact, and returns its digest. `content` and `config` start with their media types.
    pub async fn push_file(
        &self,
        content: (&str, &[u8]),
        config: Option<(&str, &[u8])>,
        tag: &str,
    ) -> Result<String, Fault> {
        let to = self.open("pull,push").await?;
        let (config_type, config_content) = config.unwrap_or(("application/vnd.oci.empty.v1+json", b"{}"));
        let (described, layer) =
            (to.put_blob(config_type, config_content).await?, to.put_blob(content.0, content.1).await?);
        let mut manifest = json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": described, "layers": [layer]});
        // Without a configuration of its own, a manifest must say what it is.
        if config.is_none() {
            manifest["artifactType"] = content.0.into();
        }
        Ok(text(&to.put_manifest(&manifest, Some(tag)).await?["digest"]).to_owned())
    }
}

impl Open<'_> {
    fn path(&self, kind: &str, version: &str) -> Result<String, Fault> {
        images::check_name(&version.replacen(':', "-", 1))
            .map_err(|_| Fault::new(format!("{version:?} is no tag and no digest")))?;
        Ok(format!("/v2/{}/{kind}/{version}", self.name))
    }

    async fn read(&self, kind: &str, version: &str) -> Result<Value, Fault> {
        let body = self.session.get(&self.path(kind, version)?, &self.scope, MANIFEST_TYPES).await?.success(version)?;
        if version.contains(':') && digest_of(&body) != version {
            return Err(Fault::new(format!("what the registry sent for {version} has another digest")));
        }
        serde_json::from_slice(&body).during(format_args!("reading {version}"))
    }

    /// The manifest and the configuration of one platform's image, with all that they name uploaded.
    async fn extend(&self, from: &Open<'_>, base: &Value, layer: &Layer) -> Result<(Value, Value), Fault> {
        let mut configuration = from
            .read("blobs", base["config"]["digest"].as_str().ok_or(Fault::new("the base is no Linux image"))?)
            .await?;
        if let Some((name, value)) =
            layer.base_labels.iter().find(|(name, value)| configuration["config"]["Labels"][name] != **value)
        {
            return Err(Fault::new(format!(
                "the base image lacks the label {name}={value}, so it is no bundle base of this kind; build one from deploy/bundle-base"
            )));
        }
        layer
            .labels
            .iter()
            .for_each(|(name, value)| *at(&mut configuration, &["config", "Labels", name]) = json!(value));
        let mut append = |path: &[&str], item: Value| {
            at(&mut configuration, path).as_array_mut().into_iter().for_each(|list| list.push(item.clone()))
        };
        append(&["rootfs", "diff_ids"], digest_of(&layer.tar).into());
        append(&["history"], json!({"created_by": "chandler bundle push"}));
        let mut layers =
            try_join_all(items(&base["layers"]).iter().map(|descriptor| self.copy_blob(from, descriptor))).await?;
        layers.push(self.put_blob(LAYER, &layer.zipped).await?);
        let config =
            self.put_blob("application/vnd.oci.image.config.v1+json", configuration.to_string().as_bytes()).await?;
        Ok((json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": layers}), configuration))
    }

    /// Where to send a blob, or `None` if the repository has it now.
    async fn begin_upload(&self, digest: &str, mount_from: Option<&str>) -> Result<Option<String>, Fault> {
        if self.session.call(Method::HEAD, &self.path("blobs", digest)?, &self.scope, "*/*").await?.status.is_success()
        {
            return Ok(None);
        }
        let mount = mount_from.map(|name| format!("?mount={digest}&from={name}")).unwrap_or_default();
        let reply = self
            .session
            .call(Method::POST, &format!("/v2/{}/blobs/uploads/{mount}", self.name), &self.scope, "*/*")
            .await?;
        let (status, location) =
            (reply.status, reply.headers.get(LOCATION).and_then(|it| it.to_str().ok()).map(str::to_owned));
        reply.success(&format!("an upload to {}", self.name))?;
        match status {
            StatusCode::CREATED => Ok(None),
            _ => location.map(Some).ok_or_else(|| Fault::new("the registry named no place for an upload")),
        }
    }

    async fn upload(&self, location: &str, descriptor: &Value, body: Body) -> Result<(), Fault> {
        let request = self
            .session
            .request(Method::PUT, location, &self.scope)
            .await?
            .query(&[("digest", text(&descriptor["digest"]))]);
        let request = request
            .header(CONTENT_TYPE, "application/octet-stream")
            .header(CONTENT_LENGTH, descriptor["size"].to_string());
        let sent =
            request.timeout(TRANSFER_TIMEOUT).body(body).send().await.and_then(reqwest::Response::error_for_status);
        sent.map(drop).map_err(reqwest::Error::without_url).during(format_args!("uploading to {}", self.name))
    }

    async fn put_blob(&self, media_type: &str, content: &[u8]) -> Result<Value, Fault> {
        let descriptor = json!({"mediaType": media_type, "digest": digest_of(content), "size": content.len()});
        if let Some(location) = self.begin_upload(text(&descriptor["digest"]), None).await? {
            self.upload(&location, &descriptor, content.to_vec().into()).await?;
        }
        Ok(descriptor)
    }

    /// Within one registry nothing is transferred. Between two, a layer streams through.
    async fn copy_blob(&self, from: &Open<'_>, descriptor: &Value) -> Result<Value, Fault> {
        let (digest, is_near) = (text(&descriptor["digest"]), from.session.url == self.session.url);
        if let Some(location) = self.begin_upload(digest, is_near.then_some(from.name)).await? {
            let request = from.session.request(Method::GET, &from.path("blobs", digest)?, &from.scope).await?;
            let source = request.timeout(TRANSFER_TIMEOUT).send().await.and_then(reqwest::Response::error_for_status);
            let source = source.map_err(reqwest::Error::without_url).during("reading a layer of the base image")?;
            self.upload(&location, descriptor, source.into()).await?;
        }
        let media_type = Some(text(&descriptor["mediaType"])).filter(|kind| *kind != DOCKER_LAYER).unwrap_or(LAYER);
        Ok(json!({"mediaType": media_type, "digest": digest, "size": descriptor["size"]}))
    }

    async fn put_manifest(&self, manifest: &Value, tag: Option<&str>) -> Result<Value, Fault> {
        let (body, media_type) = (manifest.to_string(), text(&manifest["mediaType"]));
        let (digest, size) = (digest_of(body.as_bytes()), body.len());
        let path = self.path("manifests", tag.unwrap_or(&digest))?;
        let url = self.session.url.join(&path).during("naming the manifest")?;
        let request = || self.session.client.put(url.clone()).header(CONTENT_TYPE, media_type).body(body.clone());
        self.session.exchange(request, &self.scope).await?.success(&format!("the manifest of {}", self.name))?;
        Ok(json!({"mediaType": media_type, "digest": digest, "size": size}))
    }
}
