//! An OpenShift Template.

use std::{collections::HashSet, path::Path};

use broker_core::{bundle::Publisher, template::Template};
use format_names::with_guess;
use format_yaml::{Error, Kind, Node};
use regex::Regex;

use super::{
    Findings, children,
    platform::{self, Places},
    text_of,
};

const PLACES: Places = Places {
    name: "metadata.name",
    description: "metadata.annotations.description",
    tags: "metadata.annotations.tags",
    plan: |_| "parameters".to_owned(),
};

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

pub(super) fn check(file: &Path, bytes: &[u8], tree: &Node, findings: &mut Findings) {
    let Some(template) = findings.unless_error(file, Template::read(bytes)) else { return };
    template.warnings.into_iter().for_each(|warning| findings.warning(file, warning));
    match Publisher::default().template(bytes) {
        Ok(service) => platform::check(file, tree, &service, &PLACES, findings),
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
