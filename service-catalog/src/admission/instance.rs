//! Admits instances.

use std::{collections::HashMap, time::Duration};

use serde_json::{Value, json};
use tokio::{sync::Mutex, time::Instant};

use super::{Admission, Draft, invalid, order};
use crate::{
    api::{Family, Instance, Key, Kind, ReferenceStyle},
    instance::{
        Offer,
        policy::{self, Usage},
    },
    runtime::{Objects, Outcome, ReconcileError},
};

/// Time for an admitted request to be stored.
const RESERVATION_LIFETIME: Duration = Duration::from_secs(5);

/// Instances that were admitted under a limit and may not be listed yet.
///
/// They make the answer exact while one replica admits. The controller counts again before it
/// calls a broker, so the limit holds in any case.
#[derive(Default)]
pub(super) struct Reservations(Mutex<Vec<Reservation>>);

struct Reservation {
    instance: Key,
    external_id: String,
    plan: Key,
    groups: Vec<String>,
    made: Instant,
}

pub(super) async fn admit(admission: &Admission, draft: &mut Draft) -> Outcome {
    let context = &admission.context;
    let asked = draft.read::<Instance>()?;
    let old = draft.read_old::<Instance>();
    order::identify(context, draft, &asked.key()).await?;
    draft.forbid_decrease("updateRequests")?;
    draft.forbid_change("contextNamespace")?;
    let is_new_plan = keep_references(draft)?;
    let form = draft.read::<Instance>()?.spec.choice().map_err(invalid)?.form;
    if !order::sign(draft) {
        return Ok(());
    }
    let instance: Instance = draft.read()?;
    draft.check_secrets(context, &instance.spec.order.secrets(instance.namespace())).await?;
    if !is_new_plan {
        return Ok(());
    }
    let Some(offer) = resolve(&context.objects, &instance, old.as_ref()).await? else { return Ok(()) };
    record(draft, form, &offer);
    let running =
        old.as_ref().filter(|old| old.is_provisioned()).and_then(|old| old.plans_at_broker().into_iter().next());
    if running == Some(offer.plan.key()) {
        return Ok(());
    }
    if let Some(running) = running
        && let Some(running) = Offer::load(&context.objects, &running).await?
    {
        running.check_updatable()?;
    }
    admission.reservations.reserve(&context.objects, &instance, &offer, draft.is_dry_run).await
}

/// Users cannot set the references or change the class. Returns whether the plan has to be found anew.
fn keep_references(draft: &mut Draft) -> Outcome<bool> {
    let mut is_new_plan = draft.is_creation();
    for form in ReferenceStyle::all() {
        let plan = form.field(Family::Plan);
        draft.forbid_change(&form.field(Family::Class))?;
        if draft.is_blank(&plan) {
            draft.keep_old(&plan);
        }
        is_new_plan |= draft.new["spec"][&plan] != draft.old["spec"][&plan];
    }
    for namespaced in [false, true] {
        let [class, plan] = [Family::Class, Family::Plan].map(|family| Kind { family, namespaced }.field() + "Ref");
        draft.keep_old(&class);
        if is_new_plan { draft.set(&plan, Value::Null) } else { draft.keep_old(&plan) }
    }
    Ok(is_new_plan)
}

/// A class or plan that is missing may arrive with its broker, so it is refused only if a default plan is needed.
async fn resolve(objects: &Objects, instance: &Instance, old: Option<&Instance>) -> Outcome<Option<Offer>> {
    let choice = instance.spec.choice().map_err(invalid)?;
    let found = async {
        let class = Offer::find_class(objects, old.unwrap_or(instance), &choice).await?;
        Offer::find_plan(objects, class, &choice).await
    };
    match found.await {
        Err(ReconcileError::Blocked(_)) if choice.plan.is_some() => Ok(None),
        Err(ReconcileError::Blocked(problem)) => {
            Err(invalid(format!("spec.{} is needed: {}", choice.form.field(Family::Plan), problem.message)))
        }
        found => found.map(Some),
    }
}

fn record(draft: &mut Draft, form: ReferenceStyle, offer: &Offer) {
    let entry = &offer.plan.spec.entry;
    let plan = match form.suffix {
        "ExternalName" => &entry.external_name,
        "ExternalID" => &entry.external_id,
        _ => offer.plan.name(),
    };
    draft.set(&form.field(Family::Plan), plan);
    for key in [offer.class.key(), offer.plan.key()] {
        draft.set(&(key.kind().field() + "Ref"), json!({"name": key.name}));
    }
    offer.labels().into_iter().for_each(|(name, value)| draft.mark("labels", &name, value));
}

impl Reservations {
    async fn reserve(&self, objects: &Objects, instance: &Instance, offer: &Offer, is_dry_run: bool) -> Outcome {
        let limits = policy::limits(objects, instance, offer).await?;
        if limits.is_empty() {
            return Ok(());
        }
        let key = instance.key();
        let external_id = instance.spec.order.external_id.clone();
        let mut reservations = self.0.lock().await;
        let others = policy::others(objects, instance, &limits).await?;
        let is_own = |it: &Reservation| it.external_id == external_id || (it.instance == key && !key.name.is_empty());
        reservations.retain(|it| it.made.elapsed() < RESERVATION_LIFETIME && (is_dry_run || !is_own(it)));

        let mut usages: HashMap<_, _> =
            others.iter().map(|it| (&it.spec.order.external_id, Usage::asked(it))).collect();
        for reserved in reservations.iter().filter(|it| !is_own(it)) {
            let empty = Usage { namespace: reserved.instance.namespace.clone(), groups: Vec::new(), plans: Vec::new() };
            let usage = usages.entry(&reserved.external_id).or_insert(empty);
            usage.plans.push(reserved.plan.clone());
            usage.groups.extend_from_slice(&reserved.groups);
        }
        policy::check_limits(objects, instance, &limits, &Vec::from_iter(usages.into_values())).await?;
        if !is_dry_run {
            let plan = offer.plan.key();
            let groups = instance.spec.order.groups().to_vec();
            reservations.push(Reservation { instance: key, external_id, plan, groups, made: Instant::now() });
        }
        Ok(())
    }

    /// Frees the place of an instance that is deleted before its reservation runs out.
    pub(super) async fn cancel(&self, external_id: &Value) {
        self.0.lock().await.retain(|reservation| *external_id != *reservation.external_id);
    }
}
