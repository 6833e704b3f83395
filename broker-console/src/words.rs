//! The broker's messages as sentences.

/// One of the broker's messages, with a capital and a full stop.
pub(super) fn sentence(message: &str) -> String {
    format!("{}.", capital(message.trim_end_matches('.')))
}

pub(super) fn capital(text: &str) -> String {
    let mut characters = text.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
}
