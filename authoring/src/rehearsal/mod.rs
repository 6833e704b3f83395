//! A service's whole life on a real broker of its own, with each delete run twice.

#[cfg(feature = "cluster")]
mod namespace;
mod stage;

#[cfg(feature = "cluster")]
pub use namespace::TestNamespace;

use std::time::Instant;

use broker_core::{
    Fault, Values, async_trait,
    osb::{BindRequest, FailureReason, Plan, ProvisionRequest, UpdateRequest},
};
pub use stage::Rehearsal;

const INSTANCE: &str = "test";

/// Where a service makes things.
#[async_trait]
pub trait Ground: Send + Sync {
    /// The namespace to order in, on a cluster.
    fn namespace(&self) -> Option<&str>;

    /// What is there now, and was not before the first run.
    async fn leftovers(&self) -> Result<Vec<String>, Fault>;

    /// Removes the volumes that a deprovision has told its user of in `remark`, as that user could.
    async fn remove_volumes_named_in(&self, _remark: &str) -> Result<(), Fault> {
        Ok(())
    }
}

/// The values of one life.
#[derive(Default)]
pub struct Script {
    /// The provision's parameters.
    pub provision: Values,
    /// The update's.
    pub update: Values,
    /// The bind's.
    pub bind: Values,
}

impl Rehearsal {
    /// Takes one plan from provision to deprovision, telling each step as it ends. After a failure it still cleans up.
    pub async fn run(
        &self,
        plan: &Plan,
        script: &Script,
        ground: &dyn Ground,
        tell: &dyn Fn(String),
    ) -> Result<(), Fault> {
        let step = async |name: &str, work: &mut (dyn Future<Output = Result<String, Fault>> + Unpin)| {
            let (started, result) = (Instant::now(), work.await);
            let (mark, note) =
                result.as_ref().map_or_else(|fault| ("FAIL", fault.to_string()), |note| ("ok", note.clone()));
            tell(
                format!("{mark:<4} {name:<18} {:>6.1}s  {note}", started.elapsed().as_secs_f32()).trim_end().to_owned(),
            );
            result.is_ok()
        };
        macro_rules! step {
            ($name:literal, $work:expr) => {
                step($name, &mut std::pin::pin!($work)).await
            };
        }
        let mut passed = step!("provision", self.provision(plan, script, ground));
        if passed {
            let is_bindable = plan.bindable.unwrap_or(self.service.offering.bindable);
            let mut bindings = Vec::new();
            if is_bindable {
                passed &= step!("bind", self.bind(plan, "first", script.bind.clone(), None));
                bindings.push("first");
            }
            passed &= step!("update", self.update(plan, script));
            if passed && is_bindable && plan.binding_rotatable {
                passed &= step!("rotate", self.rotate(plan));
                bindings.push("second");
            }
            for binding in bindings {
                let before = self.snapshot().await?;
                passed &= step!("unbind", self.delete(Some(binding)))
                    && self.rewind(before).await.map(|()| true)?
                    && step!("unbind again", self.delete(Some(binding)));
            }
        }
        self.forget_bindings().await?;
        let before = self.snapshot().await?;
        if !before.is_empty() {
            let deprovision = async {
                let remark = self.delete(None).await?;
                ground.remove_volumes_named_in(&remark).await.map(|()| remark)
            };
            passed &= step!("deprovision", deprovision)
                && self.rewind(before).await.map(|()| true)?
                && step!("deprovision again", self.delete(None));
            passed &= step!("leftovers", leftovers(ground));
        }
        if passed { Ok(()) } else { Err(Fault::new(format!("plan {} failed", plan.name))) }
    }

    /// Removes what an interrupted life has made.
    pub async fn wind_up(&self) -> Result<(), Fault> {
        for binding in ["first", "second"] {
            self.delete(Some(binding)).await.ok();
        }
        self.forget_bindings().await?;
        if self.snapshot().await?.is_empty() { Ok(()) } else { self.delete(None).await.map(drop) }
    }

    async fn provision(&self, plan: &Plan, script: &Script, ground: &dyn Ground) -> Result<String, Fault> {
        let request = ProvisionRequest {
            service_id: self.service.offering.id.clone(),
            plan_id: plan.id.clone(),
            organization_guid: INSTANCE.to_owned(),
            space_guid: INSTANCE.to_owned(),
            context: ground.namespace().iter().map(|name| ("namespace", *name)).collect(),
            parameters: script.provision.clone(),
            maintenance_info: None,
        };
        self.finish(None, self.broker.provision(&self.caller, INSTANCE, &request, true).await).await
    }

    /// It is also an upgrade, so the update action runs even when no parameter changes.
    async fn update(&self, plan: &Plan, script: &Script) -> Result<String, Fault> {
        let request = UpdateRequest {
            service_id: self.service.offering.id.clone(),
            parameters: script.update.clone(),
            maintenance_info: Some(self.revise().await),
            ..UpdateRequest::default()
        };
        let schema = serde_json::json!(plan.schemas.service_instance.update.parameters);
        let is_needed = !plan.updates_to.is_empty() || !format_json::is_blank(&schema["properties"]);
        match self.finish(None, self.broker.update(&self.caller, INSTANCE, &request, true).await).await {
            Err(fault) if !is_needed && stage::reason(&fault) == Some(FailureReason::NotImplemented) => {
                Ok("not implemented, so instances cannot be upgraded".to_owned())
            }
            result => result,
        }
    }

    async fn rotate(&self, plan: &Plan) -> Result<String, Fault> {
        match self.bind(plan, "second", Values::default(), Some("first")).await {
            Err(fault) if stage::reason(&fault) == Some(FailureReason::SameCredentials) => {
                Ok("every bind returns the same credentials, so bindings cannot be rotated".to_owned())
            }
            result => result,
        }
    }

    async fn bind(
        &self,
        plan: &Plan,
        id: &str,
        parameters: Values,
        predecessor: Option<&str>,
    ) -> Result<String, Fault> {
        let request = BindRequest {
            service_id: Some(self.service.offering.id.clone()),
            plan_id: Some(plan.id.clone()),
            parameters,
            predecessor_binding_id: predecessor.map(str::to_owned),
            ..BindRequest::default()
        };
        self.finish(Some(id), self.broker.bind(&self.caller, INSTANCE, id, &request, true).await).await?;
        let binding = self.broker.binding(&self.caller, INSTANCE, id).await.map_err(stage::refused)?;
        let names: Vec<_> = binding.credentials.keys().map(String::as_str).collect();
        if names.is_empty() {
            Err(Fault::new("the binding has no credentials"))
        } else {
            Ok(format!("credentials: {}", names.join(", ")))
        }
    }

    async fn delete(&self, binding: Option<&str>) -> Result<String, Fault> {
        let answer = match binding {
            Some(id) => self.broker.unbind(&self.caller, INSTANCE, id, true).await,
            None => self.broker.deprovision(&self.caller, INSTANCE, true).await,
        };
        self.finish(binding, answer).await
    }
}

async fn leftovers(ground: &dyn Ground) -> Result<String, Fault> {
    match ground.leftovers().await? {
        left if left.is_empty() => Ok("none".to_owned()),
        left => Err(Fault::new(left.join(", "))),
    }
}
