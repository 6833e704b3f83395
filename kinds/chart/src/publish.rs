//! Turns a chart into a service, with the name and ids that the Automation Broker gave it.

use std::collections::BTreeMap;

use crate::MEDIA_TYPE;
use broker_core::{Artifact, Kind};

use broker_core::{
    Fault, MAX_SCHEMA_BYTES, Publisher, Schema, Service, ids,
    osb::{Json, MaintenanceInfo, Plan},
};
use format_json::{entries, items, take, text, without_nulls};
use kind_support::{CONTAINER, Patterns};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{
    Pinned, VALUES_PARAMETER,
    archive::{Archive, mentions_exposing},
    schema,
};

/// Reads packaged charts, with what an operator says about those of one source.
/// Their services are of the kind [`CONTAINER`].
#[derive(Debug, Clone, Default)]
pub struct Charts {
    /// The image that runs Helm.
    pub runner: String,
    /// Sets of values, by chart and then by plan. They take the place of a chart's own plans.
    pub plans: BTreeMap<String, BTreeMap<String, Value>>,
}

fn parameters(archive: &Archive, fixed: &Value, patterns: &mut Patterns) -> Value {
    let Some(root) = &archive.schema else {
        return json!({"properties": {VALUES_PARAMETER: {"type": "string", "title": "Values", "description": "The chart's values, as YAML"}}});
    };
    let defaults = archive.defaults.as_ref().unwrap_or(&Value::Null);
    let mut candidates =
        schema::DETAILS.iter().map(|detail| schema::translate(root, defaults, fixed, *detail, patterns));
    candidates
        .find(|schema| Schema::new(schema.clone()).size() <= MAX_SCHEMA_BYTES)
        .unwrap_or(json!({"additionalProperties": true}))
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
        let about = archive.about.take().unwrap_or_default();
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

        let declared = &archive.schema.as_ref().unwrap_or(&Value::Null)["properties"];
        let pinned = Pinned {
            source: publisher.source.clone(),
            location,
            digest: format!("sha256:{}", hex::encode(Sha256::digest(package))),
            plans: archive.plans.iter().map(|(name, (values, _))| (name.clone(), values.clone())).collect(),
            declares_values: !declared[VALUES_PARAMETER].is_null(),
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
        let plan = |(plan, (fixed, description)): (&String, &(Value, String))| {
            let description = if description.is_empty() { plan } else { description };
            let mut schema = parameters(&archive, fixed, &mut patterns);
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
        service.offering.bindable = archive.exposes_credentials || mentions_exposing(&payload.to_string());
        let whole = parameters(&archive, &Value::Null, &mut patterns);
        let secret = entries(declared)
            .chain(entries(&whole["properties"]))
            .filter(|(name, schema)| schema::may_hold_secret(name, schema));
        let undeclared =
            (!whole["additionalProperties"].is_null() && whole["additionalProperties"] != false).then_some("*");
        service.passwords = secret
            .map(|(name, _)| name.as_str())
            .chain([VALUES_PARAMETER])
            .chain(undeclared)
            .map(str::to_owned)
            .collect();
        service.payload = payload;
        Ok(service)
    }
}
