//! The files that a run is given.

use std::collections::BTreeMap;

use broker_core::{StateFiles, Values};
use bytes::Bytes;

use crate::paths::{BINDING_STATE, STATE, is_file_name, is_state_path};

/// The content of `BUNDLE_INPUT`, by path.
pub fn input_files(vars: &Values, state: &StateFiles, binding_state: Option<&StateFiles>) -> BTreeMap<String, Bytes> {
    let mut files = BTreeMap::from([("vars.json".to_owned(), vars.to_json().into())]);
    for (name, value) in vars.iter().filter(|(name, _)| is_file_name(name)) {
        files.insert(format!("vars/{name}"), value.as_str().map_or_else(|| value.to_string(), str::to_owned).into());
    }
    for (folder, state) in [(STATE, state)].into_iter().chain(binding_state.map(|state| (BINDING_STATE, state))) {
        let saved = state.iter().filter(|(path, _)| is_state_path(path));
        files.extend(saved.map(|(path, content)| (format!("{folder}{path}"), content.clone())));
    }
    files
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use test_strategies::{awkward, json, seeded};

    use super::*;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_file_stays_in_its_folder(name in prop_oneof![awkward(), "[./a]{0,4}"], value in json()) {
            let (state, vars) = (StateFiles::from_iter([(&name, "")]), Values::from([(name, value)]));
            for path in input_files(&Values::default(), &state, Some(&state)).keys() {
                prop_assert!(path.split('/').all(|name| !["", ".", ".."].contains(&name)));
            }
            for path in input_files(&vars, &Default::default(), None).keys().filter(|path| *path != "vars.json") {
                prop_assert!(matches!(path.split('/').collect::<Vec<_>>()[..], [_, name] if !["", ".", ".."].contains(&name)));
            }
        }
    }
}
