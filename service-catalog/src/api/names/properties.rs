//! Property tests of object names.

use proptest::{prelude::*, test_runner::RngSeed};

use super::{MAX_LENGTH, check_id, escape};

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_id_gives_a_valid_name_of_its_own(ids in prop::array::uniform2(prop_oneof!["[-.azZ2dé]{1,4}", "[-.a_é]{20,70}"])) {
        let [name, other] = [escape(&ids[0]), escape(&ids[1])];
        prop_assert!(name.len() <= MAX_LENGTH && format_names::is_dns_name(&name), "{name}");
        prop_assert_eq!(name == other, ids[0] == ids[1]);
    }

    #[test]
    fn an_id_that_is_taken_is_one_segment_of_a_path(id in r"a?[a.%/?#:~\\ ]{0,4}") {
        let url = url::Url::parse("https://broker.example/v2/")?.join(&format!("./{id}"))?;
        prop_assert!(check_id(&id).is_err() || url.path_segments().is_some_and(|segments| segments.eq(["v2", &id])));
    }
}
