//! Drafts a service definition for someone else's chart.
//!
//! A value's name only makes it a candidate. It counts once the chart has been rendered with a marker in it, and the
//! marker has landed where it should. Only this file and [`helm`] do I/O.

mod binding;
mod chart;
mod comments;
mod document;
mod endpoint;
mod fit;
mod helm;
mod keys;
mod login;
mod operators;
mod origin;
mod probe;
mod rendering;
mod roles;
mod secrets;
mod start;
mod steps;
mod storage;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use broker_core::Fault;

use self::{chart::Chart, helm::Helm, origin::Origin};
use crate::{archive::Archive, definition::MAX_KEPT_BYTES};

const DEFINITION_FILE: &str = "service.yaml";

/// The chart to draft a service definition for.
#[derive(Debug, Clone, Copy)]
pub struct DraftFrom<'a> {
    /// A folder, a package, `oci://HOST/PATH/NAME` or `https://REPOSITORY/NAME`.
    pub chart: &'a str,
    /// The version to fetch. Without one it is the newest release.
    pub version: Option<&'a str>,
    /// Whether the registry is reached without TLS.
    pub plain_http: bool,
}

/// What [`draft`] wrote.
#[derive(Debug)]
pub struct Drafted {
    /// The definition, and the package of a local chart.
    pub files: Vec<PathBuf>,
    /// What the author should check. The definition says the same in comments.
    pub doubts: Vec<String>,
}

/// Writes the definition of a service called `name` into `folder`, with the `helm` on the path. It overwrites nothing.
/// `known` are the kinds of which the folder must hold no service yet.
pub fn draft(
    folder: &Path,
    name: &str,
    from: DraftFrom,
    known: &[&'static dyn authoring::ProjectKind],
) -> Result<Drafted, Fault> {
    authoring::check_start(folder, name, &[DEFINITION_FILE], known)?;
    let origin = Origin::read(from).map_err(Fault::permanent)?;
    let helm = Helm::fetch(&origin)?;
    let package = helm.package()?;
    let is_local = matches!(origin, Origin::Local(_));
    if is_local && package.len() > MAX_KEPT_BYTES {
        let (size, limit) = (package.len().div_ceil(1024), MAX_KEPT_BYTES >> 10);
        return Err(Fault::permanent(format!(
            "the chart takes {size} KiB packaged, and a definition can hold {limit} KiB; \
             push it to a registry with `helm push`, and draft from there"
        )));
    }
    // A chart that the broker would refuse gets no draft.
    Archive::read(&package).map_err(Fault::permanent)?;
    let chart = Chart::read(&package).map_err(Fault::permanent)?;
    let document = steps::draft(&chart, &|values| helm.template(values)).map_err(Fault::permanent)?;

    let (text, package_file) = (document.write(name, &chart, &origin), chart.file_name());
    let mut files = vec![(DEFINITION_FILE, text.as_bytes())];
    // The author may have named the package where it is to stay.
    if is_local && std::fs::read(folder.join(&package_file)).ok().as_ref() != Some(&package) {
        authoring::check_start(folder, name, &[&package_file], known)?;
        files.push((&package_file, &package));
    }
    Ok(Drafted { files: authoring::write_new(folder, &files)?, doubts: document.doubts })
}
