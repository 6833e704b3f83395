//! Looking at instances and bindings in any state, singly or by the page.

use futures::{StreamExt, TryStreamExt};

use super::{BindingView, Broker, InstanceView, instances::no_such_instance};
use crate::{
    Caller, Listed, Paging, Refusal,
    record::{Binding, Instance, Record, keys},
};

const SERVICES_AT_ONCE: usize = 8;

impl Broker {
    /// One page of the instances that `caller` may see, in `namespace` or in all.
    pub async fn instances(
        &self,
        caller: &Caller,
        namespace: Option<&str>,
        paging: Paging<'_>,
    ) -> Result<Listed<InstanceView>, Refusal> {
        let is_wanted = |record: &Record<Instance>| {
            record.is_seen_by(&caller.account) && namespace.is_none_or(|name| name == record.target.namespace)
        };
        let Listed { items, next } = self.records.page(keys::INSTANCES, paging, is_wanted).await?;
        let view = |record: Record<Instance>| async move {
            let Some(service) = self.records.intact_service(&record.subject.setup.service).await? else {
                tracing::warn!(
                    instance = record.id,
                    "left out of a listing, since its service is lost; see `chandler repair-store`"
                );
                return Ok(None);
            };
            InstanceView::new(record, service).map(Some)
        };
        let views: Vec<_> = futures::stream::iter(items).map(view).buffered(SERVICES_AT_ONCE).try_collect().await?;
        Ok(Listed { items: views.into_iter().flatten().collect(), next })
    }

    /// One page of an instance's bindings.
    pub async fn bindings(
        &self,
        caller: &Caller,
        instance_id: &str,
        paging: Paging<'_>,
    ) -> Result<Listed<BindingView>, Refusal> {
        let uid = self.known_instance(caller, instance_id).await?.subject.uid;
        let is_wanted =
            |record: &Record<Binding>| record.is_seen_by(&caller.account) && record.subject.instance_uid == uid;
        let Listed { items, next } = self.records.page(&keys::bindings_of(instance_id), paging, is_wanted).await?;
        Ok(Listed { items: items.into_iter().map(BindingView::new).collect(), next })
    }

    /// An instance, even while its provision runs or after it failed.
    pub async fn instance_view(&self, caller: &Caller, id: &str) -> Result<InstanceView, Refusal> {
        let record = self.known_instance(caller, id).await?;
        let service = self.records.service(&record.subject.setup.service).await?;
        InstanceView::new(record, service)
    }

    /// A binding, even while its bind runs or after it failed.
    pub async fn binding_view(&self, caller: &Caller, instance_id: &str, id: &str) -> Result<BindingView, Refusal> {
        let found = self.visible_binding(caller, instance_id, id).await?;
        let (_, stored) = found.ok_or_else(|| Refusal::NotFound("there is no such binding".to_owned()))?;
        Ok(BindingView::new(stored.value))
    }

    pub(super) async fn known_instance(&self, caller: &Caller, id: &str) -> Result<Record<Instance>, Refusal> {
        let stored = self.visible::<Instance>(caller, &keys::instance(id)).await?;
        Ok(stored.ok_or_else(|| Refusal::NotFound(no_such_instance()))?.value)
    }
}
