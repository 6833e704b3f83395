//! The values of a draft so far, and trying more of them.

use std::{cell::Cell, collections::BTreeMap};

use format_json::{at, entries};
use serde_json::{Value, json};

use super::{keys::Key, rendering::Rendering, roles::may_be_secret};

/// Bounds the time that a chart with very many candidates takes.
const MAX_TRIALS: usize = 150;

/// Turns values into the chart's objects, or says why not.
pub(super) type Render<'a> = &'a dyn Fn(&Value) -> Result<String, String>;

/// One of a draft's values.
#[derive(Debug, Clone)]
pub(super) struct Setting {
    pub(super) path: Vec<String>,
    /// As the definition has it.
    pub(super) written: Value,
    /// What stands in for that in a rendering.
    pub(super) sample: Value,
    pub(super) comment: String,
    /// Set if its parent is a list. These are the other fields of the item.
    item: Option<Value>,
}

impl Setting {
    pub(super) fn new(key: &Key, written: impl Into<Value>, sample: impl Into<Value>) -> Self {
        let shaped = |value: Value| if key.default.is_array() { json!([value]) } else { value };
        let (written, sample) = (shaped(written.into()), shaped(sample.into()));
        let others = |item| {
            entries(item).filter(|(name, _)| !may_be_secret(name)).map(|(name, it)| (name, it.clone())).collect()
        };
        Self { path: key.path.clone(), written, sample, comment: String::new(), item: key.item.as_ref().map(others) }
    }

    pub(super) fn fixed(key: &Key, value: impl Into<Value> + Clone) -> Self {
        Self::new(key, value.clone(), value)
    }

    /// A name that is found again.
    pub(super) fn marked(key: &Key) -> Self {
        Self::fixed(key, format!("qz{:04}x", key.number))
    }

    /// A secret that is drawn once for each instance. Its sample is as long as a real one.
    pub(super) fn generated(key: &Key) -> Self {
        Self::new(key, format!("${{.generated.{}}}", key.words().join("_")), format!("Qz{:029}X", key.number))
    }

    pub(super) fn because(self, comment: impl Into<String>) -> Self {
        Self { comment: comment.into(), ..self }
    }

    pub(super) fn marker(&self) -> &str {
        self.sample.as_str().or(self.sample[0].as_str()).unwrap_or_default()
    }

    pub(super) fn expression(&self) -> &str {
        self.written.as_str().or(self.written[0].as_str()).unwrap_or_default()
    }
}

/// The settings by path. The fields of one list's item become one setting of the list, since Helm merges no lists.
pub(super) fn merged<'a>(settings: impl Iterator<Item = &'a Setting>) -> Vec<Setting> {
    let mut merged = BTreeMap::new();
    for setting in settings {
        let Some((item, (field, list))) = setting.item.as_ref().zip(setting.path.split_last()) else {
            merged.insert(setting.path.as_slice(), setting.clone());
            continue;
        };
        let whole = merged.entry(list).or_insert_with(|| Setting {
            path: list.to_vec(),
            written: json!([item]),
            sample: json!([item]),
            comment: String::new(),
            item: None,
        });
        for (list, value) in [(&mut whole.written, &setting.written), (&mut whole.sample, &setting.sample)] {
            list.get_mut(0).into_iter().for_each(|item| *at(item, &[field]) = value.clone());
        }
    }
    merged.into_values().collect()
}

pub(super) struct Probe<'a> {
    render: Render<'a>,
    trials: Cell<usize>,
    pub(super) settings: BTreeMap<Vec<String>, Setting>,
    /// What those give.
    pub(super) now: Rendering,
}

impl<'a> Probe<'a> {
    pub(super) fn new(render: Render<'a>) -> Self {
        Self { render, trials: Cell::new(0), settings: BTreeMap::new(), now: Rendering::default() }
    }

    pub(super) fn render(&self, more: &[Setting]) -> Result<Rendering, String> {
        let mut values = json!({});
        for setting in merged(self.settings.values().chain(more)) {
            let path: Vec<_> = setting.path.iter().map(String::as_str).collect();
            *at(&mut values, &path) = setting.sample;
        }
        Rendering::read(&(self.render)(&values)?)
    }

    pub(super) fn trial(&self, more: &[Setting]) -> Option<Rendering> {
        (self.trials.replace(self.trials.get() + 1) < MAX_TRIALS).then(|| self.render(more).ok()).flatten()
    }

    pub(super) fn keep(&mut self, more: &[Setting], rendering: Rendering) {
        self.settings.extend(more.iter().map(|setting| (setting.path.clone(), setting.clone())));
        self.now = rendering;
    }

    /// Keeps `more` if the chart renders with it, and the result `is_good`.
    pub(super) fn keep_if(&mut self, more: &[Setting], is_good: impl Fn(&Rendering) -> bool) -> bool {
        self.trial(more).filter(is_good).map(|rendering| self.keep(more, rendering)).is_some()
    }

    /// Renders many markers at once, and halves a group that the chart refuses or that is not `is_good`.
    pub(super) fn survey<'s>(
        &self,
        group: &'s [Setting],
        is_good: &dyn Fn(&Rendering, &[Setting]) -> bool,
    ) -> Vec<(&'s [Setting], Rendering)> {
        if group.is_empty() {
            return Vec::new();
        }
        match self.trial(group).filter(|rendering| is_good(rendering, group)) {
            Some(rendering) => vec![(group, rendering)],
            None if group.len() == 1 => Vec::new(),
            None => group.chunks(group.len().div_ceil(2)).flat_map(|half| self.survey(half, is_good)).collect(),
        }
    }
}
