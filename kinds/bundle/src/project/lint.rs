//! `apb.yml`. Its reader warns of what it drops; these are the slips that it lets pass.

use std::path::Path;

use authoring::{Findings, Places, Project, children, text_of, unfit_default};
use broker_core::{Publisher, Schema};
use format_names::with_guess;
use format_yaml::{Error, Kind, Node};
use kind_support::CONTAINER;
use serde_json::Value;

use super::programs;
use crate::Spec;

const SPEC_KEYS: &str = "version name description bindable runs_on_bind async tags metadata alpha plans";
const PLAN_KEYS: &str = "name description free bindable metadata parameters bind_parameters updates_to";
const PARAMETER_KEYS: &str = "name type title description default required updatable enum display_type display_group \
    dependencies pattern min_length max_length maxlength minimum maximum exclusive_minimum exclusive_maximum multiple_of";
const PLACES: Places =
    Places { name: "name", description: "description", tags: "tags", plan: |index| format!("plans.{index}") };

struct Check<'a> {
    file: &'a Path,
    findings: &'a mut Findings,
}

pub(super) fn check(project: &Project, is_ansible: bool, bytes: &[u8], tree: &Node, findings: &mut Findings) {
    let (file, plans) = (&*project.file, children(tree, "plans"));
    let spec = findings.unless_error(file, Spec::read(bytes));
    let service = spec.as_ref().map(|spec| spec.service(&Publisher::default(), CONTAINER, Value::Null, None));
    spec.into_iter().flat_map(|spec| spec.warnings).for_each(|warning| findings.warning(file, warning));
    let mut check = Check { file, findings };
    check.keys(tree, SPEC_KEYS);
    for (index, plan) in plans.iter().enumerate() {
        check.plan(plan, plans);
        let schemas = service.as_ref().and_then(|service| service.offering.plans.get(index)).map(|plan| &plan.schemas);
        check.parameters(children(plan, "parameters"), schemas.map(|it| &it.service_instance.create.parameters));
        check.parameters(children(plan, "bind_parameters"), schemas.map(|it| &it.service_binding.create.parameters));
    }
    if let Some(service) = service {
        findings.check_platforms(file, tree, &service, &PLACES);
        if !project.is_bare {
            programs::check(project, is_ansible, tree, &service, findings);
        }
    }
}

impl Check<'_> {
    fn warn(&mut self, mistake: Error) {
        self.findings.warning(self.file, mistake);
    }

    fn keys(&mut self, node: &Node, known: &str) {
        let Kind::Map(written) = &node.kind else { return };
        for (key, value) in written.iter().filter(|(key, _)| key != "<<" && !known.split(' ').any(|name| name == key)) {
            let cause = with_guess("ignored: unknown key".to_owned(), key, known.split(' '));
            self.warn(Error { line: value.line, key: key.clone(), cause });
        }
    }

    fn plan(&mut self, plan: &Node, all: &[Node]) {
        self.keys(plan, PLAN_KEYS);
        let names = || all.iter().map(|plan| text_of(plan, "name"));
        for target in children(plan, "updates_to").iter().filter_map(Node::text) {
            if !names().any(|name| name == target) {
                self.warn(
                    plan.mistake("updates_to", with_guess(format!("there is no plan {target}"), target, names())),
                );
            }
        }
    }

    fn parameters(&mut self, all: &[Node], schema: Option<&Schema>) {
        let names = || all.iter().map(|parameter| text_of(parameter, "name"));
        for parameter in all {
            let name = text_of(parameter, "name");
            self.keys(parameter, PARAMETER_KEYS);
            if text_of(parameter, "type").eq_ignore_ascii_case("enum") && children(parameter, "enum").is_empty() {
                self.warn(parameter.mistake("type", "it takes any text, since `enum` lists no choices"));
            }
            if name.is_empty() {
                self.warn(parameter.mistake("name", "a parameter needs a name"));
            } else if ["namespace", "cluster"].contains(&name) || name.starts_with("_apb_") {
                self.warn(parameter.mistake("name", format!("the broker sets the variable {name} itself")));
            }
            for other in children(parameter, "dependencies").iter().map(|dependency| text_of(dependency, "key")) {
                if !names().any(|name| name == other) {
                    self.warn(parameter.mistake(
                        "dependencies",
                        with_guess(format!("ignored: there is no parameter {other}"), other, names()),
                    ));
                }
            }
            if let Some(cause) = schema.and_then(|schema| unfit_default(schema, name)) {
                self.warn(parameter.mistake("default", cause));
            }
        }
    }
}
