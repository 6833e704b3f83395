//! What instances and bindings share: parameters, calls that are followed to their end, and deletion.

mod deletion;
pub(crate) mod log;
mod operation;
mod parameters;

pub(crate) use deletion::{ADOPTABLE, DeletionMode, Interruption, deleting_user, deletion_mode};
pub(crate) use operation::{Call, Failure, Polled};
pub(crate) use parameters::Parameters;

use broker_core::Values;
use serde::Serialize;

use crate::{
    api::{Operation, Order, Reason, Spec, Tracked, digest::Digest, names, options},
    runtime::{Outcome, Work, blocked},
};

impl<S: Spec + Default, D: Default + Serialize> Work<'_, S, Tracked<D>> {
    /// The original and release 0.1 rounded numbers for their checksum. Keeping to that until the parameters change
    /// spares every object that has such a number an update or a rotation that nobody asked for.
    pub(crate) async fn gather(&mut self, order: &Order) -> Outcome<Parameters> {
        let key = self.key();
        let mut parameters =
            Parameters::gather(self.objects(), order, key.namespace.as_deref(), &mut self.redactor).await?;
        let exact = parameters.properties().parameter_checksum;
        let is_new = self.status.conditions.is_empty();
        let inherited = self.status.inherited_parameters.take().or((!is_new).then(|| exact.clone()));
        let inherited = inherited.filter(|inherited| *inherited == exact);
        parameters.is_checksum_rounded = inherited.is_some() || exact.is_empty();
        self.status.inherited_parameters = Some(inherited.unwrap_or_default());
        Ok(parameters)
    }

    /// The id with which to start. An export names the one that was in use, which may not be its spec's.
    pub(crate) async fn first_id(&mut self, order: &Order) -> Outcome<String> {
        let is_supplied = self.is_flagged(options::SUPPLIED_ID);
        // Only the original leaves an operation without a recorded id, and it did not note who chose the id.
        self.status.may_predate = is_supplied || self.status.current_operation != Operation::None;
        let id = self.annotation(options::CURRENT_ID).filter(|_| is_supplied).unwrap_or(&order.external_id);
        names::check_id(id).map_err(|cause| blocked(Reason::InvalidExternalID, cause))?;
        self.context.check_unique(id, &self.key()).await.map(|()| id.to_owned())
    }

    /// Puts the id in use where an export will carry it.
    pub(crate) async fn publish_id(&mut self, order: &Order) -> Outcome {
        let id = self.status.external_id.clone();
        if id.is_empty() || (id == order.external_id && self.annotation(options::CURRENT_ID).is_none()) {
            return Ok(());
        }
        self.mark("annotations", vec![(options::CURRENT_ID.to_owned(), id)]).await
    }

    /// Stops work on a request until the user makes another.
    pub(crate) fn give_up(&mut self, request: Digest, reason: Reason, message: &str) {
        self.status.failed_request = request.into();
        self.note("Failed", true, reason, message);
    }

    /// The OSB `context`.
    pub(crate) fn platform_context(&self, namespace: Option<&str>, instance_name: &str) -> Values {
        let known =
            [("platform", "kubernetes"), ("clusterid", &self.context.cluster_id), ("instance_name", instance_name)];
        known.into_iter().chain(namespace.map(|name| ("namespace", name))).collect()
    }
}
