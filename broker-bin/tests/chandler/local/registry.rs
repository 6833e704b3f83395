//! Registry behaviour that the lab's registry cannot be made to show.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
};

use axum::{
    Json, Router,
    extract::{Query, Request, State},
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use crate::support::{
    assert_holds, probe,
    registry::{digest, spec_label},
    serve_mock,
    server::Setup,
    until,
};

/// Holds `a`, `b` and `c`, one on each page, and gives tokens to `reader:secret`.
#[derive(Default)]
struct Mock {
    is_down: AtomicBool,
    fails_for_b: AtomicBool,
    refuses_to_list: AtomicBool,
    limits_next_manifest: AtomicBool,
    /// Of manifests and blobs.
    reads: AtomicUsize,
}

fn configuration(name: &str) -> String {
    let mut spec = probe::spec();
    spec["name"] = name.into();
    json!({"config": {"Labels": spec_label(&spec)}}).to_string()
}

async fn answer(
    State(mock): State<Arc<Mock>>,
    Query(query): Query<HashMap<String, String>>,
    request: Request,
) -> Response {
    let header = |name| request.headers().get(name).map_or("", |value| value.to_str().unwrap());
    let (host, parts) = (header("host"), request.uri().path().split('/').skip(1).collect::<Vec<_>>());
    let scope = match parts[..] {
        _ if mock.is_down.load(SeqCst) => return StatusCode::BAD_GATEWAY.into_response(),
        ["v2", "auth", "token"] => return Json(json!({"access_token": "hub"})).into_response(),
        ["v2", "namespaces", "org", "repositories"] if header("authorization") == "Bearer hub" => {
            let (name, next) = if query.contains_key("page") {
                ("b", None)
            } else {
                ("a", Some(format!("http://{host}/v2/namespaces/org/repositories?page=2")))
            };
            return Json(json!({"results": [{"name": name}], "next": next})).into_response();
        }
        ["api", "v1", "repository"] if header("authorization") == "Bearer secret" && query["namespace"] == "org" => {
            let (name, next) =
                if query.get("next_page").is_some_and(|token| token == "t=") { ("b", None) } else { ("a", Some("t=")) };
            return Json(json!({"repositories": [{"name": name}], "next_page": next})).into_response();
        }
        ["v1", "search"] if query["q"] == "\"*-apb\"" => {
            return Json(json!({"results": [{"name": "org/a"}, {"name": "org/b"}]})).into_response();
        }
        // The second is `$oauthtoken:secret`.
        ["token"]
            if ["Basic cmVhZGVyOnNlY3JldA==", "Basic JG9hdXRodG9rZW46c2VjcmV0"].contains(&header("authorization")) =>
        {
            return Json(json!({"token": query["scope"]})).into_response();
        }
        ["v2", "_catalog"] => "registry:catalog:*".to_owned(),
        ["v2", "org", name, ..] => format!("repository:org/{name}:pull"),
        ["v2", name, ..] => format!("repository:{name}:pull"),
        _ => return StatusCode::UNAUTHORIZED.into_response(),
    };
    if header("authorization") != format!("Bearer {scope}") {
        let challenge = format!(r#"Bearer realm="http://{host}/token",service="mock""#);
        return (StatusCode::UNAUTHORIZED, [("www-authenticate", challenge)]).into_response();
    }
    let page = |name, link: String| ([("link", link)], Json(json!({"repositories": [name]}))).into_response();
    match (parts[1..].strip_prefix(&["org"]).unwrap_or(&parts[1..]), query.get("last").map(String::as_str)) {
        (["_catalog"], _) if mock.refuses_to_list.load(SeqCst) => StatusCode::NOT_FOUND.into_response(),
        (["_catalog"], None) => page("a", r#"</v2/_catalog?n=1&last=a>; rel="next""#.to_owned()),
        (["_catalog"], Some("a")) => page("b", format!("<http://{host}/v2/_catalog?n=1&last=b>; rel=next")),
        (["_catalog"], _) => page("c", String::new()),
        (["b", ..], _) if mock.fails_for_b.load(SeqCst) => StatusCode::BAD_GATEWAY.into_response(),
        ([_, "manifests", _], _) if mock.limits_next_manifest.swap(false, SeqCst) => {
            (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "1")]).into_response()
        }
        ([name, "manifests", _], _) => {
            let config = json!({"mediaType": "application/vnd.oci.image.config.v1+json", "digest": digest(configuration(name).as_bytes())});
            let manifest = json!({"schemaVersion": 2, "config": config}).to_string();
            mock.reads.fetch_add(usize::from(request.method() == "GET"), SeqCst);
            ([("docker-content-digest", digest(manifest.as_bytes()))], manifest).into_response()
        }
        (parts, _) => {
            mock.reads.fetch_add(1, SeqCst);
            configuration(parts[0]).into_response()
        }
    }
}

async fn broker_of(mock: &Arc<Mock>, changes: Value) -> Setup {
    let url = serve_mock(Router::new().fallback(answer).with_state(mock.clone())).await;
    let mut source =
        json!({"type": "apiv2", "name": "test", "url": url, "white_list": [".*"], "user": "reader", "pass": "secret"});
    crate::support::merge(&mut source, changes);
    Setup::new().with(json!({"registry": [source]})).with_mock_cluster(Router::new()).await
}

#[tokio::test]
async fn tokens_pages_and_a_rate_limit_are_followed() {
    let mock = Arc::new(Mock { limits_next_manifest: true.into(), ..Mock::default() });
    let broker = broker_of(&mock, json!({"black_list": ["^b$"]})).await.start().await;
    assert_eq!(broker.service_names().await, ["test-a", "test-c"]);
}

#[tokio::test]
async fn a_wrong_password_is_named_and_no_empty_catalog_is_served() {
    let broker = broker_of(&Arc::default(), json!({"pass": "wrong"})).await.start().await;
    assert_holds(&broker.source(0).await["fault"], "authentication failed");
    broker.get("/v2/catalog").await.is(503);
}

#[tokio::test]
async fn named_images_need_no_listing() {
    let mock = Arc::new(Mock { refuses_to_list: true.into(), ..Mock::default() });
    let broker = broker_of(&mock, json!({"images": ["b"]})).await.start().await;
    assert_eq!(broker.service_names().await, ["test-b"]);
}

#[tokio::test]
async fn an_outage_keeps_the_catalog_across_a_restart_and_a_refresh_fetches_only_changes() {
    let mock = Arc::default();
    let setup = broker_of(&mock, json!({})).await.with(json!({"broker": {"refresh_interval": "600ms"}}));
    let broker = setup.start().await;
    until("a second load", || async { broker.process.log().matches("\"loaded\"").count() > 1 }).await;
    assert_eq!(mock.reads.load(SeqCst), 6);

    mock.fails_for_b.store(true, SeqCst);
    until("one image to fail", || async { broker.source(0).await["skipped"][0].is_object() }).await;
    assert_eq!(broker.services().await.len(), 3);

    mock.is_down.store(true, SeqCst);
    until("the outage", || async { broker.source(0).await["fault"].is_string() }).await;
    assert_eq!(broker.services().await.len(), 3);
    drop(broker);
    let broker = setup.start().await;
    assert_eq!(broker.services().await.len(), 3);

    mock.is_down.store(false, SeqCst);
    until("the recovery", || async { broker.source(0).await["fault"].is_null() }).await;
}

#[tokio::test]
async fn each_hosted_type_lists_in_its_own_way() {
    let cases = [
        json!({"type": "quay", "org": "org", "token": "secret", "white_list": ["^[ab]$"]}),
        json!({"type": "rhcc"}),
        json!({"type": "registry_proxy", "images": ["a", "b"]}),
        json!({"type": "partner_rhcc", "black_list": ["c"]}),
        json!({"type": "OpenShift", "black_list": ["c"]}),
    ];
    for source in cases {
        let broker = broker_of(&Arc::default(), source.clone()).await.start().await;
        assert_eq!(broker.service_names().await, ["test-a", "test-b"], "{source}: {}", broker.source(0).await);
    }
}

/// Through the library, because the configuration cannot point this type anywhere else.
#[tokio::test]
async fn docker_hub_is_listed_by_its_api_and_pulled_from_by_its_short_name() {
    use broker_core::Source;
    use client_registry::{Credentials, Listing, RegistrySource, Settings};

    let url: url::Url = serve_mock(Router::new().fallback(answer).with_state(Arc::default())).await.parse().unwrap();
    let settings = Settings {
        listing: Listing::DockerHub { api: url.clone(), organization: "org".to_owned() },
        image_host: Some("docker.io".to_owned()),
        filter: broker_core::Filter::new(&["^org/".to_owned()], &[]).unwrap(),
        login: Some(Arc::new(Credentials::Password("reader".to_owned(), "secret".into()))),
        ..Settings::new(url)
    };
    let found = RegistrySource::new(settings, broker_core::Publisher::default().with_kind(kind_bundle::BundleImages))
        .unwrap()
        .load()
        .await
        .unwrap();
    assert_eq!(found.len(), 2);
    assert_holds(&found[0].service.as_ref().unwrap().payload["image"], "\"docker.io/org/");
}

#[tokio::test]
async fn a_pull_secret_file_is_read_before_each_refresh() {
    let setup = broker_of(&Arc::default(), json!({"auth_type": "file", "auth_name": "auth.json"})).await;
    let host = setup.config["registry"][0]["url"].as_str().unwrap().trim_start_matches("http://");
    crate::support::write(
        setup.path("auth.json"),
        json!({"auths": {"other.example": {"auth": "cmVhZGVyOnNlY3JldA=="}}}).to_string(),
    );
    let broker = setup.start().await;
    assert_holds(&broker.source(0).await["fault"], "no pull secret for this registry");
    crate::support::write(
        setup.path("auth.json"),
        json!({"auths": {host: {"auth": "cmVhZGVyOnNlY3JldA=="}}}).to_string(),
    );
    broker.refresh_until(|services| services.len() == 3).await;
}
