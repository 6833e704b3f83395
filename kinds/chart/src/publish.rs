//! Turns a chart into a service, with the name and ids that the Automation Broker gave it.

use std::collections::BTreeMap;

use crate::MEDIA_TYPE;
use broker_core::{Artifact, Kind};

use broker_core::{
    Fault, MAX_SCHEMA_BYTES, MAX_SERVICE_BYTES, Publisher, Schema, Service, ids,
    osb::{Json, MaintenanceInfo, Plan},
};
use format_json::{items, take, text, without_nulls};
use kind_support::{CONTAINER, Patterns};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{
    Pinned, VALUE_RULES, VALUES_PARAMETER, archive::Archive, coalesce::Chart, judge, names::TopLevel, schema, secrets,
};

/// What is set aside in a service for its names and descriptions.
const OTHER_BYTES: usize = 32 << 10;

/// Reads packaged charts, with what an operator says about those of one source.
/// Their services are of the kind [`CONTAINER`].
#[derive(Debug, Clone, Default)]
pub struct Charts {
    /// The image that runs Helm.
    pub runner: String,
    /// Sets of values, by chart and then by plan. They take the place of a chart's own plans.
    pub plans: BTreeMap<String, BTreeMap<String, Value>>,
}

/// The most detailed schema that takes at most `room` bytes.
fn parameters(archive: &Archive, fixed: &Value, room: usize, patterns: &mut Patterns) -> Value {
    if archive.schema.is_none() {
        return json!({"properties": {VALUES_PARAMETER: {"type": "string", "title": "Values", "description": "The chart's values, as YAML"}}});
    }
    let mut candidates = schema::DETAILS.iter().map(|detail| schema::translate(archive, fixed, *detail, patterns));
    candidates
        .find(|schema| Schema::new(schema.clone()).size() <= room)
        .unwrap_or(json!({"additionalProperties": true}))
}

/// Adds what values are judged by, if there is room. It follows from the package, so it is no part of the version.
fn add_value_rules(service: &mut Service, archive: &Archive, patterns: &mut Patterns) {
    let chart = archive.schema.as_ref().and_then(|_| Chart::of(archive));
    if let Some(rules) = chart.and_then(|chart| judge::store(chart, patterns)) {
        service.payload[VALUE_RULES] = rules.into();
        if !serde_json::to_vec(service).is_ok_and(|json| json.len() <= MAX_SERVICE_BYTES) {
            take(&mut service.payload, &[VALUE_RULES]);
        }
    }
}

impl Kind for Charts {
    fn read(&self, artifact: &Artifact, publisher: &Publisher) -> Option<Result<Service, Fault>> {
        let Artifact::File { media_type, content, location } = artifact else { return None };
        (media_type.as_deref() == Some(MEDIA_TYPE)).then(|| self.service(content, location.clone(), publisher))
    }

    fn reads_files_of(&self, media_type: &str) -> bool {
        media_type == MEDIA_TYPE
    }

    fn why_not(&self) -> &str {
        "it is no chart"
    }
}

impl Charts {
    /// The service of a packaged chart, which its source can fetch again from `location`.
    pub(crate) fn service(&self, package: &[u8], location: String, publisher: &Publisher) -> Result<Service, Fault> {
        let mut archive = Archive::read(package).map_err(Fault::permanent)?;
        let about = archive.about.clone().unwrap_or_default();
        let (chart, mut version) = Some(text(&about["name"]))
            .filter(|name| !name.is_empty() && about["type"] != "library")
            .zip(format_names::version(text(&about["version"])))
            .ok_or_else(|| Fault::permanent("Chart.yaml must describe an application, with a name and a version"))?;
        if let Some(plans) = self.plans.get(chart) {
            archive.plans =
                plans.iter().map(|(name, values)| (name.clone(), (values.clone(), String::new()))).collect();
        }
        if archive.plans.is_empty() {
            archive.plans.insert("default".to_owned(), (Value::Null, "The chart's own values".to_owned()));
        }
        if let Some((plan, _)) = archive.plans.iter().find(|(_, (values, _))| !values.is_object() && !values.is_null())
        {
            return Err(Fault::permanent(format!("the values of plan {plan} must be keys with values")));
        }

        let pinned = Pinned {
            source: publisher.source.clone(),
            location,
            digest: format!("sha256:{}", hex::encode(Sha256::digest(package))),
            plans: archive.plans.iter().map(|(name, (values, _))| (name.clone(), values.clone())).collect(),
            declares_values: archive.schema.is_some() && TopLevel::of(&archive).names.contains(VALUES_PARAMETER),
        };
        let payload = json!({"image": self.runner, "user": "", "interface": "files", "chart": pinned});
        // Another runner, or other values for a plan, are an upgrade too.
        version.build = semver::BuildMetadata::new(&ids::digest(payload.to_string())[..8]).unwrap_or_default();
        let maintenance_info = MaintenanceInfo {
            version: version.to_string(),
            description: Some(format!("Chart {chart} {}", text(&about["version"]))),
        };

        let (name, id) = publisher.name_and_id(chart);
        let mut patterns = Patterns::default();
        // Each plan has its schema twice, to create and to update.
        let room =
            MAX_SERVICE_BYTES.saturating_sub(payload.to_string().len() + OTHER_BYTES) / (2 * archive.plans.len());
        let room = room.min(MAX_SCHEMA_BYTES);
        let plan = |(plan, (fixed, description)): (&String, &(Value, String))| {
            let description = if description.is_empty() { plan } else { description };
            let mut schema = parameters(&archive, fixed, room, &mut patterns);
            let mut plan =
                Plan::new(Publisher::plan_id(&name, plan), plan, description).with_parameters(schema.clone());
            take(&mut schema, &["required"]);
            (plan.schemas.service_instance.update.parameters, plan.maintenance_info) =
                (Schema::new(schema), Some(maintenance_info.clone()));
            plan
        };
        let description = Some(text(&about["description"]).trim()).filter(|text| !text.is_empty()).unwrap_or(chart);
        let mut service = Service::new(CONTAINER, &id, &name, description, archive.plans.iter().map(plan).collect());
        let metadata = json!({"displayName": format!("{chart} (Helm)"), "documentationUrl": about["home"], "imageUrl": about["icon"], "dependencies": about["sources"]});
        service.offering.metadata = Some(Json::from(&without_nulls(metadata)));
        service.offering.tags = items(&about["keywords"]).iter().filter_map(Value::as_str).map(str::to_owned).collect();
        service.offering.bindable = archive.declared_bindable().unwrap_or_else(|| archive.evidence().0.is_bindable());
        service.passwords =
            secrets::passwords(&archive, &parameters(&archive, &Value::Null, MAX_SCHEMA_BYTES, &mut patterns));
        service.payload = payload;
        add_value_rules(&mut service, &archive, &mut patterns);
        Ok(service)
    }
}
