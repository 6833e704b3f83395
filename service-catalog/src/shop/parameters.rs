//! Writing an order's parameters: the plain ones in its spec, and the others in a Secret that it owns.

use broker_core::{Values, ids};
use client_kubernetes::Method;
use k8s_openapi::api::core::v1::Secret;
use ordering::{
    hiding::REDACTED,
    shop::{Error, Kind, Parameters},
};
use serde_json::{Value, json};

use super::{CatalogShop, failure};
use crate::api::{Family, Instance, Key, Reference};

const ENTRY: &str = "chandler-parameters.json";

impl CatalogShop {
    /// Writes `body` with a new Secret as one more source, so that all parameters change in one step.
    async fn write_with(
        &self,
        (method, key): (Method, &Key),
        mut body: Value,
        mut sources: Vec<Value>,
        secret: Values,
    ) -> Result<Value, Error> {
        let stem = key.name[..key.name.floor_char_boundary(200)].trim_end_matches(['.', '-']);
        let holder = key.beside(Family::Secret, &format!("{stem}-parameters-{}", &ids::random()[..8]));
        if !secret.is_empty() {
            let object = json!({"metadata": {"name": holder.name}, "stringData": {ENTRY: secret.to_json()}});
            self.write(Method::POST, &holder, &object).await?;
            sources.push(json!({"secretKeyRef": {"name": holder.name, "key": ENTRY}}));
        }
        body["spec"]["parametersFrom"] = json!(Some(sources).filter(|sources| !sources.is_empty()));
        match self.write(method, key, &body).await {
            written if secret.is_empty() => written,
            Ok(object) => {
                let owner = json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "name": key.name, "uid": object["metadata"]["uid"]});
                self.write(Method::PATCH, &holder, &json!({"metadata": {"ownerReferences": [owner]}})).await?;
                Ok(object)
            }
            // The write may have happened, and then the object needs its Secret.
            Err(error) if error.kind == Kind::Unavailable => Err(error),
            Err(error) => self.objects.delete(&holder, None).await.map_err(failure).and(Err(error)),
        }
    }

    pub(super) async fn create_with(&self, key: &Key, mut object: Value, given: Parameters) -> Result<Value, Error> {
        if !given.plain.is_empty() {
            object["spec"]["parameters"] = given.plain.into();
        }
        self.write_with((Method::POST, key), object, Vec::new(), given.secret).await
    }

    /// What a source holds, if it is one that an earlier order of this very instance made.
    async fn own_parameters(&self, instance: &Instance, reference: &Reference) -> Result<Option<Values>, Error> {
        let is_own = |secret: &Secret| {
            secret.metadata.owner_references.iter().flatten().any(|owner| owner.uid == instance.uid())
        };
        let found =
            if reference.key == ENTRY { self.get(&reference.secret(instance.namespace())).await? } else { None };
        Ok(found.filter(is_own).and_then(|secret| serde_json::from_slice(&secret.data?.get(ENTRY)?.0).ok()))
    }

    pub(super) async fn update_with(
        &self,
        instance: &Instance,
        mut patch: Value,
        given: Parameters,
    ) -> Result<Value, Error> {
        let key = instance.key();
        if given.all().is_empty() {
            return self.write(Method::PATCH, &key, &patch).await;
        }
        let mut own = Vec::new();
        let mut others = Vec::new();
        let mut secret = Values::default();
        for reference in instance.spec.order.parameters_from.iter().map(|source| &source.secret_key_ref) {
            match self.own_parameters(instance, reference).await? {
                // A null has done its work once it is sent.
                Some(values) => {
                    secret.extend(values.0.into_iter().filter(|(_, value)| !value.is_null()));
                    own.push(reference);
                }
                None => others.push(reference),
            }
        }
        let sent = instance.status.properties().map(|sent| sent.parameters.clone()).unwrap_or_default();
        let is_here = |name: &str| secret.contains_key(name) || instance.spec.order.parameters.get(name).is_some();
        let is_elsewhere = |name: &&String| !others.is_empty() && sent[*name] == REDACTED && !is_here(name);
        if let Some(name) = given.all().keys().find(is_elsewhere) {
            return Err(Kind::Invalid.because(format!("{name} comes from a Secret in parametersFrom; change it there")));
        }
        secret.retain(|name, _| !given.plain.contains_key(name));
        secret.extend(given.secret.0);
        let moved = secret.keys().map(|name| (name.clone(), Value::Null));
        patch["spec"]["parameters"] = moved.chain(given.plain.0).collect();
        // The list of sources is replaced whole, so it must still be the one that was read.
        patch["metadata"]["resourceVersion"] = json!(instance.metadata.resource_version);
        let others = others.iter().map(|it| json!({"secretKeyRef": {"name": it.name, "key": it.key}})).collect();
        let object = self.write_with((Method::PATCH, &key), patch, others, secret).await?;
        for reference in own {
            self.objects.delete(&reference.secret(instance.namespace()), None).await.map_err(failure)?;
        }
        Ok(object)
    }
}
