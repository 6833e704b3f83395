//! Finds the values that a chart takes. Many declare some only in a comment, or by using them.

use std::collections::BTreeMap;

use format_json::{entries, items};
use serde_json::Value;

use super::comments::commented;

type Path = Vec<String>;

/// One value of a chart.
#[derive(Debug)]
pub(super) struct Key {
    pub(super) path: Path,
    pub(super) default: Value,
    /// What the chart's schema says about it.
    pub(super) schema: Value,
    /// Whether `values.yaml` or the schema has it.
    pub(super) is_declared: bool,
    /// What follows it in a comment.
    pub(super) example: String,
    /// Set if its parent is a list, whose only item by default is this object.
    pub(super) item: Option<Value>,
    /// Tells its markers from those of other keys.
    pub(super) number: usize,
}

impl Key {
    pub(super) fn dotted(&self) -> String {
        self.path.join(".")
    }

    /// Its path without a last `value`, which says nothing.
    pub(super) fn named_path(&self) -> &[String] {
        match self.path.split_last() {
            Some((last, rest)) if last == "value" && !rest.is_empty() => rest,
            _ => &self.path,
        }
    }

    pub(super) fn name(&self) -> &str {
        self.named_path().last().map_or("", String::as_str)
    }

    pub(super) fn parent(&self) -> &[String] {
        self.named_path().split_last().map_or(&[], |(_, parent)| parent)
    }

    pub(super) fn words(&self) -> Vec<String> {
        self.named_path().iter().flat_map(|step| words(step)).collect()
    }

    pub(super) fn has_word(&self, any: &[&str]) -> bool {
        self.words().iter().any(|word| any.contains(&word.as_str()))
    }

    pub(super) fn takes_text(&self) -> bool {
        self.default.is_string() || self.default.is_null()
    }
}

/// The lower-case words of `rootPassword`, `ROOT_PASSWORD` or `root-password`.
pub(super) fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut previous) = (String::new(), ' ');
    for character in name.chars() {
        if character.is_ascii_uppercase() && (previous.is_ascii_lowercase() || previous.is_ascii_digit()) {
            spaced.push(' ');
        }
        spaced.push(if character.is_ascii_alphanumeric() { character.to_ascii_lowercase() } else { ' ' });
        previous = character;
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

fn leaves(value: &Value, children: fn(&Value) -> &Value, path: &mut Path, found: &mut Vec<Path>) {
    for (key, child) in entries(children(value)) {
        path.push(key.clone());
        match entries(children(child)).next() {
            Some(_) => leaves(child, children, path, found),
            None => found.push(path.clone()),
        }
        path.pop();
    }
}

/// Each `.Values.a.b` or `(.Values.a).b`.
fn used(template: &str) -> impl Iterator<Item = Path> {
    template.split(".Values.").skip(1).map(|rest| {
        let path = rest.split(|next: char| !next.is_ascii_alphanumeric() && !"._)".contains(next)).next();
        path.unwrap_or_default().replace(')', "").split_terminator('.').map(str::to_owned).collect()
    })
}

pub(super) fn find<'a>(
    defaults: &Value,
    schema: &Value,
    values_text: &str,
    templates: impl Iterator<Item = &'a str>,
) -> Vec<Key> {
    let mut declared = Vec::new();
    leaves(defaults, |value| value, &mut Vec::new(), &mut declared);
    leaves(schema, |schema| &schema["properties"], &mut Vec::new(), &mut declared);
    let has_room = |path: &Path| {
        let step = |value, key| Some(value).filter(|it: &&Value| it.is_object() || it.is_null()).map(|it| &it[key]);
        !path.is_empty() && path.iter().try_fold(defaults, step).is_some()
    };
    let examples: BTreeMap<_, _> = commented(values_text).into_iter().collect();
    let hinted = examples.keys().cloned().chain(templates.flat_map(used)).map(|path| (path, false));
    let all = hinted.chain(declared.into_iter().map(|path| (path, true)));
    let paths: BTreeMap<_, _> = all.filter(|(path, _)| has_room(path)).collect();
    let next = paths.keys().skip(1).map(Some).chain([None]);
    let leaves = paths.iter().zip(next).filter(|((path, _), next)| !next.is_some_and(|next| next.starts_with(path)));
    let mut keys = Vec::new();
    for ((path, &is_declared), _) in leaves {
        let default = path.iter().fold(defaults, |value, key| &value[key]);
        let mut add = |path: Path, default: &Value, item: Option<&Value>| {
            keys.push(Key {
                default: default.clone(),
                schema: path.iter().fold(schema, |schema, key| &schema["properties"][key]).clone(),
                is_declared,
                example: examples.get(&path).copied().unwrap_or_default().to_owned(),
                item: item.cloned(),
                number: keys.len(),
                path,
            });
        };
        match items(default) {
            [item @ Value::Object(fields)] if fields.values().all(|field| !field.is_object() && !field.is_array()) => {
                fields
                    .iter()
                    .for_each(|(name, field)| add([&path[..], std::slice::from_ref(name)].concat(), field, Some(item)));
            }
            _ => add(path.clone(), default, None),
        }
    }
    keys
}
