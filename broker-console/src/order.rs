//! A service, and the form that orders it.

use askama::Template;
use broker_core::{
    Account, Refusal, Values,
    osb::{Plan, ProvisionRequest},
};

use super::{
    form::{Asked, Control, Entered, Field, Form, NAME, Submission},
    guard::Visit,
    page::{Frame, Link, Reply, Section, render, see},
    paths::{self, Address, HOME},
    present::{Card, PLATFORM, PlanChoice},
};

const GROUP: &str = "Instance";
const NAMESPACE: &str = "namespace";

#[derive(Template)]
#[template(path = "service.html")]
struct ServicePage {
    frame: Frame,
    card: Card,
    version: Option<String>,
    plans: Vec<PlanChoice>,
    form: Form,
}

/// The plan that the address names, or else the first.
pub(super) fn chosen_plan<'a>(
    mut plans: impl Iterator<Item = &'a Plan>,
    id: Option<&str>,
) -> Result<&'a Plan, Refusal> {
    let plan = plans.find(|plan| id.is_none_or(|id| id == plan.id));
    plan.ok_or_else(|| Refusal::NotFound("that plan is not on offer".to_owned()))
}

fn namespace_field(account: &Account) -> Field {
    let field = |description: &str| Field::new(NAMESPACE, "Namespace", description);
    match &account.namespaces {
        None => field("Where it runs. Left empty, it gets a namespace of its own, which goes when it is deleted."),
        Some(patterns) if patterns.iter().any(|pattern| pattern.ends_with('*')) => {
            field(&format!("Where it runs. This account may use {}.", patterns.join(", "))).required("")
        }
        Some(names) => Field {
            control: Control::Choice(names.iter().map(|name| (name.clone(), name.clone())).collect()),
            ..field("Where it runs.").required(names.first().cloned().unwrap_or_default())
        },
    }
}

fn context(entered: &Entered) -> Values {
    let known = [("platform", PLATFORM), (NAMESPACE, entered.trimmed(NAMESPACE))];
    known.into_iter().filter(|(_, value)| !value.is_empty()).collect()
}

pub(super) async fn order(Visit { broker, caller }: Visit, address: Address, Submission(entered): Submission) -> Reply {
    let service = broker.service(&caller, address.id("service"))?;
    let service = service.ok_or_else(|| Refusal::NotFound("the catalog has no such service".to_owned()))?;
    let (card, plan) = (Card::new(&service), chosen_plan(service.offering.plans.iter(), address.option("plan"))?);
    let mut form =
        Form::new(paths::with(&card.url, &[("plan", &plan.id)]), "Order", HOME).with_name(GROUP, &card.title);
    form.add(GROUP, namespace_field(&caller.account));
    let mut form = form.with_parameters(&Asked::to_provision(&service, plan));

    if let Some(entered) = entered
        && let Some(parameters) = form.read(&entered)
    {
        let request = ProvisionRequest {
            service_id: service.offering.id.clone(),
            plan_id: plan.id.clone(),
            organization_guid: PLATFORM.to_owned(),
            space_guid: PLATFORM.to_owned(),
            context: context(&entered),
            parameters,
            maintenance_info: None,
        };
        let id = entered.trimmed(NAME);
        match broker.provision(&caller, id, &request, true).await {
            Ok(_) => return see(&paths::instance(id)),
            Err(Refusal::InvalidFields(cause))
                if cause.0.iter().any(|error| error.path == ["context", "namespace"]) =>
            {
                form.reject(NAMESPACE, "Enter a namespace's name: lower-case letters, digits and dashes.");
            }
            Err(refusal) => form.refuse(refusal, &caller),
        }
    }
    let page = ServicePage {
        frame: Frame::new(&caller, Section::Catalog, &card.title).under([Link::new("Catalog", HOME)]),
        version: plan.maintenance_info.as_ref().map(|info| info.version.clone()),
        plans: service.offering.plans.iter().map(|each| PlanChoice::new(&card.url, each, plan)).collect(),
        card,
        form,
    };
    render(page.form.status(), &page)
}
