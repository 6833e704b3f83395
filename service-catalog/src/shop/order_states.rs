//! How far the change has got that an order made to an object.

use broker_core::Action;
use format_json::text;
use ordering::shop::{Effect, Error, Health, OrderState, Ticket};
use serde_json::Value;

use super::{
    CatalogShop, health,
    items::{RETRY_BINDING, binding_state, instance_state},
    typed,
};
use crate::api::{Binding, Instance, Reason};

fn waiting() -> OrderState {
    OrderState::new(Health::Working, "waiting for the controller")
}

fn failed(message: &str, advice: &str) -> OrderState {
    OrderState { advice: advice.to_owned(), ..OrderState::new(Health::Failed, message) }
}

impl CatalogShop {
    pub(super) async fn state_of(&self, ticket: &Ticket) -> Result<OrderState, Error> {
        let object: Option<Value> = self.get(&self.key(&ticket.name)).await?;
        let Some(object) = object.filter(|object| object["metadata"]["uid"] == ticket.mark["uid"]) else {
            return Ok(self.state_of_gone(ticket).await);
        };
        if ticket.name.binding.is_none() {
            let instance = typed(&object)?;
            return Ok(match ticket.action {
                Action::Update if ticket.mark["upgrade"].is_string() => upgrade_state(&instance, &ticket.mark),
                Action::Update => update_state(&instance),
                _ => instance_state(&instance),
            });
        }
        let binding = typed(&object)?;
        let ready = binding_state(&binding, self.awaited_instance(&binding).await?.as_ref());
        Ok(if ticket.mark["rotation"].is_null() { ready } else { rotation_state(&binding, ready, &ticket.mark) })
    }

    async fn state_of_gone(&self, Ticket { name, action, mark, .. }: &Ticket) -> OrderState {
        if !action.deletes() && mark["isDeleted"] != true {
            return OrderState::new(Health::Failed, "it was deleted");
        }
        let telling = if mark["isAbandoned"] == true { Reason::Abandoned } else { Reason::BrokerRemark };
        // Only its last event tells what the broker was left with. Some who may delete may not read events.
        let events = self.events(&self.key(name).namespace.unwrap_or_default(), text(&mark["uid"])).await;
        let last = events.unwrap_or_default().into_iter().rfind(|event| event.reason == telling);
        OrderState::done(Effect::AsAsked, last.map(|event| event.message).unwrap_or_default())
    }
}

fn update_state(instance: &Instance) -> OrderState {
    let state = instance_state(instance);
    match instance.status.condition("Ready").filter(|_| state.health == Health::Ready) {
        Some(ready) if ready.reason == Reason::UpdateRanNothing => OrderState::done(Effect::NothingRan, &ready.message),
        Some(ready) if ready.reason == Reason::ParametersMayRemain => {
            OrderState::done(Effect::Uncertain, &ready.message)
        }
        _ => state,
    }
}

fn upgrade_state(instance: &Instance, mark: &Value) -> OrderState {
    let status = &instance.status;
    let version = text(&mark["upgrade"]);
    let spent = status.spent_upgrade.as_ref().filter(|spent| spent.version == version);
    if let Some(spent) = spent.filter(|spent| Some(spent.update_requests) >= mark["updateRequests"].as_i64()) {
        let advice =
            "`chandler upgrade` tries again, with other parameters if you give any. It does not run by itself.";
        return failed(&spent.message, advice);
    }
    if !instance.is_deleted() && !status.orphan_mitigation_in_progress {
        return update_state(instance);
    }
    match status.condition("Ready") {
        _ if instance.running_version() == Some(version) => OrderState::done(Effect::AsAsked, "Its deletion goes on."),
        Some(ready) if ready.reason == Reason::UpgradeCallFailed => OrderState::new(Health::Stuck, &ready.message),
        _ => waiting(),
    }
}

fn rotation_state(binding: &Binding, ready: OrderState, mark: &Value) -> OrderState {
    let status = &binding.status;
    let asked = mark["rotation"].as_str();
    let is_in_use = status.external_properties.iter().any(|sent| sent.rotation_request.as_deref() == asked);
    let renewal =
        status.condition("Rotated").filter(|rotated| is_in_use && rotated.reason == Reason::CredentialsRenewed);
    let refusal = status.refused_rotation.as_ref().filter(|refused| refused.rotation_request.as_deref() == asked);
    if let Some(message) = refusal.map(|it| &it.message).or(renewal.map(|it| &it.message)) {
        return failed(message, "The Secret is as it was.");
    }
    let needs_rotation = status
        .condition("Ready")
        .is_some_and(|ready| matches!(ready.known_reason(), Some(Reason::CredentialsExpired | Reason::NoCredentials)));
    match ready.health {
        _ if is_in_use && status.retired.iter().all(|old| old.unbind_at.is_some() || old.is_duplicate) => ready,
        Health::Failed if mark["failedRequest"] == status.failed_request => waiting(),
        Health::Stuck if !needs_rotation => ready,
        _ if !binding.is_bound() => ready,
        _ => Some(health::of(binding, "Rotated", RETRY_BINDING))
            .filter(|it| it.health != Health::Ready)
            .unwrap_or_else(waiting),
    }
}
