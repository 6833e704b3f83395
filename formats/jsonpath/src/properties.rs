use proptest::prelude::*;
use serde_json::Value;
use test_strategies::*;

use crate::{Error, Part, evaluate};

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_path_finds_the_value_that_it_leads_to(
        leaf in json(),
        steps in prop::collection::vec(("[-a-zé_./ ]{1,6}", 0..3usize, any::<bool>()), 0..5),
    ) {
        let (mut root, mut path) = (leaf.clone(), String::new());
        for (key, index, is_quoted) in steps {
            let items: Vec<_> = std::iter::repeat_n(Value::Null, index).chain([root]).collect();
            root = serde_json::json!({&key: items});
            path = match is_quoted {
                true => format!("['{key}'][{index}]{path}"),
                false => format!(".{}[-1]{path}", key.replace('.', r"\.").replace(' ', r"\ ")),
            };
        }
        let template = format!("a {{{path}}}");
        prop_assert_eq!(evaluate(&template, &root)?, [Part::Text("a "), Part::Matches(vec![&leaf])]);
    }

    #[test]
    fn a_damaged_path_is_followed_or_refused_by_position(
        template in damaged(r#"x{.a[?(@.b=="c")].d}{..e[1:-1]['f','g'][*]}"#),
        root in json(),
    ) {
        let template = String::from_utf8_lossy(&template);
        if let Err(Error::Syntax { position, .. }) = evaluate(&template, &root) {
            prop_assert!((1..=template.chars().count() + 1).contains(&position));
        }
    }
}
