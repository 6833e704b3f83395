//! The style sheet, the script and the icon, which are part of the program and need no account.

use std::sync::LazyLock;

use axum::{Router, http::header, routing::get};
use broker_core::ids;

const ASSETS: [(&str, &str, &str); 3] = [
    (
        "console.css",
        "text/css; charset=utf-8",
        concat!(
            include_str!("../assets/base.css"),
            include_str!("../assets/parts.css"),
            include_str!("../assets/forms.css")
        ),
    ),
    ("console.js", "text/javascript; charset=utf-8", include_str!("../assets/console.js")),
    ("icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")),
];

/// Changes with their content, so that a browser does not keep old ones after an upgrade.
pub(super) static VERSION: LazyLock<String> = LazyLock::new(|| ids::digest(ASSETS.map(|(.., text)| text).concat()));

pub(super) fn routes() -> Router {
    ASSETS.into_iter().fold(Router::new(), |router, (name, kind, text)| {
        let headers = [
            (header::CONTENT_TYPE, kind),
            (header::CACHE_CONTROL, "max-age=3600"),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        ];
        router.route(&format!("/console/assets/{name}"), get((headers, text)))
    })
}
