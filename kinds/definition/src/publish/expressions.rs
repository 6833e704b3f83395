//! Checks that each expression of a definition will have something to refer to.

use std::collections::BTreeSet;

use format_names::with_guess;
use format_yaml::{Error, Node};
use kind_support::plans::PlanSpec;
use serde_json::{Value, json};

use crate::{
    read::Definition,
    recipe::PlanRecipe,
    uses::{ROOTS, Use, uses},
};

const INSTANCE_FIELDS: [&str; 4] = ["name", "namespace", "id", "plan"];

pub(super) struct Checked {
    /// The names of the values to draw.
    pub(super) generated: BTreeSet<String>,
    pub(super) warnings: Vec<Error>,
}

/// One part of a definition, and what its expressions can see.
struct Part<'a> {
    place: String,
    written: Value,
    /// Whether what has no value can be left out.
    is_optional: bool,
    roots: &'static [&'static str],
    /// The credentials that are known by then.
    credentials: Vec<&'a str>,
}

fn parts<'a>(definition: &'a Definition, recipe: &PlanRecipe, (key, content): (&str, &Value)) -> Vec<Part<'a>> {
    let part = |place: &str, written, is_optional, roots| Part {
        place: place.to_owned(),
        written,
        is_optional,
        roots: &ROOTS[..roots],
        credentials: Vec::new(),
    };
    let mut parts = vec![
        part("values", recipe.values.clone(), true, 3),
        part(key, content.clone(), true, 3),
        part("objects", json!(recipe.objects), false, 3),
        part("health", json!(definition.health), false, 4),
    ];
    for (index, (name, written)) in definition.credentials.iter().enumerate() {
        let credentials = definition.credentials[..index].iter().map(|(name, _)| name.as_str()).collect();
        parts.push(Part { credentials, ..part(&format!("credentials.{name}"), written.clone(), false, 5) });
    }
    parts
}

fn check_use(
    used: &Use,
    part: &Part,
    (plan, recipe): &(PlanSpec, PlanRecipe),
    declared: &[&str],
) -> Result<(), String> {
    let Use { root, name, .. } = used;
    if !part.roots.contains(&root.as_str()) {
        return Err(format!("an expression here starts with .{}, and not .{root}", part.roots.join(" or .")));
    }
    let known = match root.as_str() {
        "instance" => INSTANCE_FIELDS.to_vec(),
        "parameters" => declared.to_vec(),
        "objects" => recipe.objects.keys().map(String::as_str).collect(),
        "credentials" => part.credentials.clone(),
        _ if name.is_empty() => Vec::new(),
        _ => return Ok(()),
    };
    if !known.contains(&name.as_str()) {
        let further_up = if root == "credentials" { " further up" } else { "" };
        return Err(with_guess(format!("there is no .{root}.{name}{further_up}"), name, known));
    }
    let has_value = || plan.parameters.iter().any(|parameter| parameter.name == *name && parameter.always_has_value());
    if root == "parameters" && !(part.is_optional && used.is_whole) && !has_value() {
        return Err(format!("plan {} may have no value for {name}; give it a default, or make it required", plan.name));
    }
    Ok(())
}

/// A plan's own `values` and `objects` are merged with the common ones by now.
fn locate(root: &Node, plan: usize, place: &str, cause: String) -> Error {
    let own = format!("plans.{plan}.{place}");
    let has = |node: &'_ Node| place.split('.').try_fold(node, |node, step| node.get(step)).is_some();
    let is_own = root.get("plans").and_then(|plans| plans.one_or_many().get(plan)).is_some_and(has);
    root.mistake(if is_own { &own } else { place }, cause)
}

/// It also takes from each plan the parameters that would have no effect there.
pub(super) fn check(root: &Node, definition: &mut Definition, content: (&str, &Value)) -> Result<Checked, Error> {
    let all = definition.plans.iter().flat_map(|(plan, _)| &plan.parameters);
    let declared: BTreeSet<_> = all.map(|parameter| parameter.name.clone()).collect();
    let (names, mut by_plan) = (Vec::from_iter(declared.iter().map(String::as_str)), Vec::new());
    for (index, plan) in definition.plans.iter().enumerate() {
        let mut found = Vec::new();
        for part in parts(definition, &plan.1, content) {
            for used in uses(&part.written, &part.place).map_err(|(place, cause)| locate(root, index, &place, cause))? {
                check_use(&used, &part, plan, &names).map_err(|cause| locate(root, index, &used.place, cause))?;
                found.push(used);
            }
        }
        for (alias, object) in &plan.1.objects {
            let is_it = |listed: &Value| listed["kind"] == object.kind && listed["metadata"]["name"] == object.name;
            if !object.name.contains("${.instance.name}") && format_json::items(content.1).iter().any(is_it) {
                let cause = format!("in an instance it is called ${{.instance.name}}-{}", object.name);
                return Err(locate(root, index, &format!("objects.{alias}.name"), cause));
            }
        }
        by_plan.push(found);
    }
    let named = |uses: &[Use], root: &str| -> BTreeSet<String> {
        uses.iter().filter(|used| used.root == root).map(|used| used.name.clone()).collect()
    };
    for ((plan, _), uses) in definition.plans.iter_mut().zip(&by_plan) {
        let used = named(uses, "parameters");
        plan.parameters.retain(|parameter| used.contains(&parameter.name));
    }
    let everywhere = by_plan.concat();
    let unused =
        |name| root.mistake("parameters", format!("nothing uses ${{.parameters.{name}}}, so it is not offered"));
    let warnings = declared.difference(&named(&everywhere, "parameters")).map(unused).collect();
    Ok(Checked { generated: named(&everywhere, "generated"), warnings })
}
