//! Replicas that crash, pause and restart.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use broker_core::{
    Broker, FixedSource, MemorySecrets, Refusal, Service, lock,
    osb::Plan,
    store::{Keys, Vault},
};
use tokio::time::{Instant, sleep};

use super::world::{Link, World};

const REPLICAS: u64 = 3;

pub(super) struct Fleet {
    pub(super) world: Arc<World>,
    keys: Keys,
    replicas: Mutex<Vec<(Broker, Link)>>,
}

impl Fleet {
    pub(super) async fn start(world: World) -> Self {
        let keys = Keys::new(Arc::new(MemorySecrets::default()), "keys");
        let fleet = Self { world: Arc::new(world), keys, replicas: Mutex::default() };
        let replicas = futures::future::join_all((0..REPLICAS).map(|name| fleet.boot(name))).await;
        *lock(&fleet.replicas) = replicas;
        fleet
    }

    async fn boot(&self, name: u64) -> (Broker, Link) {
        let link = Link {
            world: self.world.clone(),
            death: Default::default(),
            paused_until: Arc::new(Instant::now().into()),
        };
        let plans = ["small", "large"].map(|name| Plan::new(name, name, name));
        loop {
            let Ok(vault) = Vault::open(Arc::new(link.clone()), self.keys.clone()).await else { continue };
            let running = Service::new("model", "service", "service", "A model", plans.to_vec());
            let sharing = Service::new("model", "sharing", "sharing", "Runs no binds", vec![Plan::new("p", "p", "p")]);
            let source = FixedSource::new("fixed", [running, Service { runs_on_bind: false, ..sharing }]);
            let builder = Broker::builder(vault).source(source).runner("model", link.clone());
            if let Ok(broker) = builder.replica_name(name.to_string()).start().await {
                return (broker, link);
            }
        }
    }

    pub(super) async fn disturb_forever(&self) {
        loop {
            sleep(self.world.up_to_millis(4000)).await;
            let victim = self.world.below(REPLICAS);
            let (_, link) = lock(&self.replicas)[victim as usize].clone();
            if self.world.below(2) == 0 {
                // Often longer than the others wait before they take over.
                *lock(&link.paused_until) = Instant::now() + self.world.up_to_millis(30_000);
                continue;
            }
            link.death.cancel();
            let name = if self.world.below(2) == 0 { victim } else { self.world.below(u64::MAX) };
            let successor = self.boot(name).await;
            lock(&self.replicas)[victim as usize] = successor;
        }
    }

    /// Sends a request to any replica, and again elsewhere until one gives a real answer.
    pub(super) async fn ask<T>(&self, request: impl AsyncFn(&Broker) -> Result<T, Refusal>) -> Result<T, Refusal> {
        loop {
            let (broker, link) = lock(&self.replicas)[self.world.below(REPLICAS) as usize].clone();
            match link.death.run_until_cancelled(Box::pin(request(&broker))).await {
                None | Some(Err(Refusal::Unavailable(_) | Refusal::Concurrency(_))) => {
                    sleep(Duration::from_millis(200)).await
                }
                Some(_) if self.world.below(10) == 0 => {}
                Some(answer) => return answer,
            }
        }
    }
}
