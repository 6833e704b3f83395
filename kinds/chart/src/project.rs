//! A chart as an author's project. It is linted as far as the broker reads it; its templates are for `helm lint`.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use authoring::{Package, ProjectKind, Starter};
use broker_core::{Fault, Kind};
use format_json::text;
use kind_support::BINDABLE;
use serde_json::Value;

use crate::MEDIA_TYPE;

use authoring::{Findings, Places, Project, text_of};
use broker_core::Publisher;
use format_yaml::{Error, Node};

use crate::{Charts, archive::Archive, bindable::Evidence};

const PLACES: Places =
    Places { name: "name", description: "description", tags: "keywords", plan: |_| "name".to_owned() };

const CHART_FILE: &str = "Chart.yaml";

/// A Helm chart.
pub struct ChartProject;

/// Helm reads all but a few values of `Chart.yaml` as text, and refuses a number in their place.
fn metadata(key: &str, node: &Node) -> Value {
    match &node.kind {
        format_yaml::Kind::List(items) => items.iter().map(|item| metadata(key, item)).collect(),
        format_yaml::Kind::Map(_) => {
            node.entries().into_iter().map(|(key, value)| (key, metadata(key, value))).collect()
        }
        _ if ["deprecated", "enabled"].contains(&key) => node.to_json(),
        _ => node.text().into(),
    }
}

impl ProjectKind for ChartProject {
    fn name(&self) -> &'static str {
        "helm"
    }

    fn describing_files(&self) -> &'static [&'static str] {
        &[CHART_FILE]
    }

    fn owns(&self, _: &Path, file: &Path) -> bool {
        file.ends_with(CHART_FILE)
    }

    fn starter(&self) -> Starter {
        Starter {
            files: authoring::starter_files!("starter": "Chart.yaml", "values.yaml", "values.schema.json",
                "plans/small.yaml", "templates/secret.yaml"),
            test_arguments: " --base HELM_RUNNER_IMAGE",
            push_arguments: "REGISTRY/charts",
        }
    }

    fn lint(&self, project: &Project, _: &[u8], tree: &Node, findings: &mut Findings) {
        check(project, tree, findings);
    }

    /// Helm takes the first step of each path away, whatever it is called.
    fn place(&self, project: &Project, path: &Path) -> Option<PathBuf> {
        Some(Path::new("chart").join(path.strip_prefix(&project.folder).ok()?)).filter(|_| !path.is_dir())
    }

    /// As `helm push` uploads it.
    fn package(&self, project: &Project) -> Result<Package, Fault> {
        let tree = format_yaml::text(&project.read()?).and_then(|text| format_yaml::parse_first(&text));
        let about = metadata("", &tree.map_err(|error| Fault::permanent(error.to_string()))?);
        Ok(Package::File {
            media_type: MEDIA_TYPE,
            content: project.pack()?.1,
            config: Some(("application/vnd.cncf.helm.config.v1+json", about.to_string().into())),
            name_and_tag: Some((text(&about["name"]).to_owned(), text(&about["version"]).replace('+', "_"))),
        })
    }

    fn reader(&self, tools: &authoring::Tools) -> Result<Arc<dyn Kind>, Fault> {
        let runner = tools.base.clone().ok_or_else(|| Fault::permanent("give the Helm runner's image with --base"))?;
        Ok(Arc::new(Charts { runner, ..Charts::default() }))
    }
}

fn doubt_about_binding(archive: &Archive) -> Option<String> {
    let is_given = archive.about.as_ref().is_some_and(|about| !about["annotations"][BINDABLE].is_null());
    match archive.evidence() {
        _ if archive.declared_bindable().is_some() => None,
        _ if is_given => Some(format!("the value of {BINDABLE} is ignored")),
        (Evidence::Likely, file) => Some(format!("it is taken as bindable, since {file} may expose credentials")),
        (Evidence::Mentioned, file) => {
            Some(format!("it is not bindable, since {file} only mentions an expose- annotation"))
        }
        (Evidence::None | Evidence::Key, _) => None,
    }
}

fn check(project: &Project, tree: &Node, findings: &mut Findings) {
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
    if format_names::version(text_of(tree, "version")).is_some_and(|version| !version.pre.is_empty()) {
        findings.warning(file, tree.mistake("version", "a pre-release is not offered"));
    }
    for dependency in authoring::children(tree, "dependencies") {
        let start = folder.join("charts").join(text_of(dependency, "name"));
        if !packed
            .iter()
            .any(|path| path.as_os_str().as_encoded_bytes().starts_with(start.as_os_str().as_encoded_bytes()))
        {
            findings
                .error(file, dependency.mistake("name", "it is not packed under charts/; run `helm dependency build`"));
        }
    }
    if findings.has_errors() {
        return;
    }
    let publish = |(_, package): (_, Vec<u8>)| {
        let service = Charts::default().service(&package, String::new(), &Publisher::default())?;
        Ok((service, Archive::read(&package).map_err(Fault::permanent)?))
    };
    match project.pack().and_then(publish) {
        Ok((service, archive)) => {
            findings.check_platforms(file, tree, &service, &PLACES);
            if let Some(doubt) = doubt_about_binding(&archive) {
                let advice = format!("{doubt}; under annotations, set {BINDABLE} to \"true\" or \"false\"");
                findings.warning(file, tree.mistake("annotations", advice));
            }
        }
        Err(problem) => findings.error(file, Error::at(1, problem.to_string())),
    }
}
