//! A template that a user applies. Its inventory is a Secret, because it holds generated passwords.

use std::sync::Arc;

use broker_core::{During, Fault, Redactor};
use client_kubernetes::{Cluster, Step, delete};
use cluster_k8s::{
    Distribution, Inventory,
    objects::{Objects, Plan, Reference, Report},
};
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{Api, api::PostParams};

use crate::{Arguments, Template};

/// A later format gets another type.
const SECRET_TYPE: &str = "chandler.io/template-inventory.v1";
const SECRET_KEY: &str = "inventory.json";

/// One named use of a template in a namespace.
pub struct Application {
    objects: Objects,
    secrets: Api<Secret>,
    name: String,
    /// As last read or written. Its version keeps two commands from overwriting each other.
    secret: Secret,
    inventory: Inventory,
}

/// Errors end up in logs that others read.
fn redactor(template: &Template, given: &Arguments, inventory: &Inventory) -> Redactor {
    let mut redactor = Redactor::default();
    let secret = template.secret_parameters();
    secret
        .iter()
        .filter_map(|name| given.get(name).or(inventory.values.get(name)))
        .for_each(|value| redactor.add(value));
    redactor
}

impl Application {
    /// Reads what earlier commands recorded under `name`, if anything.
    pub async fn open(
        cluster: Cluster,
        distribution: Arc<dyn Distribution>,
        namespace: &str,
        name: &str,
    ) -> Result<Self, Fault> {
        let (secrets, secret_name) = (cluster.within::<Secret>(namespace), format!("chandler-template.{name}"));
        if !format_names::is_dns_name(&secret_name) {
            return Err(Fault::permanent(format!(
                "{name:?} cannot name an application; use lower-case letters, digits and `-`"
            )));
        }
        let found = secrets.get_opt(&secret_name).await.step(format_args!("reading Secret {secret_name}"))?;
        let inventory = match &found {
            None => Inventory::empty(),
            Some(secret) => {
                let json = secret
                    .data
                    .as_ref()
                    .and_then(|data| data.get(SECRET_KEY))
                    .filter(|_| secret.type_.as_deref() == Some(SECRET_TYPE));
                let inventory = json.and_then(|json| serde_json::from_slice(&json.0).ok());
                inventory.ok_or_else(|| {
                    Fault::permanent(format!("Secret {secret_name} is no inventory that this release can read"))
                })?
            }
        };
        let mut secret = found.unwrap_or_default();
        (secret.metadata.name, secret.type_) = (Some(secret_name), Some(SECRET_TYPE.to_owned()));
        let objects = Objects::new(cluster, distribution, namespace.to_owned(), inventory.owner.clone());
        Ok(Self { objects, secrets, name: name.to_owned(), secret, inventory })
    }

    /// Whether a template has been applied under this name.
    pub fn exists(&self) -> bool {
        self.secret.metadata.resource_version.is_some()
    }

    async fn record(&mut self, inventory: &Inventory) -> Result<(), Fault> {
        let json = serde_json::to_vec(inventory).during("encoding the inventory")?;
        self.secret.data = Some([(SECRET_KEY.to_owned(), ByteString(json))].into());
        let (name, options) = (self.secret.metadata.name.clone().unwrap_or_default(), PostParams::default());
        let written = if self.exists() {
            self.secrets.replace(&name, &options, &self.secret).await
        } else {
            self.secrets.create(&options, &self.secret).await
        };
        self.secret = written.step(format_args!("writing Secret {name}"))?;
        Ok(())
    }

    async fn forget(&self) -> Result<(), Fault> {
        Ok(delete(&self.secrets, self.secret.metadata.name.as_deref().unwrap_or_default()).await?)
    }

    async fn plan(
        &self,
        template: &Template,
        given: &Arguments,
        report: Report<'_>,
    ) -> Result<(Plan, Inventory, String), Fault> {
        let mut next = self.inventory.clone();
        let (objects, message) = super::render(template, given, &self.name, &mut next.values)?;
        let plan = self
            .objects
            .check(objects)
            .await
            .map_err(|fault| Fault::permanent(redactor(template, given, &next).redact(&fault.to_string())))?;
        plan.notes.iter().for_each(|note| report(format!("note: {note}")));
        next.objects = plan.references();
        Ok((plan, next, message))
    }

    /// Checks everything and says what would happen, changing nothing.
    pub async fn rehearse(&self, template: &Template, given: &Arguments, report: Report<'_>) -> Result<(), Fault> {
        let (plan, next, _) = self.plan(template, given, report).await?;
        plan.describe(report);
        Reference::except(&self.inventory.objects, &next.objects)
            .iter()
            .for_each(|left| report(format!("{left} would be deleted")));
        Ok(())
    }

    /// Brings the objects in line with the template, and returns its message. With `until`, it waits
    /// for readiness until that gives a reason to stop. A failure puts everything back.
    pub async fn apply(
        mut self,
        template: &Template,
        given: &Arguments,
        until: Option<impl Future<Output = String>>,
        report: Report<'_>,
    ) -> Result<String, Fault> {
        let (plan, next, message) = self.plan(template, given, report).await?;
        let (existed, before) = (self.exists(), self.inventory.clone());
        // Written first, so that a command that is killed loses no password and no object.
        self.record(&next.and(&before.objects)).await?;
        let attempt = async {
            self.objects.apply(&plan, report).await?;
            match until {
                Some(until) => self.objects.wait_for(&next.objects, until, report).await,
                None => Ok(()),
            }
        };
        if let Err(cause) = attempt.await {
            let cause = redactor(template, given, &next).redact(&cause.to_string());
            let undo = async {
                self.objects.undo(&plan.undoing(), report).await?;
                if existed { self.record(&before).await } else { self.forget().await }
            };
            return Err(Fault::permanent(match undo.await {
                Ok(()) => format!("{cause}\nEvery change was undone."),
                Err(second) => format!("{cause}\nThe changes could not all be undone: {second}"),
            }));
        }
        let left = Reference::except(&before.objects, &next.objects);
        if !left.is_empty() {
            let kept = self.objects.prune(&left, report).await?;
            self.record(&next.and(&kept)).await?;
        }
        Ok(message)
    }

    /// Deletes every object that was made under this name, and then the inventory.
    pub async fn delete(self, report: Report<'_>) -> Result<(), Fault> {
        self.objects.remove(&self.inventory.objects, report).await?;
        self.forget().await
    }
}
