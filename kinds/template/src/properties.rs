use format_yaml::read_arguments;
use proptest::prelude::*;
use serde_json::{Value, json};
use test_strategies::*;

use crate::{Arguments, Template};

const SAMPLE: &str = include_str!("../../../examples/templates/postgresql.yaml");

fn template(parameters: Value, content: &Value) -> Result<Template, format_yaml::Error> {
    let file = json!({"apiVersion": "v1", "kind": "Template", "parameters": parameters, "objects": [{"kind": "X", "v": content}]});
    Template::read(file.to_string().as_bytes())
}

fn process(content: &Value, values: &Arguments) -> Value {
    template(json!([]), content).unwrap().process(values).unwrap().objects[0]["v"].take()
}

/// An expression, and a regular expression for what it may give.
fn expression() -> impl Strategy<Value = (String, String)> {
    const CLASSES: [(&str, &str); 6] = [
        ("[a-z]", "[a-z]"),
        ("[x-C0-3_]", "[x-zA-C0-3_]"),
        (r"\w", "[a-zA-Z0-9_]"),
        (r"[\d!]", "[0-9!]"),
        (r"[\a]", "[a-zA-Z0-9]"),
        (r"[\A]", "[[:punct:]]"),
    ];
    let piece =
        ("[-a:é ]{0,3}", prop::sample::select(&CLASSES[..]), 1..9, 0..3).prop_map(|(text, class, least, more)| {
            let count = if more == 0 { format!("{{{least}}}") } else { format!("{{{least},{}}}", least + more) };
            (format!("{text}{}{count}", class.0), format!("{text}{}{count}", class.1))
        });
    prop::collection::vec(piece, 1..4).prop_map(|pieces| pieces.into_iter().unzip())
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_parameter_file_gives_back_its_values(
        values in prop::collection::btree_map("[A-Za-z_][A-Z0-9_]{0,5}", awkward(), 0..5),
        separator in "=| = |: ",
        saving in saving(),
    ) {
        let quote = |value: &str| value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        let line = |(name, value): (&String, &String)| match value.trim() == value && !value.contains(['#', '"', '\'', '\n']) {
            true => format!("{name}{separator}{value}\n"),
            false => format!("export {name}{separator}\"{}\" # note\n", quote(value)),
        };
        prop_assert_eq!(read_arguments(&saving.save(&values.iter().map(line).collect::<String>())[..])?, values);
    }

    #[test]
    fn a_damaged_parameter_file_is_read_or_refused_by_line(file in damaged("A=b\nexport C='d' # e\nF: \"g\\n\"\n")) {
        prop_assert!(read_arguments(&file[..]).err().is_none_or(|error| has_line(&file, error.line)));
    }

    #[test]
    fn a_generated_value_fits_its_expression((expression, pattern) in expression()) {
        let template = template(json!([{"name": "A", "generate": "expression", "from": expression}]), &Value::Null)?;
        let values = template.resolve(&Arguments::new(), &Arguments::new()).unwrap();
        prop_assert!(regex::Regex::new(&format!("^{pattern}$"))?.is_match(&values["A"]), "{}", values["A"]);
    }

    #[test]
    fn any_expression_that_is_read_can_be_drawn(expression in r"[-\[\]{}\\,aZwd0139^é]{0,12}") {
        if let Ok(template) = template(json!([{"name": "A", "generate": "expression", "from": expression}]), &Value::Null) {
            prop_assert!(template.resolve(&Arguments::new(), &Arguments::new()).is_ok());
        }
    }

    #[test]
    fn a_value_stays_text(a in awkward(), b in awkward(), between in "[-$ :{}é]{0,3}") {
        let values = Arguments::from([("A".to_owned(), a.clone()), ("B".to_owned(), b.clone())]);
        let text = process(&json!(format!("${{B}}{between}${{A}}${{C}}")), &values);
        prop_assert_eq!(text, json!(format!("{b}{between}{a}${{C}}")));
    }

    #[test]
    fn json_passes_through_double_braces_and_objects_pass_without_references(value in json()) {
        let (value, none) = (json!([value]), Arguments::new());
        prop_assert_eq!(&process(&json!("${{A}}"), &[("A".to_owned(), value.to_string())].into()), &value);
        prop_assert_eq!(process(&value, &none), value);
    }

    #[test]
    fn a_damaged_template_is_processed_or_refused_by_line(file in damaged(SAMPLE)) {
        match Template::read(&file[..]) {
            Ok(template) => prop_assert!(template.process(&Arguments::new()).is_ok()),
            Err(error) => prop_assert!(has_line(&file, error.line), "{error}"),
        }
    }
}
