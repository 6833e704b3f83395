//! The layout of the store.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

pub(crate) const INSTANCES: &str = "instances/";
pub(crate) const BINDINGS: &str = "bindings/";
pub(crate) const SERVICES: &str = "services/";
pub(crate) const STATE: &str = "state/";
pub(crate) const SWAPS: &str = "swaps/";
pub(crate) const CATALOG: &str = "catalog/";
pub(crate) const IMPORTED: &str = "imported/";
pub(crate) const DELETED: &str = "deleted/";
pub(crate) const REPLICAS: &str = "replicas/";

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

fn escape(id: &str) -> Cow<'_, str> {
    utf8_percent_encode(id, ESCAPED).into()
}

pub(crate) fn instance(id: &str) -> String {
    [INSTANCES, &escape(id)].concat()
}

pub(crate) fn bindings_of(instance_id: &str) -> String {
    format!("{BINDINGS}{}/", escape(instance_id))
}

pub(crate) fn binding(instance_id: &str, id: &str) -> String {
    format!("{}{}", bindings_of(instance_id), escape(id))
}

pub(crate) fn service(digest: &str) -> String {
    format!("{SERVICES}{digest}")
}

pub(crate) fn chunk(name: &str, index: usize) -> String {
    format!("{STATE}{name}/{index}")
}

pub(crate) fn swap(id: &str) -> String {
    format!("{SWAPS}{id}")
}

pub(crate) fn catalog_of(source: &str) -> String {
    format!("{CATALOG}{}/", escape(source))
}

pub(crate) fn replica(id: &str) -> String {
    format!("{REPLICAS}{id}")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(test_strategies::seeded())]

        #[test]
        fn different_ids_have_different_keys(ids in prop::array::uniform4("(a|/|%|2F|é){1,3}")) {
            let [a, b, x, y] = &ids;
            prop_assert_eq!(instance(a) == instance(b), a == b);
            prop_assert_eq!(binding(a, x).starts_with(&bindings_of(b)), a == b);
            prop_assert_eq!(binding(a, x) == binding(b, y), (a, x) == (b, y));
        }
    }
}
