//! What the tests and the bench targets share.
#![allow(dead_code, reason = "each target uses a part")]

pub(crate) mod charts;
pub(crate) mod customer;
pub(crate) mod driver;
pub(crate) mod lab;
pub(crate) mod osb;
pub(crate) mod probe;
pub(crate) mod registry;
pub(crate) mod sample;
pub(crate) mod server;
pub(crate) mod state;
pub(crate) mod template;

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;
pub(crate) use test_servers::*;

pub(crate) fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path)
}

pub(crate) fn corpus(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("CHANDLER_CORPUS").expect("CHANDLER_CORPUS must be set")).join(path)
}

/// Writes a file, and the folders above it.
pub(crate) fn write(path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
    std::fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    std::fs::write(path, content).unwrap();
}

pub(crate) fn read_yaml(path: impl AsRef<Path>) -> Value {
    format_yaml::parse(&std::fs::read_to_string(path).unwrap()).unwrap().to_json()
}

/// Lays `changes` over `base`, object by object.
pub(crate) fn merge(base: &mut Value, changes: Value) {
    match changes {
        Value::Object(entries) if base.is_object() => {
            entries.into_iter().for_each(|(key, value)| merge(&mut base[key], value))
        }
        value => *base = value,
    }
}

/// Serves a stand-in on loopback for as long as the test's runtime lives, and returns its URL.
pub(crate) async fn serve_mock(router: axum::Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    url
}

pub(crate) fn chandler() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_chandler"));
    command.env_remove("BROKER_CONFIG").env_remove("CHANDLER_EXAMPLE");
    command
}

#[track_caller]
pub(crate) fn assert_holds(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "expected {part:?} in {text}");
}
