//! Image streams and Templates as sources of services.

use async_trait::async_trait;
use broker_core::{
    Artifact, BackgroundPublisher, During, Fault, Filter, Found, Image, Publisher, Source, SourceBudget,
};
use client_kubernetes::Cluster;
use client_openshift::Client;
use format_json::text;
use futures::StreamExt;

const CONCURRENT_IMAGES: usize = 16;

/// The bundles among the image streams of some namespaces.
pub struct ImageStreamSource {
    /// The cluster.
    pub cluster: Cluster,
    /// Where to look.
    pub namespaces: Vec<String>,
    /// The tag of every stream.
    pub tag: String,
    /// Which of the names `NAMESPACE/STREAM` count.
    pub filter: Filter,
    /// How the bundles are published.
    pub publisher: Publisher,
}

impl ImageStreamSource {
    async fn read(&self, client: &Client, publisher: &Publisher, namespace: &str, stream: String) -> Option<Found> {
        let tag = format!("{stream}:{}", self.tag);
        let service = match client.image(namespace, &tag).await.during("reading the tag").transpose()? {
            Ok(image) => {
                let (name, digest) = image.reference.split_once('@')?;
                publisher.read(&Artifact::Image(Image {
                    name: name.to_owned(),
                    digest: digest.to_owned(),
                    user: image.user,
                    labels: image.labels,
                }))?
            }
            Err(fault) => Err(fault),
        };
        Some(Found { origin: format!("{namespace}/{tag}"), service })
    }
}

#[async_trait]
impl Source for ImageStreamSource {
    fn name(&self) -> &str {
        &self.publisher.source
    }

    async fn load(&self) -> Result<Vec<Found>, Fault> {
        let (client, publisher, mut found) =
            (Client::new(self.cluster.clone()), self.publisher.current().await?, Vec::new());
        for namespace in &self.namespaces {
            let mut streams = client.image_streams(namespace).await.during("reading image streams")?;
            streams.retain(|stream| self.filter.allows(&format!("{namespace}/{stream}")));
            let reads = futures::stream::iter(streams).map(|stream| self.read(&client, &publisher, namespace, stream));
            found.extend(reads.buffer_unordered(CONCURRENT_IMAGES).collect::<Vec<_>>().await.into_iter().flatten());
        }
        Ok(found)
    }
}

/// The Templates of some namespaces.
pub struct TemplateSource {
    /// The cluster.
    pub cluster: Cluster,
    /// Where to look.
    pub namespaces: Vec<String>,
    /// Which of the names `NAMESPACE/TEMPLATE` count.
    pub filter: Filter,
    /// How the templates are published.
    pub publisher: Publisher,
}

#[async_trait]
impl Source for TemplateSource {
    fn name(&self) -> &str {
        &self.publisher.source
    }

    async fn load(&self) -> Result<Vec<Found>, Fault> {
        let (client, mut found, mut budget) = (Client::new(self.cluster.clone()), Vec::new(), SourceBudget::default());
        let publisher = BackgroundPublisher::from(self.publisher.clone());
        for namespace in &self.namespaces {
            for template in client.templates(namespace).await.during("reading templates")? {
                let origin = format!("{namespace}/{}", text(&template["metadata"]["name"]));
                if self.filter.allows(&origin) {
                    let mut service = publisher.require(Artifact::file(template.to_string())).await;
                    budget.admit(&mut service)?;
                    found.push(Found { origin, service });
                }
            }
        }
        Ok(found)
    }
}
