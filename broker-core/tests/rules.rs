//! What a kind's rules add to a provision and an update.
#![allow(clippy::unwrap_used, reason = "these are tests")]

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use broker_core::{osb::*, store::*, *};
use serde_json::{Value, json};

/// Takes a `low` and a `high` whose sum is within its limit.
struct Summing(Arc<AtomicU64>);

impl Rules for Summing {
    fn check_parameters(&self, _: &Service, _: &Plan, parameters: &Values) -> Result<(), FieldErrors> {
        match parameters.values().filter_map(Value::as_u64).sum::<u64>() <= self.0.load(Ordering::Relaxed) {
            true => Ok(()),
            false => Err(FieldError::of_parameter("high", "too much".to_owned()).into()),
        }
    }
}

#[async_trait]
impl Runner for Summing {
    async fn run(&self, _: &Job, _: &dyn Journal) -> Result<Outcome, Fault> {
        Ok(Ok(Results::default()))
    }

    fn rules(&self, _: &Service) -> &dyn Rules {
        self
    }
}

#[tokio::test]
async fn the_rules_see_all_the_parameters_of_what_would_run() {
    let keys = Keys::new(Arc::new(MemorySecrets::default()), "keys");
    let vault = Vault::open(Arc::new(MemoryStore::default()), keys).await.unwrap();
    let plan = Plan::new("p", "p", "p").with_parameters(json!({"properties": {"low": {"default": 4}, "high": {}}}));
    let mut service = Service::new("sum", "s", "s", "s", vec![plan]);
    let schemas = &mut service.offering.plans[0].schemas.service_instance;
    schemas.update.parameters = schemas.create.parameters.clone();
    let limit = Arc::new(AtomicU64::new(10));
    let builder = Broker::builder(vault).source(FixedSource::new("fixed", [service]));
    let broker = builder.runner("sum", Summing(limit.clone())).start().await.unwrap();
    let caller = Caller::new(Arc::new(Account { auto_escalate: true, ..Account::default() }));
    let body = |high: u64| json!({"service_id": "s", "plan_id": "p", "organization_guid": "o", "space_guid": "s", "parameters": {"high": high}});
    let provision = async |high| {
        broker.provision(&caller, "a", &serde_json::from_value(body(high)).unwrap(), false).await.map(drop)
    };
    let update =
        async |high| broker.update(&caller, "a", &serde_json::from_value(body(high)).unwrap(), false).await.map(drop);
    let refused = Err(Refusal::InvalidFields(FieldError::of_parameter("high", "too much".to_owned()).into()));

    assert_eq!(provision(7).await, refused);
    assert_eq!(provision(5).await, Ok(()));
    assert_eq!(update(7).await, refused);
    assert_eq!(update(6).await, Ok(()));
    limit.store(0, Ordering::Relaxed);
    assert_eq!(update(6).await, Ok(()), "nothing would run");
    broker.shut_down().await;
}
