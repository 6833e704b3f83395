//! Takes over an instance that the original controller left, without calling its broker.

use super::{InstanceWork, Offer};
use crate::{
    api::{Choice, Cleanup, Properties, ReferenceStyle, digest},
    order::Parameters,
    runtime::Outcome,
};

/// Adds to its status what the original looked up anew each time.
pub(super) async fn adopt(work: &mut InstanceWork<'_>, parameters: Option<&Parameters>) -> Outcome {
    if work.status.service.is_some() {
        return Ok(());
    }
    // Early releases had no `provisionStatus`.
    if work.status.is("Ready") || work.is_provisioned() {
        work.status.provision_status = "Provisioned".to_owned();
        if work.status.deprovision_status != Cleanup::Succeeded {
            work.status.deprovision_status = Cleanup::Required;
        }
    }
    if !work.exists_at_broker() {
        return Ok(());
    }
    let offer = Offer::of_instance(work.objects(), work).await?;
    let mut recorded = [work.status.external_properties.clone(), work.status.in_progress_properties.clone()];
    recorded[usize::from(!work.is_provisioned())].get_or_insert_default();
    for properties in recorded.iter_mut().flatten() {
        *properties = with_plan(work, &offer, properties.clone()).await?;
    }
    let is_settled = work.status.reconciled_generation == work.generation();
    let [mut external, mut in_progress] = recorded;
    if let Some(latest) = in_progress.as_mut().or(external.as_mut().filter(|_| is_settled)) {
        latest.update_requests = work.spec.update_requests;
    }
    // The original did not watch Secrets, and taking over must not send what it had left unsent.
    if let Some((external, parameters)) = external.as_mut().zip(parameters).filter(|_| is_settled) {
        external.parameter_checksum = parameters.properties().parameter_checksum;
    }
    if work.status.is("Failed") && work.status.observed_generation == work.generation() {
        let asked = offer.name_plan_in(parameters.map(Parameters::properties).unwrap_or_default());
        work.status.failed_request =
            digest::instance_request(&Properties { update_requests: work.spec.update_requests, ..asked }).into();
    }
    work.status.external_properties = external;
    work.status.in_progress_properties = in_progress;
    work.status.ordering_groups = work.spec.order.groups().to_vec();
    // The original wrote the defaults into the spec.
    work.status.default_provision_parameters = None;
    // The original retried a conflict without end, so the id may be that of somebody else's instance.
    work.status.may_predate =
        !work.is_provisioned() && !work.status.async_op_in_progress && !work.status.orphan_mitigation_in_progress;
    work.status.service = Some(offer.service());
    work.status.external_id = work.spec.order.external_id.clone();
    work.save().await
}

/// Adds the object name of the plan, which the original recorded by its OSB id alone.
async fn with_plan(work: &InstanceWork<'_>, offer: &Offer, properties: Properties) -> Outcome<Properties> {
    if ["", &offer.plan.spec.entry.external_id].contains(&properties.plan_id()) {
        return Ok(offer.name_plan_in(properties));
    }
    let form = ReferenceStyle { namespaced: offer.class.namespace().is_some(), suffix: "ExternalID" };
    let choice = Choice { form, class: "", plan: Some(properties.plan_id()) };
    let other = Offer::find_plan(work.objects(), offer.class.clone(), &choice).await?;
    Ok(other.name_plan_in(properties))
}
