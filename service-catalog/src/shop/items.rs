//! Instances and bindings, as people see them.

use broker_core::Values;
use ordering::{
    hiding,
    shop::{Health, Item, Name, OrderState},
};

use super::health;
use crate::api::{Binding, Family, Instance, Object, Tracked};

const RETRY_INSTANCE: &str =
    "`chandler logs` may say more. `chandler update` tries again, with other parameters if you give any.";
const RETRY_UPGRADE: &str =
    "`chandler logs` may say more. `chandler upgrade` tries again, and `chandler update` stays on this version.";
pub(super) const RETRY_BINDING: &str = "`chandler logs` may say more. `chandler rotate` tries again.";

fn common<S: Default, D: Default>(object: &Object<S, Tracked<D>>, state: OrderState, work: &str) -> Item {
    let OrderState { health, message, advice, .. } = state;
    let service = object.status.service.clone().unwrap_or_default();
    let properties = object.status.properties();
    let status = match health {
        Health::Working if object.is_deleted() => "Deleting".to_owned(),
        Health::Working => work.to_owned(),
        other => other.name().to_owned(),
    };
    // A status that an earlier release wrote may show more.
    let parameters = properties.and_then(|sent| sent.parameters.as_object().cloned());
    Item {
        health,
        status,
        message,
        advice,
        id: object.status.external_id.clone(),
        service: service.external_name,
        service_id: service.class,
        is_namespaced: service.namespaced,
        is_deleted: object.is_deleted(),
        parameters: parameters.map(|all| hiding::parameters(Values(all), |_| false)),
        created_at: object.metadata.creation_timestamp.as_ref().map(|time| time.0),
        ..Item::default()
    }
}

pub(super) fn instance_state(instance: &Instance) -> OrderState {
    let has_failed_upgrade = instance.status.spent_upgrade.is_some() && instance.status.available_upgrade.is_some();
    health::of(instance, "Ready", if has_failed_upgrade { RETRY_UPGRADE } else { RETRY_INSTANCE })
}

/// A binding that waits for an instance in trouble is stuck with it.
pub(super) fn binding_state(binding: &Binding, awaited: Option<&Instance>) -> OrderState {
    match awaited.map(|instance| (instance.name(), instance_state(instance))) {
        Some((name, OrderState { health: Health::Stuck | Health::Failed, message, .. })) if !binding.is_deleted() => {
            OrderState {
                advice: format!("`chandler describe instance {name}` says what to do."),
                ..OrderState::new(Health::Stuck, format!("instance {name} is not ready: {message}"))
            }
        }
        _ => health::of(binding, "Ready", RETRY_BINDING),
    }
}

pub(super) fn of_instance(instance: &Instance) -> Item {
    let (status, work) = (&instance.status, if instance.is_provisioned() { "Updating" } else { "Provisioning" });
    let mut item = common(instance, instance_state(instance), work);
    item.name = Name { namespace: instance.key().namespace, ..Name::new(instance.name(), None) };
    if let Ok(choice) = instance.spec.choice() {
        item.plan = choice.plan.unwrap_or_default().to_owned();
        item.is_namespaced = choice.form.namespaced;
        if item.service.is_empty() {
            item.service = choice.class.to_owned();
        }
    }
    let resolved = |family| instance.resolved(family).map(|key| key.name);
    item.service_id = resolved(Family::Class).unwrap_or(item.service_id);
    item.plan_id = resolved(Family::Plan).unwrap_or_default();
    if let Some(sent) = status.properties() {
        item.plan = format!("{}{}", sent.cluster_service_plan_external_name, sent.service_plan_external_name);
        item.plan_id = sent.plan.clone();
        item.version = sent.maintenance_version.clone();
    }
    item.upgrade = status.available_upgrade.as_ref().map(|upgrade| upgrade.version.clone());
    Item {
        dashboard_url: status.dashboard_url.as_deref().map(hiding::url),
        is_provisioned: instance.is_provisioned(),
        ..item
    }
}

pub(super) fn of_binding(binding: &Binding, awaited: Option<&Instance>) -> Item {
    let mut item = common(binding, binding_state(binding, awaited), "Binding");
    let rotation = health::of(binding, "Rotated", RETRY_BINDING);
    if item.health == Health::Ready && rotation.health == Health::Stuck {
        (item.message, item.advice) =
            (format!("it works, and cannot be rotated: {}", rotation.message), rotation.advice);
    }
    let name = Name::new(&binding.spec.instance_ref.name, Some(binding.name()));
    Item {
        name: Name { namespace: binding.key().namespace, ..name },
        secret: binding.is_bound().then(|| binding.secret().name),
        expires_at: binding.status.expires_at,
        ..item
    }
}
