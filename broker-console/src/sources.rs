//! Each source's health.

use askama::Template;
use axum::http::StatusCode;
use broker_core::SourceStatus;
use broker_http::require_unconfined;

use super::{
    guard::Visit,
    page::{Frame, Reply, Section, render, see},
    paths::{self, Address},
    present::{Badge, Moment, counted},
};

const MAX_SKIPPED_SHOWN: usize = 100;

struct Source {
    status: SourceStatus,
    badge: Badge,
    services: String,
    loaded: Option<Moment>,
    more_skipped: usize,
}

#[derive(Template)]
#[template(path = "sources.html")]
struct SourcesPage {
    frame: Frame,
    sources: Vec<Source>,
    follows_refresh: bool,
}

impl Source {
    fn new(mut status: SourceStatus) -> Self {
        let (tone, text) = match (&status.fault, status.skipped.len()) {
            (Some(_), _) => ("bad", "Cannot load".to_owned()),
            _ if status.loaded_at.is_none() => ("busy", "Loading".to_owned()),
            (None, 0) => ("good", "Healthy".to_owned()),
            (None, skipped) => ("warn", format!("{skipped} skipped")),
        };
        let more_skipped = status.skipped.len().saturating_sub(MAX_SKIPPED_SHOWN);
        status.skipped.truncate(MAX_SKIPPED_SHOWN);
        let (services, loaded) = (counted(status.services, "service"), status.loaded_at.map(Moment::from));
        Self { status, badge: Badge { tone, text }, services, loaded, more_skipped }
    }
}

pub(super) async fn show(Visit { broker, caller }: Visit, address: Address) -> Reply {
    require_unconfined(&caller)?;
    let sources: Vec<_> = broker.sources().into_iter().map(Source::new).collect();
    let follows_refresh = address.option("refreshed").is_some();
    let is_live = sources.iter().any(|source| source.badge.is_busy());
    let frame = Frame::new(&caller, Section::Sources, "Sources").live_if(is_live);
    render(StatusCode::OK, &SourcesPage { frame, sources, follows_refresh })
}

pub(super) async fn refresh(Visit { broker, caller }: Visit) -> Reply {
    require_unconfined(&caller)?;
    broker.refresh_catalog(&caller).await;
    see(&paths::with(paths::SOURCES, &[("refreshed", "true")]))
}
