//! Clients whose requests about bindings race with a deprovision.

use anyhow::ensure;
use broker_core::{
    Refusal,
    osb::{BindRequest, ProvisionRequest},
};
use serde_json::{from_value, json};
use tokio::time::sleep;

use super::{Client, world::FAILING};

impl Client<'_> {
    async fn provision(&self, service: &str, plan: &str) -> anyhow::Result<BindRequest> {
        let body = json!({"service_id": service, "plan_id": plan, "organization_guid": "o", "space_guid": "s"});
        let (Self { caller, id, .. }, request): (_, ProvisionRequest) = (self, from_value(body.clone())?);
        self.complete(None, async |broker, is_async| broker.provision(caller, id, &request, is_async).await).await?;
        Ok(from_value(body)?)
    }

    async fn deprovision(&self) -> anyhow::Result<()> {
        self.complete(None, async |broker, is_async| broker.deprovision(&self.caller, &self.id, is_async).await).await
    }

    async fn soon<T>(&self, work: impl Future<Output = T>) -> T {
        sleep(self.fleet.world.up_to_millis(150)).await;
        work.await
    }

    /// A binding that needs no run is never acknowledged and then lost with its instance.
    pub(super) async fn bind_during_deprovision(&self) -> anyhow::Result<()> {
        let (Self { fleet, caller, id }, request) = (self, self.provision("sharing", "p").await?);
        let is_acknowledged = std::cell::Cell::new(false);
        let bind = fleet.ask(async |broker| {
            broker.bind(caller, id, "b", &request, false).await.inspect(|_| is_acknowledged.set(true))
        });
        let (_, deleted) = tokio::join!(self.soon(bind), self.soon(self.deprovision()));
        ensure!(!(is_acknowledged.get() && deleted.is_ok()), "{id} was bound and deprovisioned at once");
        fleet.ask(async |broker| broker.unbind(caller, id, "b", false).await).await.ok();
        self.deprovision().await
    }

    /// The same id is then used again at once. The runs are checked for overlaps afterwards.
    pub(super) async fn unbind_during_deprovision(&self) -> anyhow::Result<()> {
        let (Self { fleet, caller, id }, request) = (self, self.provision("service", "small").await?);
        let bound = fleet.ask(async |broker| broker.bind(caller, id, FAILING, &request, false).await).await;
        ensure!(matches!(bound, Err(Refusal::Failed(_))), "the bind of {id} did not fail");
        let unbind = fleet.ask(async |broker| broker.unbind(caller, id, FAILING, true).await);
        let again = async {
            self.deprovision().await?;
            self.provision("service", "small").await
        };
        let (_, provisioned) = tokio::join!(self.soon(unbind), self.soon(again));
        provisioned?;
        self.deprovision().await
    }
}
