//! Headless Chromium, driven over the WebDriver protocol.

use std::{os::unix::process::CommandExt, process::Command};

use rustix::process::{Pid, Signal, geteuid, kill_process_group};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Process, eventually, free_port, osb::Osb, server::PASSWORD, until};

pub(super) const TAB: &str = "\u{e004}";
pub(super) const ENTER: &str = "\u{e007}";
const FLAGS: [&str; 9] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1280,900",
];

pub(super) struct Browser {
    driver: Process,
    client: Osb,
    site: String,
    _folder: TempDir,
}

impl Browser {
    /// Starts a browser and gives it the password of `admin`, which it then sends by itself.
    pub(super) async fn signed_in(site: &str, runs_scripts: bool) -> Self {
        let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
        let mut command = Command::new("chromedriver");
        command.arg(format!("--port={port}")).env("TMPDIR", folder.path()).env("HOME", folder.path()).process_group(0);
        let driver = Process::spawn(command, folder.path().join("log"));
        let client = Osb::new(format!("http://127.0.0.1:{port}")).with_header("authorization", "");
        let mut browser = Self { driver, client, site: site.to_owned(), _folder: folder };
        until("chromedriver", || async { browser.client.try_send("GET", "/status", None).await.is_ok() }).await;

        let flags: Vec<_> = FLAGS.into_iter().chain(geteuid().is_root().then_some("--no-sandbox")).collect();
        let settings = json!({"profile.managed_default_content_settings.javascript": if runs_scripts { 1 } else { 2 }});
        let wishes = json!({
            "acceptInsecureCerts": true,
            "goog:loggingPrefs": {"browser": "SEVERE"},
            "goog:chromeOptions": {"args": flags, "prefs": settings},
        });
        let session = browser.call("/session", json!({"capabilities": {"alwaysMatch": wishes}})).await;
        browser.client.url += &format!("/session/{}", session["sessionId"].as_str().unwrap());
        browser.visit(&format!("{}/console", site.replace("://", &format!("://admin:{PASSWORD}@")))).await;
        browser.open("/").await;
        browser
    }

    async fn try_call(&self, path: &str, body: Value) -> Result<Value, Value> {
        let mut reply = self.client.send("POST", path, Some(body.to_string())).await;
        if reply.status == 200 { Ok(reply.body["value"].take()) } else { Err(reply.body) }
    }

    async fn call(&self, path: &str, body: Value) -> Value {
        self.try_call(path, body).await.unwrap()
    }

    pub(super) async fn visit(&self, url: &str) {
        self.call("/url", json!({"url": url})).await;
    }

    pub(super) async fn open(&self, path: &str) {
        self.visit(&format!("{}{path}", self.site)).await;
    }

    pub(super) async fn back(&self) {
        self.call("/back", json!({})).await;
    }

    async fn try_evaluate(&self, expression: &str) -> Result<Value, Value> {
        self.try_call("/execute/sync", json!({"script": format!("return {expression}"), "args": []})).await
    }

    /// Tries again if the page reloads meanwhile.
    pub(super) async fn evaluate(&self, expression: &str) -> Value {
        eventually(expression, || async { self.try_evaluate(expression).await.ok() }).await
    }

    pub(super) async fn wait_for(&self, text: &str) {
        let shows = format!("document.readyState == 'complete' && document.body.innerText.includes({})", json!(text));
        until(text, || async { self.try_evaluate(&shows).await == Ok(true.into()) }).await;
    }

    /// Waits for an element, and tries again if a live page replaces it meanwhile.
    async fn act(&self, xpath: &str, action: &str, body: Value) {
        eventually(xpath, || async {
            let found = self.try_call("/element", json!({"using": "xpath", "value": xpath})).await.ok()?;
            let id = found.as_object()?.values().next()?.as_str()?;
            self.try_call(&format!("/element/{id}/{action}"), body.clone()).await.ok()
        })
        .await;
    }

    /// Clicks the link, button, label or option with this text.
    pub(super) async fn click(&self, text: &str) {
        let xpath = format!("//*[self::a or self::button or self::label or self::option][normalize-space()='{text}']");
        self.act(&xpath, "click", json!({})).await;
    }

    /// Replaces the text of the field whose label starts with `label`.
    pub(super) async fn fill(&self, label: &str, text: &str) {
        let xpath = format!("//*[@id=//label[starts-with(normalize-space(), '{label}')]/@for]");
        self.act(&xpath, "clear", json!({})).await;
        self.act(&xpath, "value", json!({"text": text})).await;
    }

    pub(super) async fn press(&self, keys: &str) {
        let strokes = keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": strokes.collect::<Value>()});
        self.call("/actions", json!({"actions": [keyboard]})).await;
    }

    /// Presses Tab until the focus is on an element that matches `selector`.
    pub(super) async fn tab_to(&self, selector: &str) {
        for _ in 0..40 {
            self.press(TAB).await;
            if self.evaluate(&format!("document.activeElement.matches({})", json!(selector))).await == true {
                return;
            }
        }
        panic!("the keyboard does not reach {selector}");
    }

    pub(super) async fn emulate(&self, command: &str, parameters: Value) {
        self.call("/goog/cdp/execute", json!({"cmd": format!("Emulation.{command}"), "params": parameters})).await;
    }

    /// Script errors and violations of the content security policy.
    pub(super) async fn complaints(&self) -> Vec<Value> {
        let log = self.call("/se/log", json!({"type": "browser"})).await;
        log.as_array().unwrap().iter().filter(|entry| entry["source"] != "network").cloned().collect()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let group = Pid::from_raw(self.driver.id().try_into().unwrap()).unwrap();
        kill_process_group(group, Signal::KILL).ok();
    }
}
