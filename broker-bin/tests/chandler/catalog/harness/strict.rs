//! Brokers that read an update in the two ways that the specification leaves open.

use std::sync::{Arc, Mutex};

use axum::{
    Json, Router,
    extract::State,
    http::StatusCode,
    routing::{get, put},
};
use broker_core::lock;
use format_json::entries;
use serde_json::{Value, json};

use crate::support::{serve_mock, unique};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum UpdateStyle {
    /// As cloud-service-broker's `update.go`, `decider.go` and `parse_bind_details.go` do, with `region` fixed.
    CloudServiceBroker,
    /// It replaces all parameters, and shows nothing.
    Replacing,
}

/// It has one instance.
#[derive(Clone)]
pub(crate) struct StrictBroker {
    pub(crate) url: String,
    style: UpdateStyle,
    instance: Arc<Mutex<Value>>,
}

type Answer = (StatusCode, Json<Value>);

fn refuse(status: u16, description: &str) -> Answer {
    (StatusCode::from_u16(status).unwrap(), Json(json!({"description": description})))
}

impl StrictBroker {
    pub(crate) async fn start(style: UpdateStyle) -> Self {
        let (broker, root) = (Self { url: String::new(), style, instance: Arc::default() }, unique("/strict"));
        let delete = async || Json(json!({}));
        let routes = Router::new()
            .route("/v2/catalog", get(catalog))
            .route("/v2/service_instances/{id}", put(provision).patch(update).get(fetch).delete(delete))
            .route("/v2/service_instances/{id}/service_bindings/{binding}", put(bind).delete(delete));
        let url = serve_mock(Router::new().nest(&root, routes.with_state(broker.clone()))).await;
        Self { url: url + &root, ..broker }
    }

    /// Its plan and its parameters.
    pub(crate) fn state(&self) -> Value {
        let instance = lock(&self.instance);
        json!([instance["plan_id"], instance["parameters"]])
    }
}

async fn catalog(State(broker): State<StrictBroker>) -> Json<Value> {
    let plans =
        ["small", "large"].map(|name| json!({"id": name, "name": name, "maintenance_info": {"version": "1.5.7"}}));
    Json(json!({"services": [{
        "id": "sql", "name": "sql", "bindable": true, "plan_updateable": true, "plans": plans,
        "instances_retrievable": broker.style == UpdateStyle::CloudServiceBroker,
    }]}))
}

async fn provision(State(broker): State<StrictBroker>, Json(body): Json<Value>) -> Answer {
    *lock(&broker.instance) =
        json!({"service_id": "sql", "plan_id": body["plan_id"], "parameters": body["parameters"]});
    (StatusCode::CREATED, Json(json!({})))
}

async fn fetch(State(broker): State<StrictBroker>) -> Answer {
    match broker.style {
        UpdateStyle::CloudServiceBroker => (StatusCode::OK, Json(lock(&broker.instance).clone())),
        UpdateStyle::Replacing => refuse(404, "there is no such route"),
    }
}

async fn update(State(broker): State<StrictBroker>, Json(body): Json<Value>) -> Answer {
    let (mut instance, given) = (lock(&broker.instance), &body["parameters"]);
    match broker.style {
        UpdateStyle::Replacing if given["size"] == 0 => return refuse(400, "size must be above zero"),
        UpdateStyle::Replacing if given.is_null() => {}
        UpdateStyle::Replacing => instance["parameters"] = given.clone(),
        _ if body["plan_id"].is_null() => return refuse(500, "plan ID \"\" could not be found"),
        _ if given.get("region").is_some() => {
            return refuse(
                400,
                "attempt to update parameter that may result in service instance re-creation and data loss",
            );
        }
        _ if body["previous_values"]["maintenance_info"]["version"] != "1.5.7" => {
            return refuse(422, "passed maintenance_info does not match the catalog maintenance_info");
        }
        _ if entries(given).any(|(_, value)| value.is_null()) => return refuse(500, "Invalid type. Given: null"),
        _ => entries(given).for_each(|(name, value)| instance["parameters"][name] = value.clone()),
    }
    instance["plan_id"] = body["plan_id"].clone();
    (StatusCode::OK, Json(json!({})))
}

async fn bind(Json(body): Json<Value>) -> Answer {
    match body["bind_resource"]["app_guid"].as_str().or(body["app_guid"].as_str()) {
        None | Some("") => refuse(422, "no app GUID or credential client ID were provided in the binding request"),
        Some(_) => (StatusCode::CREATED, Json(json!({"credentials": {"uri": "sql://db"}}))),
    }
}
