//! Prometheus metrics. No label holds anything that a caller chose.

use std::time::Duration;

use axum::{
    http::{Method, StatusCode, header},
    response::{IntoResponse, Response},
};
use broker_core::{Action, Broker, Observer};
use prometheus_client::{
    encoding::{EncodeLabelSet, text::encode},
    metrics::{
        counter::Counter,
        family::Family,
        gauge::{ConstGauge, Gauge},
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

#[derive(Debug, Clone, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Served {
    method: &'static str,
    route: &'static str,
    status: u16,
}

type Labels<const N: usize> = [(&'static str, &'static str); N];

/// Counts requests and, as the broker's [`Observer`], operations.
pub struct Metrics {
    requests: Family<Served, Counter>,
    request_seconds: Family<Labels<2>, Histogram>,
    operations: Family<Labels<2>, Counter>,
    operation_seconds: Family<Labels<1>, Histogram>,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            requests: Family::default(),
            request_seconds: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 4.0, 9))),
            operations: Family::default(),
            operation_seconds: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.5, 2.0, 13))),
        }
    }
}

impl Observer for Metrics {
    fn finished(&self, action: Action, succeeded: bool, duration: Duration) {
        let outcome = if succeeded { "succeeded" } else { "failed" };
        self.operations.get_or_create(&[("action", action.name()), ("outcome", outcome)]).inc();
        self.operation_seconds.get_or_create(&[("action", action.name())]).observe(duration.as_secs_f64());
    }
}

impl Metrics {
    pub(crate) fn served(&self, method: &Method, path: &str, status: StatusCode, duration: Duration) {
        let method =
            ["GET", "PUT", "PATCH", "DELETE", "POST"].into_iter().find(|name| method == name).unwrap_or("other");
        let route = match path.rsplit('/').next() {
            Some("catalog") => "catalog",
            Some("{instance_id}") => "instance",
            Some("{binding_id}") => "binding",
            Some("last_operation") => "last_operation",
            _ => "other",
        };
        self.requests.get_or_create(&Served { method, route, status: status.as_u16() }).inc();
        self.request_seconds.get_or_create(&[("method", method), ("route", route)]).observe(duration.as_secs_f64());
    }

    pub(crate) fn reply(&self, broker: &Broker) -> Response {
        let number = |count: usize| i64::try_from(count).unwrap_or(i64::MAX);
        let [up, services, skipped] = [(); 3].map(|()| Family::<[(&str, String); 1], Gauge>::default());
        for source in broker.sources() {
            let labels = [("source", source.name)];
            up.get_or_create(&labels).set(source.fault.is_none().into());
            services.get_or_create(&labels).set(number(source.services));
            skipped.get_or_create(&labels).set(number(source.skipped.len()));
        }
        let (load, mut registry) = (broker.load(), Registry::with_prefix("chandler"));
        registry.register("requests", "OSB requests served", self.requests.clone());
        registry.register("request_seconds", "Time to answer an OSB request", self.request_seconds.clone());
        registry.register("operations", "Operations that ended on this replica", self.operations.clone());
        registry.register("operation_seconds", "Time from acceptance to outcome", self.operation_seconds.clone());
        registry.register("operations_running", "Operations that hold a slot", ConstGauge::new(number(load.running)));
        registry.register(
            "operations_waiting",
            "Operations queued or in clean-up",
            ConstGauge::new(number(load.waiting)),
        );
        let tasks = tokio::runtime::Handle::try_current().map_or(0, |runtime| runtime.metrics().num_alive_tasks());
        registry.register("tasks", "Asynchronous tasks that are alive", ConstGauge::new(number(tasks)));
        registry.register("source_up", "Whether the source's latest load worked", up);
        registry.register("source_services", "Services listed from the source", services);
        registry.register("source_skipped", "Items of the source that have a problem", skipped);
        let mut text = String::new();
        encode(&mut text, &registry).ok();
        ([(header::CONTENT_TYPE, OPEN_METRICS)], text).into_response()
    }
}
