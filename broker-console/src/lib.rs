//! The console: pages rendered on the server, for the same accounts as the API.
//!
//! It keeps no session, so any replica can answer any request.
//!
//! ```
//! fn application(api: &broker_http::Api) -> axum::Router {
//!     axum::Router::new().nest("/broker", api.osb()).merge(broker_console::pages(api))
//! }
//! ```

mod assets;
mod bindings;
mod catalog;
mod changes;
mod form;
mod guard;
mod instances;
mod order;
mod page;
mod paths;
mod present;
mod removal;
mod sources;
mod words;

use std::sync::Arc;

use axum::{
    Router, middleware,
    response::Redirect,
    routing::{any, get, post},
};
use broker_http::Api;
use paths::HOME;

/// All of [`Api::router`], with the pages, to which `/` leads.
pub fn router(api: &Api) -> Router {
    api.router_with(pages(api).route("/", get(Redirect::temporary(HOME))))
}

/// The pages, from `/console` down. Merge it into a router: its links do not follow a prefix.
pub fn pages(api: &Api) -> Router {
    const INSTANCE: &str = "/console/instances/{instance}";
    const BINDING: &str = "/console/instances/{instance}/bindings/{binding}";
    Router::new()
        .route(HOME, get(catalog::show))
        .route("/console/", get(Redirect::temporary(HOME)))
        .route("/console/services/{service}", get(order::order).post(order::order))
        .route(paths::INSTANCES, get(instances::list))
        .route(INSTANCE, get(instances::show))
        .route(&format!("{INSTANCE}/update"), get(changes::update).post(changes::update))
        .route(&format!("{INSTANCE}/upgrade"), get(changes::upgrade).post(changes::upgrade))
        .route(&format!("{INSTANCE}/delete"), get(removal::deprovision).post(removal::deprovision))
        .route(&format!("{INSTANCE}/bind"), get(bindings::bind).post(bindings::bind))
        .route(BINDING, get(bindings::show))
        .route(&format!("{BINDING}/credentials"), get(bindings::show).post(bindings::reveal))
        .route(&format!("{BINDING}/rotate"), get(bindings::rotate).post(bindings::rotate))
        .route(&format!("{BINDING}/delete"), get(removal::unbind).post(removal::unbind))
        .route(paths::SOURCES, get(sources::show))
        .route("/console/sources/refresh", post(sources::refresh))
        .route("/console/{*unknown}", any(page::unknown))
        .route_layer(middleware::from_fn_with_state(Arc::new(api.clone()), guard::admit))
        .merge(assets::routes())
}
