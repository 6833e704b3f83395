//! A spec that the Automation Broker stored, as a service.

use broker_core::{Publisher, Service};
use format_json::{at, items, items_mut, take, text};
use kind_bundle::{Container, Interface, Spec};
use serde_json::Value;

/// Stored names, and their names in `apb.yml`.
const RENAMED: [(&str, &str); 7] = [
    ("maxLength", "max_length"),
    ("minLength", "min_length"),
    ("multipleOf", "multiple_of"),
    ("exclusiveMinimum", "exclusive_minimum"),
    ("exclusiveMaximum", "exclusive_maximum"),
    ("displayType", "display_type"),
    ("displayGroup", "display_group"),
];

/// The service runs the same image in the same way, by its tag, until the instance is upgraded.
pub(crate) fn service(stored: &Value, publisher: &Publisher) -> Result<Service, String> {
    if text(&stored["image"]).is_empty() {
        return Err("its bundle is missing, or names no image".to_owned());
    }
    let mut file = stored.clone();
    *at(&mut file, &["version"]) = "1.0".into();
    // The Automation Broker never enforced this, and the cluster store says `required` for any unknown word.
    take(&mut file, &["async"]);
    for plan in items_mut(file.get_mut("plans")) {
        for list in ["parameters", "bind_parameters"] {
            for parameter in items_mut(plan.get_mut(list)) {
                RENAMED.iter().for_each(|(from, to)| *at(parameter, &[to]) = take(parameter, &[from]));
            }
        }
    }
    let spec = Spec::read(file.to_string().as_bytes())
        .map_err(|error| format!("its bundle cannot be read: {}: {}", error.key, error.cause))?;
    let interface = if stored["runtime"] == 2 { Interface::Contract } else { Interface::Waiting };
    let mut service = spec.container_service(
        publisher,
        &Container { image: text(&stored["image"]).to_owned(), user: String::new(), interface },
        None,
    );
    let plans = service.offering.plans.iter_mut().map(|plan| &mut plan.id).zip(items(&stored["plans"]));
    for (id, stored) in
        plans.chain([(&mut service.offering.id, stored)]).filter(|(_, stored)| !text(&stored["id"]).is_empty())
    {
        text(&stored["id"]).clone_into(id);
    }
    Ok(service)
}
