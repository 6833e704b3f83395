//! The example chart, packaged and published by the real `helm`.

use std::{path::PathBuf, process::Command};

use axum::http::{HeaderMap, StatusCode, Uri};
use serde_json::{Value, json};

use super::{repository, run, serve_mock, server::Setup, template::BUSYBOX, unique};

pub(crate) struct ChartSource {
    folder: PathBuf,
    /// The source's entry in a configuration.
    pub(crate) entry: Value,
}

impl ChartSource {
    fn new(setup: &Setup, mut entry: Value) -> Self {
        let folder = setup.path(&unique("charts"));
        std::fs::create_dir(&folder).unwrap();
        run(Command::new("cp").arg("-r").arg(repository("examples/charts/greeter")).arg(&folder)).ok();
        let values = folder.join("greeter/values.yaml");
        std::fs::write(&values, std::fs::read_to_string(&values).unwrap().replace("busybox:1.37", BUSYBOX)).unwrap();
        super::merge(
            &mut entry,
            json!({"type": "helm", "name": "test", "white_list": ["^greeter$"], "runner": "registry.lab:5000/base/helm:latest"}),
        );
        Self { folder, entry }
    }

    pub(crate) fn in_registry(setup: &Setup) -> Self {
        Self::new(setup, json!({"url": format!("oci://registry.lab:5000/{}", unique("charts")), "plain_http": true}))
    }

    /// A repository under a path, which wants the password of `reader`.
    pub(crate) async fn in_repository(setup: &Setup) -> Self {
        let mut source = Self::new(setup, json!({"user": "reader", "pass": "secret"}));
        let folder = source.folder.clone();
        let serve = async move |uri: Uri, headers: HeaderMap| match headers.get("authorization") {
            Some(login) if login == "Basic cmVhZGVyOnNlY3JldA==" => {
                std::fs::read(folder.join(uri.path().trim_start_matches("/stable/"))).map_err(|_| StatusCode::NOT_FOUND)
            }
            _ => Err(StatusCode::UNAUTHORIZED),
        };
        source.entry["url"] = format!("{}/stable", serve_mock(axum::Router::new().fallback(serve)).await).into();
        source
    }

    pub(crate) fn helm(&self, arguments: &[&str]) -> String {
        run(Command::new("helm").args(arguments).current_dir(&self.folder)).ok()
    }

    pub(crate) fn set_schema(&self, schema: &Value) {
        std::fs::write(self.folder.join("greeter/values.schema.json"), schema.to_string()).unwrap();
    }

    pub(crate) fn publish(&self, version: &str) {
        self.helm(&["package", "greeter", "--version", version]);
        match self.entry["url"].as_str().filter(|url| url.starts_with("oci:")) {
            Some(url) => self.helm(&["push", &format!("greeter-{version}.tgz"), url, "--plain-http"]),
            None => self.helm(&["repo", "index", "."]),
        };
    }
}
