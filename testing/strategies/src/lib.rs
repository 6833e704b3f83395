//! Inputs for the property tests of parsers. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` widen the search.

use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::Value;

/// The same cases each time, unless the variables ask for others.
pub fn seeded() -> ProptestConfig {
    ProptestConfig { cases: 96, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

/// Text that is mostly what some syntax gives a meaning to.
pub fn awkward() -> impl Strategy<Value = String> {
    let marks = r#"[-aZ09 :#'"\\${}\[\],.&*!|>=%/_~\n\té😀]{0,12}"#;
    prop_oneof![4 => marks, 1 => "yes|No|null|0644|1e3|0x1F|---|\\$\\{A\\}", 1 => r"[^\pC\pZ]{0,8}"]
}

/// Any JSON value.
pub fn json() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<i32>().prop_map(|whole| Value::from(f64::from(whole) + 0.5)),
        awkward().prop_map(Value::from),
    ];
    scalar.prop_recursive(4, 24, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((awkward(), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

/// `sample` with a few stretches replaced.
pub fn damaged(sample: &'static str) -> impl Strategy<Value = Vec<u8>> {
    prop::collection::vec((any::<prop::sample::Index>(), 0..8usize, awkward()), 1..4).prop_map(move |edits| {
        edits.into_iter().fold(sample.as_bytes().to_vec(), |mut bytes, (place, length, text)| {
            let start = place.index(bytes.len());
            bytes.splice(start..bytes.len().min(start + length), text.bytes());
            bytes
        })
    })
}

/// One of the ways in which an editor saves a file.
#[derive(Debug, Clone)]
pub struct Saving {
    line_end: &'static str,
    has_last_line_end: bool,

    head: &'static str,
    encoding: &'static str,
}

/// Any of those ways.
pub fn saving() -> impl Strategy<Value = Saving> {
    let one_of = |choices: &'static [&'static str]| prop::sample::select(choices);
    let (line_end, head) = (one_of(&["\n", "\r\n", "\r", " \n"]), one_of(&["", "---\n", "# é\n\n", "---\n# é\n---\n"]));
    (line_end, any::<bool>(), head, one_of(&["utf-8", "utf-8 with a mark", "utf-16le", "utf-16be"])).prop_map(
        |(line_end, has_last_line_end, head, encoding)| Saving { line_end, has_last_line_end, head, encoding },
    )
}

impl Saving {
    /// The same way, with no comment before the document.
    pub fn without_comment(self) -> Self {
        Self { head: self.head.split('#').next().unwrap_or_default(), ..self }
    }

    /// The bytes of `text`, saved in this way.
    pub fn save(&self, text: &str) -> Vec<u8> {
        let text = format!("{}{}{}", self.head, text.trim_end(), if self.has_last_line_end { "\n" } else { "" });
        let text = text.replace('\n', self.line_end);
        let marked = format!("\u{feff}{text}");
        match self.encoding {
            "utf-8" => text.into(),
            "utf-16le" => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            "utf-16be" => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            _ => marked.into(),
        }
    }
}

/// A value in block style, with quoted text.
pub fn block(value: &Value, indent: usize) -> String {
    let line = |start: String, value| format!("\n{:indent$}{start}{}", "", block(value, indent + 2));
    match value {
        Value::Array(items) if !items.is_empty() => items.iter().map(|item| line("-".to_owned(), item)).collect(),
        Value::Object(entries) if !entries.is_empty() => {
            entries.iter().map(|(key, value)| line(format!("{}:", Value::from(key.as_str())), value)).collect()
        }
        other => format!(" {other} # note"),
    }
}

/// Whether `line` is one that the file has.
pub fn has_line(file: &[u8], line: usize) -> bool {
    (1..=file.split(|byte| b"\r\n".contains(byte)).count() + 1).contains(&line)
}
