//! Plain manifests as what a service definition runs.
//!
//! ```
//! use std::sync::Arc;
//!
//! let definitions = service_definition::Definitions(vec![Arc::new(kind_manifests::Manifests)]);
//! let publisher = broker_core::Publisher::new("team").with_kind(definitions);
//! let files = kind_manifests::STARTER.iter().map(|(path, text)| (path.to_string(), text.as_bytes().into()));
//! assert!(publisher.read(&broker_core::Artifact::Files(files.collect())).is_some_and(|service| service.is_ok()));
//! ```

#[cfg(feature = "cluster")]
mod cluster;
mod names;
mod patch;
mod read;

use broker_core::Fault;
use format_json::{items, text};
pub use read::Manifests;
use serde_json::Value;
use service_definition::Instance;

/// The kind of a service whose payload has `manifests`.
pub const MANIFESTS: &str = "manifests";

/// The files of a definition that works, to make one's own from.
pub const STARTER: &[(&str, &str)] = &[
    ("service.yaml", include_str!("../starter/service.yaml")),
    ("objects.yaml", include_str!("../starter/objects.yaml")),
];

/// The objects of the instance called `name`, from a service's payload.
pub fn render(payload: &Value, instance: &Instance, name: &str) -> Result<Vec<Value>, Fault> {
    let (values, mut objects) = (instance.values()?, Vec::new());
    for written in items(&payload[MANIFESTS]) {
        let mut object = instance.fill(written)?;
        values.get(patch::key(written)).into_iter().for_each(|changes| patch::merge(&mut object, changes));
        format_json::take(&mut object, &["metadata", "namespace"]);
        // Only the author's own words decide whether a name is the instance's alone.
        let changes = &instance.written_values()[patch::key(written)];
        let is_own = [written, changes].iter().any(|it| names::is_own(text(&it["metadata"]["name"])));
        objects.push((object, is_own));
    }
    Ok(names::set_apart(objects, name))
}
