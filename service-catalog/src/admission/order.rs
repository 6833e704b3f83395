//! What admission does alike for instances and bindings: the id, the finalizer and the user.

use serde_json::json;

use super::{Draft, draft::has_finalizer, invalid};
use crate::{
    api::{FINALIZER_EDITORS, Key, names, options},
    runtime::{Context, Outcome},
};

pub(super) async fn identify(context: &Context, draft: &mut Draft, key: &Key) -> Outcome {
    if !draft.is_creation() {
        // An object that was never read back cannot mean to drop the finalizer either.
        let is_applied =
            draft.old["metadata"]["deletionTimestamp"].is_null() && !FINALIZER_EDITORS.contains(&&*draft.field_manager);
        if (is_applied || draft.is_blank("userInfo")) && has_finalizer(&draft.old) {
            draft.add_finalizer();
        }
        for name in [options::SUPPLIED_ID, options::INSTANCE_KIND] {
            draft.mark("annotations", name, draft.old["metadata"]["annotations"][name].clone());
        }
        return draft.forbid_change("externalID");
    }
    draft.add_finalizer();
    let Some(id) = draft.new["spec"]["externalID"].as_str().filter(|id| !id.is_empty()) else {
        draft.set("externalID", names::new_id());
        draft.mark("annotations", options::SUPPLIED_ID, json!(null));
        return Ok(());
    };
    names::check_id(id).map_err(invalid)?;
    context.check_unique(id, key).await?;
    draft.mark("annotations", options::SUPPLIED_ID, "true");
    if !draft.is_blank("userInfo") && draft.new["metadata"]["annotations"][options::ADOPT].is_null() {
        draft.mark("annotations", options::ADOPT, "true");
    }
    Ok(())
}

/// Records the user if the request changes what the broker will be asked, and returns whether it does.
pub(super) fn sign(draft: &mut Draft) -> bool {
    draft.keep_old("userInfo");
    let differs =
        |name: &&str| draft.new["metadata"]["annotations"][name] != draft.old["metadata"]["annotations"][name];
    let is_changed = draft.new["spec"] != draft.old["spec"] || options::CAUSING_CALLS.iter().any(differs);
    if is_changed {
        draft.set("userInfo", json!(draft.user));
    }
    is_changed
}
