//! Reads `apb.yml` with the meaning that the Automation Broker gave it.
//!
//! Published bundles depend on that reader's leniency, so a value of the wrong type counts as
//! absent and a repeated list is appended to. Each such slip becomes a warning.

use std::{collections::HashSet, io::Read};

use broker_core::Values;
use format_yaml::{Error, Node};
use kind_support::plans::{Level, PlanSpec, Reader};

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

impl Spec {
    /// Reads a spec from a file or the like, and never more of it than a spec may take.
    pub fn read(input: impl Read) -> Result<Self, Error> {
        let (root, mut warnings) =
            format_yaml::parse_leniently(&format_yaml::read_text(input, "a spec", MAX_SPEC_BYTES)?)?;
        warnings.extend(root.slips());
        let mut reader = Reader::default();
        reader.warnings = warnings;
        let spec = spec(&mut reader, &root).map_err(|error| error.or_slip(&root))?;
        Ok(Self { warnings: format_yaml::tidy(reader.warnings), ..spec })
    }
}

fn spec(reader: &mut Reader, root: &Node) -> Result<Spec, Error> {
    let (mut spec, mut version, mut names) = (Spec::default(), String::new(), HashSet::new());
    for (key, node) in root.entries_in_place() {
        match key {
            "version" => version = reader.text(key, node),
            "name" => spec.name = reader.text(key, node),
            "description" => spec.description = reader.text(key, node),
            "bindable" => spec.bindable = reader.flag(key, node),
            "runs_on_bind" => spec.runs_on_bind = reader.flag(key, node),
            "async" => spec.requires_async = requires_async(reader, key, node),
            "alpha" => {
                let flag = node.get("dashboard_redirect");
                spec.redirects_dashboard = flag.is_some_and(|flag| reader.flag("dashboard_redirect", flag));
            }
            "tags" => spec.tags.extend(reader.texts(key, node)),
            "metadata" => spec.metadata.extend(reader.object(key, node).0),
            "plans" => {
                for item in reader.maps(key, node) {
                    let plan = reader.plan(item)?;
                    if !names.insert(plan.name.clone()) {
                        return Err(item.mistake("name", format!("another plan is called {:?}", plan.name)));
                    }
                    spec.plans.push(plan);
                }
            }
            _ => reader.other_key(Level::Spec, key, node),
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

fn requires_async(reader: &mut Reader, key: &str, node: &Node) -> bool {
    let text = reader.text(key, node);
    if !["", "required", "optional", "unsupported"].contains(&text.as_str()) {
        reader.ignore(key, node, "expected required, optional or unsupported");
    }
    text == "required"
}
