//! What the expressions in a part of a definition refer to.

use format_json::{entries, items};
use serde_json::Value;

use crate::expression::{Piece, holds_expression, look_up, pieces};

/// What an expression can start with. Each part of a definition sees the first few.
pub(crate) const ROOTS: [&str; 5] = ["instance", "parameters", "generated", "objects", "credentials"];

/// One expression, such as `${.parameters.size}`.
#[derive(Debug, Clone)]
pub(crate) struct Use {
    /// The dotted path of the text that holds it.
    pub(crate) place: String,
    /// `parameters`.
    pub(crate) root: String,
    /// `size`.
    pub(crate) name: String,
    /// Whether it is all of that text.
    pub(crate) is_whole: bool,
}

pub(crate) fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_-".contains(character)
}

/// `${generated.password}` would give every instance that text as its password.
fn is_slip(text: &str) -> bool {
    let is_path =
        |rest: &str| rest.trim_start_matches([' ', '.']).split_once('.').is_some_and(|(root, _)| ROOTS.contains(&root));
    text.split("${").skip(1).any(is_path)
}

/// Every expression in `value`, which stands at `place`. An error has the place of a malformed one, and its cause.
pub(crate) fn uses(value: &Value, place: &str) -> Result<Vec<Use>, (String, String)> {
    let mut found = Vec::new();
    let pieces = pieces(format_json::text(value)).map_err(|cause| (place.to_owned(), cause))?;
    for piece in &pieces {
        let path = match piece {
            Piece::Path(path) => path,
            Piece::Text(text) if is_slip(text) => {
                return Err((place.to_owned(), "an expression starts with `${.`".to_owned()));
            }
            Piece::Text(_) => continue,
        };
        look_up(path, &Value::Null).map_err(|cause| (place.to_owned(), cause))?;
        let mut steps =
            path.split('.').skip(1).map(|step| step.chars().take_while(|it| is_name_character(*it)).collect());
        let (root, name): (String, String) = (steps.next().unwrap_or_default(), steps.next().unwrap_or_default());
        if ["generated", "instance"].contains(&root.as_str()) && *path != format!("{{.{root}.{name}}}") {
            return Err((place.to_owned(), format!("expected ${{.{root}.NAME}}, with nothing after the name")));
        }
        found.push(Use { place: place.to_owned(), root, name, is_whole: pieces.len() == 1 });
    }
    let numbered = items(value).iter().enumerate().map(|(index, item)| (index.to_string(), item));
    for (key, child) in entries(value).map(|(key, child)| (key.clone(), child)).chain(numbered) {
        if holds_expression(&key) {
            return Err((place.to_owned(), "a key cannot hold an expression".to_owned()));
        }
        found.extend(uses(child, &format!("{place}.{key}"))?);
    }
    Ok(found)
}
