//! Reads `service.yaml`. Unlike `apb.yml`, it has no past to be lenient about, so each slip is an error.

use std::collections::BTreeMap;

use format_json::{at, entries};
use format_names::with_guess;
use format_yaml::{Error, Kind, Node};
use kind_support::{
    Named,
    plans::{Level, Parameter, PlanSpec, Reader},
};
use semver::Version;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{
    holds_expression,
    recipe::{Condition, ObjectName, PlanRecipe},
    uses::is_name_character,
};

const MAX_FILE_BYTES: usize = 1 << 20;
const MAX_NAME_BYTES: usize = 40;
const MAX_PLANS: usize = 50;
const KEYS: &str = "name description display_name icon documentation_url tags version release_notes parameters values \
    plans objects credentials health";
const PLAN_KEYS: &str = "name description free metadata updates_to parameters values objects";

/// A definition, but for what it runs.
pub(crate) struct Definition {
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) tags: Vec<String>,
    pub(crate) metadata: Value,
    pub(crate) version: Version,
    pub(crate) release_notes: Option<String>,
    /// Each has the common parameters, values and objects too.
    pub(crate) plans: Vec<(PlanSpec, PlanRecipe)>,
    pub(crate) credentials: Vec<(String, Value)>,
    pub(crate) health: Vec<Condition>,
}

pub(crate) fn parse(content: &[u8]) -> Result<Node, Error> {
    let text = format_yaml::read_text(content, "a definition", MAX_FILE_BYTES)?;
    let root = format_yaml::parse_within(&text, format_yaml::MAX_SERVICE_VALUES)?;
    root.slips().into_iter().next().map_or(Ok(root), Err)
}

fn check_keys<'a>(node: &Node, known: impl Iterator<Item = &'a str>) -> Result<(), Error> {
    if !matches!(node.kind, Kind::Map(_)) {
        return Err(Error::at(node.line, "expected keys with values"));
    }
    let known: Vec<_> = known.collect();
    match node.entries().into_iter().find(|(key, _)| !known.contains(key)) {
        Some((key, _)) => Err(node.mistake(key, with_guess("unknown key".to_owned(), key, known))),
        None => Ok(()),
    }
}

fn field<T: DeserializeOwned + Default>(node: &Node, key: &str) -> Result<T, Error> {
    node.get(key).map_or(Ok(T::default()), |value| value.deserialize().map_err(|error| error.within(value, key)))
}

/// The items of a list that may be absent.
fn list<'a>(node: &'a Node, key: &str) -> Result<&'a [Node], Error> {
    match node.get(key).filter(|value| !value.is_null()).map(|value| &value.kind) {
        None => Ok(&[]),
        Some(Kind::List(items)) => Ok(items),
        Some(_) => Err(node.mistake(key, "expected a list")),
    }
}

/// The entries of a mapping that may be absent, in their order.
fn mapping(node: &Node, key: &str) -> Result<Vec<(String, Value)>, Error> {
    match node.get(key).filter(|value| !value.is_null()) {
        Some(value) if !matches!(value.kind, Kind::Map(_)) => Err(node.mistake(key, "expected keys with values")),
        value => Ok(value.iter().flat_map(|it| it.entries()).map(|(key, it)| (key.to_owned(), it.to_json())).collect()),
    }
}

/// A null stays, since it tells Helm or a manifest to remove something.
fn merge(base: &mut Value, over: &Value) {
    match over.is_object() && base.is_object() {
        true => entries(over).for_each(|(key, value)| merge(at(base, &[key]), value)),
        false => *base = over.clone(),
    }
}

/// What the top of the file and each plan can both say.
#[derive(Clone)]
struct Offer {
    parameters: Vec<Parameter>,
    recipe: PlanRecipe,
}

impl Offer {
    fn extended(&self, reader: &mut Reader, node: &Node) -> Result<Self, Error> {
        let (mut own, mut all, mut recipe) = (Named::default(), Named::default(), self.recipe.clone());
        for item in list(node, "parameters")? {
            check_keys(item, Level::Parameter.keys())?;
            let name: String = field(item, "name")?;
            if name.is_empty() || !name.chars().all(is_name_character) {
                return Err(item.mistake("name", "a parameter's name has letters, digits, `_` and `-`"));
            }
        }
        node.get("parameters").map(|list| reader.parameters("parameters", list, &mut own)).transpose()?;
        for mut parameter in self.parameters.iter().cloned().chain(own.items) {
            parameter.keep_to_one_line();
            all.put(parameter.name.clone(), parameter);
        }
        merge(&mut recipe.values, &mapping(node, "values")?.into_iter().collect());
        recipe.objects.extend(field::<BTreeMap<String, ObjectName>>(node, "objects")?);
        Ok(Self { parameters: all.items, recipe })
    }
}

fn plans(root: &Node, description: &str) -> Result<Vec<(PlanSpec, PlanRecipe)>, Error> {
    let (mut reader, mut plans) = (Reader::default(), Vec::<(PlanSpec, _)>::new());
    let nothing = Offer { parameters: Vec::new(), recipe: PlanRecipe { values: json!({}), objects: BTreeMap::new() } };
    let (common, written) = (nothing.extended(&mut reader, root)?, list(root, "plans")?);
    if written.len() > MAX_PLANS {
        return Err(root.mistake("plans", format!("a definition may have {MAX_PLANS} plans")));
    }
    let names: Vec<_> = written.iter().filter_map(|item| item.get("name")?.text()).collect();
    for item in written {
        check_keys(item, PLAN_KEYS.split_whitespace())?;
        let Offer { parameters, recipe } = common.extended(&mut reader, item)?;
        // As in OSB's own catalog, a plan is free unless it says otherwise.
        let free = field::<Option<bool>>(item, "free")?.unwrap_or(true);
        let plan = PlanSpec { parameters, free, ..reader.plan(item)? };
        if plans.iter().any(|(other, _)| other.name == plan.name) {
            return Err(item.mistake("name", format!("another plan is called {:?}", plan.name)));
        }
        if let Some(target) = plan.updates_to.iter().find(|target| !names.contains(&target.as_str())) {
            return Err(item.mistake("updates_to", with_guess(format!("there is no plan {target}"), target, names)));
        }
        plans.push((plan, recipe));
    }
    if plans.is_empty() {
        let (name, description, parameters) = ("default".to_owned(), description.to_owned(), common.parameters);
        plans.push((PlanSpec { name, description, parameters, free: true, ..PlanSpec::default() }, common.recipe));
    }
    let unignored = |slip: Error| Error { cause: slip.cause.trim_start_matches("ignored: ").to_owned(), ..slip };
    reader.warnings.into_iter().next().map(unignored).map_or(Ok(plans), Err)
}

impl Definition {
    /// `contents` are the keys that can say what is run.
    pub(crate) fn read(root: &Node, contents: &[&str]) -> Result<Self, Error> {
        check_keys(root, KEYS.split_whitespace().chain(contents.iter().copied()))?;
        let (name, description): (String, String) = (field(root, "name")?, field(root, "description")?);
        if name.len() > MAX_NAME_BYTES
            || !name.starts_with(|first: char| first.is_ascii_lowercase())
            || !format_names::is_dns_label(&name)
        {
            let rule =
                format!("expected a letter, and up to {MAX_NAME_BYTES} lower-case letters, digits and hyphens in all");
            return Err(root.mistake("name", rule));
        }
        if description.trim().is_empty() {
            return Err(root.mistake("description", "a service needs a description"));
        }
        let version = field::<Option<String>>(root, "version")?.unwrap_or("1.0.0".to_owned());
        let version = Version::parse(&version).map_err(|_| root.mistake("version", "expected one such as 1.2.0"))?;
        let text = |key| field::<Option<String>>(root, key);
        let metadata = json!({
            "displayName": text("display_name")?,
            "imageUrl": text("icon")?,
            "documentationUrl": text("documentation_url")?,
        });
        let credentials = mapping(root, "credentials")?;
        // Each becomes a key of a Secret.
        let is_wrong = |(name, value): &&(String, Value)| value.is_null() || !kind_support::is_file_name(name);
        if let Some((name, _)) = credentials.iter().find(is_wrong) {
            let rule = "a credential needs a value, and a name of letters, digits, `.`, `_` and `-`";
            return Err(root.mistake(&format!("credentials.{name}"), rule));
        }
        let health: Vec<Condition> = field(root, "health")?;
        if let Some(index) = health.iter().position(|condition| !holds_expression(&condition.value)) {
            return Err(root.mistake(
                &format!("health.{index}.value"),
                "expected an expression such as ${.objects.db.status.phase}",
            ));
        }
        Ok(Self {
            plans: plans(root, &description)?,
            tags: field(root, "tags")?,
            metadata: format_json::without_nulls(metadata),
            release_notes: text("release_notes")?,
            health,
            name,
            description,
            version,
            credentials,
        })
    }
}
