//! An instance, and what the console may do to it.

use std::sync::Arc;

use broker_core::{
    InstanceView, Refusal, Service,
    osb::{MaintenanceInfo, Plan},
};

use super::{Badge, Card, Moment, is_bindable, plan_title};
use crate::{guard::Visit, page::Link, paths};

/// The `platform` in the context of what is ordered here.
pub(crate) const PLATFORM: &str = "chandler";

pub(crate) struct Instance {
    pub(crate) view: InstanceView,
    pub(crate) url: String,
    pub(crate) title: String,
    pub(crate) card: Card,
    pub(crate) plan: Plan,
    pub(crate) plan_title: String,
    pub(crate) badge: Badge,
    pub(crate) created: Option<Moment>,
    /// The platform that ordered it, and that would not hear of a change made here.
    pub(crate) manager: Option<String>,
    /// Its service as the catalog has it now.
    pub(crate) listed: Option<Arc<Service>>,
}

impl Instance {
    pub(crate) fn new(visit: &Visit, view: InstanceView) -> Self {
        let summary = &view.summary;
        let plan =
            view.service.offering.plans.iter().find(|plan| plan.id == summary.plan_id).cloned().unwrap_or_default();
        let manager =
            summary.platform.as_deref().filter(|platform| *platform != PLATFORM).map(|platform| match platform {
                "kubernetes" => "Kubernetes Service Catalog",
                "cloudfoundry" => "Cloud Foundry",
                other => other,
            });
        Self {
            url: paths::instance(&summary.id),
            title: summary.name.clone().unwrap_or_else(|| summary.id.clone()),
            card: Card::new(&view.service),
            plan_title: plan_title(&plan),
            plan,
            badge: Badge::new(&summary.last_operation),
            created: summary.created_at.map(Moment::from),
            manager: manager.map(str::to_owned),
            listed: visit.broker.service(&visit.caller, &summary.service_id).ok().flatten(),
            view,
        }
    }

    pub(crate) async fn load(visit: &Visit, id: &str) -> Result<Self, Refusal> {
        Ok(Self::new(visit, visit.broker.instance_view(&visit.caller, id).await?))
    }

    /// An instance to change or bind. A platform would undo a change, and could not delete past a binding.
    pub(crate) async fn load_unmanaged(visit: &Visit, id: &str) -> Result<Self, Refusal> {
        let instance = Self::load(visit, id).await?;
        match &instance.manager {
            Some(manager) => Err(Refusal::Forbidden(format!("this instance belongs to {manager}; change it there"))),
            None => Ok(instance),
        }
    }

    pub(crate) fn id(&self) -> &str {
        &self.view.summary.id
    }

    pub(crate) fn trail(&self) -> [Link; 2] {
        [Link::new("Instances", paths::INSTANCES), Link::new(&self.title, &self.url)]
    }

    pub(crate) fn is_changeable(&self) -> bool {
        self.manager.is_none() && self.view.is_made && !self.badge.is_busy()
    }

    pub(crate) fn takes_bindings(&self) -> bool {
        is_bindable(&self.view.service, &self.plan)
    }

    /// The catalog's version of its plan, if that is another than it runs.
    pub(crate) fn upgrade(&self) -> Option<(&Plan, &MaintenanceInfo)> {
        let plan = self.listed.as_ref()?.offering.plans.iter().find(|plan| plan.id == self.plan.id)?;
        let running = self.plan.maintenance_info.as_ref().map(|info| &info.version);
        Some((plan, plan.maintenance_info.as_ref().filter(|offered| Some(&offered.version) != running)?))
    }

    /// Its own plan, and those that it may move to.
    pub(crate) fn reachable_plans(&self) -> impl Iterator<Item = &Plan> {
        let (offering, own) = (&self.view.service.offering, &self.plan);
        let may_move = own.plan_updateable.unwrap_or(offering.plan_updateable);
        offering.plans.iter().filter(move |plan| {
            plan.id == own.id || (may_move && (own.updates_to.is_empty() || own.updates_to.contains(&plan.name)))
        })
    }
}
