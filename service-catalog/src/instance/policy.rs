//! ServiceAccessPolicy: who may order which cluster-wide plans, and how many.
//!
//! A plan that no policy restricts is open to all. Otherwise one of the policies that restrict it
//! must admit the namespace and the user. Every limit that applies to them must have room.

use std::collections::{BTreeMap, HashMap};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};

use super::Offer;
use crate::{
    api::{EntrySpec, FINALIZER, Family, Instance, Key, Policy, PolicySpec, Reason, options},
    runtime::{Objects, Outcome, blocked, listed},
};

const REFUSED: Reason = Reason::RefusedByAccessPolicy;

/// A selector that cannot be read selects nothing.
fn selects(selector: &LabelSelector, labels: &BTreeMap<String, String>) -> bool {
    Selector::try_from(selector.clone()).is_ok_and(|selector| selector.matches(labels))
}

/// Refuses a namespace that a cluster-wide instance is not shared with.
pub(crate) async fn check_selected(objects: &Objects, instance: &Instance, namespace: &str) -> Outcome {
    if instance.namespace().is_some() {
        return Ok(());
    }
    let labels = objects.namespace_labels(namespace).await?;
    match instance.spec.namespace_selector.as_ref().is_some_and(|selector| selects(selector, &labels)) {
        true => Ok(()),
        false => Err(blocked(
            Reason::NamespaceNotSelected,
            format!("{} does not select namespace {namespace}", instance.key()),
        )),
    }
}

impl PolicySpec {
    fn covers(&self, Offer { class, plan }: &Offer) -> bool {
        let names = |wanted: &[String], object: &str, entry: &EntrySpec| {
            let known = [object, &entry.external_name, &entry.external_id];
            wanted.is_empty() || wanted.iter().any(|name| known.contains(&&**name))
        };
        self.covers_broker(&class.spec.entry)
            && names(&self.classes, class.name(), &class.spec.entry)
            && names(&self.plans, plan.name(), &plan.spec.entry)
    }

    pub(super) fn covers_broker(&self, entry: &EntrySpec) -> bool {
        self.brokers.is_empty() || self.brokers.contains(&entry.broker)
    }

    fn restricts(&self) -> bool {
        self.namespaces.is_some() || self.namespace_selector.is_some() || self.groups.is_some()
    }

    fn admits(&self, namespace: &str, labels: &BTreeMap<String, String>, groups: &[String]) -> bool {
        self.namespaces.as_ref().is_none_or(|names| names.iter().any(|name| name == namespace))
            && self.namespace_selector.as_ref().is_none_or(|selector| selects(selector, labels))
            && self.groups.as_ref().is_none_or(|wanted| wanted.iter().any(|group| groups.contains(group)))
    }
}

/// Refuses an instance that may not have this plan. Otherwise returns the policies whose limits apply to it.
pub(crate) async fn limits(objects: &Objects, instance: &Instance, offer: &Offer) -> Outcome<Vec<Policy>> {
    let Some(namespace) = instance.namespace().filter(|_| offer.class.namespace().is_none()) else {
        return Ok(Vec::new());
    };
    let mut policies: Vec<Policy> = objects.list(Family::Policy.cluster_wide(), None, &[]).await?;
    policies.retain(|policy| policy.spec.covers(offer));
    if policies.is_empty() {
        return Ok(policies);
    }
    let labels = objects.namespace_labels(namespace).await?;
    let user = instance.spec.order.user_info.clone().unwrap_or_default();
    let (mut admitting, refusing): (Vec<_>, Vec<_>) =
        policies.into_iter().partition(|policy| policy.spec.admits(namespace, &labels, &user.groups));
    if !refusing.is_empty() && !admitting.iter().any(|policy| policy.spec.restricts()) {
        let names = listed(&refusing.iter().map(Policy::name).collect::<Vec<_>>());
        let user = user.username;
        let message = format!("ServiceAccessPolicy {names} does not let {user} use {offer} in namespace {namespace}");
        return Err(blocked(REFUSED, message));
    }
    admitting.retain(|policy| policy.spec.max_instances.or(policy.spec.max_instances_per_group).is_some());
    Ok(admitting)
}

/// Refuses an instance under a limit whose deletion would not reach the broker, unless its user may abandon it.
pub(super) async fn check_not_abandoned(objects: &Objects, instance: &Instance) -> Outcome {
    let is_tracked = instance.has_finalizer();
    let user = instance.spec.order.user_info.as_ref();
    if (is_tracked && !instance.is_flagged(options::ABANDON))
        || objects.allows(user, "abandon", &instance.key()).await?
    {
        return Ok(());
    }
    let advice = format!("it needs the finalizer {FINALIZER} and no annotation {}", options::ABANDON);
    Err(blocked(REFUSED, format!("this plan is limited, so {advice}")))
}

/// What one instance counts against.
pub(crate) struct Usage {
    pub(crate) namespace: Option<String>,
    pub(crate) groups: Vec<String>,
    pub(crate) plans: Vec<Key>,
}

impl Usage {
    /// What the broker has or is being asked for.
    pub(crate) fn at_broker(instance: &Instance) -> Self {
        let groups = instance.status.ordering_groups.clone();
        Self { namespace: instance.key().namespace, groups, plans: instance.plans_at_broker() }
    }

    /// That, and what the spec asks for.
    pub(crate) fn asked(instance: &Instance) -> Self {
        let mut usage = Self::at_broker(instance);
        let plan = instance.resolved(Family::Plan).filter(|plan| !usage.plans.contains(plan));
        if let Some(plan) = plan {
            usage.plans.push(plan);
            usage.groups.extend_from_slice(instance.spec.order.groups());
        }
        usage
    }
}

/// The instances that could share one of these limits with `instance`.
pub(crate) async fn others(objects: &Objects, instance: &Instance, limits: &[Policy]) -> Outcome<Vec<Instance>> {
    let scope = instance.namespace().filter(|_| limits.iter().all(|it| it.spec.max_instances_per_group.is_none()));
    let mut all: Vec<Instance> = objects.list(Family::Instance.namespaced(), scope, &[]).await?;
    all.retain(|other| other.key() != instance.key());
    Ok(all)
}

/// Refuses `instance` if `others` have used up one of its limits.
pub(crate) async fn check_limits(
    objects: &Objects,
    instance: &Instance,
    limits: &[Policy],
    others: &[Usage],
) -> Outcome {
    let mut offers = HashMap::new();
    for plan in others.iter().flat_map(|other| &other.plans).filter(|plan| plan.namespace.is_none()) {
        if !offers.contains_key(plan) {
            offers.insert(plan, Offer::load(objects, plan).await?);
        }
    }
    for policy in limits {
        let is_covered =
            |plan| offers.get(plan).and_then(Option::as_ref).is_some_and(|offer| policy.spec.covers(offer));
        let covered: Vec<_> = others.iter().filter(|other| other.plans.iter().any(is_covered)).collect();
        let check = |holder: &str, limit: Option<usize>, count: usize| match limit.filter(|limit| count >= *limit) {
            Some(limit) => Err(blocked(
                REFUSED,
                format!("ServiceAccessPolicy {} limits {holder} to {limit} of these instances", policy.name()),
            )),
            None => Ok(()),
        };
        let neighbours = covered.iter().filter(|other| other.namespace.as_deref() == instance.namespace());
        check("this namespace", policy.spec.max_instances, neighbours.count())?;
        for group in policy.spec.groups.iter().flatten().filter(|group| instance.spec.order.groups().contains(group)) {
            let count = covered.iter().filter(|other| other.groups.contains(group)).count();
            check(&format!("the group {group}"), policy.spec.max_instances_per_group, count)?;
        }
    }
    Ok(())
}
