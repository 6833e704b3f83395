use crate::{
    Values,
    bundle::{Publisher, contract_argument, input_files},
    record::keys,
};
use proptest::prelude::*;
use test_strategies::*;

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_service_name_is_short_and_decides_the_id(source in "[a-z.]{0,30}", item in "[-/.:aé😀]{1,60}") {
        let (name, id) = Publisher { source, ..Publisher::default() }.name_and_id(&item);
        prop_assert!(name.chars().count() <= 51 && !name.contains(['/', '.', ':']));
        prop_assert_eq!(Publisher::default().name_and_id(&format!("{name}-")), (name, id));
    }

    #[test]
    fn different_ids_have_different_keys(ids in prop::array::uniform4("(a|/|%|2F|é){1,3}")) {
        let [a, b, x, y] = &ids;
        prop_assert_eq!(keys::instance(a) == keys::instance(b), a == b);
        prop_assert_eq!(keys::binding(a, x).starts_with(&keys::bindings_of(b)), a == b);
        prop_assert_eq!(keys::binding(a, x) == keys::binding(b, y), (a, x) == (b, y));
    }

    #[test]
    fn a_variable_stays_in_its_folder_and_in_one_shell_word(name in prop_oneof![awkward(), "[./a]{0,4}"], value in json()) {
        let (state, vars) = (crate::StateFiles::from_iter([(&name, "")]), Values::from([(name, value)]));
        for path in input_files(&Values::default(), &state, Some(&state)).keys() {
            prop_assert!(path.split('/').all(|name| !["", ".", ".."].contains(&name)));
        }
        for path in input_files(&vars, &Default::default(), None).keys().filter(|path| *path != "vars.json") {
            prop_assert!(matches!(path.split('/').collect::<Vec<_>>()[..], [_, name] if !["", ".", ".."].contains(&name)));
        }
        let argument = contract_argument(&vars);
        prop_assert!(!argument.contains([' ', '\t', '\n', '*', '?']));
        prop_assert_eq!(serde_json::from_str::<Values>(&argument)?, vars);
    }
}
