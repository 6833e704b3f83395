//! Admits the classes and plans that users make or edit.

use serde_json::Value;

use super::{Draft, invalid};
use crate::{
    api::{Entry, Family, Kind, PROBE, names, options},
    runtime::Outcome,
};

pub(super) fn admit(draft: &mut Draft) -> Outcome {
    if draft.read::<Entry>()?.name() == PROBE {
        return Err(invalid(PROBE));
    }
    if !draft.is_creation() {
        draft.forbid_change("externalID")?;
        let field = |family| Kind { family, ..draft.kind }.field();
        [field(Family::Broker) + "Name", field(Family::Class) + "Ref"].iter().for_each(|field| draft.keep_old(field));
    }
    // The next relist then writes the entry again, and undoes all but the defaults.
    if draft.new["metadata"]["annotations"][options::DIGEST] != options::REMOVED {
        draft.mark("annotations", options::DIGEST, Value::Null);
    }
    for (name, value) in names::entry_labels(draft.kind, &draft.new["spec"]) {
        draft.mark("labels", &name, value);
    }
    Ok(())
}
