//! Finds circles of imports among the top-level modules of each crate.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use anyhow::Context;
use serde_json::Value;

use crate::{cargo, imports, shell};

/// From each top-level module to those that it imports.
type Graph = BTreeMap<String, BTreeSet<String>>;

/// Fails if any library or program of the workspace has a circle.
pub(crate) fn check() -> anyhow::Result<()> {
    let metadata = shell::output(&mut cargo::command(&["metadata", "--no-deps", "--format-version=1"]))?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    let mut found = Vec::new();
    for package in metadata["packages"].as_array().into_iter().flatten() {
        let targets = package["targets"].as_array().into_iter().flatten();
        for target in targets.filter(|target| target["kind"][0] == "lib" || target["kind"][0] == "bin") {
            let root = Path::new(target["src_path"].as_str().context("a target has no source")?);
            let name = package["name"].as_str().unwrap_or_default();
            let graph = read_crate(root)?;
            found.extend(circles(&graph).iter().map(|modules| format!("{name}: {}", modules.join(", "))));
        }
    }
    anyhow::ensure!(found.is_empty(), "these modules import each other in a circle:\n{}", found.join("\n"));
    Ok(())
}

fn read_crate(root: &Path) -> anyhow::Result<Graph> {
    let folder = root.parent().context("a target has no folder")?;
    let mut files = Vec::new();
    for file in rust_files(folder)?.into_iter().filter(|file| file != root) {
        let relative = file.strip_prefix(folder)?.with_extension("");
        let module = relative.iter().map(|part| part.to_string_lossy().into_owned()).filter(|part| part != "mod");
        files.push((module.collect(), fs::read_to_string(&file)?));
    }
    Ok(graph(&fs::read_to_string(root)?, &files))
}

fn rust_files(folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).with_context(|| format!("reading {}", folder.display()))? {
        let path = entry?.path();
        if path.is_dir() {
            files.extend(rust_files(&path)?);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.push(path);
        }
    }
    Ok(files)
}

/// `files` has each module's path and source. A name that the root re-exports counts for the module that defines it.
fn graph(root: &str, files: &[(Vec<String>, String)]) -> Graph {
    let mut graph: Graph =
        files.iter().filter_map(|(path, _)| Some((path.first()?.clone(), BTreeSet::new()))).collect();
    let mut homes: BTreeMap<_, _> = graph.keys().map(|name| (name.clone(), name.clone())).collect();
    for (name, module) in imports::of_root(root) {
        if graph.contains_key(&module) {
            homes.entry(name).or_insert(module);
        }
    }
    for (path, source) in files {
        let Some(own) = path.first() else { continue };
        let named = imports::from_root(source, path.len());
        let others = named.iter().filter_map(|name| homes.get(name)).filter(|module| *module != own);
        graph.entry(own.clone()).or_default().extend(others.cloned());
    }
    graph
}

/// Each largest set of modules that all lead to each other.
fn circles(graph: &Graph) -> BTreeSet<Vec<&str>> {
    let reached: BTreeMap<_, _> = graph.keys().map(|module| (module.as_str(), reachable(graph, module))).collect();
    let circle_of = |module: &str| -> Vec<&str> {
        reached[module].iter().copied().filter(|other| reached[other].contains(module)).collect()
    };
    reached.keys().map(|module| circle_of(module)).filter(|circle| !circle.is_empty()).collect()
}

fn reachable<'a>(graph: &'a Graph, start: &'a str) -> BTreeSet<&'a str> {
    let (mut seen, mut next) = (BTreeSet::new(), vec![start]);
    while let Some(module) = next.pop() {
        next.extend(graph[module].iter().map(String::as_str).filter(|other| seen.insert(*other)));
    }
    seen
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_circle_is_found_however_its_last_import_is_written() {
        for (path, source, is_circle) in [
            ("b", "use crate::a::A;", true),
            ("b", "use crate::{c::{C, D}, a};", true),
            ("b", "fn f() { super::a::g() }", true),
            ("b/inner", "use super::super::a;", true),
            ("b", "use crate::Exported;", true),
            ("b", "const Q: char = '\"'; fn f<'x>(_: &'x crate::a::A) {}", true),
            ("b", "use crate::{c, };", false),
            ("b/inner", "use super::a;", false),
            ("b", "mod tests { use super::a; }", false),
            ("b", "use crate::c::{a, b};", false),
            ("b", "/// crate::a\nconst T: [&str; 2] = [\"\\\" crate::a\", r#\"\" crate::a\"#];", false),
        ] {
            let files = [("a", "use crate::b::B;"), ("c", ""), (path, source)]
                .map(|(path, source)| (path.split('/').map(str::to_owned).collect(), source.to_owned()));
            let graph = graph("pub use a::{A, Other as Exported};", &files);
            let expected = BTreeSet::from_iter(is_circle.then(|| vec!["a", "b"]));
            assert_eq!(circles(&graph), expected, "{source}");
        }
    }
}
