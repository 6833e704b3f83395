//! Copies of credentials, as Secrets in the controller's namespace.
//!
//! A broker's login is kept so that deletions outlive its Secret, and a binding's credentials so
//! that its Secret can be made again although a broker need hand them out only once.

use broker_core::ids;
use k8s_openapi::{ByteString, api::core::v1::Secret};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;

use super::{Context, Outcome, blocked, objects::Header};
use crate::api::{Family, Key, Object, Reason, Spec, options};

const ENTRY: &str = "copy.json";

fn key<S: Spec + Default, D: Default>(context: &Context, owner: &Object<S, D>) -> Key {
    let name = format!("{}-{}", owner.key().kind().name().to_lowercase(), owner.uid());
    Key::new(Family::Secret, Some(&context.settings.namespace), &name)
}

pub(crate) async fn load<T: DeserializeOwned, S: Spec + Default, D: Default>(
    context: &Context,
    owner: &Object<S, D>,
) -> Outcome<Option<T>> {
    let secret: Option<Secret> = context.objects.get(&key(context, owner)).await?;
    Ok(secret.and_then(|secret| serde_json::from_slice(&secret.data?.get(ENTRY)?.0).ok()))
}

pub(crate) async fn keep<S: Spec + Default, D: Default>(
    context: &Context,
    owner: &Object<S, D>,
    copy: &impl Serialize,
) -> Outcome {
    let key = key(context, owner);
    let objects = &context.objects;
    let mut secret = json!({
        "metadata": {"name": key.name, "annotations": {"chandler.io/copy-for": owner.key().to_string()}},
        "type": "chandler.io/copy",
        "data": {ENTRY: ByteString(serde_json::to_vec(copy).unwrap_or_default())},
    });
    match owner.namespace().filter(|_| S::FAMILY != Family::Broker) {
        // The binding itself cannot own it from another namespace. This clears up after a finalizer removed by hand.
        Some(name) => {
            let uid = objects.namespace(name).await?.uid;
            secret["metadata"]["ownerReferences"] =
                json!([{"apiVersion": "v1", "kind": "Namespace", "name": name, "uid": uid}]);
        }
        // With an owner, a foreground deletion would collect a login before the deletions that need it.
        None => {
            let (label, value) = login_label(&owner.key());
            secret["metadata"]["labels"] = json!({label: value});
        }
    }
    objects.put(&key, &secret).await.map_err(|error| blocked(Reason::ErrorKeepingCredentials, error))
}

pub(crate) async fn discard<S: Spec + Default, D: Default>(context: &Context, owner: &Object<S, D>) -> Outcome {
    Ok(context.objects.delete(&key(context, owner), None).await?)
}

fn login_label(broker: &Key) -> (String, String) {
    (options::LOGIN_OF.to_owned(), ids::digest(broker.to_string()))
}

/// Deletes the logins of every broker that has had this name.
pub(crate) async fn discard_logins(context: &Context, broker: &Key) -> Outcome {
    let objects = &context.objects;
    let home = Some(&*context.settings.namespace);
    for copy in objects.list::<Header>(Family::Secret.namespaced(), home, &[login_label(broker)]).await? {
        objects.delete(&Key::new(Family::Secret, home, &copy.metadata.name.unwrap_or_default()), None).await?;
    }
    Ok(())
}
