use proptest::prelude::*;
use serde_json::Value;
use test_strategies::*;

use crate::{parse, read_text};

const SAMPLE: &str = "a: &a {b: [1, 'c', \"d\\n\"]}\ne:\n  <<: *a\n  f: |\n    g\n  h: !!str 5\ni:\n- - j\n- ? k\n";

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_value_reads_as_itself_however_it_is_saved(value in json(), saving in saving()) {
        for text in [value.to_string(), format!("{value:#}"), block(&value, 0)] {
            let root = parse(&read_text(&saving.save(&text)[..], "it", 1 << 20)?)?;
            prop_assert_eq!(&root.to_json(), &value);
            prop_assert_eq!(&root.deserialize::<Value>()?, &value);
        }
    }

    #[test]
    fn an_alias_is_its_anchor(value in json()) {
        let root = parse(&format!("a: &a\n  v:{}\nb: *a\nc: {{<<: *a}}", block(&value, 4)))?.to_json();
        prop_assert_eq!([&root["a"]["v"], &root["b"]["v"], &root["c"]["v"]], [&value; 3]);
    }

    #[test]
    fn a_whole_number_is_read_in_each_base(number: u64) {
        let text = format!("[{number}, +{number}, 0x{number:X}, 0{number:o}, 0b{number:b}, {number}+1]");
        let expected = serde_json::json!([number, number, number, number, number, format!("{number}+1")]);
        prop_assert_eq!(parse(&text)?.to_json(), expected);
    }

    #[test]
    fn a_damaged_file_is_read_or_refused_by_line(file in damaged(SAMPLE)) {
        let errors = read_text(&file[..], "it", 1 << 20).and_then(|text| parse(&text));
        for error in errors.map_or_else(|error| vec![error], |root| root.slips()) {
            prop_assert!(has_line(&file, error.line), "{error}");
        }
    }
}
