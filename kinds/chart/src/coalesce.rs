//! The values that a chart is rendered with, put together as Helm 4.2 does it.

use std::collections::BTreeMap;

use format_json::{entries, items, text};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::archive::{Archive, MAX_SUBCHARTS};

/// The values that a chart hands down to its subcharts.
pub(crate) const GLOBAL: &str = "global";

type Table = Map<String, Value>;

/// What decides the values of a chart, and whether they are valid. This is part of the storage format.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Chart {
    pub(crate) schema: Option<Value>,
    pub(crate) defaults: Table,
    /// By the key that holds their values.
    pub(crate) subcharts: BTreeMap<String, Chart>,
    /// Whether it has a list of them, even an empty one. Without one, no condition is looked at from here down.
    has_list: bool,
    /// How its parent lists it, if it does.
    pub(crate) dependency: Option<Dependency>,
}

/// What turns a subchart on or off.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Dependency {
    condition: String,
    tags: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Nulls {
    Remove,
    Stay,
}

impl Dependency {
    fn is_enabled(&self, values: &Value, prefix: &str) -> bool {
        let at = |path: &str| format!("{prefix}{path}").split('.').fold(values, |value, key| &value[key]).as_bool();
        let tags: Vec<_> = self.tags.iter().filter_map(|tag| values["tags"][tag].as_bool()).collect();
        self.condition.trim().split(',').find_map(at).unwrap_or(tags.is_empty() || tags.contains(&true))
    }
}

impl Chart {
    /// `None` if values come from a place that is not followed here.
    pub(crate) fn of(archive: &Archive) -> Option<Self> {
        // Each alias copies a subchart with all of its own.
        Self::within(archive, &mut (MAX_SUBCHARTS + 1))
    }

    fn within(archive: &Archive, room: &mut usize) -> Option<Self> {
        *room = room.checked_sub(1)?;
        let listed = items(archive.dependencies());
        if archive.is_partly_read || listed.iter().any(|entry| !items(&entry["import-values"]).is_empty()) {
            return None;
        }
        let mut subcharts = BTreeMap::new();
        for subchart in archive.subcharts.values() {
            let name = subchart.name();
            let own: Vec<_> = listed.iter().filter(|entry| entry["name"] == name).map(Some).collect();
            for entry in if own.is_empty() { vec![None] } else { own } {
                let dependency = entry.map(|entry| Dependency {
                    condition: text(&entry["condition"]).to_owned(),
                    tags: items(&entry["tags"]).iter().map(|tag| text(tag).to_owned()).collect(),
                });
                let key = entry.and_then(|entry| entry["alias"].as_str()).filter(|it| !it.is_empty()).unwrap_or(name);
                // Helm tells two versions of one subchart apart by their ranges.
                if subcharts.insert(key.to_owned(), Self { dependency, ..Self::within(subchart, room)? }).is_some() {
                    return None;
                }
            }
        }
        let defaults = archive.defaults.as_ref().and_then(Value::as_object).cloned().unwrap_or_default();
        Some(Self {
            schema: archive.schema.clone(),
            defaults,
            subcharts,
            has_list: archive.dependencies().is_array(),
            dependency: None,
        })
    }

    /// The values that result from `given`. The subcharts that those turn off are removed.
    pub(crate) fn values(&mut self, mut given: Table) -> Value {
        self.remove_disabled(given.clone(), "");
        self.take_defaults_of_subcharts();
        self.coalesce(&mut given, Nulls::Remove);
        given.into()
    }

    fn remove_disabled(&mut self, mut values: Table, prefix: &str) {
        if !self.has_list {
            return;
        }
        self.coalesce(&mut values, Nulls::Remove);
        let tree = Value::from(values.clone());
        self.subcharts.retain(|_, chart| chart.dependency.as_ref().is_none_or(|it| it.is_enabled(&tree, prefix)));
        for (key, subchart) in &mut self.subcharts {
            subchart.remove_disabled(values.clone(), &format!("{prefix}{key}."));
        }
    }

    fn take_defaults_of_subcharts(&mut self) {
        self.subcharts.values_mut().for_each(Self::take_defaults_of_subcharts);
        if self.subcharts.values().any(|subchart| subchart.dependency.is_some()) {
            let mut all = Table::new();
            self.coalesce(&mut all, Nulls::Stay);
            self.defaults = all;
        }
    }

    fn coalesce(&self, values: &mut Table, nulls: Nulls) {
        for (key, written) in &self.defaults {
            let default = if nulls == Nulls::Remove { without_null_entries(written) } else { written.clone() };
            match values.get_mut(key) {
                Some(Value::Null) if nulls == Nulls::Remove => drop(values.remove(key)),
                // A subchart removes its own.
                Some(Value::Object(given)) if self.subcharts.contains_key(key) => fill(given, written, Nulls::Stay),
                Some(Value::Object(given)) => fill(given, &default, nulls),
                None if nulls == Nulls::Stay || !default.is_null() => drop(values.insert(key.clone(), default)),
                _ => {}
            }
        }
        let global = values.get(GLOBAL).cloned().unwrap_or_else(|| Table::new().into());
        for (key, subchart) in &self.subcharts {
            if let Value::Object(own) = values.entry(key).or_insert_with(|| Table::new().into()) {
                hand_down(&global, own);
                subchart.coalesce(own, nulls);
            }
        }
    }
}

/// Lists keep theirs.
fn without_null_entries(value: &Value) -> Value {
    let kept = entries(value).filter(|(_, value)| !value.is_null());
    if value.is_object() { kept.map(|(key, it)| (key, without_null_entries(it))).collect() } else { value.clone() }
}

/// Adds the defaults that `given` lacks. A null goes only if there is a default for it to remove.
fn fill(given: &mut Table, defaults: &Value, nulls: Nulls) {
    for (key, default) in entries(defaults) {
        match given.get_mut(key) {
            None => drop(given.insert(key.clone(), default.clone())),
            Some(Value::Null) if nulls == Nulls::Remove && !default.is_null() => drop(given.remove(key)),
            Some(Value::Object(inner)) => fill(inner, default, nulls),
            Some(_) => {}
        }
    }
}

/// The parent's globals win, unless only one of the two is a table.
fn hand_down(global: &Value, subchart: &mut Table) {
    let Value::Object(global) = global else { return };
    let Value::Object(own) = subchart.entry(GLOBAL).or_insert_with(|| Table::new().into()) else { return };
    for (key, value) in global {
        let mut value = value.clone();
        match (&mut value, own.get(key)) {
            (value, Some(present)) if value.is_object() != present.is_object() => continue,
            (Value::Object(table), Some(present)) => fill(table, present, Nulls::Stay),
            _ => {}
        }
        own.insert(key.clone(), value);
    }
}

/// Several files of values as one. Later ones win, and their nulls stay.
pub(crate) fn combine(files: &[Value]) -> Table {
    files.iter().filter_map(Value::as_object).fold(Table::new(), |earlier, later| {
        let mut later = later.clone();
        fill(&mut later, &earlier.into(), Nulls::Stay);
        later
    })
}
