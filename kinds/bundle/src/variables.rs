//! The variables of a run.

use broker_core::{Action, Job, Values};

/// The variables of a run. `cluster` is `kubernetes`, `openshift` or `local`.
pub fn vars(job: &Job, cluster: &str) -> Values {
    let mut about_instance = Values::from([
        ("_apb_plan_id", job.plan.name.as_str()),
        ("_apb_service_class_id", &job.service.offering.id),
        ("_apb_service_instance_id", &job.instance_id),
        ("_apb_last_requesting_user", &job.user),
    ]);
    let mut instance = job.parameters.clone();
    instance.extend(about_instance.0.clone());
    let mut vars = match (job.action, &job.binding) {
        (Action::Bind, Some(binding)) => binding.parameters.clone(),
        (Action::Unbind, Some(binding)) => {
            // The contract's oddity: an unbind gets the plan's id, and every other action its name.
            about_instance.insert("_apb_plan_id".to_owned(), job.plan.id.as_str().into());
            let mut vars = Values::from([("provision_params", instance)]);
            vars.extend(
                binding.credentials.clone().map(|credentials| ("_apb_bind_creds".to_owned(), credentials.into())),
            );
            vars
        }
        _ => instance,
    };
    vars.extend(about_instance.0);
    vars.extend(Values::from([("namespace", job.target.namespace.as_str()), ("cluster", cluster)]).0);
    if let Some(binding) = &job.binding {
        vars.insert("_apb_service_binding_id".to_owned(), binding.id.as_str().into());
        vars.extend(binding.predecessor.clone().map(|id| ("_apb_predecessor_binding_id".to_owned(), id.into())));
    }
    let credentials = match job.action {
        Action::Provision | Action::Update => None,
        Action::Deprovision => Some(job.credentials.clone().unwrap_or_default()),
        Action::Bind | Action::Unbind => job.credentials.clone(),
    };
    vars.extend(credentials.map(|credentials| ("_apb_provision_creds".to_owned(), credentials.into())));
    vars
}

/// The `--extra-vars` argument. The classic base image expands it unquoted in a shell, which
/// would split it at spaces and match `*` against files, so JSON escapes stand in for those.
pub fn contract_argument(vars: &Values) -> String {
    vars.to_json().replace(' ', "\\u0020").replace('*', "\\u002a").replace('?', "\\u003f")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use test_strategies::{awkward, json, seeded};

    use super::*;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_argument_is_one_shell_word(name in awkward(), value in json()) {
            let vars = Values::from([(name, value)]);
            let argument = contract_argument(&vars);
            prop_assert!(!argument.contains([' ', '\t', '\n', '*', '?']));
            prop_assert_eq!(serde_json::from_str::<Values>(&argument)?, vars);
        }
    }
}
