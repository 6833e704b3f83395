//! One chart, for Helm and for the broker.

use std::{collections::BTreeMap, process::Command};

use broker_core::{Artifact, Kind, Publisher, Values};
use serde_json::{Value, json};

#[derive(Debug, Clone, Default)]
pub(crate) struct Chart {
    pub(crate) name: &'static str,
    pub(crate) schema: Option<Value>,
    pub(crate) defaults: Value,
    /// The entries of `dependencies`, without their version.
    pub(crate) listed: Value,
    pub(crate) subcharts: Vec<Chart>,
}

impl Chart {
    pub(crate) fn new(name: &'static str, schema: Option<Value>, defaults: Value) -> Self {
        Self { name, schema, defaults, ..Self::default() }
    }

    fn package(&self, is_root: bool) -> Vec<u8> {
        let mut listed = self.listed.clone();
        format_json::items_mut(Some(&mut listed)).iter_mut().for_each(|entry| entry["version"] = "1.0.0".into());
        let about = json!({"apiVersion": "v2", "name": self.name, "version": "1.0.0", "dependencies": listed});
        let mut files = BTreeMap::<String, Vec<u8>>::new();
        files.insert("Chart.yaml".into(), about.to_string().into());
        files.insert("values.yaml".into(), self.defaults.to_string().into());
        files.extend(self.schema.iter().map(|schema| ("values.schema.json".into(), schema.to_string().into())));
        files.extend(is_root.then(|| ("templates/all.yaml".into(), "all: {{ toJson .Values }}".into())));
        files.extend(self.subcharts.iter().map(|it| (format!("charts/{}-1.0.0.tgz", it.name), it.package(false))));
        let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
        for (path, content) in files {
            let mut header = tar::Header::new_gnu();
            header.set_size(content.len() as u64);
            archive.append_data(&mut header, format!("{}/{path}", self.name), &content[..]).unwrap();
        }
        archive.into_inner().unwrap().finish().unwrap()
    }

    /// The values that Helm renders with, or its error.
    pub(crate) fn helm(&self, given: &Value, plan: &Value) -> Result<Value, String> {
        let folder = tempfile::tempdir().unwrap();
        let files =
            [("c.tgz", self.package(true)), ("given", given.to_string().into()), ("plan", plan.to_string().into())];
        files.iter().for_each(|(name, content)| std::fs::write(folder.path().join(name), content).unwrap());
        let mut helm = Command::new("helm");
        let ran = helm.args(["template", "c.tgz", "-f", "given", "-f", "plan"]).current_dir(&folder).output();
        let ran = ran.expect("helm is not on the path");
        match String::from_utf8_lossy(&ran.stdout).split_once("all: ") {
            Some((_, values)) if ran.status.success() => Ok(values.trim().parse().unwrap()),
            _ => Err(String::from_utf8_lossy(&ran.stderr).into_owned()),
        }
    }

    /// The verdicts of the catalog's schema and of the chart's own.
    pub(crate) fn broker(&self, given: &Value, plan: &Value) -> [Result<(), String>; 2] {
        let plans = [(self.name.to_owned(), [("plan".to_owned(), plan.clone())].into())].into();
        let media_type = Some("application/vnd.cncf.helm.chart.content.v1.tar+gzip".to_owned());
        let file = Artifact::File { media_type, content: self.package(true).into(), location: String::new() };
        let charts = kind_chart::Charts { plans, ..Default::default() };
        let service = charts.read(&file, &Publisher::default()).unwrap().unwrap();
        let (plan, given) = (&service.offering.plans[0], Values(given.as_object().unwrap().clone()));
        [
            plan.create_schema().check(&given, &given).map_err(|error| error.to_string()),
            kind_chart::judge_parameters(&service, plan, &given).map_err(|error| error.to_string()),
        ]
    }
}
