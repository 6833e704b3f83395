//! Turns a template into a service, as the Template Service Broker listed it.

use std::collections::BTreeSet;

use broker_core::{Artifact, Kind};

use broker_core::{
    Fault, Publisher, Schema, Service, ids,
    osb::{Json, Plan},
};
use format_json::entries;
use kind_support::{BINDABLE, is_exposing, maintenance_info};
use serde_json::{Value, json};

use crate::{Parameter, Template};

/// The kind of a service whose payload is a [`Template`].
pub const TEMPLATE: &str = "template";
pub(crate) const MEDIA_TYPE: &str = "application/vnd.chandler.template.v1+yaml";

/// Annotations, and the catalog metadata that they become.
const METADATA: [(&str, &str); 6] = [
    ("openshift.io/display-name", "displayName"),
    ("openshift.io/long-description", "longDescription"),
    ("openshift.io/provider-display-name", "providerDisplayName"),
    ("openshift.io/documentation-url", "documentationUrl"),
    ("openshift.io/support-url", "supportUrl"),
    ("iconClass", "console.openshift.io/iconClass"),
];

fn is_required(parameter: &Parameter) -> bool {
    parameter.required && parameter.generator.is_none()
}

fn exposes_credentials(object: &Value) -> bool {
    entries(&object["metadata"]["annotations"]).any(|(name, _)| is_exposing(name))
}

fn properties<'a>(parameters: impl Iterator<Item = &'a Parameter>) -> Value {
    let property = |parameter: &Parameter| {
        let texts = [
            ("title", &parameter.display_name),
            ("description", &parameter.description),
            ("default", &parameter.value),
        ];
        let texts = texts.into_iter().filter(|(_, text)| !text.is_empty()).map(|(key, text)| (key, json!(text)));
        let keywords =
            texts.chain([("type", json!("string"))]).chain(is_required(parameter).then(|| ("minLength", json!(1))));
        (parameter.name.clone(), keywords.collect::<Value>())
    };
    parameters.map(property).collect()
}

impl Template {
    /// The parameters that have the name of a secret, or are generated and name no object.
    pub fn secret_parameters(&self) -> BTreeSet<String> {
        let naming = self.naming_parameters();
        let is_secret = |it: &&Parameter| {
            broker_core::is_secret_name(&it.name) || (it.generator.is_some() && !naming.contains(&it.name))
        };
        self.parameters.iter().filter(is_secret).map(|parameter| parameter.name.clone()).collect()
    }

    fn plan(&self, id: String) -> Plan {
        let mut create = json!({"properties": properties(self.parameters.iter())});
        let required: Vec<_> = self
            .parameters
            .iter()
            .filter(|parameter| is_required(parameter))
            .map(|parameter| &parameter.name)
            .collect();
        if !required.is_empty() {
            create["required"] = json!(required);
        }
        let secret = self.secret_parameters();
        let field = |parameter: &Parameter| match secret.contains(&parameter.name) {
            true => json!({"key": parameter.name, "type": "password"}),
            false => json!(parameter.name),
        };
        let form = json!({"openshift_form_definition": self.parameters.iter().map(field).collect::<Value>()});
        let mut plan = Plan {
            free: Some(true),
            maintenance_info: Some(maintenance_info(&ids::digest(json!(self).to_string()))),
            metadata: Some(Json::from(&json!({"schemas": {"service_instance": {"create": form}}}))),
            ..Plan::new(id, "default", "Default plan").with_parameters(create)
        };
        // A new name would replace a volume, and a new password would not reach a database that has started.
        let naming: BTreeSet<_> = self.naming_parameters();
        let updatable = self
            .parameters
            .iter()
            .filter(|parameter| parameter.generator.is_none() && !naming.contains(&parameter.name));
        plan.schemas.service_instance.update.parameters = Schema::new(json!({"properties": properties(updatable)}));
        plan
    }
}

/// Reads the files that have no media type or that of a template. Their services are of the kind [`TEMPLATE`].
pub struct Templates;

impl Kind for Templates {
    fn read(&self, artifact: &Artifact, publisher: &Publisher) -> Option<Result<Service, Fault>> {
        let Artifact::File { media_type, content, .. } = artifact else { return None };
        media_type.as_ref().is_none_or(|given| given == MEDIA_TYPE).then(|| Self::service(content, publisher))
    }

    fn reads_files_of(&self, media_type: &str) -> bool {
        media_type == MEDIA_TYPE
    }
}

impl Templates {
    pub(crate) fn service(file: &[u8], publisher: &Publisher) -> Result<Service, Fault> {
        let template = Template::read_as_service(file).map_err(|error| Fault::permanent(error.to_string()))?;
        template.warnings.iter().for_each(|warning| tracing::warn!(template = template.name, "{warning}"));
        if template.name.is_empty() {
            return Err(Fault::permanent("a template needs a metadata.name to be a service"));
        }
        let annotation =
            |name: &str| template.annotations.get(name).map(|text| text.trim()).filter(|text| !text.is_empty());
        let (name, id) = publisher.name_and_id(&template.name);
        let plan = template.plan(Publisher::plan_id(&name, "default"));
        let mut service = Service::new(
            TEMPLATE,
            &id,
            &name,
            annotation("description").unwrap_or("No description provided."),
            vec![plan],
        );

        let metadata: Value = METADATA.iter().filter_map(|(from, to)| Some((*to, annotation(from)?))).collect();
        let tags = annotation("tags").unwrap_or_default().split(',').map(str::trim).filter(|tag| !tag.is_empty());
        service.offering.metadata = Some(Json::from(&metadata));
        service.offering.tags = tags.map(str::to_owned).collect();
        let is_turned_off = annotation(BINDABLE).is_some_and(|text| text.eq_ignore_ascii_case("false"));
        service.offering.bindable = !is_turned_off && template.objects.iter().any(exposes_credentials);
        service.passwords = template.secret_parameters();
        service.payload = json!(template);
        Ok(service)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_is_bindable_if_an_object_exposes_something_and_it_is_not_turned_off() {
        let annotated = |name: &str| json!({"kind": "Secret", "metadata": {"annotations": {name: "{.data.a}"}}});
        let mention = json!({"kind": "ConfigMap", "data": {"template.openshift.io/expose-a": "is an annotation"}});
        for (own, object, expected) in [
            (json!({}), annotated("template.openshift.io/expose-a"), true),
            (json!({}), annotated("template.openshift.io/base64-expose-a"), true),
            (json!({BINDABLE: "False"}), annotated("template.openshift.io/expose-a"), false),
            (json!({BINDABLE: "true"}), annotated("other"), false),
            (json!({}), mention, false),
        ] {
            let metadata = json!({"name": "a", "annotations": own});
            let file = json!({"apiVersion": "v1", "kind": "Template", "metadata": metadata, "objects": [{"kind": "Service"}, object]});
            let service = Templates::service(file.to_string().as_bytes(), &Publisher::default()).unwrap();
            assert_eq!(service.offering.bindable, expected, "{file}");
        }
    }
}
