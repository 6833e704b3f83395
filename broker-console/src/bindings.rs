//! One binding with its credentials, and the forms that make and rotate bindings.

use askama::Template;
use axum::http::StatusCode;
use broker_core::{AUDIT_TARGET, BindingView, Refusal, Values, osb::BindRequest};
use serde_json::Value;

use super::{
    form::{ActionPage, Asked, Form, NAME, Submission},
    guard::Visit,
    page::{Frame, Reply, Section, render, see},
    paths::{self, Address},
    present::{Badge, Instance, Moment, Step, pairs},
};

const GROUP: &str = "Binding";

pub(super) struct Binding {
    pub(super) view: BindingView,
    pub(super) url: String,
    pub(super) badge: Badge,
    pub(super) created: Option<Moment>,
    pub(super) expires: Option<Moment>,
}

impl Binding {
    pub(super) fn new(instance_id: &str, view: BindingView) -> Self {
        Self {
            url: paths::binding(instance_id, &view.summary.id),
            badge: Badge::of_binding(&view.summary, view.renew_before),
            created: view.summary.created_at.map(Moment::from),
            expires: view.summary.expires_at.map(Moment::from),
            view,
        }
    }

    pub(super) async fn load(visit: &Visit, address: &Address) -> Result<Self, Refusal> {
        let instance_id = address.id("instance");
        Ok(Self::new(instance_id, visit.broker.binding_view(&visit.caller, instance_id, address.id("binding")).await?))
    }

    pub(super) fn id(&self) -> &str {
        &self.view.summary.id
    }
}

#[derive(Template)]
#[template(path = "binding.html")]
struct BindingPage {
    frame: Frame,
    instance: Instance,
    binding: Binding,
    parameters: Vec<(String, String)>,
    history: Vec<Step>,
    /// One by one, and as JSON.
    credentials: Option<(Vec<(String, String)>, String)>,
}

async fn page(visit: &Visit, address: &Address, credentials: Option<Values>) -> Reply {
    let instance = Instance::load(visit, address.id("instance")).await?;
    let binding = match Binding::load(visit, address).await {
        Err(Refusal::NotFound(_)) if address.option("deleting").is_some() => return see(&instance.url),
        binding => binding?,
    };
    let frame = Frame::new(&visit.caller, Section::Instances, binding.id()).under(instance.trail());
    let page = BindingPage {
        frame: frame.live_if(binding.badge.is_busy()),
        parameters: pairs(&binding.view.parameters),
        history: binding.view.history.iter().map(Step::new).collect(),
        credentials: credentials.map(|values| (pairs(&values), format!("{:#}", Value::from(values)))),
        instance,
        binding,
    };
    render(StatusCode::OK, &page)
}

pub(super) async fn show(visit: Visit, address: Address) -> Reply {
    page(&visit, &address, None).await
}

/// Only a form leads here, so no link, prefetch or history entry shows credentials.
pub(super) async fn reveal(visit: Visit, address: Address) -> Reply {
    let (instance, binding) = (address.id("instance"), address.id("binding"));
    let credentials = visit.broker.binding(&visit.caller, instance, binding).await?.credentials;
    let (account, user) = (&visit.caller.account.name, visit.caller.token_user.as_ref().map(|user| user.name()));
    tracing::info!(target: AUDIT_TARGET, account, user, action = "reveal", instance, binding, "request");
    page(&visit, &address, Some(credentials)).await
}

/// Sends `request` with what was entered, or shows the page.
async fn carry_out(
    visit: &Visit,
    instance: &Instance,
    request: BindRequest,
    Submission(entered): Submission,
    mut page: ActionPage,
) -> Reply {
    if let Some(entered) = entered
        && let Some(parameters) = page.form.read(&entered)
    {
        let (summary, id) = (&instance.view.summary, entered.trimmed(NAME));
        let (service_id, plan_id) = (Some(summary.service_id.clone()), Some(summary.plan_id.clone()));
        let request = BindRequest { service_id, plan_id, parameters, ..request };
        match visit.broker.bind(&visit.caller, instance.id(), id, &request, true).await {
            Ok(_) => return see(&paths::binding(instance.id(), id)),
            Err(refusal) => page.form.refuse(refusal, &visit.caller),
        }
    }
    page.show()
}

pub(super) async fn bind(visit: Visit, address: Address, submission: Submission) -> Reply {
    let instance = Instance::load_unmanaged(&visit, address.id("instance")).await?;
    let form = Form::new(format!("{}/bind", instance.url), "Create binding", &instance.url)
        .with_name(GROUP, "binding")
        .with_parameters(&Asked::to_bind(&instance.view.service, &instance.plan));
    let frame = Frame::new(&visit.caller, Section::Instances, "New binding").under(instance.trail());
    let page =
        ActionPage::new(frame, "A binding holds the credentials with which one application uses this instance.", form);
    carry_out(&visit, &instance, BindRequest::default(), submission, page).await
}

pub(super) async fn rotate(visit: Visit, address: Address, submission: Submission) -> Reply {
    let instance = Instance::load_unmanaged(&visit, address.id("instance")).await?;
    let old = Binding::load(&visit, &address).await?;
    let form = Form::new(format!("{}/rotate", old.url), "Rotate", &old.url).with_name("New binding", "binding");
    let frame = Frame::new(&visit.caller, Section::Instances, format!("Rotate {}", old.id())).under(instance.trail());
    let lead = "This makes a new binding with the same parameters and new credentials. \
                The old one keeps working: unbind it once its applications have moved.";
    let request = BindRequest { predecessor_binding_id: Some(old.id().to_owned()), ..BindRequest::default() };
    carry_out(&visit, &instance, request, submission, ActionPage::new(frame, lead, form)).await
}
