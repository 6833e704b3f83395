//! Reads `apb.yml` with the meaning that the Automation Broker gave it.
//!
//! Published bundles depend on that reader's leniency, so a value of the wrong type counts as
//! absent and a repeated list is appended to. Each such slip becomes a warning.

mod lenient;
mod read_parameter;

use std::{collections::HashSet, io::Read};

use broker_core::Values;
use format_yaml::{Error, Node};
use kind_support::Named;

use self::lenient::{Level, Reader};

/// The largest spec that is read.
const MAX_SPEC_BYTES: usize = 1 << 20;

/// A bundle's description of itself.
#[derive(Debug, Default)]
pub struct Spec {
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) bindable: bool,
    pub(crate) runs_on_bind: bool,
    pub(crate) requires_async: bool,
    pub(crate) redirects_dashboard: bool,
    pub(crate) tags: Vec<String>,
    pub(crate) metadata: Values,
    pub(crate) plans: Vec<PlanSpec>,
    /// Things that are ignored, and look like slips.
    pub warnings: Vec<Error>,
}

#[derive(Debug, Default)]
pub(crate) struct PlanSpec {
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) free: bool,
    pub(crate) bindable: bool,
    pub(crate) metadata: Values,
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) bind_parameters: Vec<Parameter>,
    pub(crate) updates_to: Vec<String>,
}

#[derive(Debug, Default)]
pub(crate) struct Parameter {
    pub(crate) name: String,
    pub(crate) title: String,
    pub(crate) description: String,
    /// A JSON Schema type.
    pub(crate) json_type: &'static str,
    pub(crate) default: Option<Node>,
    pub(crate) required: bool,
    pub(crate) updatable: bool,
    pub(crate) choices: Vec<String>,
    /// JSON Schema keywords that suit the type.
    pub(crate) constraints: Values,
    pub(crate) display_type: String,
    pub(crate) display_group: String,
    /// The parameter that this one depends on, and the values for which it does.
    pub(crate) depends_on: Option<(String, Vec<String>)>,
}

impl Spec {
    /// Reads a spec from a file or the like, and never more of it than a spec may take.
    pub fn read(input: impl Read) -> Result<Self, Error> {
        let (root, mut warnings) =
            format_yaml::parse_leniently(&format_yaml::read_text(input, "a spec", MAX_SPEC_BYTES)?)?;
        warnings.extend(root.slips());
        let mut reader = Reader { warnings, ..Reader::default() };
        let spec = reader.spec(&root).map_err(|error| error.or_slip(&root))?;
        Ok(Self { warnings: format_yaml::tidy(reader.warnings), ..spec })
    }
}

impl Reader {
    fn spec(&mut self, root: &Node) -> Result<Spec, Error> {
        let (mut spec, mut version, mut names) = (Spec::default(), String::new(), HashSet::new());
        for (key, node) in root.entries_in_place() {
            match key {
                "version" => version = self.text(key, node),
                "name" => spec.name = self.text(key, node),
                "description" => spec.description = self.text(key, node),
                "bindable" => spec.bindable = self.flag(key, node),
                "runs_on_bind" => spec.runs_on_bind = self.flag(key, node),
                "async" => spec.requires_async = self.requires_async(key, node),
                "alpha" => {
                    let flag = node.get("dashboard_redirect");
                    spec.redirects_dashboard = flag.is_some_and(|flag| self.flag("dashboard_redirect", flag));
                }
                "tags" => spec.tags.extend(self.texts(key, node)),
                "metadata" => spec.metadata.extend(self.object(key, node).0),
                "plans" => {
                    for item in self.maps(key, node) {
                        let plan = self.plan(item)?;
                        if !names.insert(plan.name.clone()) {
                            return Err(item.mistake("name", format!("another plan is called {:?}", plan.name)));
                        }
                        spec.plans.push(plan);
                    }
                }
                _ => self.other_key(Level::Spec, key, node),
            }
        }
        if spec.name.trim().is_empty() {
            return Err(root.mistake("name", "a bundle needs a name"));
        }
        if spec.plans.is_empty() {
            return Err(root.mistake("plans", "a bundle needs a plan; parameters belong under a plan"));
        }
        if version != "1.0" && version.split('+').next() != Some("1.0.0") {
            return Err(root.mistake("version", format!("the spec format must be 1.0 or 1.0.0, not {version:?}")));
        }
        Ok(spec)
    }

    fn plan(&mut self, item: &Node) -> Result<PlanSpec, Error> {
        let (mut plan, mut parameters, mut bind_parameters) = (PlanSpec::default(), Named::default(), Named::default());
        for (key, node) in item.entries_in_place() {
            match key {
                "name" => plan.name = self.text(key, node),
                "description" => plan.description = self.text(key, node),
                "free" => plan.free = self.flag(key, node),
                "bindable" => plan.bindable = self.flag(key, node),
                "metadata" => plan.metadata.extend(self.object(key, node).0),
                "parameters" => self.parameters(key, node, &mut parameters)?,
                "bind_parameters" => self.parameters(key, node, &mut bind_parameters)?,
                "updates_to" => plan.updates_to.extend(self.texts(key, node)),
                _ => self.other_key(Level::Plan, key, node),
            }
        }
        if plan.name.trim().is_empty() {
            return Err(item.mistake("name", "a plan needs a name"));
        }
        Ok(PlanSpec { parameters: parameters.items, bind_parameters: bind_parameters.items, ..plan })
    }

    fn parameters(&mut self, key: &str, node: &Node, parameters: &mut Named<Parameter>) -> Result<(), Error> {
        for item in self.maps(key, node) {
            let parameter = self.parameter(item)?;
            if parameters.put(parameter.name.clone(), parameter) {
                self.warnings.push(item.mistake("name", "this replaces an earlier parameter of the same name"));
            }
        }
        Ok(())
    }

    fn requires_async(&mut self, key: &str, node: &Node) -> bool {
        let text = self.text(key, node);
        if !["", "required", "optional", "unsupported"].contains(&text.as_str()) {
            self.ignore(key, node, "expected required, optional or unsupported");
        }
        text == "required"
    }
}
