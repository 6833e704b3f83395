//! The PostgreSQL store.

use std::sync::Arc;

use broker_core::Store;
use client_postgres::{PostgresStore, Settings};

use crate::config::Config;

pub(super) async fn store(Config { dao, .. }: &Config) -> anyhow::Result<Arc<dyn Store>> {
    let settings = Settings {
        url: dao.postgres_url.clone().unwrap_or_default(),
        password_file: dao.postgres_password_file.clone(),
        ca_file: dao.postgres_ca_file.clone(),
        broker: dao.name().to_owned(),
    };
    Ok(Arc::new(PostgresStore::connect(settings).await?))
}
