//! Parameters from flags, files and questions, typed and checked by a plan's schema.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use broker_core::{Schema, Values, osb::SchemaError};
use format_names::with_guess;
use format_yaml::read_arguments;
use serde_json::{Value, json};

use super::{arguments::Changes, pair, prompts};
use crate::{
    form::Form,
    shop::{Error, Kind, Parameters},
};

const MAX_FILE_BYTES: usize = 1 << 20;

/// The flags that give parameters.
#[derive(clap::Args)]
pub struct ParameterFlags {
    /// One parameter. The plan's schema decides its type; lists and objects are JSON
    #[arg(short, long, value_name = "NAME=VALUE", value_parser = pair)]
    param: Vec<(String, String)>,
    /// One parameter whose value is a file's text, which keeps it out of the shell's history
    #[arg(long, value_name = "NAME=FILE", value_parser = pair)]
    param_from_file: Vec<(String, String)>,
    /// A YAML or JSON file of parameters, a .env file, or - for standard input; an earlier file wins, and -p wins over all
    #[arg(short = 'f', long, value_name = "FILE")]
    param_file: Vec<PathBuf>,
}

fn read_file<T>(path: &Path, read: impl FnOnce(&[u8]) -> Result<T, format_yaml::Error>) -> Result<T, Error> {
    let unreadable = |error| Kind::Invalid.because(format!("reading {}: {error}", path.display()));
    let input: Box<dyn Read> =
        if path == "-" { Box::new(std::io::stdin()) } else { Box::new(File::open(path).map_err(unreadable)?) };
    let content = format_yaml::read_at_most(input, "this file", MAX_FILE_BYTES).and_then(|bytes| read(&bytes));
    content.map_err(|error| Kind::Invalid.because(format!("{}, {error}", path.display())))
}

/// A file's text, without what editors put around a single line.
pub(crate) fn read_text(path: &Path) -> Result<String, Error> {
    let text = read_file(path, |bytes| format_yaml::text(bytes).map(String::from))?;
    let line = text.trim_end_matches(['\r', '\n']);
    Ok(if line.contains('\n') { text } else { line.to_owned() })
}

impl From<Vec<(String, String)>> for ParameterFlags {
    fn from(param: Vec<(String, String)>) -> Self {
        Self { param, param_from_file: Vec::new(), param_file: Vec::new() }
    }
}

impl Changes {
    pub(crate) fn is_empty(&self) -> bool {
        let ParameterFlags { param, param_from_file, param_file } = &self.parameters;
        param.is_empty() && param_from_file.is_empty() && param_file.is_empty() && self.unset.is_empty()
    }
}

impl ParameterFlags {
    /// The values that the flags give, with the types that `schema` declares.
    pub fn read(&self, schema: &Value) -> Result<Values, Error> {
        let mut values = Values::default();
        let in_files = self.param_from_file.iter().map(|(name, file)| Ok((name.clone(), read_text(file.as_ref())?)));
        for given in self.param.iter().cloned().map(Ok).chain(in_files) {
            let (name, text): (String, String) = (given as Result<_, Error>)?;
            if values.insert(name.clone(), typed(schema, &name, &text)?).is_some() {
                return Err(Kind::Invalid.because(format!("parameter {name} is given twice")));
            }
        }
        for path in &self.param_file {
            for (name, value) in values_in(path, schema)?.0 {
                values.entry(name).or_insert(value);
            }
        }
        Ok(values)
    }
}

fn values_in(path: &Path, schema: &Value) -> Result<Values, Error> {
    if path.as_os_str().as_encoded_bytes().ends_with(b".env") {
        let lines = read_file(path, |bytes| read_arguments(bytes))?;
        return lines.iter().map(|(name, text)| Ok((name, typed(schema, name, text)?))).collect();
    }
    read_file(path, |bytes| {
        let tree = format_yaml::parse(&format_yaml::text(bytes)?)?;
        if !tree.is_null() && !matches!(tree.kind, format_yaml::Kind::Map(_)) {
            return Err(format_yaml::Error::at(
                tree.line,
                "expected `NAME: VALUE`; name a file of NAME=VALUE lines *.env",
            ));
        }
        let mut values = Values::default();
        for (name, node) in tree.entries() {
            // `version: 9.60` means the text where the schema wants one.
            let wanted = &schema["properties"][name]["type"];
            let wants_text = wanted == "string" || (*wanted == json!(["string", "null"]) && !node.is_null());
            let as_written = node.text().filter(|_| wants_text);
            if values.insert(name.to_owned(), as_written.map_or_else(|| node.to_exact_json(), Value::from)).is_some() {
                return Err(format_yaml::Error::at(node.line, format!("{name} is given twice")));
            }
        }
        Ok(values)
    })
}

fn typed(schema: &Value, name: &str, given: &str) -> Result<Value, Error> {
    let field = format_form::Form::new(schema, &Value::Null).field(name);
    field.parse(given).ok_or_else(|| {
        let types = field.types().join(" or ");
        Kind::Invalid.because(format!("parameter {name} must be of type {types}, written as in JSON"))
    })
}

/// An API server keeps a number in 64 bits, and writes it in the fewest digits.
fn survives_a_cluster(value: &Value) -> bool {
    let Some(number) = value.as_number().filter(|number| !number.is_i64()) else { return true };
    number.as_f64().is_some_and(|float| (1e-4..1e15).contains(&float.abs()) && float.to_string() == number.as_str())
}

impl Form<'_> {
    fn check_name(schema: &Value, name: &str) -> Result<(), Error> {
        let form = format_form::Form::new(schema, &Value::Null);
        if !form.takes_other_names() && form.field(name).schema.is_null() {
            let known = form.names();
            return Err(Kind::Invalid.because(with_guess(format!("this call takes no parameter {name}"), name, known)));
        }
        Ok(())
    }

    /// A schema that cannot be compiled is left to its broker.
    fn check(schema: &Value, given: &Values) -> Result<(), Error> {
        given.keys().try_for_each(|name| Self::check_name(schema, name))?;
        let Ok(schema) = serde_json::from_str::<Schema>(&schema.to_string()) else { return Ok(()) };
        let mut all = schema.defaults().unwrap_or_default();
        all.extend(given.0.clone());
        match schema.check(&all, given) {
            Err(SchemaError::Values(cause)) => Err(Kind::Invalid.because(cause.to_string())),
            _ => Ok(()),
        }
    }

    /// The parameters of something new. On a terminal, asks for those that are required and missing.
    pub(crate) fn complete(self, flags: &ParameterFlags) -> Result<Parameters, Error> {
        let mut values = flags.read(self.schema)?;
        let mut optional = self.schema.clone();
        optional
            .as_object_mut()
            .into_iter()
            .for_each(|it| it.retain(|key, _| key != "required" && key != "dependencies"));
        Self::check(&optional, &values)?;
        let is_missing = |name: &&str| !values.contains_key(*name) && self.fields().field(name).default().is_none();
        let missing: Vec<_> = self.fields().required().filter(is_missing).collect();
        if !missing.is_empty() && !prompts::is_possible() {
            let flags: Vec<_> = missing.iter().map(|name| format!("-p {name}=VALUE")).collect();
            return Err(Kind::Invalid.because(format!("required parameters are missing; give {}", flags.join(" "))));
        }
        for name in missing {
            let read = |answer: &str| {
                let value = typed(self.schema, name, answer)?;
                Self::check(&optional, &[(name, value.clone())].into()).map(|()| value)
            };
            let value = prompts::parameter(&self.fields().field(name), self.is_secret(name), read)?;
            values.insert(name.to_owned(), value);
        }
        Self::check(self.schema, &values)?;
        Ok(self.split(values))
    }

    /// The parameters of an update, which needs none.
    pub(crate) fn changes(self, changes: &Changes) -> Result<Parameters, Error> {
        let mut values = changes.parameters.read(self.schema)?;
        let lenient = json!({"properties": self.schema["properties"], "additionalProperties": self.schema["additionalProperties"]});
        Self::check(&format_json::without_nulls(lenient), &values)?;
        for name in &changes.unset {
            Self::check_name(self.schema, name)?;
            values.insert(name.clone(), Value::Null);
        }
        Ok(Parameters { may_be_partial: changes.partial, ..self.split(values) })
    }

    /// Only a declared parameter is known to hold no secret.
    fn split(self, values: Values) -> Parameters {
        let is_plain = |(name, value): &(String, Value)| {
            self.is_harmless(name, value) && self.schema["properties"][name].is_object() && survives_a_cluster(value)
        };
        let (plain, secret): (Vec<_>, Vec<_>) = values.0.into_iter().partition(is_plain);
        Parameters { plain: plain.into_iter().collect(), secret: secret.into_iter().collect(), may_be_partial: false }
    }
}
