//! What a package says about itself and about its values.

use std::{collections::BTreeMap, io::Read};

use format_json::{items, text};
use serde_json::Value;

use super::keys::{self, Key};

const MAX_UNPACKED_BYTES: u64 = 32 << 20;

pub(super) struct Chart {
    /// `Chart.yaml`.
    pub(super) about: Value,
    pub(super) name: String,
    pub(super) version: String,
    /// The top-level keys that hold the values of other charts.
    pub(super) dependencies: Vec<String>,
    pub(super) keys: Vec<Key>,
}

fn unpack(package: &[u8]) -> std::io::Result<BTreeMap<String, String>> {
    let mut files = BTreeMap::new();
    for file in tar::Archive::new(flate2::read::GzDecoder::new(package).take(MAX_UNPACKED_BYTES)).entries()? {
        let (mut file, mut bytes) = (file?, Vec::new());
        // A sparse entry could claim any size.
        if file.header().entry_type().is_file() {
            file.read_to_end(&mut bytes)?;
            let path = String::from_utf8_lossy(&file.path_bytes()).split_once('/').unwrap_or_default().1.to_owned();
            files.insert(path, String::from_utf8_lossy(&bytes).into_owned());
        }
    }
    Ok(files)
}

impl Chart {
    pub(super) fn read(package: &[u8]) -> Result<Self, String> {
        Self::of_files(&unpack(package).map_err(|error| format!("this is no packaged chart: {error}"))?)
    }

    pub(super) fn of_files(files: &BTreeMap<String, String>) -> Result<Self, String> {
        let file = |path: &str| files.get(path).map_or("", String::as_str);
        let parse = |path: &str| format_yaml::parse_first(file(path)).map_err(|error| format!("{path}, {error}"));
        let tree = parse("Chart.yaml")?;
        let [name, version] = ["name", "version"].map(|key| authoring::text_of(&tree, key).to_owned());
        let about = tree.to_json();
        if name.is_empty() || version.is_empty() || about["type"] == "library" {
            return Err("Chart.yaml must describe an application, with a name and a version".to_owned());
        }

        let (mut defaults, mut dependencies) = (parse("values.yaml")?.to_json(), Vec::new());
        for dependency in items(&about["dependencies"]) {
            let key = dependency["alias"].as_str().unwrap_or(text(&dependency["name"]));
            if let Ok(own) = parse(&format!("charts/{}/values.yaml", text(&dependency["name"]))) {
                fill(format_json::at(&mut defaults, &[key]), own.to_json());
            }
            dependencies.push(key.to_owned());
        }
        let templates = files.iter().filter(|(path, _)| path.starts_with("templates/")).map(|(_, text)| text.as_str());
        let keys = keys::find(&defaults, &parse("values.schema.json")?.to_json(), file("values.yaml"), templates);
        Ok(Self { about, name, version, dependencies, keys })
    }

    /// What its package is called beside a definition.
    pub(super) fn file_name(&self) -> String {
        let is_odd = |character: char| !character.is_ascii_alphanumeric() && !"-.".contains(character);
        format!("{}-{}.tgz", self.name, self.version).replace(is_odd, "_").trim_start_matches('.').to_owned()
    }
}

/// Adds what `values` does not say.
pub(super) fn fill(values: &mut Value, defaults: Value) {
    match (values, defaults) {
        (Value::Object(values), Value::Object(defaults)) => {
            defaults.into_iter().for_each(|(key, default)| fill(values.entry(key).or_insert(Value::Null), default));
        }
        (values @ Value::Null, defaults) => *values = defaults,
        _ => {}
    }
}
