//! Reads a packaged chart.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::Read,
};

use broker_core::MAX_SERVICE_BYTES;
use format_json::text;
use format_yaml::Error;
use kind_support::BINDABLE;
use serde_json::Value;

use crate::{MAX_CHART_BYTES, bindable::Evidence};

const MAX_PARSED_BYTES: usize = 1 << 20;
const MAX_PLANS: usize = 50;
const MAX_UNPACKED_BYTES: u64 = 32 << 20;
pub(crate) const MAX_SUBCHARTS: usize = 64;
const MAX_SUBCHART_DEPTH: usize = 5;
/// The most JSON that is kept of all subcharts.
const MAX_SUBCHART_BYTES: usize = 4 << 20;

#[derive(Default)]
pub(crate) struct Archive {
    /// `Chart.yaml`.
    pub(crate) about: Option<Value>,
    /// `requirements.yaml`, where older charts list their subcharts.
    requirements: Option<Value>,
    pub(crate) defaults: Option<Value>,
    pub(crate) schema: Option<Value>,
    /// The values in each `plans/NAME.yaml`, and the comment that it starts with.
    pub(crate) plans: BTreeMap<String, (Value, String)>,
    plan_bytes: usize,
    /// By their names under `charts/`.
    pub(crate) subcharts: BTreeMap<String, Archive>,
    /// Whether Helm finds values in it that were not read.
    pub(crate) is_partly_read: bool,
    /// Each `NAME` of a `.Values.NAME` in its templates.
    pub(crate) used_values: BTreeSet<String>,
    /// The most that one of its files shows of credentials, and that file.
    evidence: (Evidence, String),
    /// How many charts it is inside.
    depth: usize,
}

/// What the subcharts of one package have taken, in bytes.
#[derive(Default)]
struct Spent {
    unpacked: u64,
    kept: usize,
}

impl Archive {
    pub(crate) fn read(package: &[u8]) -> Result<Self, String> {
        if package.len() > MAX_CHART_BYTES {
            return Err(format!("a packaged chart may take at most {} KiB", MAX_CHART_BYTES >> 10));
        }
        let mut archive = Self::default();
        archive.unpack(package, &mut Spent::default()).map(|()| archive)
    }

    pub(crate) fn name(&self) -> &str {
        self.about.as_ref().map_or("", |about| text(&about["name"]))
    }

    /// The list of its subcharts, or null.
    pub(crate) fn dependencies(&self) -> &Value {
        self.requirements.as_ref().or(self.about.as_ref()).map_or(&Value::Null, |file| &file["dependencies"])
    }

    /// What `Chart.yaml` says of being bindable.
    pub(crate) fn declared_bindable(&self) -> Option<bool> {
        let declared = &self.about.as_ref()?["annotations"][BINDABLE];
        declared.as_bool().or_else(|| text(declared).trim().to_ascii_lowercase().parse().ok())
    }

    /// The most that it shows of credentials, and where.
    pub(crate) fn evidence(&self) -> (Evidence, String) {
        let values = self.defaults.iter().map(|values| (Evidence::of_values(values), "values.yaml".to_owned()));
        let plans = self.plans.iter().map(|(name, (it, _))| (Evidence::of_values(it), format!("plans/{name}.yaml")));
        // A subchart may be turned off, or be a library that is used in part.
        let subcharts = self.subcharts.iter().filter(|(_, subchart)| subchart.declared_bindable() != Some(false));
        let subcharts = subcharts.map(|(name, it)| (it.evidence().0.min(Evidence::Likely), format!("charts/{name}")));
        values.chain(plans).chain(subcharts).fold(self.evidence.clone(), Ord::max)
    }

    fn unpack(&mut self, package: &[u8], spent: &mut Spent) -> Result<(), String> {
        let damaged = |error| format!("it is no gzipped tar file: {error}");
        let room = MAX_UNPACKED_BYTES.saturating_sub(spent.unpacked) + 1;
        let mut files = tar::Archive::new(flate2::read::GzDecoder::new(package).take(room));
        let read: Result<(), String> = files.entries().map_err(damaged)?.try_for_each(|file| {
            let (mut file, mut bytes) = (file.map_err(damaged)?, Vec::new());
            // A sparse entry could claim any size.
            if file.header().entry_type().is_file() {
                file.read_to_end(&mut bytes).map_err(damaged)?;
                let path = String::from_utf8_lossy(&file.path_bytes()).into_owned();
                self.add(path.split_once('/').unwrap_or_default().1, &bytes, spent)?;
            }
            Ok(())
        });
        let mut rest = files.into_inner();
        // Only at its end does gzip find out about damage.
        let read = read.and_then(|()| std::io::copy(&mut rest, &mut std::io::sink()).map_err(damaged));
        spent.unpacked += room - rest.limit();
        if rest.limit() == 0 {
            return Err(format!("a chart may take at most {} MiB unpacked", MAX_UNPACKED_BYTES >> 20));
        }
        read.map(drop)
    }

    fn add(&mut self, path: &str, bytes: &[u8], spent: &mut Spent) -> Result<(), String> {
        let located = |error| format!("{path}, {error}");
        let read = || format_yaml::read_text(bytes, "this file", MAX_PARSED_BYTES);
        let (is_subchart, mut is_partly_read) = (self.depth > 0, false);
        let mut first = || {
            if is_subchart && spent.kept > MAX_SUBCHART_BYTES {
                return Err("its subcharts are too large".to_owned());
            }
            let (root, left_out) = read().and_then(|text| format_yaml::parse_leniently(&text)).map_err(located)?;
            let value = root.to_json();
            // Helm merges all the documents of this file.
            is_partly_read = path == "values.yaml" && !left_out.is_empty();
            spent.kept += if is_subchart { value.to_string().len() } else { 0 };
            Ok(value)
        };
        let plan = path.strip_prefix("plans/").and_then(|name| name.strip_suffix(".yaml"));
        match (path, plan) {
            ("Chart.yaml", _) if self.about.is_none() => self.about = Some(first()?),
            ("values.yaml", _) if self.defaults.is_none() => self.defaults = Some(first()?),
            ("values.schema.json", _) if self.schema.is_none() => self.schema = Some(first()?),
            ("Chart.yaml" | "values.yaml" | "values.schema.json", _) => return Err(format!("it has {path} twice")),
            ("requirements.yaml", _) => match first() {
                Ok(requirements) => self.requirements = Some(requirements),
                Err(_) => self.is_partly_read = true,
            },
            (_, Some(_)) if is_subchart => {}
            (_, Some(plan)) => self.add_plan(plan, &read().map_err(located)?).map_err(located)?,
            _ if path.starts_with("plans/") && path.ends_with(".yml") => {
                tracing::warn!(chart = self.name(), path, "ignored: the name of a plan's file ends in .yaml");
            }
            _ => match path.strip_prefix("charts/") {
                Some(inner) => self.add_to_subchart(inner, bytes, spent),
                None => self.scan(path, &String::from_utf8_lossy(bytes)),
            },
        }
        self.is_partly_read |= is_partly_read;
        Ok(())
    }

    /// A subchart that cannot be read is left to Helm, and is no reason to refuse the chart.
    fn add_to_subchart(&mut self, path: &str, bytes: &[u8], spent: &mut Spent) {
        let (name, inner) = path.split_once('/').unwrap_or((path, ""));
        if name.starts_with(['_', '.']) || (inner.is_empty() && !name.ends_with(".tgz")) {
            return;
        }
        let depth = self.depth + 1;
        if depth > MAX_SUBCHART_DEPTH || self.subcharts.len() > MAX_SUBCHARTS {
            self.is_partly_read = true;
            return;
        }
        let subchart = self.subcharts.entry(name.to_owned()).or_insert_with(|| Self { depth, ..Self::default() });
        let read = if inner.is_empty() { subchart.unpack(bytes, spent) } else { subchart.add(inner, bytes, spent) };
        subchart.is_partly_read |= read.is_err();
    }

    fn scan(&mut self, path: &str, content: &str) {
        let evidence = Evidence::of_file(path, content);
        if evidence > self.evidence.0 {
            self.evidence = (evidence, path.to_owned());
        }
        if self.depth == 0 && path.starts_with("templates/") {
            let rests = content.split(".Values.").skip(1);
            let names = rests.filter_map(|rest| rest.split(|it: char| !it.is_alphanumeric() && it != '_').next());
            self.used_values.extend(names.filter(|name| !name.is_empty()).map(str::to_owned));
        }
    }

    /// No tool but this one reads a plan, so a slip in it is a mistake.
    fn add_plan(&mut self, name: &str, text: &str) -> Result<(), Error> {
        let root = format_yaml::parse_within(text, format_yaml::MAX_SERVICE_VALUES)?;
        if let Some(slip) = root.slips().into_iter().next() {
            return Err(slip);
        }
        let values = root.to_json();
        self.plan_bytes += values.to_string().len();
        if self.plans.len() >= MAX_PLANS || self.plan_bytes > MAX_SERVICE_BYTES {
            let kibibytes = MAX_SERVICE_BYTES >> 10;
            return Err(Error::at(1, format!("a chart may have {MAX_PLANS} plans, with {kibibytes} KiB in all")));
        }
        let first_line = text.split(['\r', '\n']).map(str::trim).find(|line| !line.is_empty() && *line != "---");
        let comment = first_line.and_then(|line| line.strip_prefix('#')).unwrap_or_default().trim();
        match self.plans.insert(name.to_owned(), (values, comment.to_owned())) {
            Some(_) => Err(Error::at(1, "the package has this file twice")),
            None => Ok(()),
        }
    }
}
