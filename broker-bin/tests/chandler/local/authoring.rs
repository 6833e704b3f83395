//! `chandler bundle init`, `lint` and `test`, with no cluster.

use std::fs;

use serde_json::json;

use crate::support::{assert_holds, customer::Customer, probe, repository, write};

fn edit(author: &Customer, file: &str, old: &str, new: &str) {
    let text = fs::read_to_string(author.path(file)).unwrap();
    assert_holds(&text, old);
    write(author.path(file), text.replacen(old, new, 1));
}

#[tokio::test]
async fn every_starter_and_example_is_clean_and_nothing_is_overwritten() {
    let author = Customer::new();
    for kind in ["shell", "ansible", "template", "helm"] {
        author.ok(&format!("bundle init 'My {kind}' --kind {kind}")).await;
        assert_eq!(author.ok(&format!("bundle lint 'My {kind}'")).await, "");
    }
    author.fails("bundle init 'My helm'", 1, "Chart.yaml exists").await;
    author.fails("bundle init new --name 'a: b'", 1, "will not do").await;
    author.fails("bundle lint", 1, "chandler bundle init").await;
    let examples = repository("examples").display().to_string();
    author
        .ok(&format!(
            "bundle lint '{examples}'/*-apb '{examples}'/bundles/* '{examples}'/charts/* '{examples}'/templates/*"
        ))
        .await;

    author.ok(&format!("bundle lint '{examples}'/definitions/*")).await;

    let report = author.ok("bundle test 'My shell' --repeat 2 --update-param greeting=Hi").await;
    for step in ["provision", "update", "rotate", "deprovision again", "leftovers"] {
        assert_eq!(report.matches(&format!("\nok   {step} ")).count(), 2, "{report}");
    }
}

#[tokio::test]
async fn lint_asks_a_chart_to_say_whether_it_is_bindable_when_that_is_in_doubt() {
    let author = Customer::new();
    author.ok("bundle init helm --kind helm").await;
    write(author.path("helm/templates/secret.yaml"), r#"{{ dict "template.openshift.io/expose-a" "b" | toYaml }}"#);
    let report = author.fails("bundle lint helm", 1, "to mend").await.stdout;
    assert_holds(&report, "templates/secret.yaml may expose credentials");
    assert_holds(&report, "set template.openshift.io/bindable");
    edit(&author, "helm/Chart.yaml", "version:", "annotations: {template.openshift.io/bindable: 'true'}\nversion:");
    assert_eq!(author.ok("bundle lint helm").await, "");
}

#[tokio::test]
async fn lint_names_the_file_and_line_of_what_would_be_ignored_or_refused() {
    let author = Customer::new();
    for kind in ["shell", "ansible", "template", "helm"] {
        author.ok(&format!("bundle init {kind} --kind {kind}")).await;
    }
    let parameters = "  - {name: a, type: int, requierd: true, pattern: x}\n  - {name: b, type: string, maxLength: 3, required: 'True'}\n  \
        - {name: c, type: enum, enum: [x], default: y}\n  - {name: namespace, type: int, default: many}";
    let spec = format!(
        "version: 1.0\nname: a\nbindabel: true\ntags: [{}]\nplans:\n- name: my plan\n  updates_to: [large]\n  parameters:\n{parameters}",
        "t".repeat(2049)
    );
    write(author.path("shell/apb.yml"), spec);
    edit(&author, "shell/run", "\n", "\r\n");
    write(author.path("ansible/project/bind.yml"), "- hosts: localhost\n\ttasks: []");
    fs::remove_file(author.path("ansible/project/deprovision.yml")).unwrap();
    edit(&author, "template/template.yaml", "${GREETING}", "${GRETING}");
    write(author.path("helm/plans/large.yml"), "size: 9");
    write(author.path("helm/values.yaml"), "size: 1\ngreeting: [");

    let report = author.fails("bundle lint shell ansible template helm", 1, "to mend").await.stdout;

    for (place, cause) in [
        ("shell/apb.yml:3: warning: bindabel", "did you mean bindable?"),
        ("shell/apb.yml:4: error: tags", "Cloud Foundry"),
        ("shell/apb.yml:6: warning", "hard to give to `cf`"),
        ("shell/apb.yml:7: warning: updates_to", "no plan large"),
        ("shell/apb.yml:9: warning: requierd", "did you mean required?"),
        ("shell/apb.yml:9: warning: pattern", "does not apply"),
        ("shell/apb.yml:10: warning: maxLength", "ignored"),
        ("shell/apb.yml:10: warning: required", "without quotes"),
        ("shell/apb.yml:11: warning: default", "would be refused"),
        ("shell/apb.yml:12: warning: default", "not of the parameter's type"),
        ("shell/apb.yml:12: warning: name", "sets the variable namespace"),
        ("shell/run:1: error", "CRLF"),
        ("ansible/apb.yml:1: error", "no deprovision.yml"),
        ("ansible/project/bind.yml:1: warning", "runs_on_bind"),
        ("ansible/project/bind.yml:", "tab"),
        ("template/template.yaml:10: warning", "nothing uses the parameter GREETING"),
        ("template/template.yaml:22: warning", "did you mean GREETING?"),
        ("helm/plans/large.yml:1: warning", "ends in .yaml"),
        ("helm/values.yaml:", "error"),
    ] {
        assert!(
            report.lines().any(|line| line.starts_with(place) && line.contains(cause)),
            "no {place} {cause} in\n{report}"
        );
    }
}

#[tokio::test]
async fn a_test_fails_on_a_failed_action_a_delete_that_cannot_repeat_and_leftovers() {
    let author = Customer::new();
    probe::write_folder(&author.path("probe"), &probe::spec(), &author.path("runs"));
    write(author.path("probe/.settings"), "");
    let marker = author.path("marker").display().to_string();
    for (script, step, cause) in [
        ("[ $action != provision ] || { echo it broke; exit 3; }".to_owned(), "provision", "| it broke"),
        (
            format!("case $action in provision) touch '{marker}';; deprovision) rm '{marker}';; esac"),
            "deprovision again",
            "exit code 1",
        ),
        ("[ $action != provision ] || sleep 60 &".to_owned(), "leftovers", "(sleep)"),
        ("[ $action != provision ] || cat .settings".to_owned(), "provision", "No such file"),
    ] {
        write(author.path("values.json"), json!({"script": script}).to_string());
        let report = author.fails("bundle test probe --plan small -f values.json", 1, "plan small failed").await.stdout;
        assert_holds(&report, &format!("FAIL {step} "));
        assert_holds(&report, cause);
        assert_holds(&report, "ok   deprovision ");
    }
}
