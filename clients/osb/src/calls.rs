//! The calls on instances and bindings. Each accepts an asynchronous answer.

use std::time::Duration;

use format_osb::{BindResource, Expiry, LastOperation, MaintenanceInfo, State, Values};
use reqwest::{Method, RequestBuilder};
use serde::Serialize;
use serde_json::Value;

use crate::{
    Client, Error,
    catalog::MAX_NAME_BYTES,
    transport::{MAX_REPLY_BYTES, Response},
};

const MAX_OPERATION_CHARACTERS: usize = 10_000;
/// Servers take no longer one.
const MAX_URL_BYTES: usize = 8 << 10;
/// Leaves room in a Secret for what is kept beside them.
const MAX_CREDENTIALS_BYTES: usize = 900 << 10;

/// An instance, or one of its bindings.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Target {
    /// The instance.
    pub instance_id: String,
    /// The binding, if the call is about one.
    pub binding_id: Option<String>,
    /// The instance's offering.
    pub service_id: String,
    /// The instance's plan. During a change of plan, the old one.
    pub plan_id: String,
}

/// The body of a provision, update or bind. What is `None` is left out.
#[derive(Debug, Clone, Default, Serialize)]
#[allow(missing_docs, reason = "these are the specification's own fields")]
pub struct Request {
    pub service_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan_id: Option<String>,
    pub context: Values,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parameters: Option<Values>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub organization_guid: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub space_guid: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub maintenance_info: Option<MaintenanceInfo>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub previous_values: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub app_guid: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bind_resource: Option<BindResource>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub predecessor_binding_id: Option<String>,
}

impl Request {
    /// Names a bind's application in both places. It is optional, yet cloud-service-broker refuses a bind without it.
    pub fn for_app(self, guid: String) -> Self {
        Self { bind_resource: Some(BindResource { app_guid: Some(guid.clone()) }), app_guid: Some(guid), ..self }
    }
}

/// How far a call got.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Progress {
    /// This call made it.
    Created,
    /// It is as asked, whether by this call or an earlier one.
    Done,
    /// A delete found nothing to delete.
    Gone,
    /// The work goes on. Polls pass back this token, if there is one.
    Accepted(Option<String>),
}

/// What a broker says of an instance or a binding.
#[derive(Debug, Clone)]
pub struct Reply {
    /// How far the call got.
    pub progress: Progress,
    /// An instance's web interface, as the broker sent it, so it may hold a password. A URL of over 8 KiB is left out.
    pub dashboard_url: Option<String>,
    /// A fetched instance's offering.
    pub service_id: Option<String>,
    /// A fetched instance's plan.
    pub plan_id: Option<String>,
    /// The version that a fetched instance runs.
    pub maintenance_version: Option<String>,
    /// The parameters that a fetch shows.
    pub parameters: Option<Values>,
    /// A binding's credentials.
    pub credentials: Values,
    /// A binding's lifetime.
    pub expiry: Expiry,
    /// Why an update ran nothing, if Chandler's broker says that it did not.
    pub ran_nothing: Option<String>,
}

/// The answer to a poll.
#[derive(Debug, Clone)]
pub struct Poll {
    /// The state of the operation.
    pub report: LastOperation,
    /// When the broker wants the next poll.
    pub retry_after: Option<Duration>,
}

impl Client {
    /// Provisions or binds.
    pub async fn create(&self, target: &Target, request: &Request) -> Result<Reply, Error> {
        self.change(self.about(Method::PUT, target, None)?.json(request)).await?.reply()
    }

    pub(crate) async fn patch(&self, target: &Target, request: &Request) -> Result<Reply, Error> {
        self.change(self.about(Method::PATCH, target, None)?.json(request)).await?.reply()
    }

    /// Deprovisions or unbinds.
    pub async fn delete(&self, target: &Target) -> Result<Progress, Error> {
        let response = self.change(self.about(Method::DELETE, target, None)?.query(&target.hints())).await?;
        match response.status {
            200 | 204 => Ok(Progress::Done),
            410 => Ok(Progress::Gone),
            202 => response.reply().map(|reply| reply.progress),
            _ => Err(response.refusal()),
        }
    }

    /// Fetches an instance or a binding, if the broker has a finished one.
    pub async fn fetch(&self, target: &Target) -> Result<Option<Reply>, Error> {
        let request = self.about(Method::GET, target, None)?.query(&target.hints());
        let response = self.send(request, MAX_REPLY_BYTES).await?;
        match response.status {
            200 => response.reply().map(Some),
            404 | 410 => Ok(None),
            _ => Err(response.refusal()),
        }
    }

    /// Asks how an operation is doing. The end of a delete may come as an error with status 410.
    pub async fn poll(&self, target: &Target, operation: Option<&str>) -> Result<Poll, Error> {
        let token = Vec::from_iter(operation.filter(|token| !token.is_empty()).map(|token| ("operation", token)));
        let request = self.about(Method::GET, target, Some("last_operation"))?.query(&target.hints()).query(&token);
        let response = self.send(request, MAX_REPLY_BYTES).await?;
        if response.status != 200 {
            return Err(response.refusal());
        }
        let body = response.object()?;
        let state: State =
            serde_json::from_value(body["state"].clone()).map_err(|_| response.malformed("its state is unknown"))?;
        let report = LastOperation {
            state,
            description: text(&body["description"]).unwrap_or_default(),
            instance_usable: body["instance_usable"].as_bool(),
            update_repeatable: body["update_repeatable"].as_bool(),
            reason: serde_json::from_value(body["reason"].clone()).unwrap_or_default(),
            noteworthy: body["noteworthy"] == true,
            log: text(&body["log"]).unwrap_or_default(),
        };
        Ok(Poll { report, retry_after: response.retry_after() })
    }

    pub(crate) fn about(
        &self,
        method: Method,
        target: &Target,
        last_step: Option<&str>,
    ) -> Result<RequestBuilder, Error> {
        let mut path = vec!["service_instances", &target.instance_id];
        path.extend(target.binding_id.iter().flat_map(|id| ["service_bindings", id]).chain(last_step));
        self.request(method, &path)
    }

    async fn change(&self, request: RequestBuilder) -> Result<Response, Error> {
        self.send(request.query(&[("accepts_incomplete", "true")]), MAX_REPLY_BYTES).await
    }
}

impl Target {
    fn hints(&self) -> [(&str, &str); 2] {
        [("service_id", &self.service_id), ("plan_id", &self.plan_id)]
    }
}

fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

impl Response {
    fn reply(&self) -> Result<Reply, Error> {
        if !(200..=202).contains(&self.status) {
            return Err(self.refusal());
        }
        let mut body = self.object()?;
        let operation = text(&body["operation"]);
        if operation.as_ref().is_some_and(|token| token.chars().count() > MAX_OPERATION_CHARACTERS) {
            return Err(self.too_large(format!("its operation is over {MAX_OPERATION_CHARACTERS} characters long")));
        }
        let credentials = match body["credentials"].take() {
            Value::Object(credentials) => Values(credentials),
            Value::Null => Values::default(),
            _ => return Err(self.malformed("its credentials are not a JSON object")),
        };
        if credentials.to_json().len() > MAX_CREDENTIALS_BYTES {
            return Err(self.too_large(format!("its credentials are over {} KiB", MAX_CREDENTIALS_BYTES >> 10)));
        }
        let time = |name: &str| body["metadata"][name].as_str()?.parse().ok();
        Ok(Reply {
            progress: match self.status {
                200 => Progress::Done,
                201 => Progress::Created,
                _ => Progress::Accepted(operation),
            },
            dashboard_url: text(&body["dashboard_url"]).filter(|url| url.len() <= MAX_URL_BYTES),
            service_id: text(&body["service_id"]),
            plan_id: text(&body["plan_id"]),
            maintenance_version: text(&body["maintenance_info"]["version"]).filter(|it| it.len() <= MAX_NAME_BYTES),
            parameters: body["parameters"].as_object().cloned().map(Values),
            credentials,
            expiry: Expiry { expires_at: time("expires_at"), renew_before: time("renew_before") },
            ran_nothing: (body["ran"] == false).then(|| text(&body["description"]).unwrap_or_default()),
        })
    }
}
