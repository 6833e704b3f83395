//! Tells the API server where admission is, and checks that it gets there.
//!
//! Only a request that changes what the controller would do needs admission. Deletions, labels,
//! status and removing a finalizer by hand never do.

use std::time::Duration;

use broker_core::{During, Fault};
use k8s_openapi::ByteString;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{Authority, PAUSE};
use crate::{
    Settings, Webhook,
    api::{FINALIZER, FINALIZER_EDITORS, Family, Kind, PROBE, options},
    runtime::{Context, MANAGER},
};

pub(super) const PATH: &str = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/chandler-catalog";
pub(super) const ORDERED: [Family; 3] = [Family::Broker, Family::Instance, Family::Binding];
const REPAIR_INTERVAL: Duration = Duration::from_secs(30);
const URL_PATIENCE: Duration = Duration::from_secs(12);
/// A Service has no endpoint until its pod has passed a readiness check.
const SERVICE_PATIENCE: Duration = Duration::from_secs(90);

pub(super) fn rules(families: &[Family], part: &str, operations: &[&str]) -> Value {
    let kinds = Kind::DEFINED.into_iter().filter(|kind| families.contains(&kind.family)).map(Kind::resource);
    let rule = |kind: kube::core::ApiResource| {
        json!({
            "apiGroups": [kind.group],
            "apiVersions": ["*"],
            "resources": [kind.plural + part],
            "operations": operations,
        })
    };
    kinds.map(rule).collect()
}

/// CEL for an annotation's value, which is empty if it is absent.
pub(super) fn annotation(object: &str, name: &str) -> String {
    format!("{object}.metadata.?annotations[?'{name}'].orValue('')")
}

/// CEL that holds if an update takes the catalog's finalizer away.
pub(super) fn drops_finalizer() -> String {
    let holds = |object| format!("('{FINALIZER}' in {object}.metadata.?finalizers.orValue([]))");
    format!("({} && !{})", holds("oldObject"), holds("object"))
}

fn changes(annotations: &[&str]) -> String {
    let differs = |name: &&str| format!("{} != {}", annotation("object", name), annotation("oldObject", name));
    annotations.iter().map(differs).collect::<Vec<_>>().join(" || ")
}

pub(super) fn configuration(settings: &Settings, authority: &Authority) -> Value {
    let hook = |name: &str, rules: Value, is_needed: bool, condition: String| {
        let path = format!("/{}/{name}", authority.token(name));
        let mut client = match &settings.webhook {
            Webhook::Url(url) => json!({"url": format!("{}{path}", url.as_str().trim_end_matches('/'))}),
            Webhook::Service(service) => {
                json!({"service": {"namespace": settings.namespace, "name": service, "path": path}})
            }
        };
        client["caBundle"] = json!(ByteString(authority.certificate.clone().into_bytes()));
        json!({
            "name": format!("{name}.catalog.chandler.io"),
            "clientConfig": client,
            "rules": rules,
            "matchConditions": [{"name": "matters", "expression": condition}],
            "failurePolicy": if is_needed { "Fail" } else { "Ignore" },
            "timeoutSeconds": if is_needed { 10 } else { 2 },
            "sideEffects": "NoneOnDryRun",
            "admissionReviewVersions": ["v1"],
        })
    };
    let new_spec = "request.operation == 'CREATE' || object.spec != oldObject.spec";
    let guarded = changes(&[&options::CAUSING_CALLS[..], &[options::SUPPLIED_ID]].concat());
    let manager = "request.options.?fieldManager.orValue('')";
    let by_user = format!("{manager} != '{MANAGER}'");
    let is_kept = format!("!has(oldObject.metadata.deletionTimestamp) && !({manager} in {FINALIZER_EDITORS:?})");
    let matters = format!("{new_spec} || {guarded} || ({} && {is_kept})", drops_finalizer());
    let entries = rules(&[Family::Class, Family::Plan], "", &["CREATE", "UPDATE"]);
    let finalizers = "object.metadata.?finalizers.orValue([]) != oldObject.metadata.?finalizers.orValue([])";
    let departs = format!("request.operation == 'DELETE' || {finalizers} || {}", changes(&[options::ABANDON]));
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": "chandler-catalog"},
        "webhooks": [
            hook("orders", rules(&ORDERED, "", &["CREATE", "UPDATE"]), true, matters),
            hook("entries", entries, true, format!("{by_user} && ({new_spec})")),
            hook("policies", rules(&[Family::Policy], "", &["CREATE", "UPDATE"]), false, new_spec.to_owned()),
            hook("departures", rules(&ORDERED, "", &["UPDATE", "DELETE"]), false, departs),
        ],
    })
}

pub(crate) async fn announce(context: &Context, authority: &Authority) -> Result<(), Fault> {
    let objects = &context.objects;
    let settings = &context.settings;

    let kind = Family::Class.cluster_wide();
    let probe = json!({
        "apiVersion": kind.resource().api_version,
        "kind": kind.name(),
        "metadata": {"name": PROBE},
        "spec": {},
    });
    let (place, patience) = match &settings.webhook {
        Webhook::Url(url) => (url.to_string(), URL_PATIENCE),
        Webhook::Service(name) => (format!("the Service {}/{name}", settings.namespace), SERVICE_PATIENCE),
    };
    let deadline = Instant::now() + patience;
    loop {
        match objects.apply(&configuration(settings, authority)).await {
            Err(_) if Instant::now() < deadline => {
                sleep(PAUSE).await;
                continue;
            }
            applied => applied.during("registering admission")?,
        }
        let answer = objects.post("probing".to_owned(), format!("{}?dryRun=All", kind.path(None)), &probe).await;
        // Admission refuses it with 400. Past admission its empty spec gets 422, and an unreachable webhook gives 500.
        if answer.as_ref().is_err_and(|error| error.has_code(400)) {
            return Ok(());
        }
        if Instant::now() > deadline {
            let cause = answer.err().map(|error| error.to_string()).unwrap_or_default();
            let cause = cause.replace(&authority.token("entries"), "...");
            let advice = "give an address that it can reach with --webhook-url";
            return Err(Fault::new(format!("the API server cannot reach admission at {place}; {advice} ({cause})")));
        }
        sleep(PAUSE).await;
    }
}

/// Puts the webhooks back if they are deleted or edited, since without them nobody is checked. Never ends.
pub(crate) async fn keep_announced(context: &Context, authority: &Authority) {
    loop {
        sleep(REPAIR_INTERVAL).await;
        if let Err(error) = context.objects.apply(&configuration(&context.settings, authority)).await {
            tracing::warn!(%error, "cannot check that admission is registered");
        }
    }
}
