//! Reads a Template file.

use std::{collections::BTreeMap, io::Read};

use format_json::text;
use format_yaml::{Error, Kind, Node};
use kind_support::Named;

use crate::{Objects, Parameter, Template, generate};

const MAX_TEMPLATE_BYTES: usize = 32 << 20;
const MAX_SERVICE_TEMPLATE_BYTES: usize = 4 << 20;
const MAX_PARAMETERS: usize = 10_000;

impl Template {
    /// Reads YAML or JSON, and never more of it than a template may take.
    pub fn read(input: impl Read) -> Result<Self, Error> {
        let (template, objects) = Self::read_apart(input)?;
        Ok(template.with_objects(objects))
    }

    /// As [`read`](Self::read), but the template is left without its objects.
    pub fn read_apart(input: impl Read) -> Result<(Self, Objects), Error> {
        let root = format_yaml::parse_within(
            &format_yaml::read_text(input, "a template", MAX_TEMPLATE_BYTES)?,
            format_yaml::MAX_VALUES,
        )?;
        Self::from_root(root)
    }

    /// Reads no more than could fit a catalog entry.
    pub(crate) fn read_as_service(input: impl Read) -> Result<Self, Error> {
        let text = format_yaml::read_text(input, "the template of a service", MAX_SERVICE_TEMPLATE_BYTES)?;
        let (template, objects) = Self::from_root(format_yaml::parse_within(&text, format_yaml::MAX_SERVICE_VALUES)?)?;
        Ok(template.with_objects(objects))
    }

    /// The whole of what [`read_apart`](Self::read_apart) gave.
    pub fn with_objects(self, objects: Objects) -> Self {
        Self { objects: objects.collect(), ..self }
    }

    fn from_root(root: Node) -> Result<(Self, Objects), Error> {
        let template = Self::without_objects(&root).map_err(|error| error.or_slip(&root))?;
        let objects = match root.into_entries().into_iter().rfind(|(key, _)| key == "objects") {
            Some((_, Node { kind: Kind::List(items), .. })) => items,
            _ => Vec::new(),
        };
        Ok((template, Box::new(objects.into_iter().map(Node::into_json))))
    }

    fn without_objects(root: &Node) -> Result<Self, Error> {
        let (mut template, mut kind, mut version) = (Self { warnings: root.slips(), ..Self::default() }, "", "");
        for (key, node) in root.entries() {
            match key {
                "kind" => kind = node.text().unwrap_or_default(),
                "apiVersion" => version = node.text().unwrap_or_default(),
                "metadata" => {
                    template.name = node.get("name").and_then(Node::text).unwrap_or_default().to_owned();
                    let annotations = node.get("annotations").into_iter().flat_map(Node::entries);
                    template.annotations = annotations.filter_map(|entry| template.annotation(entry)).collect();
                }
                "labels" => template.labels = field::<BTreeMap<_, _>>(key, node)?,
                "message" => template.message = field(key, node)?,
                "objects" => list(key, node)?.iter().try_for_each(check_object)?,
                "parameters" => template.parameters = template.read_parameters(list(key, node)?)?,
                _ => template.ignore(key, node, "unknown key"),
            }
        }
        if kind != "Template" {
            return Err(root.mistake("kind", "expected Template"));
        }
        if !["v1", "template.openshift.io/v1"].contains(&version) {
            return Err(root.mistake("apiVersion", "expected template.openshift.io/v1"));
        }
        Ok(Self { warnings: format_yaml::tidy(template.warnings), ..template })
    }

    fn ignore(&mut self, key: &str, node: &Node, why: &str) {
        self.warnings.push(Error { line: node.line, key: key.to_owned(), cause: format!("ignored: {why}") });
    }

    fn annotation(&mut self, (name, node): (&str, &Node)) -> Option<(String, String)> {
        if !matches!(node.kind, Kind::Scalar { .. }) {
            self.ignore(name, node, "expected text");
        }
        Some((name.to_owned(), node.text()?.to_owned()))
    }

    fn read_parameters(&mut self, items: &[Node]) -> Result<Vec<Parameter>, Error> {
        if let Some(extra) = items.get(MAX_PARAMETERS) {
            return Err(Error::at(extra.line, format!("a template may have at most {MAX_PARAMETERS} parameters")));
        }
        let mut parameters = Named::default();
        for item in items {
            let parameter = self.read_parameter(item)?;
            if parameters.put(parameter.name.clone(), parameter) {
                self.warnings.push(item.mistake("name", "this replaces an earlier parameter of the same name"));
            }
        }
        Ok(parameters.items)
    }

    fn read_parameter(&mut self, item: &Node) -> Result<Parameter, Error> {
        let (mut parameter, mut generator, mut expression) = (Parameter::default(), String::new(), String::new());
        for (key, node) in item.entries() {
            match key {
                "name" => parameter.name = field(key, node)?,
                "displayName" => parameter.display_name = field(key, node)?,
                "description" => parameter.description = field(key, node)?,
                "value" => parameter.value = field(key, node)?,
                "required" => parameter.required = field::<Option<_>>(key, node)?.unwrap_or_default(),
                "generate" => generator = field(key, node)?,
                "from" => expression = field(key, node)?,
                _ => self.ignore(key, node, "unknown key"),
            }
        }
        if parameter.name.is_empty() {
            return Err(item.mistake("name", "a parameter needs a name"));
        }
        match generator.as_str() {
            "" if expression.is_empty() => {}
            "" => self.warnings.push(item.mistake("from", "ignored: it needs `generate: expression`")),
            "expression" => {
                generate::check(&expression).map_err(|cause| item.mistake("from", cause))?;
                parameter.generator = Some(expression);
            }
            _ => return Err(item.mistake("generate", "expected `expression`")),
        }
        Ok(parameter)
    }
}

fn field<T: serde::de::DeserializeOwned>(key: &str, node: &Node) -> Result<T, Error> {
    node.deserialize().map_err(|error| error.within(node, key))
}

fn list<'a>(key: &str, node: &'a Node) -> Result<&'a [Node], Error> {
    match &node.kind {
        Kind::List(items) => Ok(items),
        _ if node.is_null() => Ok(&[]),
        _ => Err(node.mistake(key, "expected a list")),
    }
}

fn check_object(node: &Node) -> Result<(), Error> {
    let kind = node.get("kind").map(Node::to_json).filter(|kind| !text(kind).is_empty());
    kind.map(drop).ok_or_else(|| node.mistake("kind", "an object needs a kind"))
}
