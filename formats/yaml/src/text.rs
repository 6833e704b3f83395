//! From a file to its text.

use std::{borrow::Cow, io::Read};

use super::Error;

/// Reads a file or the like, unless it is larger than `limit`, a whole number of MiB.
pub fn read_at_most(input: impl Read, what: &str, limit: usize) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    input.take(limit as u64 + 1).read_to_end(&mut bytes).map_err(|error| Error::at(1, error.to_string()))?;
    if bytes.len() > limit {
        return Err(Error::at(1, format!("{what} may take at most {} MiB", limit >> 20)));
    }
    Ok(bytes)
}

/// Bytes as text: UTF-8, or what their byte-order mark says. The error names the first line that is neither.
pub fn text(bytes: &[u8]) -> Result<Cow<'_, str>, Error> {
    let (decoded, _, has_errors) = encoding_rs::UTF_8.decode(bytes);
    if has_errors {
        let before = decoded.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
        return Err(Error::at(before.split('\n').count(), "this is not UTF-8 text; save the file as UTF-8"));
    }
    Ok(decoded)
}

/// The [`text`] of a file of at most `limit` bytes.
pub fn read_text(input: impl Read, what: &str, limit: usize) -> Result<String, Error> {
    text(&read_at_most(input, what, limit)?).map(Cow::into_owned)
}
