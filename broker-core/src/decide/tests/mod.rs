//! Tables with a row for each branch of each decision.

mod binding;
mod case;
mod instance;
mod parameters;
mod text;
mod update;

use serde_json::Value;

use super::Decision;
use crate::{Refusal, Values};

/// Text that the tests' rules refuse.
const TEMPLATE: &str = "{{ 1 }}";

type Answer = Result<String, Refusal>;

/// Compares each answer with its text. A refusal is written as its variant, a colon and a part of its message.
#[track_caller]
fn check<const N: usize>(rows: [(Answer, &str); N]) {
    let mut wrong = Vec::new();
    for (row, (answer, expected)) in (1..).zip(rows) {
        let is_right = match (&answer, expected.split_once(": ").unwrap_or((expected, ""))) {
            (Ok(text), _) => text == expected,
            (Err(refusal), (variant, part)) => {
                format!("{refusal:?}").split('(').next() == Some(variant) && refusal.to_string().contains(part)
            }
        };
        if !is_right {
            wrong.push(format!("row {row}: expected {expected}, got {answer:?}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn describe<T>(decision: Decision<T>, write: impl FnOnce(&crate::record::Record<T>) -> String) -> String {
    match decision {
        Decision::Write(record) => write(&record),
        Decision::Join(id) => format!("join {id}"),
        Decision::Unchanged => "unchanged".to_owned(),
    }
}

fn values(object: Value) -> Values {
    Values(object.as_object().unwrap().clone())
}

/// More than parameters or a context may take.
fn too_long() -> String {
    "x".repeat(64 << 10)
}
