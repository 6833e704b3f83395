//! Each order as a change to an object.

use broker_core::ids;
use client_kubernetes::Method;
use format_json::at;
use ordering::shop::{Abandon, Error, Kind, Order, Plan, Service, Shop};
use serde_json::{Value, json};

use super::{CatalogShop, failure, typed};
use crate::api::{Family, Instance, Key, Plan as PlanObject, ReferenceStyle, options};

fn blank(key: &Key, spec: Value) -> Result<Value, Error> {
    if !key.is_possible() {
        return Err(Kind::Invalid.because("a name has lower-case letters, digits, `-` and `.`"));
    }
    let resource = key.kind().resource();
    Ok(json!({"apiVersion": resource.api_version, "kind": resource.kind, "metadata": {"name": key.name}, "spec": spec}))
}

/// Tells this change from earlier ones, and this object from a later one of the same name.
fn mark(object: &Value) -> Value {
    json!({"uid": object["metadata"]["uid"], "failedRequest": object["status"]["failedRequest"]})
}

fn annotated(name: &str, value: &str) -> Value {
    json!({"metadata": {"annotations": {name: value}}})
}

pub(super) fn abandoned(Abandon { reason, forget }: Abandon) -> Value {
    json!({"metadata": {"annotations": {options::ABANDON: reason, options::FORGET: forget.then_some("true")}}})
}

impl CatalogShop {
    pub(super) async fn write_order(&self, key: &Key, order: Order<'_>) -> Result<Value, Error> {
        match order {
            Order::Provision { service, plan, parameters } => {
                let object = blank(key, self.references(service, plan).await?)?;
                Ok(mark(&self.create_with(key, object, parameters).await?))
            }
            Order::Bind { instance, parameters } => {
                let object = blank(key, json!({"instanceRef": {"name": instance.name.instance}}))?;
                Ok(mark(&self.create_with(key, object, parameters).await?))
            }
            Order::Update { plan, parameters } => {
                let instance: Instance = self.require(key).await?;
                if instance.is_deleted() {
                    return Err(Kind::Failed.because(format!("{key} is being deleted")));
                }
                let mut patch = again(&instance);
                if let Some(plan) = plan {
                    self.name_plan(&instance, plan, &mut patch).await?;
                }
                Ok(mark(&self.update_with(&instance, patch, parameters).await?))
            }
            Order::Upgrade { version, parameters } => {
                let instance: Instance = self.require(key).await?;
                let mut patch = again(&instance);
                *at(&mut patch, &["metadata", "annotations", options::UPGRADE_TO]) = version.into();
                let object = self.update_with(&instance, patch, parameters).await?;
                let mut mark = mark(&object);
                (mark["upgrade"], mark["updateRequests"]) = (version.into(), object["spec"]["updateRequests"].clone());
                mark["isDeleted"] = instance.is_deleted().into();
                Ok(mark)
            }
            Order::Rotate => {
                let request = ids::random();
                let mut mark = mark(&self.write(Method::PATCH, key, &annotated(options::ROTATE, &request)).await?);
                mark["rotation"] = request.into();
                Ok(mark)
            }
            Order::Delete { abandon } => self.delete(key, abandon).await,
        }
    }

    /// Names read best in a manifest, and serve unless two classes share one.
    async fn references(&self, service: &Service, plan: &Plan) -> Result<Value, Error> {
        let alike =
            self.services(Some(&service.name)).await?.into_iter().filter(|it| it.namespaced == service.namespaced);
        let (suffix, class, plan) = match alike.count() {
            1 => ("ExternalName", &service.name, &plan.name),
            _ => ("Name", &service.id, &plan.id),
        };
        let form = ReferenceStyle { namespaced: service.namespaced, suffix };
        Ok(json!({form.field(Family::Class): class, form.field(Family::Plan): plan}))
    }

    async fn name_plan(&self, instance: &Instance, plan: &Plan, patch: &mut Value) -> Result<(), Error> {
        let form = instance.spec.choice().map_err(|cause| Kind::Invalid.because(cause))?.form;
        let key = Key::new(Family::Plan, instance.namespace().filter(|_| form.namespaced), &plan.id);
        patch["spec"][form.field(Family::Plan)] = match form.suffix {
            "ExternalName" => plan.name.clone(),
            "ExternalID" => self.require::<PlanObject>(&key).await?.spec.entry.external_id,
            _ => key.name,
        }
        .into();
        Ok(())
    }

    async fn delete(&self, key: &Key, abandon: Option<Abandon<'_>>) -> Result<Value, Error> {
        let object: Value = self.require(key).await?;
        if let Some(abandon) = abandon {
            self.write(Method::PATCH, key, &abandoned(abandon)).await?;
        } else if key.family == Family::Instance && typed::<Instance>(&object)?.is_deleted() {
            // A change ends the wait for the next attempt.
            self.write(Method::PATCH, key, &again(&typed(&object)?)).await?;
        }
        self.objects.delete(key, object["metadata"]["uid"].as_str()).await.map_err(failure)?;
        let mut mark = mark(&object);
        mark["isAbandoned"] = abandon.is_some().into();
        Ok(mark)
    }
}

/// A patch that has the broker asked even if the same request failed before. It asks for no upgrade that has failed.
fn again(instance: &Instance) -> Value {
    let mut patch = json!({"spec": {"updateRequests": instance.spec.update_requests + 1}});
    if instance.status.spent_upgrade.is_some() {
        *at(&mut patch, &["metadata", "annotations", options::UPGRADE_TO]) = Value::Null;
    }
    patch
}
