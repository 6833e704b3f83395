//! `generate: expression`: text in which each `[class]{n}` becomes random characters.

use std::ops::RangeInclusive;

use rand::{RngExt, seq::IndexedRandom};

/// A range is a slice of this, so `a-Z` holds every letter.
const SEQUENCE: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
const PUNCTUATION: &str = r##"!"#$%&'()*+,-./:;<=>?@[\]^_`{|}~"##;
const MAX_COUNT: usize = 255;
const MAX_EXPRESSION_BYTES: usize = 1024;
const MAX_CHARACTERS: usize = 4096;

/// Characters to choose from, and how many of them.
type Piece = (Vec<char>, RangeInclusive<usize>);

/// Draws from the thread's cryptographic generator.
pub(crate) fn generate(expression: &str) -> Result<String, String> {
    let (mut value, mut random) = (String::new(), rand::rng());
    for (alphabet, count) in pieces(expression)? {
        value.extend((0..random.random_range(count)).filter_map(|_| alphabet.choose(&mut random)));
    }
    Ok(value)
}

pub(crate) fn check(expression: &str) -> Result<(), String> {
    pieces(expression).map(drop)
}

fn pieces(expression: &str) -> Result<Vec<Piece>, String> {
    if expression.len() > MAX_EXPRESSION_BYTES {
        return Err(format!("an expression may take at most {MAX_EXPRESSION_BYTES} bytes"));
    }
    let (mut pieces, mut rest) = (Vec::new(), expression);
    while let Some(first) = rest.chars().next() {
        let Some((class, (least, most), after)) = repetition(rest) else {
            pieces.push((vec![first], 1..=1));
            rest = &rest[first.len_utf8()..];
            continue;
        };
        if least == 0 || least > most || most > MAX_COUNT {
            return Err(format!("a count must be from 1 to {MAX_COUNT}"));
        }
        pieces.push((alphabet(class)?, least..=most));
        rest = after;
    }
    if pieces.iter().map(|(_, count)| count.end()).sum::<usize>() > MAX_CHARACTERS {
        return Err(format!("an expression may give at most {MAX_CHARACTERS} characters"));
    }
    Ok(pieces)
}

/// The class, the bounds of the count and what follows, if `text` starts with `[class]{n}` or `\w{n,m}`.
fn repetition(text: &str) -> Option<(&str, (usize, usize), &str)> {
    let (class, after) = match text.strip_prefix('[') {
        Some(inner) => inner.split_once(']').filter(|(class, _)| !class.is_empty() && !class.contains('['))?,
        None => text.split_at_checked(2).filter(|(escape, _)| [r"\w", r"\d", r"\a", r"\A"].contains(escape))?,
    };
    let (count, after) = after.strip_prefix('{')?.split_once('}')?;
    let (least, most) = count.split_once(',').unwrap_or((count, count));
    Some((class, (least.parse().ok()?, most.parse().ok()?), after))
}

fn alphabet(class: &str) -> Result<Vec<char>, String> {
    let (mut alphabet, characters) = (Vec::new(), class.chars().collect::<Vec<_>>());
    let mut rest = &characters[..];
    if rest.starts_with(&['^']) {
        return Err("a class cannot be negated".to_owned());
    }
    loop {
        rest = match rest {
            [] => break,
            ['\\', escape, rest @ ..] => {
                match escape {
                    'w' => alphabet.extend(SEQUENCE.chars().chain(['_'])),
                    'a' => alphabet.extend(SEQUENCE.chars()),
                    'd' => alphabet.extend('0'..='9'),
                    'A' => alphabet.extend(PUNCTUATION.chars()),
                    _ if escape.is_ascii_punctuation() => alphabet.push(*escape),
                    _ => return Err(format!(r"\{escape} is none of \w, \d, \a and \A")),
                }
                rest
            }
            [from, '-', to, rest @ ..] if from.is_ascii_alphanumeric() && to.is_ascii_alphanumeric() => {
                let range = SEQUENCE.find(*from).zip(SEQUENCE.find(*to)).filter(|(from, to)| from <= to);
                let (from, to) = range.ok_or_else(|| format!("the range {from}-{to} runs backwards in a-zA-Z0-9"))?;
                alphabet.extend(SEQUENCE[from..=to].chars());
                rest
            }
            [single, rest @ ..] => {
                alphabet.push(*single);
                rest
            }
        };
    }
    // A character that is named twice must not be likelier.
    alphabet.sort_unstable();
    alphabet.dedup();
    Ok(alphabet)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn drawn(class: &str) -> String {
        let all: BTreeSet<_> = generate(&format!("{class}{{255}}").repeat(16)).unwrap().chars().collect();
        all.into_iter().collect()
    }

    #[test]
    fn a_class_gives_its_whole_range_and_nothing_else() {
        assert_eq!(drawn("[A-F0-9]"), "0123456789ABCDEF");
        assert_eq!(drawn("[x-B]"), "ABxyz");
        assert_eq!(drawn("[a-c!@_-]"), "!-@_abc");
        assert_eq!(drawn(r"[\da-c]"), "0123456789abc");
        assert_eq!(drawn(r"[\A]"), PUNCTUATION);
        let word = drawn(r"\w");
        assert!(word.len() == 63 && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'));
    }

    #[test]
    fn other_text_is_copied_and_a_bad_expression_is_refused() {
        assert_eq!(generate("é[a-z]-[a-a]{3}{2}").unwrap(), "é[a-z]-aaa{2}");
        assert!((2..=4).contains(&generate("[a-z]{2,4}").unwrap().len()));
        for bad in ["[a-z]{0}", "[a-z]{256}", "[A-z]{1}", r"[\q]{1}", "[^a]{1}", &"[a-z]{255}".repeat(17)] {
            assert!(generate(bad).is_err(), "{bad}");
        }
    }
}
