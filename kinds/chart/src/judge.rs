//! Whether Helm will take some values, known before it runs.
//!
//! It never refuses what Helm takes. Whatever it cannot be sure of passes, and Helm decides.

use broker_core::{
    Service, Values,
    osb::{FieldError, FieldErrors, Plan},
};
use format_json::{entries, items_mut, text};
use jsonschema::{Draft, PatternOptions, ValidationError, Validator, error::ValidationErrorKind};
use kind_support::Patterns;
use serde_json::Value;

use crate::{
    VALUES_PARAMETER,
    coalesce::{Chart, GLOBAL, combine},
    dialect::{References, anywhere, children, draft, is_usable},
};

/// The key of a service's payload that holds what [`judge`] needs.
pub const VALUE_RULES: &str = "value_rules";
const MAX_REPORTED: usize = 100;
/// Alternatives that refer to themselves can double the work with each level of a value.
const MAX_VALUE_DEPTH: usize = 16;
/// These bound a schema with its references written out, and so the time and the stack that it takes.
const MAX_SCHEMA_VALUES: usize = 500_000;
const MAX_SCHEMA_DEPTH: usize = 100;
/// Texts that decide nothing in Helm.
const NOTES: [&str; 5] = ["title", "description", "$comment", "contentEncoding", "contentMediaType"];

/// Checks values by the schemas of a chart and its subcharts, once they are merged with the defaults.
///
/// `stored` is the text under [`VALUE_RULES`]. `files` are the values as Helm gets them, of which later ones win.
pub fn judge(stored: &str, files: &[Value]) -> Result<(), FieldErrors> {
    let Ok(mut chart) = serde_json::from_str::<Chart>(stored) else { return Ok(()) };
    if files.iter().any(|file| depth(file) > MAX_VALUE_DEPTH) {
        return Ok(());
    }
    let mut values = chart.values(combine(files));
    round(&mut values);
    let mut errors = Vec::new();
    check(&chart, &values, &[], &mut errors);
    errors.truncate(MAX_REPORTED);
    if errors.is_empty() { Ok(()) } else { Err(FieldErrors(errors)) }
}

/// [Judges](judge) an instance's parameters, together with the values of its plan.
pub fn judge_parameters(service: &Service, plan: &Plan, parameters: &Values) -> Result<(), FieldErrors> {
    let chart = &service.payload["chart"];
    let mut given = parameters.clone();
    let yaml = (chart["declares_values"] != true).then(|| given.remove(VALUES_PARAMETER)).flatten();
    let yaml = match yaml {
        Some(Value::String(yaml)) => match format_yaml::parse(&yaml) {
            Ok(tree) => tree.to_json(),
            Err(_) => return Ok(()),
        },
        other => other.unwrap_or_default(),
    };
    judge(text(&service.payload[VALUE_RULES]), &[yaml, given.into(), chart["plans"][&plan.name].clone()])
}

/// What [`judge`] needs of a chart, unless none of its schemas can be used. As text, it takes little memory.
pub(crate) fn store(mut chart: Chart, patterns: &mut Patterns) -> Option<String> {
    keep_usable(&mut chart, patterns).then(|| serde_json::to_string(&chart).ok()).flatten()
}

/// Says whether any schema is left.
fn keep_usable(chart: &mut Chart, patterns: &mut Patterns) -> bool {
    chart.schema = chart.schema.take().and_then(|mut schema| {
        remove_notes(&mut schema);
        let is_bounded = fits(&schema, &References::new(&schema), &mut vec![&schema], 0, &mut { MAX_SCHEMA_VALUES });
        (is_bounded && accepts_patterns(&schema, patterns) && compile(&schema, false).is_some()).then_some(schema)
    });
    let usable = chart.subcharts.values_mut().map(|subchart| usize::from(keep_usable(subchart, patterns)));
    usable.sum::<usize>() > 0 || chart.schema.is_some()
}

fn remove_notes(schema: &mut Value) {
    if let Value::Object(keywords) = schema {
        keywords.retain(|key, value| !(value.is_string() && NOTES.contains(&key.as_str())));
        let inner = keywords.iter_mut().filter(|(key, _)| !["const", "enum"].contains(&key.as_str()));
        inner.for_each(|(_, value)| remove_notes(value));
    }
    items_mut(Some(schema)).iter_mut().for_each(remove_notes);
}

/// Whether each reference stays in the file, and all is within the limits. `open` are the targets on the way here.
fn fits<'a>(
    part: &'a Value,
    references: &References<'a>,
    open: &mut Vec<&'a Value>,
    depth: usize,
    room: &mut usize,
) -> bool {
    let is_dynamic = part["$dynamicRef"].is_string() || part["$recursiveRef"].is_string();
    if depth > MAX_SCHEMA_DEPTH || *room == 0 || is_dynamic {
        return false;
    }
    *room -= 1;
    if let Some(reference) = part["$ref"].as_str() {
        let Some(target) = references.target(reference) else { return false };
        if !open.iter().any(|known| std::ptr::eq(*known, target)) {
            open.push(target);
            if !fits(target, references, open, depth + 1, room) {
                return false;
            }
            open.pop();
        }
    }
    children(part).all(|child| fits(child, references, open, depth + 1, room))
}

fn accepts_patterns(schema: &Value, patterns: &mut Patterns) -> bool {
    !anywhere(schema, &mut |part| {
        let names = entries(&part["patternProperties"]).map(|(pattern, _)| pattern.as_str());
        names.chain(part["pattern"].as_str()).any(|pattern| !is_usable(pattern, patterns))
    })
}

fn compile(schema: &Value, checks_formats: bool) -> Option<Validator> {
    let (draft, mut schema) = (draft(schema)?, schema.clone());
    // Helm knows more spellings of it.
    format_json::take(&mut schema, &["$schema"]);
    let options = jsonschema::options().offline().with_draft(draft).with_pattern_options(PatternOptions::regex());
    options.should_validate_formats(checks_formats).build(&schema).ok()
}

fn depth(value: &Value) -> usize {
    children(value).map(|child| 1 + depth(child)).max().unwrap_or(0)
}

/// Helm reads each number as a float, so `1.0` is an integer in every draft.
fn round(value: &mut Value) {
    match value {
        Value::Number(number) if !number.is_i64() => {
            // Go prints a float as Rust does: a whole one has no fraction.
            let float = number.as_f64().map(|float| float.to_string().parse());
            *value = float.and_then(Result::ok).map_or_else(|| number.to_string().into(), Value::Number);
        }
        Value::Array(items) => items.iter_mut().for_each(round),
        Value::Object(entries) => entries.values_mut().for_each(round),
        _ => {}
    }
}

/// `place` is where the values of `chart` are among all.
fn check(chart: &Chart, values: &Value, place: &[String], errors: &mut Vec<FieldError>) {
    if let Some((schema, validator)) = chart.schema.as_ref().and_then(|it| Some((it, compile(it, false)?))) {
        // Helm has its own idea of each format, so none is a reason to refuse. Yet one may be what tells alternatives apart.
        let has_formats = matches!(draft(schema), Some(Draft::Draft4 | Draft::Draft6 | Draft::Draft7));
        let passes_by_formats = || has_formats && compile(schema, true).is_none_or(|it| it.is_valid(values));
        if !validator.is_valid(values) && !passes_by_formats() {
            let has_globals = !place.is_empty() || !chart.subcharts.is_empty();
            let certain = validator.iter_errors(values).filter(|error| is_certain(error, has_globals));
            errors.extend(certain.take(MAX_REPORTED).map(|error| describe(&error, place)));
        }
    }
    for (key, subchart) in chart.subcharts.iter().filter(|(key, _)| values[key].is_object()) {
        check(subchart, &values[key], &[place, std::slice::from_ref(key)].concat(), errors);
    }
}

fn is_certain(error: &ValidationError, has_globals: bool) -> bool {
    let path = keys_of(error);
    match error.kind() {
        // Helm divides exactly.
        ValidationErrorKind::MultipleOf { multiple_of } => multiple_of.to_string().parse::<u64>().is_ok(),
        // In Helm, charts share the inner tables of their globals, and so fill in each other's defaults.
        ValidationErrorKind::Required { .. } => !(has_globals && path.len() > 2 && path.iter().any(|it| it == GLOBAL)),
        _ => true,
    }
}

fn keys_of(error: &ValidationError) -> Vec<String> {
    error.instance_path().as_str().split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~")).collect()
}

fn describe(error: &ValidationError, place: &[String]) -> FieldError {
    let mut path = [place, &keys_of(error)].concat();
    let subject =
        |path: &[String]| if path.is_empty() { "parameters".into() } else { format!("parameter {:?}", path.join("/")) };
    let description = match error.kind() {
        ValidationErrorKind::Required { property } => {
            path.push(text(property).to_owned());
            format!("{} is required", subject(&path))
        }
        ValidationErrorKind::AdditionalProperties { unexpected }
        | ValidationErrorKind::UnevaluatedProperties { unexpected } => {
            path.extend(unexpected.first().cloned());
            format!("{} is not allowed", subject(&path))
        }
        _ => error.masked_with(subject(&path)).to_string(),
    };
    path.insert(0, "parameters".to_owned());
    FieldError { path, description }
}
