//! What the tests and the bench targets share.
#![allow(dead_code, reason = "each target uses a part")]

pub(crate) mod charts;
pub(crate) mod customer;
pub(crate) mod driver;
pub(crate) mod etcd;
pub(crate) mod lab;
pub(crate) mod osb;
pub(crate) mod pki;
pub(crate) mod probe;
pub(crate) mod registry;
pub(crate) mod sample;
pub(crate) mod server;
pub(crate) mod state;
pub(crate) mod template;

use std::{
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use serde_json::Value;

/// Long enough for a busy machine. No test passes or fails by being fast.
const PATIENCE: Duration = Duration::from_secs(240);

/// Waits until `look` finds something.
pub(crate) async fn eventually<T, F: Future<Output = Option<T>>>(what: &str, look: impl Fn() -> F) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = look().await {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        tokio::time::sleep((started.elapsed() / 10).clamp(Duration::from_millis(10), Duration::from_millis(500))).await;
    }
}

/// Waits until `holds` is true.
pub(crate) async fn until<F: Future<Output = bool>>(what: &str, holds: impl Fn() -> F) {
    eventually(what, || async { holds().await.then_some(()) }).await;
}

pub(crate) fn unique(prefix: &str) -> String {
    format!("{prefix}-{}", &broker_core::ids::random()[..10])
}

/// Below the ports that the kernel hands out, so that no connection takes it before a server does.
pub(crate) fn free_port() -> u16 {
    let is_free = |port: &u16| std::net::TcpListener::bind(("0.0.0.0", *port)).is_ok();
    std::iter::repeat_with(|| rand::random_range(11000..23000)).find(is_free).unwrap()
}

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
    command.env_remove("BROKER_CONFIG");
    command
}

/// A program that has ended.
#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

pub(crate) fn run(command: &mut Command) -> Ran {
    run_with_input(command, "")
}

pub(crate) fn run_with_input(command: &mut Command, input: &str) -> Ran {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).ok();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Ran { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
}

impl Ran {
    /// Its standard output, provided that it succeeded.
    #[track_caller]
    pub(crate) fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    pub(crate) fn fails_with(self, cause: &str) -> Self {
        assert!(matches!(self.code, Some(1..=100)) && self.stderr.contains(cause), "expected {cause:?} in {self:#?}");
        self
    }
}

#[track_caller]
pub(crate) fn assert_holds(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "expected {part:?} in {text}");
}
