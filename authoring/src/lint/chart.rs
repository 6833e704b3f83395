//! A Helm chart, as far as the broker reads it. Its templates are for `helm lint`.

use broker_core::{
    bundle::Publisher,
    chart::{self, ChartSettings},
};
use format_yaml::{Error, Node};

use super::{
    Findings,
    platform::{self, Places},
    text_of,
};
use crate::Project;

const PLACES: Places =
    Places { name: "name", description: "description", tags: "keywords", plan: |_| "name".to_owned() };

pub(super) fn check(project: &Project, tree: &Node, findings: &mut Findings) {
    let (file, folder) = (&project.file, &project.folder);
    for values in ["values.yaml", "values.schema.json"].map(|name| folder.join(name)).iter().filter(|it| it.exists()) {
        findings.tree(values);
    }
    let packed: Vec<_> = project.files().unwrap_or_default().into_iter().map(|(path, _)| path).collect();
    for plan in packed.iter().filter(|path| path.starts_with(folder.join("plans"))) {
        match plan.extension().is_some_and(|ending| ending == "yaml") {
            true => drop(findings.tree(plan)),
            false => findings.warning(plan, Error::at(1, "ignored: the name of a plan's file ends in .yaml")),
        }
    }
    if chart::version(text_of(tree, "version")).is_some_and(|version| !version.pre.is_empty()) {
        findings.warning(file, tree.mistake("version", "a pre-release is not offered"));
    }
    for dependency in super::children(tree, "dependencies") {
        let start = folder.join("charts").join(text_of(dependency, "name"));
        if !packed
            .iter()
            .any(|path| path.as_os_str().as_encoded_bytes().starts_with(start.as_os_str().as_encoded_bytes()))
        {
            findings
                .error(file, dependency.mistake("name", "it is not packed under charts/; run `helm dependency build`"));
        }
    }
    if findings.0.iter().any(|finding| finding.is_fatal) {
        return;
    }
    let publish =
        |(_, package): (_, Vec<u8>)| Publisher::default().chart(&package, String::new(), &ChartSettings::default());
    match project.pack().map_err(Into::into).and_then(publish) {
        Ok(service) => platform::check(file, tree, &service, &PLACES, findings),
        Err(problem) => findings.error(file, Error::at(1, problem.to_string())),
    }
}
