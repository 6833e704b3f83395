//! The forms that update and upgrade an instance.

use broker_core::{
    Refusal,
    osb::{MaintenanceInfo, UpdateRequest},
};

use super::{
    form::{ActionPage, Asked, Form, Submission},
    guard::Visit,
    order::chosen_plan,
    page::{Frame, Reply, Section, see},
    paths::{self, Address},
    present::{Instance, PlanChoice},
};

fn frame(visit: &Visit, instance: &Instance, verb: &str) -> Frame {
    Frame::new(&visit.caller, Section::Instances, format!("{verb} {}", instance.title)).under(instance.trail())
}

/// Sends `request` with what was entered, or shows the page.
async fn carry_out(
    visit: &Visit,
    instance: &Instance,
    request: UpdateRequest,
    Submission(entered): Submission,
    mut page: ActionPage,
) -> Reply {
    if let Some(parameters) = entered.and_then(|entered| page.form.read(&entered)) {
        let request = UpdateRequest { service_id: instance.view.summary.service_id.clone(), parameters, ..request };
        match visit.broker.update(&visit.caller, instance.id(), &request, true).await {
            Ok(_) => return see(&instance.url),
            Err(refusal) => page.form.refuse(refusal, &visit.caller),
        }
    }
    page.show()
}

pub(super) async fn update(visit: Visit, address: Address, submission: Submission) -> Reply {
    let instance = Instance::load_unmanaged(&visit, address.id("instance")).await?;
    let plan = chosen_plan(instance.reachable_plans(), address.option("plan").or(Some(&instance.plan.id)))?;
    let url = format!("{}/update", instance.url);
    let plan_id = address.option("plan").map(str::to_owned);
    let form =
        Form::new(paths::with(&url, &[("plan", plan_id.as_deref().unwrap_or_default())]), "Update", &instance.url)
            .with_parameters(&Asked::to_update(&instance.view, &instance.plan, &instance.view.service, plan));
    let lead = "Only what you change is sent, and it replaces the present values when the update succeeds. \
                Parameters that cannot be changed are not shown.";
    let page = ActionPage {
        plans: instance.reachable_plans().map(|each| PlanChoice::new(&url, each, plan)).collect(),
        ..ActionPage::new(frame(&visit, &instance, "Update"), lead, form)
    };
    carry_out(&visit, &instance, UpdateRequest { plan_id, ..UpdateRequest::default() }, submission, page).await
}

pub(super) async fn upgrade(visit: Visit, address: Address, submission: Submission) -> Reply {
    let instance = Instance::load_unmanaged(&visit, address.id("instance")).await?;
    let Some((service, (plan, offered))) = instance.listed.as_ref().zip(instance.upgrade()) else {
        let running = instance.plan.maintenance_info.as_ref().map(|info| info.version.as_str());
        return match address.option("version") {
            Some(version) if Some(version) == running => see(&instance.url),
            _ => Err(Refusal::NotFound("the catalog has no other version of this instance's plan".to_owned()).into()),
        };
    };
    let action = paths::with(&format!("{}/upgrade", instance.url), &[("version", &offered.version)]);
    let form = Form::new(action, "Upgrade", &instance.url).with_parameters(&Asked::to_update(
        &instance.view,
        &instance.plan,
        service,
        plan,
    ));
    let lead =
        format!("This runs an update with version {}, which the instance keeps if it succeeds.", offered.version);
    // The version that was shown is the one asked for, so a newer one is not installed unseen.
    let version = address.option("version").unwrap_or(&offered.version).to_owned();
    let maintenance_info = Some(MaintenanceInfo { version, description: None });
    let page = ActionPage::new(frame(&visit, &instance, "Upgrade"), lead, form);
    carry_out(&visit, &instance, UpdateRequest { maintenance_info, ..UpdateRequest::default() }, submission, page).await
}
