//! A Template as an author's project.

use std::{collections::HashSet, path::Path, sync::Arc};

use crate::publish::{MEDIA_TYPE, Templates};
use authoring::{Package, Project, ProjectKind, Starter};
use broker_core::Fault;

use authoring::{Findings, Places, children, text_of};
use broker_core::Publisher;
use format_names::with_guess;
use format_yaml::{Error, Kind, Node};
use regex::Regex;

use crate::Template;

const PLACES: Places = Places {
    name: "metadata.name",
    description: "metadata.annotations.description",
    tags: "metadata.annotations.tags",
    plan: |_| "parameters".to_owned(),
};

const FILES: [&str; 3] = ["template.yaml", "template.yml", "template.json"];

/// An OpenShift Template, in one file of any name.
pub struct TemplateProject;

impl ProjectKind for TemplateProject {
    fn name(&self) -> &'static str {
        "template"
    }

    fn describing_files(&self) -> &'static [&'static str] {
        &FILES
    }

    fn owns(&self, _: &Path, file: &Path) -> bool {
        let tree = || format_yaml::parse_first(&format_yaml::text(&std::fs::read(file).ok()?).ok()?).ok();
        file.file_name().is_some_and(|name| FILES.iter().any(|usual| name == *usual))
            || tree().is_some_and(|tree| tree.entries().iter().any(|(key, _)| ["kind", "objects"].contains(key)))
    }

    fn is_one_file(&self) -> bool {
        true
    }

    fn starter(&self) -> Starter {
        let files = authoring::starter_files!("starter": "template.yaml");
        Starter { files, test_arguments: "", push_arguments: "REGISTRY/new-service-apb" }
    }

    fn lint(&self, project: &Project, bytes: &[u8], tree: &Node, findings: &mut Findings) {
        check(&project.file, bytes, tree, findings);
    }

    fn package(&self, project: &Project) -> Result<Package, Fault> {
        Ok(Package::File { media_type: MEDIA_TYPE, content: project.read()?, config: None, name_and_tag: None })
    }

    fn reader(&self, _: &authoring::Tools) -> Result<Arc<dyn broker_core::Kind>, Fault> {
        Ok(Arc::new(Templates))
    }
}

/// Every key and value below `node`, with its line.
fn texts<'a>(node: &'a Node, found: &mut Vec<(usize, &'a str)>) {
    match &node.kind {
        Kind::Scalar { text, .. } => found.push((node.line, text)),
        Kind::List(items) => items.iter().for_each(|item| texts(item, found)),
        Kind::Map(entries) => {
            for (key, value) in entries {
                found.push((value.line, key));
                texts(value, found);
            }
        }
    }
}

fn check(file: &Path, bytes: &[u8], tree: &Node, findings: &mut Findings) {
    let Some(template) = findings.unless_error(file, Template::read(bytes)) else { return };
    template.warnings.into_iter().for_each(|warning| findings.warning(file, warning));
    match Templates::service(bytes, &Publisher::default()) {
        Ok(service) => findings.check_platforms(file, tree, &service, &PLACES),
        Err(problem) => findings.error(file, tree.mistake(PLACES.name, problem.to_string())),
    }
    let (mut all, mut used) = (Vec::new(), HashSet::new());
    ["objects", "labels", "message"].iter().filter_map(|key| tree.get(key)).for_each(|node| texts(node, &mut all));
    let Ok(reference) = Regex::new(r"\$\{\{?([A-Za-z0-9_]+)\}") else { return };
    let declared: HashSet<_> = template.parameters.iter().map(|parameter| &*parameter.name).collect();
    for (line, text) in all {
        for (_, [name]) in reference.captures_iter(text).map(|found| found.extract()) {
            used.insert(name);
            // In a script of several lines it is the shell's own variable.
            if !declared.contains(name) && !text.contains('\n') {
                let cause = format!("it stays as it is written, since there is no parameter {name}");
                findings.warning(file, Error::at(line, with_guess(cause, name, declared.iter().copied())));
            }
        }
    }
    for parameter in children(tree, "parameters").iter().filter(|it| !used.contains(text_of(it, "name"))) {
        findings.warning(
            file,
            parameter.mistake("name", format!("nothing uses the parameter {}", text_of(parameter, "name"))),
        );
    }
}
