//! Reads a packaged chart.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::Read,
};

use broker_core::MAX_SERVICE_BYTES;
use format_yaml::Error;
use serde_json::Value;

use crate::MAX_CHART_BYTES;

const MAX_PARSED_BYTES: usize = 1 << 20;
const MAX_PLANS: usize = 50;
const MAX_USED_VALUES: usize = 1000;
const MAX_UNPACKED_BYTES: u64 = 32 << 20;

#[derive(Default)]
pub(crate) struct Archive {
    /// `Chart.yaml`.
    pub(crate) about: Option<Value>,
    pub(crate) defaults: Option<Value>,
    pub(crate) schema: Option<Value>,
    /// The top-level values that its templates name. `values.yaml` often has some only in a comment.
    pub(crate) used_values: BTreeSet<String>,
    /// The values in each `plans/NAME.yaml`, and the comment that it starts with.
    pub(crate) plans: BTreeMap<String, (Value, String)>,
    plan_bytes: usize,
    pub(crate) exposes_credentials: bool,
}

pub(crate) fn mentions_exposing(text: &str) -> bool {
    text.contains("template.openshift.io/expose-") || text.contains("template.openshift.io/base64-expose-")
}

impl Archive {
    pub(crate) fn read(package: &[u8]) -> Result<Self, String> {
        if package.len() > MAX_CHART_BYTES {
            return Err(format!("a packaged chart may take at most {} KiB", MAX_CHART_BYTES >> 10));
        }
        let damaged = |error| format!("it is no gzipped tar file: {error}");
        let unpacked = flate2::read::GzDecoder::new(package).take(MAX_UNPACKED_BYTES + 1);
        let (mut archive, mut files) = (Self::default(), tar::Archive::new(unpacked));
        let read: Result<(), String> = files.entries().map_err(damaged)?.try_for_each(|file| {
            let (mut file, mut bytes) = (file.map_err(damaged)?, Vec::new());
            // A sparse entry could claim any size.
            if file.header().entry_type().is_file() {
                file.read_to_end(&mut bytes).map_err(damaged)?;
                let path = String::from_utf8_lossy(&file.path_bytes()).into_owned();
                archive.add(path.split_once('/').unwrap_or_default().1, &bytes)?;
            }
            Ok(())
        });
        let mut rest = files.into_inner();
        // Only at its end does gzip find out about damage.
        let read = read.and_then(|()| std::io::copy(&mut rest, &mut std::io::sink()).map_err(damaged));
        if rest.limit() == 0 {
            return Err(format!("a chart may take at most {} MiB unpacked", MAX_UNPACKED_BYTES >> 20));
        }
        read.map(|_| archive)
    }

    fn add(&mut self, path: &str, bytes: &[u8]) -> Result<(), String> {
        let located = |error| format!("{path}, {error}");
        let read = || format_yaml::read_text(bytes, "this file", MAX_PARSED_BYTES);
        let first =
            || read().and_then(|text| format_yaml::parse_first(&text)).map(|root| root.to_json()).map_err(located);
        self.exposes_credentials |= !path.ends_with(".md") && mentions_exposing(&String::from_utf8_lossy(bytes));
        let plan = path.strip_prefix("plans/").and_then(|name| name.strip_suffix(".yaml"));
        match (path, plan) {
            ("Chart.yaml", _) if self.about.is_none() => self.about = Some(first()?),
            ("values.yaml", _) if self.defaults.is_none() => self.defaults = Some(first()?),
            ("values.schema.json", _) if self.schema.is_none() => self.schema = Some(first()?),
            ("Chart.yaml" | "values.yaml" | "values.schema.json", _) => return Err(format!("it has {path} twice")),
            (_, Some(plan)) => self.add_plan(plan, &read().map_err(located)?).map_err(located)?,
            _ if path.starts_with("templates/") => {
                let (template, room) = (String::from_utf8_lossy(bytes), MAX_USED_VALUES - self.used_values.len());
                let is_end = |next: char| !next.is_ascii_alphanumeric() && next != '_';
                let names: BTreeSet<_> =
                    template.split(".Values.").skip(1).filter_map(|rest| rest.split(is_end).next()).collect();
                self.used_values.extend(names.into_iter().take(room).map(str::to_owned));
            }
            _ if path.starts_with("plans/") && path.ends_with(".yml") => {
                let chart = self.about.as_ref().and_then(|about| about["name"].as_str());
                tracing::warn!(chart, path, "ignored: the name of a plan's file ends in .yaml");
            }
            _ => {}
        }
        Ok(())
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
