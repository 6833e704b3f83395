use serde_json::json;

use super::*;

fn json(text: &str) -> Value {
    parse(text).unwrap().to_json()
}

#[test]
fn scalars_follow_yaml_1_1() {
    assert_eq!(
        json("[yes, Off, 'no', 0644, 0x10, 1_000, 9.6, 9007199254740993, ~, 1.2.3, .inf, !!str 5, -3]"),
        json!([true, false, "no", 420, 16, 1000, 9.6, 9007199254740993u64, null, "1.2.3", ".inf", "5", -3])
    );
}

#[test]
fn a_file_as_windows_saves_it_reads_like_a_clean_one() {
    assert_eq!(json("\u{feff}---\r\n# é\r\na: |\r\n  x\r\n  y\r\nb: 1  "), json!({"a": "x\ny\n", "b": 1}));
}

#[test]
fn own_keys_beat_merged_ones() {
    assert_eq!(json("a: &a {x: 1, z: 2}\nb: {x: 3, <<: *a}")["b"], json!({"x": 3, "z": 2}));
}

#[test]
fn aliases_and_nesting_past_their_limits_are_refused() {
    let mut bomb = "a0: &a0 [x, x]\n".to_owned();
    let mut tower = bomb.clone();
    for n in 1..100 {
        bomb += &format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1);
        tower += &format!("a{n}: &a{n} [*a{}]\n", n - 1);
    }
    assert!(parse(&bomb).unwrap_err().cause.contains("aliases"));
    assert!(parse(&tower).unwrap_err().cause.contains("nested"));
    assert!(parse(&format!("{}{}", "[".repeat(100), "]".repeat(100))).unwrap_err().cause.contains("nested"));
}

#[test]
fn a_second_document_is_not_silently_dropped() {
    assert_eq!(parse("a: 1\n---\nb: 2\n").unwrap_err().line, 3);
    assert_eq!(json("a: 1\n---\n"), json!({"a": 1}));
}

#[test]
fn a_typed_mistake_names_its_key_and_line() {
    #[derive(Debug, serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Item {
        #[serde(rename = "on")]
        _on: bool,
    }
    let read = |text| parse(text).unwrap().deserialize::<std::collections::BTreeMap<String, Vec<Item>>>();
    assert_eq!(
        read("a:\n- on: true\n- on: 'true'").unwrap_err().to_string(),
        "line 3: a.1.on: expected true or false, without quotes"
    );
    let unknown = read("a:\n- on: true\n  of: 1").unwrap_err();
    assert_eq!((unknown.line, unknown.key.as_str()), (3, "a.0.of"));
    assert_eq!(read("a: []\na: []").unwrap_err().to_string(), "line 2: a: this key is given twice");
}

#[test]
fn only_what_is_a_number_to_go_is_one() {
    assert_eq!(
        json("[0+1, 0x+1, ._5, -inf, +nan, 1e400, +-1, 0X1F, 08, -.5, 1e+3]"),
        json!(["0+1", "0x+1", "._5", "-inf", "+nan", "1e400", "+-1", 31, 8.0, -0.5, 1000.0])
    );
}

#[test]
fn a_tag_decides_the_type() {
    assert_eq!(json("[!!int '5', !!bool 'yes', ! 5, !Ref 5, !!binary aGk=]"), json!([5, true, "5", "5", "hi"]));
}

#[test]
fn a_merge_is_never_guessed() {
    assert_eq!(json(r#"{"<<": "x"}"#), json!({"<<": "x"}));
    assert_eq!(json("<<: {a: 1, a: 2}"), json!({"a": 2}));
    for text in ["a: 1\n<<: defaults", "a: 1\n'<<': {b: 2}"] {
        assert_eq!(parse(text).unwrap_err().line, 2);
    }
}

#[test]
fn what_only_go_takes_is_taken() {
    let text = "---\n# licence\n---\né: \"it\\'s \\\\'\"#note\nb: [\"\\'\", '\\']#note";
    assert_eq!(json(text), json!({"é": "it's \\'", "b": ["'", "\\"]}));
    assert_eq!(json("a:\n  b: [\n\t1,\n\t2\n\t]"), json!({"a": {"b": [1, 2]}}));
    assert_eq!(parse_first("a: 1\u{2028}\r\n\u{85}b: \u{feff}c").unwrap().to_json(), json!({"a": 1, "b": "\u{feff}c"}));
    assert!(parse("a: \"\\'\\d\"").unwrap_err().cause.contains("use single quotes"));
}

#[test]
fn a_syntax_error_names_its_likely_cause() {
    for (text, line, cause) in [
        ("a:\u{a0}1\nb: 2", 1, "U+00A0"),
        ("```yaml\na: 1\n```", 1, "Markdown"),
        ("// note\n{\"a\": 1,\n\"b\": 2}", 1, "comment"),
        ("a: 1\n\n\tb: 1", 3, "tabs"),
        ("a:\n\tb: 1", 2, "tabs"),
    ] {
        let error = parse(text).unwrap_err();
        assert!(error.line == line && error.cause.contains(cause), "{error}");
    }
}

#[test]
fn valid_yaml_that_looks_like_a_slip_is_found() {
    let text = "a:\n\u{a0}\u{a0}b: 1\nc: {pass:secret}\nd: true\u{a0}\nd: 5\u{a0}€\n";
    let slips: Vec<_> = parse(text).unwrap().slips().iter().map(Error::to_string).collect();
    let expected =
        ["line 2: \u{a0}\u{a0}b: U+00A0", "line 3: pass: put a space", "line 4: d: U+00A0", "line 5: d: this key"];
    assert_eq!(parse("{\n// note\n\"a\": 1}").unwrap().slips()[0].cause, "a comment starts with `#`");
    assert_eq!(slips.len(), expected.len(), "{slips:?}");
    slips.iter().zip(expected).for_each(|(slip, start)| assert!(slip.starts_with(start), "{slip}"));
}

#[test]
fn values_are_counted_with_those_that_aliases_copy() {
    assert!(parse_within("[1, {a: 2}]", 3).is_ok());
    assert!(parse_within("[&a [1, 2], *a]", 6).is_ok());
    assert_eq!(parse_within("[&a [1, 2], *a]", 5).unwrap_err().cause, "there are more than 5 values");
}

#[test]
fn only_the_newest_versions_of_an_index_count_as_values() {
    let versions: String = (0..100).map(|n| format!("{{v: 1.{}.0}},", n * 7 % 100)).collect();
    let index = format!("entries: {{a: [{versions}], b: [{versions}]}}");
    let read = |max_values| parse_newest(&index, max_values, &|entry| entry.get("v")?.text()?.parse().ok());
    assert_eq!(read(9).unwrap().to_json()["entries"], json!({"a": [{"v": "1.99.0"}], "b": [{"v": "1.99.0"}]}));
    assert!(read(8).is_err());
}
