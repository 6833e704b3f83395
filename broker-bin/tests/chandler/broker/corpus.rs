//! Published templates, beside the real `oc`.

use std::process::Command;

use serde_json::Value;

use crate::support::{chandler, corpus, read_yaml, run, run_with_input};

#[test]
fn published_templates_give_the_same_objects_as_oc() {
    let files: Vec<_> = corpus("templates")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|file| file.extension().unwrap() != "tsv")
        .collect();
    assert!(files.len() > 20);
    let start = regex::Regex::new(r#"(?m)^(apiVersion: *"?| {1,4}"apiVersion": *"|\t"apiVersion": *")v1"#).unwrap();
    for file in files {
        let template = read_yaml(&file);
        let is_open = |parameter: &&Value| {
            parameter["generate"].is_string()
                || (parameter["required"] == true && format_json::is_blank(&parameter["value"]))
        };
        let open = format_json::items(&template["parameters"]).iter().filter(is_open);
        let values: Vec<_> =
            open.map(|parameter| format!("--param={}=given", parameter["name"].as_str().unwrap())).collect();

        // Today's oc refuses the old version, which is on the first such line without indentation.
        let mut text = std::fs::read_to_string(&file).unwrap();
        if template["apiVersion"] == "v1" {
            text = start.replace(&text, "${1}template.openshift.io/v1").into_owned();
        }
        let theirs =
            run_with_input(Command::new("oc").args(["process", "--local", "-f", "-"]).args(&values), &text).ok();
        let ours = run(chandler().args(["template", "process", "-f"]).arg(&file).args(&values)).ok();
        let [theirs, ours] = [theirs, ours].map(|text| serde_json::from_str::<Value>(&text).unwrap());
        assert_eq!(ours, theirs, "{}", file.display());
    }
}
