//! Chandler's own routes for seeing which instances and bindings there are.

use std::sync::Arc;

use axum::{
    Extension, Json,
    extract::{Query, State},
    http::Uri,
};
use broker_core::{
    Caller, Listed, Paging,
    osb::{BindingPage, InstancePage, InstanceSummary},
};
use serde::Deserialize;

use crate::{
    Api,
    extract::Call,
    reply::{ErrorReply, invalid},
};

const DEFAULT_LIMIT: usize = 100;

#[derive(Deserialize)]
struct Options {
    after: Option<String>,
    limit: Option<usize>,
    namespace: Option<String>,
}

fn filled(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}

impl Options {
    fn of(uri: &Uri) -> Result<Self, ErrorReply> {
        Query::try_from_uri(uri).map(|query| query.0).map_err(|error| invalid(error.body_text()))
    }

    fn paging(&self) -> Paging<'_> {
        Paging { after: filled(&self.after), limit: self.limit.unwrap_or(DEFAULT_LIMIT) }
    }
}

pub(crate) async fn instances(
    State(api): State<Arc<Api>>,
    Extension(caller): Extension<Caller>,
    uri: Uri,
) -> Result<Json<InstancePage>, ErrorReply> {
    let options = Options::of(&uri)?;
    let Listed { items, next } = api.broker.instances(&caller, filled(&options.namespace), options.paging()).await?;
    Ok(Json(InstancePage { instances: items.into_iter().map(|view| view.summary).collect(), next }))
}

pub(crate) async fn bindings(
    State(api): State<Arc<Api>>,
    call: Call,
    uri: Uri,
) -> Result<Json<BindingPage>, ErrorReply> {
    let options = Options::of(&uri)?;
    let Listed { items, next } = api.broker.bindings(&call.caller, &call.instance, options.paging()).await?;
    Ok(Json(BindingPage { bindings: items.into_iter().map(|view| view.summary).collect(), next }))
}

pub(crate) async fn summary(State(api): State<Arc<Api>>, call: Call) -> Result<Json<InstanceSummary>, ErrorReply> {
    Ok(Json(api.broker.instance_view(&call.caller, &call.instance).await?.summary))
}
