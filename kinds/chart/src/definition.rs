//! A chart as what a service definition runs.

use std::{
    collections::{BTreeMap, HashMap},
    io,
    sync::{Arc, Mutex},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use broker_core::{Downloads, During, Fault, lock};
use bytes::Bytes;
use flate2::{Compression, write::GzEncoder};
use format_json::entries;
use format_names::with_guess;
use format_yaml::Node;
use kind_support::CONTAINER;
use serde::Deserialize;
use serde_json::json;
use service_definition::{Content, Context, Files, Runnable, mistake};
use sha2::{Digest, Sha256};

use crate::{Pinned, archive::Archive, names::TopLevel};

/// The name under which [`HelmPods`](crate::HelmPods) looks for what fetches the charts that definitions name.
/// No source can have it.
pub const PUBLISHED_CHARTS: &str = "(published)";
/// Where the payload holds a chart that came as a file, in base64.
pub(crate) const PACKAGE_KEY: &str = "package";
/// In base64, it must fit a catalog entry.
pub(crate) const MAX_KEPT_BYTES: usize = 300 << 10;
const KEY: &str = "chart";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Named {
    file: Option<String>,
    repository: Option<String>,
    name: Option<String>,
    version: Option<String>,
    #[serde(default)]
    plain_http: bool,
}

/// What is known of a package.
struct Known {
    digest: String,
    archive: Archive,
}

/// Reads the `chart` of a definition. Its services are of the kind [`CONTAINER`].
#[derive(Default)]
pub struct DefinedCharts {
    /// The image that runs Helm. With none, a definition is only checked.
    runner: Option<String>,
    downloads: Option<Arc<dyn Downloads>>,
    /// A published version does not change, so each is fetched once.
    fetched: Mutex<HashMap<String, Arc<Known>>>,
}

fn examine(package: &[u8]) -> Result<Known, Fault> {
    let archive = Archive::read(package).map_err(Fault::permanent)?;
    if archive.about.as_ref().is_none_or(|about| about["type"] == "library") {
        return Err(Fault::permanent("it has no Chart.yaml that describes an application"));
    }
    Ok(Known { digest: format!("sha256:{}", hex::encode(Sha256::digest(package))), archive })
}

/// The same files give the same package.
fn pack(files: Vec<(&str, &Bytes)>) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
    for (path, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(0o644);
        archive.append_data(&mut header, format!("chart/{path}"), &content[..])?;
    }
    archive.into_inner()?.finish()
}

fn package_at(path: &str, files: &Files) -> Result<Bytes, Fault> {
    let package = match files.below(path) {
        folder if folder.is_empty() => files.get(path)?.clone(),
        folder => pack(folder).map_err(|error| Fault::permanent(format!("packing {path}: {error}")))?.into(),
    };
    if package.len() > MAX_KEPT_BYTES {
        let limit = MAX_KEPT_BYTES >> 10;
        return Err(Fault::permanent(format!(
            "{path} takes more than {limit} KiB; push it to a registry, and name that"
        )));
    }
    Ok(package)
}

/// `REPOSITORY#NAME:VERSION`.
fn location(repository: &str, name: &str, version: &str, is_plain_http: bool) -> Result<String, Fault> {
    let (scheme, rest) = repository.split_once("://").unwrap_or_default();
    if !["https", "http", "oci"].contains(&scheme) || rest.contains(['@', '#', '?']) {
        return Err(Fault::permanent(
            "expected a repository such as https://HOST/PATH or oci://HOST/PATH, without credentials",
        ));
    } else if version.trim_start_matches('v').parse::<semver::Version>().is_err() {
        return Err(Fault::permanent("expected one exact version, such as 1.2.0"));
    }
    let scheme = if is_plain_http && scheme == "oci" { "oci+http" } else { scheme };
    Ok(format!("{scheme}://{}#{name}:{version}", rest.trim_end_matches('/')))
}

/// Helm ignores a value that a chart does not know, and so would hide a slip.
fn unknown_values(context: &Context, archive: &Archive) -> Vec<String> {
    let TopLevel { names: known, is_open, .. } = TopLevel::of(archive);
    let given = context.values.iter().flat_map(|(_, values)| entries(values)).map(|(name, _)| name.as_str());
    let warn = |name| with_guess(format!("the chart has no value {name}"), name, known.iter().copied());
    given.filter(|name| !is_open && !known.contains(name)).map(warn).collect()
}

impl DefinedCharts {
    /// `downloads` takes a location `REPOSITORY#NAME:VERSION`, and no digest for a chart that is not yet known.
    pub fn new(runner: String, downloads: Option<Arc<dyn Downloads>>) -> Self {
        Self { runner: Some(runner), downloads, ..Self::default() }
    }

    fn fetch(&self, location: &str) -> Result<Option<Arc<Known>>, Fault> {
        let known = lock(&self.fetched).get(location).cloned();
        if known.is_some() || self.runner.is_none() {
            return Ok(known);
        }
        let downloads =
            self.downloads.clone().ok_or_else(|| Fault::permanent("this broker cannot reach repositories"))?;
        let (runtime, wanted) =
            (tokio::runtime::Handle::try_current().during("fetching the chart")?, location.to_owned());
        // As a task, it ends when the runtime does.
        let download = runtime.spawn(async move { downloads.download(&wanted, "").await });
        let known = Arc::new(examine(&runtime.block_on(download).during("fetching the chart")??)?);
        lock(&self.fetched).insert(location.to_owned(), known.clone());
        Ok(Some(known))
    }
}

impl Content for DefinedCharts {
    fn key(&self) -> &'static str {
        KEY
    }

    fn read(&self, what: &Node, context: &Context) -> Result<Runnable, Fault> {
        let named = what.deserialize().map_err(|error| mistake(error.within(what, KEY)))?;
        if self.runner.as_deref() == Some("") {
            return Err(Fault::permanent(
                "it needs the Helm runner's image: `runner` of its source, or --base in a test",
            ));
        }
        let mut payload = json!({"image": self.runner, "user": "", "interface": "files"});
        let (location, known) = match named {
            Named { file: Some(path), repository: None, name: None, version: None, .. } => {
                let package = package_at(&path, context.files)?;
                payload[PACKAGE_KEY] = BASE64_STANDARD.encode(&package).into();
                (String::new(), Some(Arc::new(examine(&package)?)))
            }
            Named {
                file: None,
                repository: Some(repository),
                name: Some(name),
                version: Some(version),
                plain_http,
            } => {
                let location = location(&repository, &name, &version, plain_http)?;
                let known = self.fetch(&location)?;
                (location, known)
            }
            _ => return Err(Fault::permanent("give either file, or repository, name and version")),
        };
        let digest = known.as_ref().map(|known| known.digest.clone()).unwrap_or_default();
        let source = PUBLISHED_CHARTS.to_owned();
        payload[KEY] = json!(Pinned { source, location, digest, plans: BTreeMap::new(), declares_values: false });
        let warnings = known.map(|known| unknown_values(context, &known.archive)).unwrap_or_default();
        Ok(Runnable { kind: CONTAINER, payload, warnings, ..Runnable::default() })
    }
}
