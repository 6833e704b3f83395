//! Admits bindings.

use broker_core::ids;
use serde_json::Value;

use super::{Draft, invalid, order};
use crate::{
    api::{Binding, Family, Instance, Reason, options},
    binding::rotation::Schedule,
    instance::policy,
    runtime::{Context, Outcome, blocked},
};

pub(super) async fn admit(context: &Context, draft: &mut Draft) -> Outcome {
    let mut asked: Binding = draft.read()?;
    order::identify(context, draft, &asked.key()).await?;
    match draft.read_old::<Binding>() {
        Some(old) => {
            asked.spec.secret_name =
                Some(asked.spec.secret_name).filter(|it| !it.is_empty()).unwrap_or(old.spec.secret_name.clone());
            asked.spec.order.external_id = old.spec.order.external_id.clone();
            asked.spec.order.user_info = old.spec.order.user_info.clone();
            if asked.spec != old.spec {
                draft.warnings.push("a binding's spec cannot be changed, so the change was ignored".to_owned());
            }
            draft.new["spec"] = draft.old["spec"].clone();
        }
        None => name_secret(draft, &asked),
    }
    if !order::sign(draft) {
        return Ok(());
    }
    let binding: Binding = draft.read()?;
    Schedule::of(&binding).map_err(invalid)?;
    draft.check_secrets(context, &binding.sources()).await?;
    if draft.is_creation() {
        check(&binding).map_err(invalid)?;
        check_instance(context, &binding).await?;
    }
    Ok(())
}

/// A generated name is not known until after admission.
fn name_secret(draft: &mut Draft, binding: &Binding) {
    if draft.is_blank("secretName") {
        let generated =
            || format!("{}{}", binding.metadata.generate_name.as_deref().unwrap_or_default(), &ids::random()[..8]);
        draft.set("secretName", if binding.name().is_empty() { generated() } else { binding.name().to_owned() });
    }
}

fn check(binding: &Binding) -> Result<(), String> {
    let kinds = [Family::Instance.namespaced().name(), Family::Instance.cluster_wide().name()];
    if binding.annotation(options::INSTANCE_KIND).is_some_and(|kind| !kinds.contains(&kind)) {
        return Err(format!("the annotation {} must be {}", options::INSTANCE_KIND, kinds.join(" or ")));
    }
    for (field, key) in [("instanceRef.name", binding.instance()), ("secretName", binding.secret())] {
        if !key.is_possible() {
            return Err(format!("spec.{field} must be the name of an object"));
        }
    }
    for transform in &binding.spec.secret_transforms {
        let given = [
            transform.rename_key.is_some(),
            transform.add_key.is_some(),
            transform.add_keys_from.is_some(),
            transform.remove_key.is_some(),
        ];
        if given.into_iter().filter(|is_given| *is_given).count() != 1 {
            return Err("each secret transform needs one of renameKey, addKey, addKeysFrom and removeKey".to_owned());
        }
        if transform.source(binding.namespace()) == Some(binding.secret()) {
            return Err("addKeysFrom cannot name the binding's own Secret".to_owned());
        }
        if let Some(template) = transform.add_key.as_ref().and_then(|add| add.json_path_expression.as_ref()) {
            format_jsonpath::evaluate(template, &Value::Null).map_err(|error| format!("{template}: {error}"))?;
        }
    }
    Ok(())
}

/// An instance that does not exist yet may be in the same manifest. The controller checks again before it binds.
async fn check_instance(context: &Context, binding: &Binding) -> Outcome {
    let key = binding.instance();
    let namespace = binding.namespace().unwrap_or_default();
    let Some::<Instance>(instance) = context.objects.get(&key).await? else { return Ok(()) };
    if instance.is_deleted() {
        return Err(blocked(Reason::Forbidden, format!("{key} is being deleted")));
    }
    policy::check_selected(&context.objects, &instance, namespace).await
}
