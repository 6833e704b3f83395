//! Finds secrets by their look, for those that nobody has named.

use std::ops::Range;

use super::{names::is_plainly_secret_name, urls};

const LONGEST_NAME: usize = 64;
const SHORTEST_RANDOM: usize = 20;
/// What follows `secret:` in a message, and so is no value.
const MESSAGE_WORDS: &str = "a access already an authentication cannot created denied does empty error expired failed \
    false forbidden incorrect invalid is missing must no none not null permission required the too true unable \
    unauthorized unknown";

fn until(text: &str, start: usize, ends: impl Fn(char) -> bool) -> Range<usize> {
    start..text[start..].find(ends).map_or(text.len(), |length| start + length)
}

fn name_ending(text: &str) -> &str {
    let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-".contains(byte);
    &text[text.len() - text.bytes().rev().take(LONGEST_NAME).take_while(is_in_name).count()..]
}

/// The password in each `scheme://user:password@host`.
pub(super) fn in_logins(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices("://").filter_map(|(at, _)| {
        let start = at + 3;
        let url = text[start..].split("://").next()?.split(|c: char| c == '"' || c.is_whitespace()).next()?;
        let (login, _) = urls::split_login(url, &['/'])?;
        Some(start + login.find(':')? + 1..start + login.len())
    })
}

/// The value of each `?password=`, `&password=` and `;Password=`, as in a connection string.
pub(super) fn in_options(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices('=').filter_map(|(at, _)| {
        let name = name_ending(&text[..at]);
        let is_secret = text[..at - name.len()].ends_with(['?', '&', ';']) && is_plainly_secret_name(name);
        is_secret.then(|| until(text, at + 1, |c| "?&;\"".contains(c) || c.is_whitespace()))
    })
}

/// Each private key in PEM, even if the text begins or ends inside it.
pub(super) fn private_keys(text: &str) -> impl Iterator<Item = Range<usize>> {
    const MARK: &str = "PRIVATE KEY-----";
    let mut marks = text.match_indices(MARK).map(|(at, _)| at);
    let mut done = 0;
    std::iter::from_fn(move || {
        let at = marks.next()?;
        let label = text[..at].trim_end_matches(|c: char| c.is_ascii_uppercase() || c == ' ');
        let start = std::mem::replace(&mut done, at + MARK.len());
        if text[label.len()..].starts_with("BEGIN") {
            done = marks.next().map_or(text.len(), |end| end + MARK.len());
            return Some(label.trim_end_matches('-').len()..done);
        }
        Some(start..done)
    })
}

/// The value after each `password=`, `"token": ` and the like.
fn assigned(text: &str) -> impl Iterator<Item = Range<usize>> {
    let quotes = ['"', '\'', '\\'];
    let mut done = 0;
    text.match_indices([':', '=']).filter_map(move |(at, sign)| {
        let before = text.get(done..at)?.trim_end_matches(' ').trim_end_matches(quotes);
        // Kubernetes' `{"name": "PGPASSWORD", "value": "…"}`.
        let paired = before.strip_suffix("value").map(|rest| rest.trim_end_matches(quotes).trim_end());
        let paired = paired.and_then(|rest| rest.strip_suffix(',')).map(|rest| rest.trim_end_matches(quotes));
        let name = name_ending(paired.unwrap_or(before));
        let is_header = name.to_ascii_lowercase().ends_with("authorization") && sign == ":";
        if !is_header && !is_plainly_secret_name(name) {
            return None;
        }
        let start = until(text, at + 1, |c| c != ' ' && c != '\t').end;
        let value = if is_header { until(text, start, |c| c == '\n') } else { value_at(text, start) };
        if sign == ":" && is_message(name, &text[value.clone()], &text[value.end..]) {
            return None;
        }
        done = value.end;
        Some(value)
    })
}

/// A word as a shell or JSON would read it, with its quotes.
fn value_at(text: &str, start: usize) -> Range<usize> {
    let mut end = start;
    loop {
        let rest = &text[end..];
        let quote = ["\"", "'", "\\\""].into_iter().find(|quote| rest.starts_with(quote));
        let Some(length) = quote.and_then(|quote| quoted_length(rest, quote)) else {
            return start..until(text, end, char::is_whitespace).end;
        };
        end += length;
        // A shell's trace writes a quote inside a value as `'\''`.
        match text[end..].starts_with("\\''") {
            true => end += 2,
            false => return start..end,
        }
    }
}

fn quoted_length(text: &str, quote: &str) -> Option<usize> {
    let mut at = quote.len();
    while !text.as_bytes().get(at..)?.starts_with(quote.as_bytes()) {
        at += match text.as_bytes().get(at)? {
            b'\n' => return None,
            b'\\' if quote != "'" => 2,
            _ => 1,
        };
    }
    Some(at + quote.len())
}

/// Whether `name: word rest` is a sentence, such as `db-secret: already exists`.
fn is_message(name: &str, word: &str, rest: &str) -> bool {
    let word = word.trim_end_matches(['.', ',', ':', ';']);
    let goes_on = rest.strip_prefix(' ').is_some_and(|rest| {
        rest.trim_start_matches('\\').starts_with(|c: char| c.is_alphabetic() || c == '"' || c == '\'')
    });
    let name = name.to_ascii_lowercase();
    let is_noun = (name.ends_with("secret") || name.ends_with("token")) && !name.contains("pass");
    MESSAGE_WORDS.split(' ').any(|known| known.eq_ignore_ascii_case(word)) || (is_word(word) && goes_on && is_noun)
}

/// Whether `text` could be a word of a sentence.
pub(super) fn is_word(text: &str) -> bool {
    let mut letters = text.bytes();
    text.len() <= 12
        && letters.next().is_some_and(|first| first.is_ascii_alphabetic())
        && letters.all(|letter| letter.is_ascii_lowercase())
}

/// All that looks like a secret in running text.
pub(super) fn secrets(text: &str) -> impl Iterator<Item = Range<usize>> {
    in_logins(text).chain(private_keys(text)).chain(assigned(text))
}

/// Long runs of letters and digits that no person chose.
pub(super) fn random_words(text: &str) -> impl Iterator<Item = &str> {
    let has = |word: &str, kind: fn(&u8) -> bool| word.as_bytes().iter().any(kind);
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '+' && c != '_').filter(move |word| {
        word.len() >= SHORTEST_RANDOM && has(word, u8::is_ascii_digit) && has(word, u8::is_ascii_alphabetic)
    })
}
