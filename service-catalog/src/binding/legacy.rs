//! Takes over a binding that the original controller left, without calling its broker.

use std::time::Duration;

use jiff::Timestamp;

use super::{BindingWork, bind};
use crate::{
    api::{Cleanup, Operation, Reason, Retired, digest, options},
    order::Parameters,
    runtime::{Action, Outcome, blocked},
};

pub(super) async fn adopt(work: &mut BindingWork<'_>, parameters: Option<&Parameters>) -> Outcome<Action> {
    let was_bound = work.status.is("Ready") || work.status.external_properties.is_some();
    if work.status.service.is_some()
        || work.status.unbind_status == Cleanup::Succeeded
        || !(was_bound || work.exists_at_broker())
    {
        return Ok(Action::Done);
    }
    let instance = bind::instance(work).await?;
    // The instance wakes its bindings when it is taken over. One that works must not look broken meanwhile.
    if instance.status.service.is_none() && was_bound && !work.is_deleted() {
        return Ok(Action::requeue(Duration::from_mins(1)));
    }
    if instance.status.service.is_none() {
        return Err(blocked(Reason::ErrorInstanceRefsUnresolved, format!("{} is not yet taken over", instance.key())));
    }
    bind::record_instance(work, &instance);
    let id = work.spec.order.external_id.clone();
    let is_orphan = work.status.orphan_mitigation_in_progress;
    let mut asked = parameters.map(Parameters::properties);
    asked.iter_mut().for_each(|it| it.rotation_request = work.annotation(options::ROTATE).map(str::to_owned));
    if work.status.is("Failed") {
        work.status.failed_request = asked.as_ref().map(digest::bind_request).unwrap_or_default().into();
    }
    if was_bound && !is_orphan {
        // The original did not watch Secrets, and taking over must not rotate for a change that it had ignored.
        let recorded = work.status.external_properties.get_or_insert_default();
        asked.into_iter().for_each(|asked| recorded.parameter_checksum = asked.parameter_checksum);
        work.status.external_id = id;
        work.status.bound_at = Some(Timestamp::now());
    } else if work.status.current_operation == Operation::Bind && !is_orphan {
        work.status.pending_id = id;
    } else {
        work.status.retired.push(Retired::due_now(id));
        work.status.current_operation =
            if work.status.async_op_in_progress { Operation::Unbind } else { Operation::None };
    }
    work.status.unbind_status = Cleanup::Required;
    work.status.first_id_spent = true;
    work.save().await?;
    Ok(Action::Done)
}
