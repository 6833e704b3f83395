//! Reads templates and charts on another thread, since a large one would hold up every request.

use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::Mutex;

use super::{Image, Publisher};
use crate::{During, Fault, Service, chart::ChartSettings};

/// A [`Publisher`] for async code. It reads one item at a time, however many its source downloads at once.
pub struct BackgroundPublisher {
    publisher: Arc<Publisher>,
    turn: Mutex<()>,
}

impl From<Publisher> for BackgroundPublisher {
    fn from(publisher: Publisher) -> Self {
        Self { publisher: publisher.into(), turn: Mutex::default() }
    }
}

impl BackgroundPublisher {
    /// See [`Publisher::image`]. A spec is too small to be worth another thread.
    pub fn image(&self, image: &Image) -> Option<Result<Arc<Service>, Fault>> {
        self.publisher.image(image)
    }

    /// See [`Publisher::template`].
    pub async fn template(&self, file: Bytes) -> Result<Arc<Service>, Fault> {
        self.read(move |publisher| publisher.template(&file[..])).await
    }

    /// See [`Publisher::chart`].
    pub async fn chart(
        &self,
        package: Bytes,
        location: String,
        settings: Arc<ChartSettings>,
    ) -> Result<Arc<Service>, Fault> {
        self.read(move |publisher| publisher.chart(&package, location, &settings)).await
    }

    async fn read(
        &self,
        read: impl FnOnce(&Publisher) -> Result<Arc<Service>, Fault> + Send + 'static,
    ) -> Result<Arc<Service>, Fault> {
        let (_turn, publisher) = (self.turn.lock().await, self.publisher.clone());
        tokio::task::spawn_blocking(move || read(&publisher)).await.during("reading it")?
    }
}
