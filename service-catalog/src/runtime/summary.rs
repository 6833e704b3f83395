//! The little that is remembered of each broker, instance, binding and policy: enough to know when to look at it again.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::api::{Binding, Broker, Family, Instance, Key, Object, Policy, Tracked, options};

#[derive(Default)]
pub(crate) struct Summary {
    /// Changes with what a user asks of it. The controller's own writes leave it alone, or no back-off would hold.
    pub(super) request: u64,
    /// Changes with what matters to the objects that need it.
    pub(super) state: u64,
    /// The objects whose changes may give it something to do.
    pub(super) needs: Vec<Key>,
    /// The objects that cannot go while it is as it is.
    pub(super) holds: Vec<Key>,
    /// The OSB ids that it has or asks for, in lower case.
    pub(super) ids: Vec<String>,
}

pub(super) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn request<S: Default, D: Default>(object: &Object<S, D>) -> u64 {
    hash((object.uid(), object.generation(), object.is_deleted(), object.options()))
}

fn of_order<S: Default, D: Default>(object: &Object<S, Tracked<D>>, other_ids: Vec<&str>) -> Summary {
    let asked = object.annotation(options::CURRENT_ID).filter(|_| object.is_flagged(options::SUPPLIED_ID));
    let ids = other_ids.into_iter().chain([&*object.status.external_id]).chain(asked).filter(|id| !id.is_empty());
    let mut ids: Vec<_> = ids.map(str::to_lowercase).collect();
    ids.dedup();
    let broker = Vec::from_iter(object.status.service.as_ref().map(|service| service.broker_key(object.namespace())));
    let request = hash((request(object), &object.status.deleted_by));
    Summary { request, state: 0, needs: broker.clone(), holds: broker, ids }
}

impl From<&Broker> for Summary {
    fn from(broker: &Broker) -> Self {
        let state = hash((broker.uid(), broker.generation(), broker.status.is("Ready"), &broker.status.secret_version));
        Self {
            request: hash((request(broker), broker.has_finalizer())),
            state,
            needs: Vec::from_iter(broker.secret()),
            ..Self::default()
        }
    }
}

impl From<&Policy> for Summary {
    fn from(policy: &Policy) -> Self {
        let brokers = policy.spec.brokers.iter().map(|name| Key::new(Family::Broker, None, name));
        let entries = [Family::Class, Family::Plan].map(|family| Key::any(family, None));
        Self { request: request(policy), needs: brokers.chain(entries).collect(), ..Self::default() }
    }
}

impl From<&Instance> for Summary {
    fn from(instance: &Instance) -> Self {
        let mut summary = of_order(instance, vec![&instance.spec.order.external_id]);
        let status = &instance.status;
        let namespace = instance.namespace();
        summary.request = hash((summary.request, instance.has_finalizer()));
        summary.state = hash((
            request(instance),
            instance.is_provisioned(),
            status.service.is_some(),
            status.current_operation,
            status.revision,
            status.unusable,
        ));
        summary.holds.extend(instance.plans_at_broker());
        summary.needs.extend(instance.spec.order.secrets(namespace).into_iter().chain(instance.plans_at_broker()));
        let is_settled = status.is("Ready") && status.reconciled_generation == instance.generation();
        if !is_settled && !status.async_op_in_progress && !instance.is_deleted() {
            let scope = namespace.filter(|_| instance.spec.choice().is_ok_and(|choice| choice.form.namespaced));
            summary.needs.extend([Family::Class, Family::Plan].map(|family| Key::any(family, scope)));
            summary.needs.push(Key::any(Family::Policy, None));
            summary.needs.extend(namespace.map(|name| Key::new(Family::Namespace, None, name)));
        }
        summary
    }
}

impl From<&Binding> for Summary {
    fn from(binding: &Binding) -> Self {
        let retired = binding.status.retired.iter().map(|old| &*old.external_id);
        let ids = retired.chain([&*binding.status.pending_id, &binding.spec.order.external_id]);
        let mut summary = of_order(binding, ids.collect());
        let instance = binding.instance();
        if instance.namespace.is_none() {
            summary.needs.extend(binding.namespace().map(|name| Key::new(Family::Namespace, None, name)));
        }
        summary.needs.extend(binding.sources().into_iter().chain([binding.secret(), instance.clone()]));
        summary.holds.push(instance);
        summary
    }
}
